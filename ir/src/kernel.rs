//! A whole kernel: its blocks, arrays and source locations.

use std::borrow::Cow;

use smallvec::{SmallVec, smallvec};

use super::{Address, Array, ArrayId, Language, Op, Operand, Reg, Space, Storage, Type};

/// An index into [`Kernel::blocks`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct BlockId(pub u32);

/// An index into [`Kernel::sites`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SiteId(pub u32);

/// A place in the source, as reached through one chain of calls.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Site {
    /// The file, as the compiler named it.
    pub file: Cow<'static, str>,
    /// The line, from 1.
    pub line: u32,
    /// The column, from 1.
    pub column: u32,
    /// The call that led here, if this is inside a helper. It comes earlier in the table.
    pub caller: Option<SiteId>,
}

/// An instruction and where it came from.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Inst {
    /// What it does.
    pub op: Op,
    /// Where the user wrote it.
    pub site: SiteId,
}

/// How a basic block ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Terminator {
    /// Goes on at another block.
    Jump(BlockId),
    /// Goes on at one of two blocks.
    Branch {
        /// A `Bool`.
        condition: Operand,
        /// Where to go if it holds.
        yes: BlockId,
        /// Where to go otherwise.
        no: BlockId,
    },
    /// Ends the thread.
    Exit,
}

impl Terminator {
    /// The blocks that can come next.
    pub fn successors(&self) -> SmallVec<[BlockId; 2]> {
        match *self {
            Self::Jump(to) => smallvec![to],
            Self::Branch { yes, no, .. } => smallvec![yes, no],
            Self::Exit => SmallVec::new(),
        }
    }

    /// Replaces each block that can come next.
    pub fn retarget(&mut self, new: impl Fn(BlockId) -> BlockId) {
        match self {
            Self::Jump(to) => *to = new(*to),
            Self::Branch { yes, no, .. } => (*yes, *no) = (new(*yes), new(*no)),
            Self::Exit => {}
        }
    }
}

/// A basic block.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Block {
    /// Its instructions, in order.
    pub insts: Vec<Inst>,
    /// How it ends.
    pub terminator: Terminator,
    /// Where the user wrote that ending.
    pub site: SiteId,
}

impl Block {
    /// The register that decides where it goes.
    pub fn condition(&self) -> Option<Reg> {
        match self.terminator {
            Terminator::Branch { condition, .. } => condition.reg(),
            _ => None,
        }
    }

    /// Calls `visit` on each register that it reads (`false`) or writes (`true`), in order.
    pub fn visit_registers(&self, mut visit: impl FnMut(Reg, bool)) {
        self.insts.iter().for_each(|inst| inst.op.visit_registers(&mut visit));
        self.condition().into_iter().for_each(|reg| visit(reg, false));
    }

    /// Replaces each register that it reads or writes.
    pub fn rename(&mut self, mut new: impl FnMut(Reg) -> Reg) {
        for inst in &mut self.insts {
            inst.op.rename(&mut new);
        }
        if let Terminator::Branch { condition: Operand::Reg(reg), .. } = &mut self.terminator {
            *reg = new(*reg);
        }
    }
}

/// A kernel, specialised for one shape of block.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Kernel {
    /// The user's name for it. It is arbitrary text.
    pub name: Cow<'static, str>,
    /// The threads of a block along x, y and z; none is 0.
    pub block_size: [u32; 3],
    /// The type of each scalar argument.
    pub scalars: Vec<Type>,
    /// The number of buffer arguments.
    pub buffers: u32,
    /// The type of each register.
    pub registers: Vec<Type>,
    /// The memory that it can address.
    pub arrays: Vec<Array>,
    /// The code. Threads start at the first block, to which nothing jumps.
    ///
    /// The tracer lays blocks out in source order: a loop's blocks are adjacent, its header first,
    /// and only an edge to a loop's header goes to an earlier or the same block.
    pub blocks: Vec<Block>,
    /// The source locations that the code refers to.
    pub sites: Vec<Site>,
    /// Whether it is a library's, whose own tests have checked it under many schedules.
    pub of_library: bool,
    /// Whether a header of CUDA's toolkit defines it, so that its user cannot mend it.
    pub of_toolkit: bool,
    /// Whether no two threads of a block ever wait at different barriers.
    pub aligned_barriers: bool,
    /// Whether it has a barrier of the whole grid, for which a launch adds a buffer of zeros.
    pub syncs_grid: bool,
    /// How many blocks should fit on one multiprocessor, or 0 to leave it to the compiler.
    pub occupancy: u32,
    /// The bytes of its shared arrays that stand in for shuffles, and count towards no limit.
    pub exempt_shared_bytes: u64,
    /// What it was written in.
    pub language: Language,
    /// The blocks of a cluster along x, y and z, which divide those of the grid.
    pub cluster_size: [u32; 3],
    /// How many blocks are sure to be resident, if imported code asks for a cooperative launch.
    pub cooperating_blocks: u32,
}

