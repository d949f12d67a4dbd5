//! Sharded vectors beside one device. Each test starts itself under `mpirun`.

mod capped;
mod compare;
mod faults;
mod sorts;

use std::{env, process::Command, thread};

use warpsafe::{Cuda, Error, distributed::mpi::traits::*, prelude::*};

const INSIDE: &str = "WARPSAFE_TEST_IS_RANK";

/// Whether this process is a rank. If not, it runs the test on so many, which must pass.
fn is_rank(count: usize, variables: &[(&str, &str)]) -> bool {
    if env::var_os(INSIDE).is_some() {
        return true;
    }
    let test = thread::current().name().unwrap().to_owned();
    let output = Command::new("mpirun")
        .args(["-n", &count.to_string()])
        .arg(env::current_exe().unwrap())
        .args([&test, "--exact", "--nocapture"])
        .envs([(INSIDE, "1"), ("MPIEXEC_TIMEOUT", "900")])
        // More ranks than cores, as any user, and on this machine alone.
        .envs([
            ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
            ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
            ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
            ("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe"),
            ("OMPI_MCA_hwloc_base_binding_policy", "none"),
            ("OMPI_MCA_mpi_yield_when_idle", "1"),
            ("OMPI_MCA_pml", "ob1"),
            ("OMPI_MCA_btl", "self,vader"),
            ("OMPI_MCA_oob_tcp_if_include", "lo"),
        ])
        .envs(variables.iter().copied())
        .output()
        .expect("mpirun");
    let [out, log] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    assert!(output.status.success() && out.matches("1 passed").count() == count, "{out}\n{log}");
    false
}

/// Ways to cut so many elements: evenly, with all on one rank, with empty ranks between, and unevenly.
fn shardings(len: usize, ranks: usize) -> Vec<Vec<usize>> {
    let cuts: [&dyn Fn(usize) -> usize; 5] = [
        &|rank| rank * len / ranks,
        &|rank| if rank <= ranks / 2 { 0 } else { len },
        &|_| len / 3,
        &|rank| (len / 2 + rank - 1).min(len),
        &|rank| len * rank * rank / (ranks * ranks + 1),
    ];
    let starts = |cut: &dyn Fn(usize) -> usize| {
        [0].into_iter().chain((1..ranks).map(cut)).chain([len]).collect()
    };
    let mut all = Vec::from_iter(cuts.map(starts));
    all.sort();
    all.dedup();
    all
}

/// Some values on one device, and with these shards.
fn both<T: Element>(
    ranks: &Ranks,
    values: &[T],
    starts: &[usize],
) -> (DeviceVec<T>, ShardedVec<T>) {
    let own = &values[starts[ranks.rank()]..starts[ranks.rank() + 1]];
    (ranks.device().upload(values).unwrap(), ranks.upload(own).unwrap())
}

/// The same on every rank.
fn random<T>(seed: u64, len: usize, f: impl Fn(u32) -> T) -> Vec<T> {
    use rand::prelude::*;
    SmallRng::seed_from_u64(seed).random_iter().take(len).map(f).collect()
}

/// Floats with many ties, both zeros, and NaNs of both signs.
fn awkward(bits: u32) -> f32 {
    [0.0, -0.0, f32::NAN, -f32::NAN, f32::INFINITY, -1.5, 2.0, 2.0][bits as usize % 8]
}

/// Runs a check for each length, in each sharding.
fn each(
    ranks: &Ranks,
    lens: &[usize],
    check: impl Fn(&Ranks, &[usize], usize) -> warpsafe::Result<()>,
) {
    for &len in lens {
        for starts in shardings(len, ranks.size()) {
            eprintln!("{} on {starts:?}", std::any::type_name_of_val(&check));
            check(ranks, &starts, len).unwrap();
        }
    }
}

fn every_call(ranks: &Ranks, lens: &[usize]) {
    each(ranks, lens, compare::moves);
    each(ranks, lens, compare::reductions);
    each(ranks, lens, compare::scans);
    each(ranks, lens, compare::runs);
    each(ranks, lens, compare::reproducible);
    each(ranks, lens, compare::scatters);
    each(ranks, lens, sorts::sorts);
}

macro_rules! on {
    ($($name:ident $count:literal),*) => {$(
        #[test]
        fn $name() {
            if is_rank($count, &[]) {
                let ranks = warpsafe::default_ranks().unwrap();
                assert_eq!(ranks.size(), $count);
                every_call(&ranks, &[0, 1, 7, 9001]);
                faults::all(&ranks);
                faults::memory().unwrap();
                sorts::costs();
                faults::leaving(ranks);
            }
        }
    )*};
}

on!(one_rank 1, two_ranks 2, three_ranks 3, five_ranks 5);

#[test]
fn the_simulator_checks_every_rank() {
    if is_rank(3, &[("WARPSAFE_BACKEND", "sim")]) {
        let ranks = warpsafe::default_ranks().unwrap();
        let starts = &[0, 37, 37, 300];
        compare::moves(&ranks, starts, 300).unwrap();
        compare::reproducible(&ranks, starts, 300).unwrap();
        sorts::pairs(&ranks, starts, 300).unwrap();
        faults::race(&ranks);
    }
}

