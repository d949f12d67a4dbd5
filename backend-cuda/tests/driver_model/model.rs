//! One GPU whose streams run as late as the rules allow, and that notes each rule that is broken.

use std::{
    alloc::{Layout, alloc, dealloc},
    cell::RefCell,
    collections::{BTreeMap, HashMap, VecDeque},
    sync::{LazyLock, Mutex, PoisonError},
    thread,
};

/// A context, stream, event or module. A context's handle names its default stream too.
pub(crate) type Handle = usize;

pub(crate) const PRIMARY: Handle = 0x100;

thread_local! {
    pub(crate) static STACK: RefCell<Vec<Handle>> = const { RefCell::new(Vec::new()) };
}

#[derive(Clone)]
pub(crate) enum Work {
    Copy {
        to: u64,
        from: u64,
        bytes: usize,
    },
    Write {
        to: u64,
        values: Vec<u8>,
    },
    Launch {
        module: Handle,
    },
    /// Waits until so many pieces of a stream have run.
    After(Handle, usize),
}

#[derive(Default)]
pub(crate) struct Stream {
    /// Whether it is ordered with the default stream.
    pub(crate) blocking: bool,
    waiting: VecDeque<Work>,
    done: usize,
}

#[derive(Default)]
pub(crate) struct Model {
    pub(crate) primary_shares: usize,
    /// The context of each live handle.
    pub(crate) homes: HashMap<Handle, Handle>,
    pub(crate) streams: HashMap<Handle, Stream>,
    pub(crate) events: HashMap<Handle, (Handle, usize)>,
    pub(crate) graphs: HashMap<Handle, Vec<Work>>,
    /// The length and the context of each allocation.
    memory: BTreeMap<u64, (usize, Handle)>,
    limit: Option<usize>,
    /// What every call gives once a kernel has crashed.
    pub(crate) status: i32,
    handles: usize,
    broken: Vec<String>,
}

static MODEL: LazyLock<Mutex<Model>> = LazyLock::new(Mutex::default);

/// Runs a case alone, on a new thread, and checks that it broke no rule and left nothing behind.
pub(crate) fn on_the_model(case: fn()) {
    static ALONE: Mutex<()> = Mutex::new(());
    let _alone = ALONE.lock().unwrap_or_else(PoisonError::into_inner);
    Model::with(|model| *model = Model::default());
    let outcome = thread::spawn(case).join();
    let model = Model::with(std::mem::take);
    assert_eq!(model.broken, [""; 0]);
    assert!(outcome.is_ok() && model.handles > 0);
    assert_eq!((model.primary_shares, model.homes.len(), model.memory.len()), (0, 0, 0));
}

fn layout(bytes: usize) -> Layout {
    Layout::from_size_align(bytes, 256).unwrap()
}

impl Model {
    pub(crate) fn with<R>(step: impl FnOnce(&mut Self) -> R) -> R {
        step(&mut MODEL.lock().unwrap())
    }

    pub(crate) fn require(&mut self, holds: bool, rule: &str) -> bool {
        self.broken.extend((!holds).then(|| rule.into()));
        holds
    }

    pub(crate) fn current(&mut self) -> Handle {
        let context = STACK.with_borrow(|stack| stack.last().copied()).unwrap_or(0);
        self.require(self.homes.contains_key(&context), "a live context is current");
        context
    }

    pub(crate) fn create(&mut self) -> Handle {
        let (handle, context) = (self.next_handle(), self.current());
        self.homes.insert(handle, context);
        handle
    }

    pub(crate) fn next_handle(&mut self) -> Handle {
        self.handles += 1;
        PRIMARY + self.handles * 0x10
    }

    /// A live handle of the current context. A null one is its default stream.
    pub(crate) fn own(&mut self, handle: Handle) -> Handle {
        let context = self.current();
        let handle = if handle == 0 { context } else { handle };
        self.require(self.homes.get(&handle) == Some(&context), "a handle is live and at home");
        handle
    }

    pub(crate) fn destroy(&mut self, handle: Handle) {
        let was_live = self.homes.remove(&handle).is_some();
        self.require(was_live, "a handle is destroyed once");
        let used = self.homes.values().chain(self.memory.values().map(|it| &it.1));
        let is_used = used.into_iter().any(|&home| home == handle);
        self.require(!is_used, "a context outlives what is in it");
    }

