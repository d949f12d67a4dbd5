//! A small builder of IR over `u32`. Each instruction's line is that of the call which made it.

use std::{
    mem::MaybeUninit,
    ops::{Deref, DerefMut},
    panic::Location,
    sync::Arc,
};

use warpsafe_core::{
    Backend, Error, FindingKind, Report,
    backend::{BUFFER_ALIGN, Dispatch, Region},
    ir::*,
};
use warpsafe_simulator::Simulator;

pub(crate) const FULL: u32 = u32::MAX;

pub(crate) fn n(value: u32) -> Operand {
    Operand::constant(Type::U32, value.into())
}

pub(crate) fn at(array: ArrayId, index: Operand) -> Address {
    Address { array, index, stride: 4, offset: 0 }
}

pub(crate) struct Build {
    code: Builder,
    pub(crate) thread: Operand,
    pub(crate) block: Operand,
}

impl Deref for Build {
    type Target = Builder;

    fn deref(&self) -> &Builder {
        &self.code
    }
}

impl DerefMut for Build {
    fn deref_mut(&mut self) -> &mut Builder {
        &mut self.code
    }
}

impl Build {
    pub(crate) fn new(threads: u32) -> Self {
        let mut k = Self {
            code: Builder::new(Kernel::new("test", [threads, 1, 1])),
            thread: n(0),
            block: n(0),
        };
        [k.thread, k.block] = [Special::ThreadIndex(Axis::X), Special::BlockIndex(Axis::X)]
            .map(|which| k.here().special(which));
        k
    }

    /// The builder, at the caller's line.
    #[track_caller]
    fn here(&mut self) -> &mut Builder {
        let site = Site {
            file: "test.rs".into(),
            line: Location::caller().line(),
            column: 1,
            caller: None,
        };
        let sites = &mut self.code.kernel.sites;
        self.code.site = SiteId(sites.iter().position(|known| *known == site).unwrap_or_else(|| {
            sites.push(site);
            sites.len() - 1
        }) as u32);
        &mut self.code
    }

    /// Adds an instruction and gives its line.
    #[track_caller]
    pub(crate) fn emit(&mut self, op: Op) -> u32 {
        self.here().emit(op);
        Location::caller().line()
    }

    #[track_caller]
    pub(crate) fn value(&mut self, ty: Type, op: impl FnOnce(Reg) -> Op) -> Operand {
        self.here().compute(ty, op)
    }

    pub(crate) fn array(&mut self, name: &'static str, storage: Storage) -> ArrayId {
        self.code.array(name, 4, storage)
    }

    pub(crate) fn global(&mut self) -> ArrayId {
        self.kernel.buffers += 1;
        let argument = self.kernel.buffers - 1;
        self.array("data", Storage::Global { argument, align: 16, read_only: false })
    }

    pub(crate) fn shared(&mut self, len: u64) -> ArrayId {
        self.array("tile", Storage::Shared { bytes: len * 4 })
    }

    pub(crate) fn op(&mut self, op: BinaryOp, lhs: Operand, rhs: Operand) -> Operand {
        self.here().binary(op, lhs, rhs)
    }

    pub(crate) fn is(&mut self, lhs: Operand, op: Comparison, rhs: Operand) -> Operand {
        self.here().compare(op, lhs, rhs)
    }

    pub(crate) fn variable(&mut self, src: Operand) -> Operand {
        self.here().copy(src)
    }

    pub(crate) fn assign(&mut self, variable: Operand, op: BinaryOp, rhs: Operand) {
        self.emit(Op::Binary { dst: variable.reg().unwrap(), op, lhs: variable, rhs });
    }

    /// The thread's place in the grid.
    pub(crate) fn index(&mut self) -> Operand {
        let first = self.op(BinaryOp::Mul, self.block, n(self.kernel.threads()));
        self.op(BinaryOp::Add, first, self.thread)
    }

    #[track_caller]
    pub(crate) fn load(&mut self, array: ArrayId, index: Operand) -> Operand {
        self.here().load_number(Type::U32, at(array, index))
    }

    /// A load whose value is used, though not in a way that needs it to be defined.
    #[track_caller]
    pub(crate) fn read(&mut self, array: ArrayId, index: Operand) {
        let value = self.load(array, index);
        self.keep(value);
    }

    #[track_caller]
    pub(crate) fn keep(&mut self, value: Operand) {
        let known = self.kernel.arrays.iter().position(|array| array.name == "kept");
        let bytes = u64::from(self.kernel.threads()) * 8;
        let kept = known
            .map_or_else(|| self.array("kept", Storage::Shared { bytes }), |it| ArrayId(it as u32));
        self.emit(Op::Store {
            at: Address { stride: 8, ..at(kept, self.thread) },
            values: [value].into(),
        });
    }

    #[track_caller]
    pub(crate) fn store(&mut self, array: ArrayId, index: Operand, value: Operand) -> u32 {
        self.emit(Op::Store { at: at(array, index), values: [value].into() })
    }

