//! The PTX does what the IR does: both run in the simulator, the first as it is read back.

use std::sync::Arc;

use warpsafe_core::{
    Fault,
    backend::{Backend, Buffer, Dispatch, Region},
    ir::*,
};
use warpsafe_cuda::ptx::{FaultAddresses, FaultRecord, ReplayHeader};
use warpsafe_ptx_reader::{BufferInfo, Module, Setup};
use warpsafe_simulator::Simulator;

use crate::{
    for_hopper,
    kernels::{Testing, builder, download, element, upload},
    random,
};

/// The one buffer of a kernel after a launch of one thread, and that thread's fault.
type Ending = (Vec<u64>, Option<Fault>);

/// Gives the buffers after the launch, and the fault of its first finding if it has one.
fn simulate(kernel: Kernel, scalars: &[u64], buffers: &[&[u64]]) -> (Vec<Vec<u64>>, Option<Fault>) {
    let simulator = Simulator::default();
    let regions = Vec::from_iter(buffers.iter().map(|words| {
        upload(&simulator, 0, &Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes())))
    }));
    let program = simulator.compile(Arc::new(kernel)).unwrap();
    // SAFETY: the simulator checks every access.
    let error = unsafe { program.launch(&Dispatch::new([1; 3], scalars, &regions)) }.err();
    let fault = error.map(|it| it.findings()[0].fault.clone().unwrap_or_else(|| panic!("{it}")));
    let words = regions.into_iter().map(|region| {
        download(&simulator, region)
            .as_chunks()
            .0
            .iter()
            .map(|&it| u64::from_le_bytes(it))
            .collect()
    });
    (words.collect(), fault)
}

fn as_ir(kernel: &Kernel, scalars: &[u64], data: &[u64]) -> Ending {
    let (mut buffers, fault) = simulate(kernel.clone(), scalars, &[data]);
    (buffers.remove(0), fault)
}

fn as_ptx(kernel: &Kernel, scalars: &[u64], data: &[u64]) -> Ending {
    as_queued_ptx(kernel, scalars, data, [0, 0], None)
}

/// The launch depends on the `upstream` slots, and those in `failed` have faulted. In a graph it has a
/// place, and so has the kernel there that faulted first.
fn as_queued_ptx(
    kernel: &Kernel,
    scalars: &[u64],
    data: &[u64],
    [upstream, failed]: [u64; 2],
    in_graph: Option<(u32, u64)>,
) -> Ending {
    let ptx = for_hopper(kernel).unwrap();
    let module = Module::parse("emitted.ptx", ptx.text.as_bytes()).unwrap();
    let addresses @ [own, faulted, records, header] =
        [0, 1, 2, 3].map(|it| module.buffer_address(it));
    let region = [Region { buffer: Buffer(own), offset: 0, bytes: size_of_val(data) }];
    let mut dispatch = Dispatch::new([1; 3], scalars, &region);
    dispatch.upstream = upstream;
    let (faults, (place, first)) =
        (FaultAddresses { faulted, records }, in_graph.unwrap_or_default());
    let packed = match in_graph {
        Some(_) => ptx.parameters.pack_for_replay(&dispatch, faults, header, place),
        None => ptx.parameters.pack(&dispatch, faults),
    };
    let mut header = ReplayHeader::new(dispatch.slot, upstream, faults).0;
    header[0] = first;
    let words = Vec::from_iter(packed.as_chunks().0.iter().map(|&it| u64::from_le_bytes(it)));

    let mut setup = Setup::new([1; 3]);
    setup.buffers = addresses.map(|address| BufferInfo::new("buffer", 8, address)).into();
    let lowered = module.lower(0, &setup).unwrap();
    let (mut buffers, fault) = simulate(lowered, &words, &[data, &[failed], &[0; 3], &header]);
    assert_eq!(fault, None);
    let record = FaultRecord {
        instruction: buffers[2][0],
        values: std::array::from_fn(|at| buffers[2][1 + at % 2]),
    };
    if record.instruction != 0 {
        assert_eq!(
            (buffers[1][0], record.place(), buffers[3][0]),
            (1, place as usize, place.into())
        );
    }
    (buffers.remove(0), record.report(kernel).and_then(|it| it.findings()[0].fault.clone()))
}

#[test]
fn early_checks_and_narrow_arithmetic_change_no_store_and_no_fault() {
    // By whether the kernel has checks that are made early, and whether it faults.
    let mut counts = [[0; 2]; 2];
    for seed in 0..400 {
        let random::Case { mut kernel, scalars, data } = random::case(seed);
        // Such a kernel tests for faults upstream as late as it can.
        kernel.of_library = seed % 4 < 2;
        let expected = as_ir(&kernel, &scalars, &data);
        let in_graph = (seed % 2 == 1).then_some((seed as u32, u64::MAX));
        assert_eq!(
            as_queued_ptx(&kernel, &scalars, &data, [0, 0], in_graph),
            expected,
            "seed {seed}\n{kernel}"
        );
        assert_eq!(
            as_queued_ptx(&kernel, &scalars, &data, [2, 2], in_graph),
            (data, None),
            "seed {seed}"
        );
        let is_early = for_hopper(&kernel).unwrap().text.contains("$copy");
        counts[usize::from(is_early)][usize::from(expected.1.is_some())] += 1;
    }
    assert!(counts[1].iter().all(|&count| count > 50), "{counts:?}");
}

#[test]
fn a_kernel_does_nothing_if_a_slot_that_it_depends_on_has_faulted() {
    let mut k = builder("store", 1);
    let (out, [zero, one]) = (k.buffer(false), [0, 1].map(|it| Operand::constant(Type::U64, it)));
    k.store_number(element(out, zero, 8), one);
    for (upstream, failed, left) in [(0, 6, 1), (6, 0, 1), (2, 4, 1), (6, 4, 7), (1 << 63, !1, 7)] {
        for in_graph in [None, Some((3, u64::MAX))] {
            assert_eq!(
                as_queued_ptx(&k.kernel, &[], &[7], [upstream, failed], in_graph),
                (vec![left], None)
            );
        }
    }
    // The graph's own slot has faulted, in an earlier kernel or in this one.
    for (first, left) in [(2, 7), (3, 1)] {
        assert_eq!(
            as_queued_ptx(&k.kernel, &[], &[7], [0, 1], Some((3, first))),
            (vec![left], None)
        );
    }
}

#[test]
fn an_unwritten_local_array_reads_as_zeros_from_end_to_end() {
    for len in [1, 3, 128, 129, 1000] {
        let mut k = builder("local", 1);
        let (out, local) = (k.buffer(false), k.bytes(Storage::Local { bytes: len * 8 }));
        for place in 0..2 {
            let index = k.argument(Type::U64);
            let value = k.load_number(Type::U64, element(local, index, 8));
            k.store_number(element(out, Operand::constant(Type::U64, place), 8), value);
        }
        assert_eq!(as_ptx(&k.kernel, &[0, len - 1], &[7, 7]), (vec![0, 0], None));
    }
}