/// An instruction that a backend cannot run. It converts into warpsafe's `Error::Unsupported`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Unsupported {
    /// Why not.
    pub message: String,
    /// The kernel's sites.
    pub sites: Vec<Site>,
    /// The instruction's.
    pub site: SiteId,
}

/// Where a kernel's shared arrays lie in a block's shared memory.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SharedLayout {
    /// For each array of the kernel, its first byte; 0 for one that is not shared.
    pub offsets: Vec<u64>,
    /// The bytes of the static arrays, a multiple of 16. The dynamic array follows them.
    pub static_bytes: u64,
}

impl Kernel {
    /// A kernel with no arguments, memory or code. It needs a block and a site to be valid.
    pub fn new(name: impl Into<Cow<'static, str>>, block_size: [u32; 3]) -> Self {
        Self {
            name: name.into(),
            block_size,
            scalars: Vec::new(),
            buffers: 0,
            registers: Vec::new(),
            arrays: Vec::new(),
            blocks: Vec::new(),
            sites: Vec::new(),
            of_library: false,
            of_toolkit: false,
            aligned_barriers: false,
            syncs_grid: false,
            occupancy: 0,
            exempt_shared_bytes: 0,
            language: Language::Rust,
            cluster_size: [1; 3],
            cooperating_blocks: 0,
        }
    }

    /// The type of an operand.
    pub fn type_of(&self, operand: Operand) -> Type {
        operand.ty(&self.registers)
    }

    /// The array with this id.
    pub fn array(&self, id: ArrayId) -> &Array {
        &self.arrays[id.0 as usize]
    }

    /// The kind of memory that an address is in.
    pub fn space_of(&self, at: Address) -> Space {
        self.array(at.array).storage.space()
    }

    /// The number of threads in a block.
    pub fn threads(&self) -> u32 {
        self.block_size.iter().product()
    }

    /// Every instruction, block by block.
    pub fn insts(&self) -> impl Iterator<Item = &Inst> {
        self.blocks.iter().flat_map(|block| &block.insts)
    }

    /// For a backend that compiles: makes sure that no instruction is [`Op::Foreign`].
    ///
    /// # Errors
    ///
    /// The first that is.
    pub fn refuse_foreign(&self) -> Result<(), Unsupported> {
        let foreign = self.insts().find(|inst| inst.op.foreign().is_some());
        foreign.map_or(Ok(()), |inst| Err(self.unsupported(inst)))
    }

    /// The error of a backend that cannot run one of the kernel's instructions.
    pub fn unsupported<E: From<Unsupported>>(&self, inst: &Inst) -> E {
        let why = match inst.op {
            Op::Foreign(_) => "of imported PTX, which only the simulator runs",
            _ => "that this backend does not know",
        };
        let message = format!("kernel `{}` has an instruction {why}", self.name);
        Unsupported { message, sites: self.sites.clone(), site: inst.site }.into()
    }

    /// For each buffer argument, whether `test` accepts one of the accesses to it.
    pub fn buffers_where(&self, test: fn(&Op) -> bool) -> Vec<bool> {
        let mut found = vec![false; self.buffers as usize];
        for inst in self.insts() {
            let storage = inst.op.address().map(|at| &self.array(at.array).storage);
            if let Some(&Storage::Global { argument, .. }) = storage {
                found[argument as usize] |= test(&inst.op);
            }
        }
        found
    }

    /// Packs the shared arrays.
    pub fn shared_layout(&self) -> SharedLayout {
        let mut offsets = vec![0; self.arrays.len()];
        let mut static_bytes: u64 = 0;
        for (array, offset) in self.arrays.iter().zip(&mut offsets) {
            if let Storage::Shared { bytes } = array.storage {
                *offset = static_bytes;
                static_bytes = static_bytes.saturating_add(padded(bytes));
            }
        }
        for (array, offset) in self.arrays.iter().zip(&mut offsets) {
            if array.storage == Storage::DynamicShared {
                *offset = static_bytes;
            }
        }
        SharedLayout { offsets, static_bytes }
    }

    /// The bytes of its static shared arrays that count towards a device's limit.
    pub fn shared_bytes(&self) -> u64 {
        self.shared_layout().static_bytes.saturating_sub(self.exempt_shared_bytes)
    }

    /// The local memory of one thread, with each array padded to 16 bytes.
    pub fn local_bytes(&self) -> u64 {
        self.arrays.iter().fold(0, |total, array| match array.storage {
            Storage::Local { bytes } => total.saturating_add(padded(bytes)),
            _ => total,
        })
    }
}

fn padded(bytes: u64) -> u64 {
    bytes.checked_next_multiple_of(16).unwrap_or(u64::MAX)
}
