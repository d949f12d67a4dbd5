//! What a process has once: MPI itself, and its share of the node's cores.

use std::{env, fs, hash::BuildHasher, thread};

use mpi::{Threading, environment, traits::*};
use parking_lot::{ReentrantMutex, ReentrantMutexGuard};
use warpsafe::{Error, Result};

static USER: ReentrantMutex<()> = ReentrantMutex::new(());

/// The right of this thread to call MPI.
pub(crate) type Turn = ReentrantMutexGuard<'static, ()>;

pub(crate) fn unavailable(reason: &str) -> Error {
    Error::BackendUnavailable { backend: "mpi".into(), reason: reason.into() }
}

pub(crate) fn check_running() -> Result<()> {
    if environment::is_finalized() { Err(unavailable("MPI has been finalized")) } else { Ok(()) }
}

/// Starts MPI, unless the program has. It cannot start twice, so it then lasts until the exit.
pub(crate) fn enter() -> Result<Turn> {
    let turn = USER.try_lock().ok_or_else(|| unavailable("another thread has `Ranks`"))?;
    check_running()?;
    if let Some(universe) = mpi::initialize_with_threading(Threading::Serialized) {
        std::mem::forget(universe);
        // SAFETY: the function lasts as long as the process.
        unsafe { libc::atexit(finalize) };
    }
    Ok(turn)
}

/// Other ranks may be waiting for one that exits with live `Ranks`. To finalize would wait for
/// them in turn, whereas without it the launcher ends the job.
extern "C" fn finalize() {
    if !USER.is_locked() && !environment::is_finalized() {
        // SAFETY: MPI is running, and no thread is in a call of ours.
        unsafe { mpi::ffi::MPI_Finalize() };
    }
}

/// Gives rayon this rank's part of the cores that it shares with others of its `node`, unless the
/// program has chosen a number.
pub(crate) fn share_cores(node: &impl Communicator) {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let own = hash(status.lines().find(|line| line.starts_with("Cpus_allowed_list")).unwrap_or(""));
    let mut all = vec![0; node.size() as usize];
    node.all_gather_into(&own, &mut all[..]);
    let sharers = all.iter().filter(|&&cores| cores == own).count();
    if sharers > 1 && env::var_os("RAYON_NUM_THREADS").is_none() {
        let cores = thread::available_parallelism().map_or(1, usize::from);
        // It fails if the pool exists.
        _ = rayon_core::ThreadPoolBuilder::new()
            .num_threads(cores.div_ceil(sharers))
            .build_global();
    }
}

/// The same number in every process.
pub(crate) fn hash(value: impl std::hash::Hash) -> u64 {
    std::hash::BuildHasherDefault::<std::hash::DefaultHasher>::default().hash_one(value)
}
