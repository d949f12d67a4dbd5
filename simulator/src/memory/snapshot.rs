//! Snapshots of global memory, which copy a page only when it is about to be written.

use std::{
    ops::Range,
    sync::{Arc, Weak},
};

use parking_lot::Mutex;

use super::{Memory, Value};
use crate::pages::Pages;

/// In bytes.
const PAGE: usize = 256;

/// What the pages of one memory held at some moment, for those that may have changed since.
struct Saved(Pages<[Value; PAGE / 8]>);

/// The snapshots that have been taken of one memory.
#[derive(Default)]
pub(super) struct Snapshots(Mutex<Vec<Weak<Saved>>>);

/// Keeps a memory's live snapshots whole. Each write has to be announced to it.
pub(crate) struct CopyOnWrite<'a> {
    memory: &'a Memory,
    snapshots: Vec<Arc<Saved>>,
}

/// The place and size of each of a page's values. Memory may end halfway through one.
fn values(memory: &Memory, page: usize) -> impl Iterator<Item = (usize, usize)> {
    let end = memory.len().min((page + 1) * PAGE);
    (page * PAGE..end).step_by(8).map(move |byte| (byte, (end - byte).min(8)))
}

impl<'a> CopyOnWrite<'a> {
    pub(crate) fn new(memory: &'a Memory) -> Self {
        let snapshots = memory.snapshots.0.lock().iter().filter_map(Weak::upgrade).collect();
        Self { memory, snapshots }
    }

    #[inline]
    pub(crate) fn before_write(&self, byte: usize) {
        for saved in &self.snapshots {
            saved.0.get(byte / PAGE, || {
                let mut page = [Value::default(); PAGE / 8];
                for (value, (byte, size)) in page.iter_mut().zip(values(self.memory, byte / PAGE)) {
                    *value = self.memory.load(byte, size);
                }
                page
            });
        }
    }
}

/// Some ranges of some memories, as they were at one moment.
#[derive(Default)]
pub(crate) struct Snapshot<'a>(Vec<Part<'a>>);

struct Part<'a> {
    memory: &'a Memory,
    ranges: Vec<Range<usize>>,
    saved: Arc<Saved>,
}

impl<'a> Snapshot<'a> {
    pub(crate) fn add(&mut self, memory: &'a Memory, ranges: Vec<Range<usize>>) {
        let saved = Arc::new(Saved(Pages::new(memory.len().div_ceil(PAGE))));
        let mut snapshots = memory.snapshots.0.lock();
        snapshots.retain(|snapshot| snapshot.strong_count() > 0);
        snapshots.push(Arc::downgrade(&saved));
        self.0.push(Part { memory, ranges, saved });
    }

    /// The first of some bytes of a memory that is no longer as it was.
    pub(crate) fn first_change(&self, memory: &Memory, bytes: Range<usize>) -> Option<usize> {
        let part = self.0.iter().find(|part| std::ptr::eq(part.memory, memory))?;
        let pages = part.saved.0.iter();
        let mut all = pages.flat_map(|(page, old)| old.iter().zip(values(memory, page)));
        all.find_map(|(old, (start, size))| {
            let new = memory.load(start, size);
            let changed = (old.bits ^ new.bits) & !old.undefined | old.undefined ^ new.undefined;
            (start..start + size)
                .find(|it| bytes.contains(it) && changed >> (8 * (it - start)) & 0xff != 0)
        })
    }

    /// Leaves the bytes outside its ranges alone, since another launch may be using them.
    pub(crate) fn restore(&self) {
        for Part { memory, ranges, saved } in &self.0 {
            let copy_on_write = CopyOnWrite::new(memory);
            for (page, old) in saved.0.iter() {
                copy_on_write.before_write(page * PAGE);
                for (&old, (start, size)) in old.iter().zip(values(memory, page)) {
                    for range in ranges {
                        let bytes = start.max(range.start)..range.end.min(start + size);
                        if bytes.len() == size {
                            memory.store(start, size, old);
                            continue;
                        }
                        for (byte, shift) in bytes.map(|byte| (byte, (byte - start) * 8)) {
                            let (bits, undefined) = (old.bits >> shift, old.undefined >> shift);
                            memory.store(byte, 1, Value { bits, undefined });
                        }
                    }
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn snapshots_restore_just_their_ranges_in_any_order() {
        const LEN: usize = 2 * PAGE + 4;
        let (memory, ranges) = (Memory::new(LEN).unwrap(), [3..PAGE + 1, PAGE + 9..LEN]);
        let take = || {
            let mut snapshot = Snapshot::default();
            snapshot.add(&memory, ranges.to_vec());
            snapshot
        };
        let fill = |bytes: Range<usize>, value| {
            bytes.clone().for_each(|byte| CopyOnWrite::new(&memory).before_write(byte));
            memory.fill(bytes, value).unwrap();
        };
        let unwritten = take();
        fill(0..LEN, 1);
        let ones = take();
        fill(0..PAGE, 2);
        let undefined = Value { bits: 0, undefined: 0xff };
        for (snapshot, inside) in [(&unwritten, undefined), (&ones, Value::defined(1))].repeat(2) {
            snapshot.restore();
            for byte in 0..LEN {
                let outside = Value::defined(if byte < PAGE { 2 } else { 1 });
                let restored = ranges.iter().any(|range| range.contains(&byte));
                assert_eq!(memory.load(byte, 1), if restored { inside } else { outside }, "{byte}");
            }
        }
    }
}
