//! What a launch with a barrier of the grid needs: room for all its blocks, and a buffer to count them in.

use std::sync::Arc;

use super::{Allocation, Bindings, Compiled, Extent, Purpose, Runtime, Span};
use crate::{Element, Error, Result};

/// The first word and the last are used, which lie in different lines of any cache.
pub(crate) const WORDS: usize = 64;

/// The arguments with that buffer added, if the kernel needs it.
pub(crate) fn bind(
    runtime: &Arc<Runtime>,
    compiled: &Compiled,
    bindings: &Bindings,
    extent: Extent,
) -> Result<Option<Box<Bindings>>> {
    let Some(kernel) = &compiled.syncs_grid else { return Ok(None) };
    let requested = extent.blocks.into_iter().map(u64::from).fold(1, u64::saturating_mul);
    let limit = compiled.program.most_resident_blocks(extent.shared_bytes)?;
    if requested > limit {
        let what = "blocks that run at the same time, as `sync_grid` needs";
        return Err(Error::LimitExceeded { kernel: kernel.clone(), what, requested, limit });
    }
    let (bytes, span) =
        (WORDS * size_of::<u32>(), |it| Span::new(u32::LAYOUT, it, 0..WORDS, WORDS));
    let words = match runtime.queues.then(|| Allocation::cleared(runtime, bytes)).flatten() {
        Some(cleared) => span(cleared),
        None => {
            let words = span(Allocation::new(runtime, bytes as u128, Purpose::Data)?);
            // SAFETY: the buffer is new.
            unsafe { runtime.fill(&words, 0)? };
            words
        }
    };
    let mut bindings = Box::new(bindings.clone());
    bindings.push_hidden(words);
    Ok(Some(bindings))
}
