//! Where arrays lie, and the addresses of their bytes.

use std::{collections::HashMap, fmt};

use warpsafe_core::ir::{Address, ArrayId, Operand, Reg, SharedLayout, Space, Storage, Type};

use super::{
    Emitter, PARAMETER,
    locals::{self, LOCAL_ALIGN},
    registers::{Class, Value},
};
use crate::ptx::Parameters;

/// The most shared memory that a module may declare with a size.
const DECLARED_SHARED_BYTES: u64 = 48 * 1024;

/// The places of a kernel's arrays.
pub(super) struct Arrays {
    shared: SharedLayout,
    /// For each array, a register with the address of its first byte.
    bases: Vec<Value>,
    /// The addresses of elements by index and stride, each with the block that has computed it.
    elements: HashMap<(ArrayId, Reg, u64), (Value, usize)>,
    /// The block that is being translated, unless it is a copy of one.
    pub(super) block: Option<usize>,
}

impl Arrays {
    pub(super) fn new(shared: SharedLayout) -> Self {
        Self { shared, bases: Vec::new(), elements: HashMap::new(), block: None }
    }

    /// The size of the static shared arrays if they have to lie in dynamic shared memory, or 0.
    pub(super) fn extra_shared_bytes(&self) -> u32 {
        match self.shared.static_bytes {
            ..=DECLARED_SHARED_BYTES => 0,
            bytes => bytes as u32,
        }
    }
}

/// A memory operand. It displays with its brackets.
pub(super) struct Place {
    /// The state space, as an instruction names it.
    pub(super) space: &'static str,
    base: Value,
    offset: i32,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.offset {
            0 => write!(f, "[{}]", self.base),
            offset => write!(f, "[{}+{offset}]", self.base),
        }
    }
}

