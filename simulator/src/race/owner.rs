//! Which block has used one cell of global memory, as host threads find out without a lock.

use super::atomic::{AtomicU32, Ordering::Relaxed};

const UNTOUCHED: u32 = 0;
const READ: u32 = 1;
const WRITTEN: u32 = 2;
const MANY_READERS: u32 = 3;

/// The block, above two bits that say how it has used the cell.
#[derive(Default)]
pub(super) struct Owner(AtomicU32);

impl Owner {
    /// The most blocks that it can tell apart.
    pub(super) const BLOCKS: u32 = 1 << 30;

    /// Notes an access, and gives false if another block has used the cell and either writes.
    /// Whichever of the two comes second notices, so the verdict does not depend on timing.
    #[inline]
    pub(super) fn claim(&self, block: u32, writes: bool) -> bool {
        let (wanted, mut alone) = (block << 2 | if writes { WRITTEN } else { READ }, true);
        _ = self.0.fetch_update(Relaxed, Relaxed, |old| {
            match (old & 3, old >> 2 == block, writes) {
                (UNTOUCHED, ..) | (READ, true, true) => Some(wanted),
                (READ, false, false) => Some(MANY_READERS),
                (READ | WRITTEN, true, _) | (MANY_READERS, _, false) => None,
                _ => {
                    alone = false;
                    None
                }
            }
        });
        alone
    }
}