    #[track_caller]
    pub(crate) fn atomic(&mut self, op: AtomicOp, at: Address, value: Operand) -> Operand {
        let (order, scope) = (MemoryOrder::Relaxed, Scope::Device);
        let ty = self.kernel.type_of(value);
        self.value(ty, |dst| Op::AtomicUpdate { dst, op, at, value, order, scope })
    }

    pub(crate) fn fence(&mut self, scope: Scope) {
        self.emit(Op::Fence { order: MemoryOrder::AcqRel, scope });
    }

    #[track_caller]
    pub(crate) fn when(
        &mut self,
        lhs: Operand,
        op: Comparison,
        rhs: u32,
        then: impl FnOnce(&mut Self),
    ) {
        let condition = self.is(lhs, op, n(rhs));
        let (before, yes) = (self.here().next_block(), self.code.block);
        then(self);
        self.here().next_block();
        self.code.end(before, Terminator::Branch { condition, yes, no: self.code.block });
    }

    /// Repeats `body` for as long as it gives true.
    #[track_caller]
    pub(crate) fn repeat(&mut self, body: impl FnOnce(&mut Self) -> Operand) {
        self.here().next_block();
        let (yes, condition) = (self.code.block, body(self));
        let latch = self.here().next_block();
        self.code.end(latch, Terminator::Branch { condition, yes, no: self.code.block });
    }

    /// Spins until an atomic holds `value`.
    #[track_caller]
    pub(crate) fn wait_for(
        &mut self,
        at: Address,
        value: Operand,
        order: MemoryOrder,
        scope: Scope,
    ) {
        self.repeat(|k| {
            k.emit(Op::Poll);
            let seen = k.value(Type::U32, |dst| Op::AtomicLoad { dst, at, order, scope });
            k.is(seen, Comparison::Ne, value)
        });
    }

    pub(crate) fn run(&self, blocks: u32, buffers: &[&[u32]]) -> Ran {
        self.run_on(&Simulator::default(), blocks, buffers)
    }

    pub(crate) fn run_on(&self, simulator: &Simulator, blocks: u32, buffers: &[&[u32]]) -> Ran {
        let regions: Vec<_> = buffers.iter().map(|data| upload(simulator, data)).collect();
        self.launch(simulator, blocks, &regions)
    }

    pub(crate) fn try_launch(
        &self,
        simulator: &Simulator,
        blocks: u32,
        regions: &[Region],
    ) -> Result<(), Error> {
        let program = simulator.compile(Arc::new(self.kernel.clone()))?;
        // SAFETY: the simulator checks every access.
        unsafe { program.launch(&Dispatch::new([blocks, 1, 1], &[], regions)) }.map(drop)
    }

    pub(crate) fn launch(&self, simulator: &Simulator, blocks: u32, regions: &[Region]) -> Ran {
        let report = match self.try_launch(simulator, blocks, regions) {
            Ok(()) => Report::new("test", Vec::new()).completed(),
            Err(Error::Kernel(report)) => report,
            Err(other) => panic!("{other}"),
        };
        Ran { report, buffers: regions.iter().map(|&region| download(simulator, region)).collect() }
    }
}

pub(crate) fn allocate(simulator: &Simulator, len: usize) -> Region {
    let buffer = simulator.allocate((len * 4 + 1).next_multiple_of(BUFFER_ALIGN)).unwrap();
    Region { buffer, offset: 0, bytes: len * 4 }
}

pub(crate) fn upload(simulator: &Simulator, data: &[u32]) -> Region {
    let bytes: Vec<u8> = data.iter().flat_map(|word| word.to_le_bytes()).collect();
    let region = allocate(simulator, data.len());
    // SAFETY: the region is new and as long as the bytes.
    unsafe { simulator.upload(region, &bytes) }.unwrap();
    region
}

pub(crate) fn download(simulator: &Simulator, region: Region) -> Vec<u32> {
    let mut bytes = vec![MaybeUninit::new(0); region.bytes];
    // SAFETY: the region is live and as long as `bytes`, all of which are initialised.
    let bytes = unsafe {
        simulator.download(region, &mut bytes).unwrap();
        bytes.assume_init_ref()
    };
    bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()
}

pub(crate) struct Ran {
    pub(crate) report: Report,
    pub(crate) buffers: Vec<Vec<u32>>,
}

impl Ran {
    pub(crate) fn kinds(&self) -> Vec<FindingKind> {
        self.report.findings().iter().map(|finding| finding.kind).collect()
    }

    /// The lines of the first finding, in ascending order.
    pub(crate) fn lines(&self) -> Vec<u32> {
        let mut lines: Vec<_> =
            self.report.findings()[0].sites.iter().map(|site| site.line).collect();
        lines.sort();
        lines
    }

    /// The buffers of a launch that must have had no error.
    #[track_caller]
    pub(crate) fn clean(self) -> Vec<Vec<u32>> {
        assert!(self.report.findings().is_empty(), "{}", self.report);
        self.buffers
    }
}