impl Emitter<'_> {
    /// Puts each array's address in a register, and gives the module's variables.
    pub(super) fn declare_arrays(&mut self) -> String {
        let mut variables = String::from(".extern .shared .align 16 .b8 dynamic_shared[];\n");
        let declared =
            self.arrays.shared.static_bytes - u64::from(self.arrays.extra_shared_bytes());
        if declared > 0 {
            put!(self, ".shared .align 16 .b8 static_shared[{declared}]");
        }
        let unwritten = locals::maybe_unwritten(self.kernel);
        for (index, array) in self.kernel.arrays.iter().enumerate() {
            let base = match array.storage {
                Storage::Global { argument, .. } => {
                    self.pointer_parameter(Parameters::buffer(argument as usize))
                }
                Storage::Shared { .. } | Storage::DynamicShared => {
                    let offset = self.arrays.shared.offsets[index];
                    let (variable, offset) = match offset.checked_sub(declared) {
                        Some(offset) => ("dynamic_shared", offset),
                        None => ("static_shared", offset),
                    };
                    let start = self.compute(Class::Word, "mov.u32", variable);
                    self.compute(Class::Word, "add.u32", format_args!("{start}, {offset}"))
                }
                Storage::Local { bytes } => {
                    // ptxas 13.0 can crash on an access wider than its array, even behind a check.
                    let bytes = bytes.max(1).checked_next_multiple_of(LOCAL_ALIGN).unwrap_or(bytes);
                    put!(self, ".local .align {LOCAL_ALIGN} .b8 local{index}[{bytes}]");
                    let base = self.compute(Class::Word, "mov.u32", format_args!("local{index}"));
                    if unwritten.contains(&ArrayId(index as u32)) {
                        self.zero_local(index, base, bytes);
                    }
                    base
                }
                // Constant memory is small, and serialises lanes that read different entries.
                Storage::Constant(ref bytes) => {
                    variables += &table(index, bytes);
                    self.compute(Class::Double, "mov.u64", format_args!("table{index}"))
                }
            };
            self.arrays.bases.push(base);
        }
        variables
    }

    /// The 64 bits at this offset of the parameter.
    pub(super) fn parameter(&mut self, offset: usize) -> Value {
        self.compute(Class::Double, "ld.param.u64", format_args!("[{PARAMETER}+{offset}]"))
    }

    /// The same, as an address in global memory.
    pub(super) fn pointer_parameter(&mut self, offset: usize) -> Value {
        let generic = self.parameter(offset);
        self.compute(Class::Double, "cvta.to.global.u64", generic)
    }

    /// Computes an address, leaving its constant part to the instruction that uses it.
    pub(super) fn place(&mut self, at: Address) -> Place {
        let (base, offset) = match at.index {
            Operand::Const(index) => (
                self.arrays.bases[at.array.0 as usize],
                at.offset.wrapping_add(index.bits.wrapping_mul(at.stride) as i64),
            ),
            Operand::Reg(index) => (self.element(at.array, index, at.stride), at.offset),
        };
        let space = match self.kernel.array(at.array).storage.space() {
            Space::Shared => "shared",
            Space::Local => "local",
            Space::Global | Space::Constant if i32::try_from(offset).is_ok() => "global",
            Space::Global | Space::Constant => {
                let base = self.add_wide(base, Value::Immediate(offset));
                return Place { space: "global", base, offset: 0 };
            }
        };
        Place { space, base, offset: offset as i32 }
    }

    /// ptxas would compute a global address again in each block, which spares registers. A library's
    /// kernels are tuned to that.
    fn element(&mut self, array: ArrayId, index: Reg, stride: u64) -> Value {
        let (base, here) = (self.arrays.bases[array.0 as usize], self.arrays.block);
        let lasts = !self.kernel.of_library && matches!(base, Value::Register(Class::Double, _));
        if let Some((&(known, at), here)) =
            self.arrays.elements.get(&(array, index, stride)).zip(here)
            && (at == here || lasts && self.definitions.dominates(at, here))
        {
            return known;
        }
        let address = match base {
            Value::Register(Class::Double, _) => self.step_wide(base, index, stride),
            // An address in bounds fits 32 bits, and those depend only on the low 32 of each term.
            _ => {
                let (index, stride) = (self.low_word(index.into()), stride as i32);
                self.compute(Class::Word, "mad.lo.s32", format_args!("{index}, {stride}, {base}"))
            }
        };
        if let Some(here) = here.filter(|_| self.definitions.is_stable(index)) {
            self.arrays.elements.insert((array, index, stride), (address, here));
        }
        address
    }

    fn add_wide(&mut self, base: Value, bytes: Value) -> Value {
        self.compute(Class::Double, "add.s64", format_args!("{base}, {bytes}"))
    }

    /// `base + index * stride` in 64 bits.
    fn step_wide(&mut self, base: Value, index: Reg, stride: u64) -> Value {
        let (ty, mut index) = self.result(index);
        let short = ty == Type::U32;
        let bytes = if short && i32::try_from(stride).is_ok() {
            self.compute(Class::Double, "mul.wide.u32", format_args!("{index}, {stride}"))
        } else {
            if short {
                index = self.compute(Class::Double, "cvt.u64.u32", index);
            }
            if stride.is_power_of_two() {
                self.compute(Class::Double, "shl.b64", format_args!("{index}, {}", stride.ilog2()))
            } else {
                let stride = stride as i64;
                self.compute(Class::Double, "mul.lo.s64", format_args!("{index}, {stride}"))
            }
        };
        self.add_wide(base, bytes)
    }
}

/// The declaration of a constant table.
fn table(index: usize, bytes: &[u8]) -> String {
    // PTX has no empty arrays.
    let bytes = if bytes.is_empty() { &[0] } else { bytes };
    let entries: Vec<_> = bytes.iter().map(u8::to_string).collect();
    format!(".global .align 16 .b8 table{index}[{}] = {{{}}};\n", bytes.len(), entries.join(", "))
}