    /// Adds work that comes after so many other nodes.
    pub(crate) fn add_node(&mut self, graph: Handle, after: usize, work: Work) {
        let graph = self.own(graph);
        self.require(after == usize::from(self.graphs.contains_key(&graph)), "a graph is a chain");
        self.graphs.entry(graph).or_default().push(work);
    }

    pub(crate) fn leave_no_room(&mut self) {
        self.limit = Some(self.memory.values().map(|it| it.0).sum());
    }

    pub(crate) fn has_room(&self, bytes: usize) -> bool {
        self.limit
            .is_none_or(|limit| self.memory.values().map(|it| it.0).sum::<usize>() + bytes <= limit)
    }

    pub(crate) fn allocate(&mut self, bytes: usize) -> u64 {
        // SAFETY: the driver's callers ask for some bytes, and these are filled before any use.
        let start = unsafe {
            let start = alloc(layout(bytes));
            start.write_bytes(0xcd, bytes);
            start.expose_provenance() as u64
        };
        let context = self.current();
        self.memory.insert(start, (bytes, context));
        start
    }

    pub(crate) fn free(&mut self, start: u64) {
        let found = self.memory.remove(&start);
        self.require(found.is_some(), "memory is freed once");
        if let Some((bytes, _)) = found {
            // SAFETY: `allocate` gave it with this layout.
            unsafe { dealloc(start as *mut u8, layout(bytes)) };
        }
    }

    /// The context of the allocation that holds these bytes.
    pub(crate) fn holder(&self, start: u64, bytes: usize) -> Option<Handle> {
        let (first, &(len, context)) = self.memory.range(..=start).next_back()?;
        (start - first + bytes as u64 <= len as u64).then_some(context)
    }

    pub(crate) fn end_of(&mut self, stream: Handle) -> usize {
        let stream = self.streams.entry(stream).or_default();
        stream.done + stream.waiting.len()
    }

    /// Queues work, and gives the place after it.
    pub(crate) fn queue(&mut self, stream: Handle, work: Option<Work>) -> (Handle, usize) {
        let (stream, context) = (self.own(stream), self.current());
        let is_blocking = |it: &Handle| self.streams.get(it).is_some_and(|it| it.blocking);
        let earlier: Vec<_> = match stream == context {
            true => self.homes.keys().copied().filter(is_blocking).collect(),
            false => is_blocking(&stream).then_some(context).into_iter().collect(),
        };
        let waits: Vec<_> =
            earlier.into_iter().map(|it| Work::After(it, self.end_of(it))).collect();
        self.streams.entry(stream).or_default().waiting.extend(waits.into_iter().chain(work));
        (stream, self.end_of(stream))
    }

    /// Runs a stream up to a place, and of the others only what that needs.
    pub(crate) fn run(&mut self, (stream, end): (Handle, usize)) {
        while let Some(queue) = self.streams.get_mut(&stream).filter(|it| it.done < end) {
            queue.done += 1;
            match queue.waiting.pop_front().unwrap() {
                Work::After(other, end) => self.run((other, end)),
                Work::Launch { module } => {
                    self.require(self.homes.contains_key(&module), "a module outlives its launch");
                }
                Work::Copy { to, from, bytes } => {
                    let values = self.read(from, bytes);
                    self.write(to, &values);
                }
                Work::Write { to, values } => self.write(to, &values),
            }
        }
    }

    pub(crate) fn read(&mut self, from: u64, bytes: usize) -> Vec<u8> {
        match self.require(self.holder(from, bytes).is_some(), "memory outlives its reads") {
            // SAFETY: they lie in an allocation.
            true => unsafe { std::slice::from_raw_parts(from as *const u8, bytes) }.to_vec(),
            false => vec![0; bytes],
        }
    }

    fn write(&mut self, to: u64, values: &[u8]) {
        let is_live = self.holder(to, values.len()).is_some();
        if !values.is_empty() && self.require(is_live, "memory outlives its writes") {
            // SAFETY: they lie in an allocation.
            unsafe { values.as_ptr().copy_to(to as *mut u8, values.len()) };
        }
    }
}
