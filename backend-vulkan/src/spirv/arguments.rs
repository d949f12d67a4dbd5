//! The words that a launch passes to its kernel, and a thread's place in the grid.

use spirv::{BuiltIn, Decoration, Op as Code, StorageClass};
use warpsafe_core::{
    backend::Dispatch,
    ir::{Axis, BinaryOp, InstBuilder, Kernel, Operand, Special, Type},
};

use super::{Emitter, Id, Module, Target, long, word};

/// The address of the device's [`Status`](super::Status).
pub(super) const STATUS: usize = 0;
/// The slots that keep this launch from starting.
pub(super) const UPSTREAM: usize = 2;
pub(super) const SLOT: usize = 4;
/// A grid that is too long for the device runs in parts. This is where the part starts along x.
pub(crate) const FIRST_BLOCK: usize = 5;
const GRID: usize = 6;
const DYNAMIC_SHARED_BYTES: usize = 9;
/// The address of the words that do not fit the push constants.
const REST: usize = 10;
const BUFFERS: usize = 12;

/// The layout: a header, the addresses of the buffers and of the constant arrays, then the scalars.
#[derive(Debug)]
pub(crate) struct Arguments {
    /// The first word of each scalar, and then the end.
    scalars: Vec<usize>,
    pushed: usize,
}

impl Arguments {
    pub(super) fn new(kernel: &Kernel, target: &Target) -> Self {
        let mut scalars = vec![BUFFERS + 2 * (kernel.buffers as usize + 1)];
        for (index, ty) in kernel.scalars.iter().enumerate() {
            scalars.push(scalars[index] + ty.size().div_ceil(4) as usize);
        }
        Self { scalars, pushed: target.pushed_words as usize }
    }

    /// The push constants of a launch. `spill` puts further words on the device, and gives where.
    pub(crate) fn pack<E>(
        &self,
        dispatch: &Dispatch<'_>,
        status: u64,
        addresses: impl Iterator<Item = u64>,
        spill: impl FnOnce(&[u32]) -> Result<u64, E>,
    ) -> Result<Vec<u32>, E> {
        let halves = |value: u64| [value as u32, (value >> 32) as u32];
        let mut words = Vec::with_capacity(self.pushed);
        words.extend(
            [status, dispatch.upstream, dispatch.slot.0.into()].into_iter().flat_map(halves),
        );
        words.extend(dispatch.grid.into_iter().chain([dispatch.dynamic_shared_bytes, 0, 0]));
        words.extend(addresses.flat_map(halves));
        for (&bits, ends) in dispatch.scalars.iter().zip(self.scalars.windows(2)) {
            words.extend(&halves(bits)[..ends[1] - ends[0]]);
        }
        if words.len() > self.pushed {
            let rest = spill(&words[self.pushed..])?;
            words[REST..][..2].copy_from_slice(&halves(rest));
        }
        words.resize(self.pushed, 0);
        Ok(words)
    }
}

pub(super) struct Inputs {
    pushed: Id,
    /// The thread's place in its subgroup, and in its block.
    pub(super) lane: Operand,
    pub(super) thread: Operand,
    block: [Operand; 3],
}

impl Inputs {
    pub(super) fn new(module: &mut Module, target: &Target) -> Self {
        let words = module.block_of_words(target.pushed_words);
        let pushed = module.global(StorageClass::PushConstant, words);
        Self { pushed, lane: word(0), thread: word(0), block: [word(0); 3] }
    }
}

impl Emitter<'_> {
    fn built_in(&mut self, which: BuiltIn, len: usize) -> Id {
        let ty = self.module.vector(Type::U32, len);
        let variable = self.module.global(StorageClass::Input, ty);
        self.module.decorate(variable, Decoration::BuiltIn, &[which as u32]);
        self.module.value(Code::Load, ty, &[variable])
    }

    /// Vulkan does not say which invocations form a subgroup, so threads are numbered by subgroups.
    pub(super) fn read_inputs(&mut self) {
        let [lane, subgroup] =
            [BuiltIn::SubgroupLocalInvocationId, BuiltIn::SubgroupId].map(|it| {
                let id = self.built_in(it, 1);
                self.wrap(Type::U32, id)
            });
        let first = self.binary(BinaryOp::Mul, subgroup, word(self.target.subgroup));
        (self.inputs.lane, self.inputs.thread) = (lane, self.binary(BinaryOp::Add, first, lane));
        let block = self.built_in(BuiltIn::WorkgroupId, 3);
        self.inputs.block =
            [0, 1, 2].map(|axis| self.raw(Code::CompositeExtract, Type::U32, &[block, axis]));
    }

    pub(super) fn argument_word(&mut self, index: usize) -> Operand {
        if let Some(further) = index.checked_sub(self.arguments.pushed) {
            let rest = self.argument_long(REST);
            let at = self.binary(BinaryOp::Add, rest, long(4 * further as u64));
            return self.load_global(at, Type::U32, 1, false)[0];
        }
        let ty = self.module.bits(Type::U32);
        let pointer = self.module.pointer(StorageClass::PushConstant, ty);
        let path = [self.inputs.pushed, self.module.word(0), self.module.word(index as u32)];
        let at = self.module.value(Code::AccessChain, pointer, &path);
        self.raw(Code::Load, Type::U32, &[at])
    }

    pub(super) fn argument_long(&mut self, index: usize) -> Operand {
        let halves = [index, index + 1].map(|index| self.argument_word(index));
        self.join(&halves, Type::U64)
    }

    /// A zero that the driver cannot know to be one.
    pub(super) fn unknown_zero(&mut self) -> Operand {
        let slot = self.argument_word(SLOT);
        self.binary(BinaryOp::Shr, slot, word(u8::BITS))
    }

    /// The address of a buffer. The constant arrays are one more.
    pub(super) fn buffer(&mut self, argument: u32) -> Operand {
        self.argument_long(BUFFERS + 2 * argument as usize)
    }

    pub(super) fn scalar(&mut self, index: u32) -> Operand {
        let (ty, at) =
            (self.kernel.scalars[index as usize], self.arguments.scalars[index as usize]);
        let bits = if ty.size() == 8 { self.argument_long(at) } else { self.argument_word(at) };
        match ty {
            Type::Bool => self.apply(Code::INotEqual, ty, &[bits, word(0)]),
            _ => self.cast(bits, ty.unsigned()),
        }
    }

    pub(super) fn special(&mut self, which: Special) -> Operand {
        let size = self.kernel.block_size;
        match which {
            Special::ThreadIndex(axis) => {
                let (before, after) = size.split_at(axis as usize);
                let rows =
                    self.binary(BinaryOp::Div, self.inputs.thread, word(before.iter().product()));
                match after[1..].iter().all(|&size| size == 1) {
                    true => rows,
                    false => self.binary(BinaryOp::Rem, rows, word(after[0])),
                }
            }
            Special::BlockIndex(Axis::X) => {
                let first = self.argument_word(FIRST_BLOCK);
                self.binary(BinaryOp::Add, first, self.inputs.block[0])
            }
            Special::BlockIndex(axis) => self.inputs.block[axis as usize],
            Special::GridSize(axis) => self.argument_word(GRID + axis as usize),
            Special::DynamicSharedBytes => self.argument_word(DYNAMIC_SHARED_BYTES),
        }
    }
}
