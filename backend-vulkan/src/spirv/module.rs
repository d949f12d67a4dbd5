//! The words of a SPIR-V module with one function.

use rustc_hash::FxHashMap;
use spirv::{Capability, Decoration, ExecutionMode, Op, StorageClass};
use warpsafe_core::ir::{Constant, Type};

pub(super) type Id = u32;

/// The function.
const MAIN: Id = 1;
/// The instructions of `GLSL.std.450`.
pub(super) const GLSL: Id = 2;

#[derive(Default)]
pub(super) struct Module {
    ids: Id,
    pub(super) capabilities: Vec<Capability>,
    modes: Vec<u32>,
    decorations: Vec<u32>,
    /// Types, constants and the variables outside the function.
    globals: Vec<u32>,
    interface: Vec<Id>,
    known: FxHashMap<(Op, Vec<u32>), Id>,
    locals: Vec<u32>,
    code: Vec<u32>,
    /// The open block.
    pub(super) block: Id,
}

fn put(section: &mut Vec<u32>, op: Op, parts: &[&[u32]]) {
    let len: usize = parts.iter().map(|part| part.len()).sum();
    section.push((len as u32 + 1) << 16 | op as u32);
    parts.iter().for_each(|part| section.extend(*part));
}

fn text(text: &str) -> Vec<u32> {
    let mut bytes = text.as_bytes().to_vec();
    bytes.resize(bytes.len() / 4 * 4 + 4, 0);
    bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()
}

impl Module {
    pub(super) fn id(&mut self) -> Id {
        self.ids += 1;
        GLSL + self.ids
    }

    pub(super) fn require(&mut self, capability: Capability) {
        if !self.capabilities.contains(&capability) {
            self.capabilities.push(capability);
        }
    }

    pub(super) fn mode(&mut self, mode: ExecutionMode, operands: &[u32]) {
        put(&mut self.modes, Op::ExecutionMode, &[&[MAIN, mode as u32], operands]);
    }

    pub(super) fn decorate(&mut self, id: Id, decoration: Decoration, operands: &[u32]) {
        put(&mut self.decorations, Op::Decorate, &[&[id, decoration as u32], operands]);
    }

    /// The type or the constant with these operands. A constant's first is its `typed` type.
    fn shared(&mut self, op: Op, typed: bool, operands: &[u32]) -> Id {
        let key = (op, operands.to_vec());
        if let Some(&id) = self.known.get(&key) {
            return id;
        }
        let (id, (before, after)) = (self.id(), operands.split_at(typed.into()));
        put(&mut self.globals, op, &[before, &[id], after]);
        self.known.insert(key, id);
        id
    }

    /// How a register is held. Every number is its unsigned bits, so that to move an `f64` takes no
    /// capability.
    pub(super) fn bits(&mut self, ty: Type) -> Id {
        match ty {
            Type::Bool => self.shared(Op::TypeBool, false, &[]),
            _ => self.shared(Op::TypeInt, false, &[ty.bits(), 0]),
        }
    }

    pub(super) fn float(&mut self, ty: Type) -> Id {
        if ty == Type::F64 {
            self.require(Capability::Float64);
        }
        self.shared(Op::TypeFloat, false, &[ty.bits()])
    }

    /// One number, or a vector of them.
    pub(super) fn vector(&mut self, ty: Type, len: usize) -> Id {
        let item = self.bits(ty);
        if len == 1 { item } else { self.shared(Op::TypeVector, false, &[item, len as u32]) }
    }

    /// An array whose length is a constant's id. Each is a type of its own, with its own layout.
    pub(super) fn array(&mut self, item: Type, len: Id) -> Id {
        let (item, id) = (self.bits(item), self.id());
        put(&mut self.globals, Op::TypeArray, &[&[id, item, len]]);
        id
    }

    /// A block whose one member is so many words.
    pub(super) fn block_of_words(&mut self, len: u32) -> Id {
        let len = self.word(len);
        let (array, id) = (self.array(Type::U32, len), self.id());
        put(&mut self.globals, Op::TypeStruct, &[&[id, array]]);
        self.decorate(array, Decoration::ArrayStride, &[4]);
        self.decorate(id, Decoration::Block, &[]);
        put(&mut self.decorations, Op::MemberDecorate, &[&[id, 0, Decoration::Offset as u32, 0]]);
        id
    }

    pub(super) fn pointer(&mut self, class: StorageClass, to: Id) -> Id {
        self.shared(Op::TypePointer, false, &[class as u32, to])
    }

