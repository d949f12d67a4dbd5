//! What a kernel's trace depends on, beside its code.

use std::{
    hash::{Hash, Hasher},
    sync::Arc,
};

use super::Fragment;
use crate::{
    ir::Type,
    layout::Layout,
    runtime::{Bindings, BufferKind},
};

/// What a launch tells the backend about its kernel.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Hints {
    pub(crate) of_library: bool,
    pub(crate) occupancy: u32,
}

/// An argument without its values, which are in the [`Bindings`].
#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Bound {
    /// The index of its first scalar.
    Value(u32),
    /// Where its bytes start among the signature's constants.
    Constant(usize),
    Slice(BoundSlice),
    Closure(Arc<Fragment>),
    /// A struct that holds slices.
    Struct(Vec<(&'static str, Part)>),
}

/// The buffer of a slice and the scalar that is its length.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct BoundSlice {
    pub(crate) memory: (u32, u32),
    /// The same for one `usize` on the device that the length is cut to.
    pub(crate) limit: Option<(u32, u32)>,
    /// The caller's own layout of an element. A precompiled kernel could not work out how rustc orders fields.
    pub(crate) item: &'static Layout,
}

/// A field of a struct that holds slices.
#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Part {
    /// The index of its first scalar.
    Value(u32, &'static Layout),
    Slice(BoundSlice),
    Struct {
        fields: Vec<(&'static str, Part)>,
        is_reference: bool,
    },
}

/// Everything about the arguments that the traced kernel depends on.
#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct Signature {
    scalars: Vec<Type>,
    /// The kernel's code and the closures' have their names.
    buffers: Vec<BufferKind>,
    pub(crate) constants: Vec<u8>,
    pub(crate) arguments: Vec<Bound>,
    /// The type arguments of a precompiled kernel.
    pub(crate) types: Vec<&'static Layout>,
}

/// Constants and closures are what gives one kernel many programs.
impl Hash for Signature {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write(&self.constants);
        for argument in &self.arguments {
            if let Bound::Closure(fragment) = argument {
                fragment.hash(state);
            }
        }
    }
}

impl Signature {
    /// Takes the types of the scalars and the kinds of the buffers.
    pub(crate) fn describe(&mut self, bindings: &Bindings) {
        self.buffers.clear();
        self.buffers.extend(bindings.buffers.iter().map(|buffer| bindings.kind(buffer)));
        bindings.scalar_types().clone_into(&mut self.scalars);
    }
}
