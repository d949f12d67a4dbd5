//! Makes IR. The tracer, the reader of PTX, the passes and the tests all come through [`InstBuilder`].

use smallvec::smallvec;

use crate::{
    Address, Array, ArrayId, BinaryOp, Block, BlockId, Comparison, Inst, Kernel, Op, Operand, Reg,
    SiteId, Special, Storage, Terminator, Type, UnaryOp, eval,
};

/// Somewhere that instructions can be added. Each that gives a value writes a new register.
pub trait InstBuilder {
    /// A new register.
    fn register(&mut self, ty: Type) -> Reg;

    /// The type of an operand.
    fn type_of(&self, operand: Operand) -> Type;

    /// Adds an instruction.
    fn emit(&mut self, op: Op);

    /// Adds an instruction that writes a new register.
    fn compute(&mut self, ty: Type, op: impl FnOnce(Reg) -> Op) -> Operand {
        let dst = self.register(ty);
        self.emit(op(dst));
        dst.into()
    }

    /// Every method for arithmetic comes here, so that a builder can [fold](Self::folded) it.
    fn arithmetic(&mut self, ty: Type, op: impl Fn(Reg) -> Op) -> Operand {
        self.compute(ty, op)
    }

    /// Like [`compute`](Self::compute), unless the result is a constant or one of the operands.
    fn folded(&mut self, ty: Type, op: impl Fn(Reg) -> Op) -> Operand {
        eval::fold(&op(Reg(0)), ty, |it| self.type_of(it)).unwrap_or_else(|| self.compute(ty, op))
    }

    /// A value that stays as it is when the register that it came from is written.
    fn copy(&mut self, src: Operand) -> Operand {
        self.compute(self.type_of(src), |dst| Op::Move { dst, src })
    }

    /// [`Op::Unary`].
    fn unary(&mut self, op: UnaryOp, src: Operand) -> Operand {
        self.arithmetic(self.type_of(src), |dst| Op::Unary { dst, op, src })
    }

    /// [`Op::Binary`].
    fn binary(&mut self, op: BinaryOp, lhs: Operand, rhs: Operand) -> Operand {
        self.arithmetic(self.type_of(lhs), |dst| Op::Binary { dst, op, lhs, rhs })
    }

    /// [`Op::Compare`].
    fn compare(&mut self, op: Comparison, lhs: Operand, rhs: Operand) -> Operand {
        self.arithmetic(Type::Bool, |dst| Op::Compare { dst, op, lhs, rhs })
    }

    /// [`Op::Select`].
    fn select(&mut self, condition: Operand, yes: Operand, no: Operand) -> Operand {
        self.arithmetic(self.type_of(yes), |dst| Op::Select { dst, condition, yes, no })
    }

    /// [`Op::Cast`].
    fn cast(&mut self, src: Operand, to: Type) -> Operand {
        self.arithmetic(to, |dst| Op::Cast { dst, src })
    }

    /// [`Op::Bitcast`].
    fn bitcast(&mut self, src: Operand, to: Type) -> Operand {
        self.arithmetic(to, |dst| Op::Bitcast { dst, src })
    }

    /// Reads one number.
    fn load_number(&mut self, ty: Type, at: Address) -> Operand {
        self.compute(ty, |dst| Op::Load { dsts: smallvec![dst], at })
    }

    /// Writes one number, or a `Bool` as a byte.
    fn store_number(&mut self, at: Address, value: Operand) {
        let value =
            if self.type_of(value) == Type::Bool { self.cast(value, Type::U8) } else { value };
        self.emit(Op::Store { at, values: smallvec![value] });
    }
}

/// Adds to a kernel just what it is told, with nothing folded.
#[derive(Clone, Debug)]
pub struct Builder {
    /// The kernel so far.
    pub kernel: Kernel,
    /// The block that grows.
    pub block: BlockId,
    /// The site of what is added.
    pub site: SiteId,
}

impl InstBuilder for Builder {
    fn register(&mut self, ty: Type) -> Reg {
        self.kernel.registers.push(ty);
        Reg(self.kernel.registers.len() as u32 - 1)
    }

    fn type_of(&self, operand: Operand) -> Type {
        self.kernel.type_of(operand)
    }

    fn emit(&mut self, op: Op) {
        self.kernel.blocks[self.block.0 as usize].insts.push(Inst { op, site: self.site });
    }
}

impl Builder {
    /// Starts at the first site, in a new block.
    pub fn new(kernel: Kernel) -> Self {
        let mut builder = Self { kernel, block: BlockId(0), site: SiteId(0) };
        builder.block = builder.new_block();
        builder
    }

    /// An empty block after all others, which exits.
    pub fn new_block(&mut self) -> BlockId {
        let block = Block { insts: Vec::new(), terminator: Terminator::Exit, site: self.site };
        self.kernel.blocks.push(block);
        BlockId(self.kernel.blocks.len() as u32 - 1)
    }

    /// Gives a block its ending.
    pub fn end(&mut self, block: BlockId, terminator: Terminator) {
        let block = &mut self.kernel.blocks[block.0 as usize];
        (block.terminator, block.site) = (terminator, self.site);
    }

    /// Jumps to a new block and goes on there. It gives the block that it left.
    pub fn next_block(&mut self) -> BlockId {
        let next = self.new_block();
        self.end(self.block, Terminator::Jump(next));
        std::mem::replace(&mut self.block, next)
    }

    /// Adds code that runs only if the condition holds.
    pub fn when(&mut self, condition: Operand, code: impl FnOnce(&mut Self)) {
        let (before, yes) = (self.next_block(), self.block);
        code(self);
        self.next_block();
        self.end(before, Terminator::Branch { condition, yes, no: self.block });
    }

    /// Adds code that is repeated for as long as the `Bool` that it gives holds.
    pub fn repeat(&mut self, code: impl FnOnce(&mut Self) -> Operand) {
        self.next_block();
        let (yes, condition) = (self.block, code(self));
        let latch = self.next_block();
        self.end(latch, Terminator::Branch { condition, yes, no: self.block });
    }

    /// Adds an array.
    pub fn array(&mut self, name: &'static str, element_size: u64, storage: Storage) -> ArrayId {
        self.kernel.arrays.push(Array { name: name.into(), element_size, storage });
        ArrayId(self.kernel.arrays.len() as u32 - 1)
    }

    /// Adds a scalar argument, and reads it.
    pub fn argument(&mut self, ty: Type) -> Operand {
        let index = self.kernel.scalars.len() as u32;
        self.kernel.scalars.push(ty);
        self.compute(ty, |dst| Op::Argument { dst, index })
    }

    /// [`Op::Special`].
    pub fn special(&mut self, which: Special) -> Operand {
        self.compute(Type::U32, |dst| Op::Special { dst, which })
    }
}