    pub(super) fn constant(&mut self, Constant { ty, bits }: Constant) -> Id {
        let words = [self.bits(ty), bits as u32, (bits >> 32) as u32];
        match (ty, bits) {
            (Type::Bool, 0) => self.shared(Op::ConstantFalse, true, &words[..1]),
            (Type::Bool, _) => self.shared(Op::ConstantTrue, true, &words[..1]),
            _ => self.shared(Op::Constant, true, &words[..2 + usize::from(ty.size() == 8)]),
        }
    }

    pub(super) fn word(&mut self, value: u32) -> Id {
        self.constant(Constant { ty: Type::U32, bits: value.into() })
    }

    /// A struct of two of a type.
    pub(super) fn pair(&mut self, ty: Id) -> Id {
        self.shared(Op::TypeStruct, false, &[ty, ty])
    }

    pub(super) fn zero(&mut self, ty: Id) -> Id {
        self.shared(Op::ConstantNull, true, &[ty])
    }

    /// The word that a pipeline gives as its specialisation constant 0.
    pub(super) fn specialized(&mut self) -> Id {
        let ty = self.bits(Type::U32);
        let id = self.shared(Op::SpecConstant, true, &[ty, 1]);
        self.decorate(id, Decoration::SpecId, &[0]);
        id
    }

    pub(super) fn global(&mut self, class: StorageClass, ty: Id) -> Id {
        let (pointer, id) = (self.pointer(class, ty), self.id());
        put(&mut self.globals, Op::Variable, &[&[pointer, id, class as u32]]);
        self.interface.push(id);
        id
    }

    /// A variable of the function.
    pub(super) fn local(&mut self, ty: Id, is_zeroed: bool) -> Id {
        let (pointer, id) = (self.pointer(StorageClass::Function, ty), self.id());
        let zero = is_zeroed.then(|| self.zero(ty));
        let head = [pointer, id, StorageClass::Function as u32];
        put(&mut self.locals, Op::Variable, &[&head, zero.as_slice()]);
        id
    }

    /// An instruction with no result.
    pub(super) fn effect(&mut self, op: Op, operands: &[u32]) {
        put(&mut self.code, op, &[operands]);
    }

    pub(super) fn value(&mut self, op: Op, ty: Id, operands: &[u32]) -> Id {
        let id = self.id();
        put(&mut self.code, op, &[&[ty, id], operands]);
        id
    }

    pub(super) fn label(&mut self, id: Id) {
        self.effect(Op::Label, &[id]);
        self.block = id;
    }

    /// Ends the open block with a jump to a new one.
    pub(super) fn go_on_at(&mut self, id: Id) {
        self.effect(Op::Branch, &[id]);
        self.label(id);
    }

    pub(super) fn finish(mut self) -> Vec<u32> {
        use spirv::{AddressingModel, ExecutionModel, MemoryModel};
        let void = self.shared(Op::TypeVoid, false, &[]);
        let (signature, entry) = (self.shared(Op::TypeFunction, false, &[void]), self.id());
        let mut all = vec![spirv::MAGIC_NUMBER, 0x0001_0600, 0, self.id(), 0];
        for &capability in &self.capabilities {
            put(&mut all, Op::Capability, &[&[capability as u32]]);
        }
        put(&mut all, Op::Extension, &[&text("SPV_KHR_maximal_reconvergence")]);
        if self.capabilities.contains(&Capability::ShaderClockKHR) {
            put(&mut all, Op::Extension, &[&text("SPV_KHR_shader_clock")]);
        }
        put(&mut all, Op::ExtInstImport, &[&[GLSL], &text("GLSL.std.450")]);
        let models = [AddressingModel::PhysicalStorageBuffer64 as u32, MemoryModel::Vulkan as u32];
        put(&mut all, Op::MemoryModel, &[&models]);
        let compute = [ExecutionModel::GLCompute as u32, MAIN];
        put(&mut all, Op::EntryPoint, &[&compute, &text("main"), &self.interface]);
        all.extend([self.modes, self.decorations, self.globals].concat());
        put(&mut all, Op::Function, &[&[void, MAIN, 0, signature]]);
        put(&mut all, Op::Label, &[&[entry]]);
        all.extend(self.locals);
        // The code starts with its own label, whose id is its second word.
        put(&mut all, Op::Branch, &[&self.code[1..2]]);
        all.extend(self.code);
        put(&mut all, Op::Return, &[]);
        put(&mut all, Op::FunctionEnd, &[]);
        all
    }
}
