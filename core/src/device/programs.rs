//! The cache of compiled kernels.

use std::{
    hash::{Hash, Hasher},
    sync::Arc,
};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::{
    runtime::Compiled,
    trace::{Hints, Signature},
};

/// When there are more programs than this, the half that was used longest ago goes.
const CAPACITY: usize = 1024;

/// Everything that tracing a kernel depends on.
#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct Key {
    /// The address of the twin, which stands for its code and its generic arguments.
    pub(crate) twin: usize,
    pub(crate) name: &'static str,
    pub(crate) block_size: [u32; 3],
    pub(crate) flat_grid: bool,
    pub(crate) hints: Hints,
    pub(crate) signature: Signature,
}

/// This runs at every launch, so it takes only the fields in which keys often differ.
impl Hash for Key {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.twin, self.block_size[0], &self.signature).hash(state);
    }
}

#[derive(Default)]
pub(crate) struct Programs(Mutex<Table>);

#[derive(Default)]
struct Table {
    /// Each program, with the time of its last use.
    entries: FxHashMap<Key, (Arc<Compiled>, u64)>,
    clock: u64,
    compilations: u64,
}

impl Programs {
    pub(crate) fn find(&self, key: &Key) -> Option<Arc<Compiled>> {
        let table = &mut *self.0.lock();
        let (compiled, used) = table.entries.get_mut(key)?;
        table.clock += 1;
        *used = table.clock;
        Some(compiled.clone())
    }

    pub(crate) fn insert(&self, key: Key, compiled: Compiled) -> Arc<Compiled> {
        let compiled = Arc::new(compiled);
        let mut table = self.0.lock();
        table.compilations += 1;
        table.clock += 1;
        let entry = (compiled.clone(), table.clock);
        let replaced = table.entries.insert(key, entry);
        let mut evicted = Vec::new();
        if table.entries.len() > CAPACITY {
            let mut times: Vec<u64> = table.entries.values().map(|entry| entry.1).collect();
            let median = *times.select_nth_unstable(CAPACITY / 2).1;
            evicted.extend(table.entries.extract_if(|_, entry| entry.1 < median));
        }
        // Unloading a program may wait for the device, so it happens outside the lock.
        drop(table);
        drop((replaced, evicted));
        compiled
    }

    /// The programs that are kept, and the number of compilations.
    pub(crate) fn usage(&self) -> (usize, u64) {
        let table = self.0.lock();
        (table.entries.len(), table.compilations)
    }
}
