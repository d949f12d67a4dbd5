//! What the command refuses before it starts, so that a slip of the finger gets a quick answer.

use anyhow::{Result, ensure};
use warpsafe::backend::host::has_room;

use crate::dtype::DType;

/// The default of `--memory-limit`.
pub(crate) const MEMORY_MIB: u32 = 2048;
/// The same for a whole program.
pub(crate) const DEVICE_MIB: u32 = 8192;
pub(crate) const PLAN_BYTES: u64 = 1 << 20;
/// With repeats.
pub(crate) const PLAN_LAUNCHES: u64 = 100_000;
pub(crate) const LAUNCH_THREADS: u128 = 1 << 32;

/// An empty vector with room for so many elements.
pub(crate) fn allocate<T>(len: usize) -> Result<Vec<T>> {
    let (mut vector, bytes) = (Vec::new(), len.saturating_mul(size_of::<T>()));
    let fits = (bytes < 1 << 20 || has_room(bytes)) && vector.try_reserve_exact(len).is_ok();
    ensure!(fits, "the host is out of memory: it has no room for {bytes} more bytes");
    Ok(vector)
}

/// The memory that buffers and variables may still take.
pub(crate) struct Budget {
    mebibytes: u32,
    used: u128,
}

impl Budget {
    pub(crate) fn new(mebibytes: u32) -> Self {
        Self { mebibytes, used: 0 }
    }

    /// Takes the memory of an array, and gives its bytes.
    pub(crate) fn take_array(&mut self, dtype: DType, shape: &[u64]) -> Result<usize> {
        let bytes = warpsafe_npy::array_bytes(dtype.size() as u64, shape)?;
        self.take(bytes as u128).map(|()| bytes)
    }

    pub(crate) fn take(&mut self, bytes: u128) -> Result<()> {
        self.used = self.used.saturating_add(bytes);
        ensure!(
            self.used <= u128::from(self.mebibytes) << 20,
            "buffers and variables need at least {} MiB, but the limit is {} MiB; check a smaller \
             problem, or raise `--memory-limit`",
            self.used.div_ceil(1 << 20),
            self.mebibytes
        );
        Ok(())
    }
}
