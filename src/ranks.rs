//! Chooses the device of each rank.

use crate::{Result, distributed::Ranks};

/// All ranks of the job that `mpirun` or `srun` started, or else this process alone.
///
/// Each has the backend of [`default_device`](crate::default_device). The ranks of a node take its
/// GPUs in turn.
///
/// # Errors
///
/// Those of `default_device` on any rank, and those of [`Ranks::world`].
pub fn default_ranks() -> Result<Ranks> {
    Ranks::world(crate::select::numbered_device)
}