/// The odd ranks and the even ones work apart, and the first of each has no pointers.
#[test]
fn a_program_keeps_its_own_communicator() {
    use warpsafe::{AnyBackend, Cpu, Simulator, distributed::mpi};
    if is_rank(4, &[]) {
        let universe = mpi::initialize().unwrap();
        let (world, own) = (universe.world(), universe.world().rank());
        let half = world.split_by_color(mpi::topology::Color::with_value(own % 2)).unwrap();
        let backend = if own < 2 {
            AnyBackend::new(Simulator::default())
        } else {
            AnyBackend::new(Cpu::new().unwrap())
        };
        let ranks = Ranks::new(&half, Device::new(backend)).unwrap();
        let mut values = ranks.upload(&[(1u8, Some(own)), (2, None)]).unwrap();
        let half_of = |own| [(1, Some(own)), (2, None)];
        assert_eq!(values.to_vec().unwrap(), [half_of(own % 2), half_of(own % 2 + 2)].concat());

        let stranger =
            Ranks::new(&half, ranks.device().clone()).unwrap().upload(&half_of(0)).unwrap();
        assert!(matches!(faults::cause(values.assign(&stranger), 0), Error::InvalidOption { .. }));
        let refused = thread::spawn(|| warpsafe::default_ranks().map(drop)).join().unwrap();
        assert!(matches!(refused, Err(Error::BackendUnavailable { .. })));
        drop((half, universe));
        assert!(matches!(values.get(0), Err(Error::BackendUnavailable { .. })));
    }
}

#[test]
fn a_rank_without_a_device_fails_all() {
    if is_rank(2, &[("WARPSAFE_BACKEND", "cpu"), ("WARPSAFE_TRANSPORT", "nccl")]) {
        let missing = || Error::Unreadable { path: "a GPU".into(), message: "gone".into() };
        let ranks =
            Ranks::world(
                |number| if number == 1 { Err(missing()) } else { warpsafe::default_device() },
            );
        assert_eq!(faults::cause(ranks, 1).to_string(), missing().to_string());
        let error = faults::cause(warpsafe::default_ranks(), 0);
        assert!(matches!(error, Error::BackendUnavailable { backend, .. } if backend == "nccl"));
    }
}

#[test]
fn long_vectors_on_many_ranks() {
    if env::var_os("WARPSAFE_TEST_HUGE").is_some() && is_rank(9, &[]) {
        every_call(&warpsafe::default_ranks().unwrap(), &[4096, 140_003]);
    }
}

#[test]
fn a_message_may_have_more_than_2_to_the_31_elements() {
    if env::var_os("WARPSAFE_TEST_HUGE").is_some() && is_rank(2, &[]) {
        let (ranks, len) = (warpsafe::default_ranks().unwrap(), (1 << 31) + 12_345);
        let whole = ranks.device().generate(len, op!(|i: usize| (i % 251) as u8));
        let own = (&whole).slice(..len * ranks.rank()).to_device_vec().unwrap();
        if let Some(all) = ranks.join(own).unwrap().gather_to(0).unwrap() {
            assert!(all.equal(whole).unwrap());
        }
    }
}

/// NCCL takes two ranks on one GPU for two hosts if their names differ. `mock` has a stand-in for it.
#[test]
fn nccl_moves_vectors_between_two_ranks_on_one_gpu() {
    let variables = [
        ("WARPSAFE_TRANSPORT", "nccl"),
        ("NCCL_SOCKET_IFNAME", "lo"),
        ("NCCL_P2P_DISABLE", "1"),
        ("NCCL_SHM_DISABLE", "1"),
        ("NCCL_IB_DISABLE", "1"),
    ];
    if warpsafe_test_tools::gpu(Cuda::new()).is_none() || !is_rank(2, &variables) {
        return;
    }
    let on_first = || Ranks::world(|_| Ok(Device::new(warpsafe::AnyBackend::new(Cuda::new()?))));
    assert!(faults::cause(on_first(), 0).to_string().contains("two ranks share a GPU"));
    // SAFETY: nothing else reads the environment meanwhile, since NCCL has not started.
    unsafe { env::set_var("NCCL_HOSTID", std::process::id().to_string()) };
    let is_mock = env::var_os("MOCK_NCCL").is_some();
    if is_mock {
        let error = faults::cause(on_first(), 1);
        assert!(matches!(error, Error::Driver { call: "ncclCommInitRankConfig", .. }));
    }
    let ranks = on_first().unwrap();
    if !is_mock {
        every_call(&ranks, &[0, 7, 1_000_003]);
        faults::all(&ranks);
        assert!(ranks.uses_nccl());
        return;
    }
    compare::moves(&ranks, &[0, 100, 300], 300).unwrap();
    sorts::pairs(&ranks, &[0, 100, 300], 300).unwrap();
    assert!(ranks.uses_nccl());

    // The mock refuses to send 777 bytes. MPI then takes over.
    let values = ranks.upload(&vec![9u8; 777 * ranks.rank()]).unwrap();
    assert!(matches!(faults::cause(values.to_vec(), 1), Error::Driver { call: "ncclSend", .. }));
    assert!(!ranks.uses_nccl());
    assert_eq!(values.to_vec().unwrap(), [9; 777]);
}
