//! Structs that hold slices, as arguments of a launch.

use super::{Arguments, Binder, SliceArg, SliceMutArg};
use crate::{
    Element, Result, Stored, Val,
    device::AnySlice,
    element::AnyElement,
    layout::Layout,
    runtime::Bindings,
    trace::{Bound, BoundSlice, Node, Part, Tracer},
    val::step,
};

/// What the host passes for a kernel's parameter of type `K`, which has
/// [`#[derive(Borrowing)]`](macro@crate::Borrowing): for a `Mesh`, a `MeshArg`.
///
/// # Safety
///
/// Only the derive macro may implement this. It lists each field of `K` with its type.
#[diagnostic::on_unimplemented(
    message = "a kernel's `{K}` cannot be a `{Self}`",
    note = "`#[derive(Borrowing)]` on a struct `Mesh` of slices and elements gives the host a `MeshArg` with the same fields"
)]
pub unsafe trait StructArg<K> {
    #[doc(hidden)]
    fn bind(&self, fields: &mut Fields<'_>) -> Result<()>;
}

/// Takes the fields of such a struct.
pub struct Fields<'a> {
    bindings: &'a mut Bindings,
    bound: Vec<(&'static str, Part)>,
}

#[allow(missing_docs, reason = "each takes a field of that kind")]
impl Fields<'_> {
    pub fn value<T: Element>(&mut self, name: &'static str, value: &T) -> Result<()> {
        let first = self.bindings.push_value(AnyElement::of(value));
        self.bound.push((name, Part::Value(first, T::LAYOUT)));
        Ok(())
    }

    pub fn slice<T: Stored>(&mut self, name: &'static str, slice: &impl SliceArg<T>) -> Result<()> {
        self.any_slice(name, slice.untyped(), slice.limit(), T::STORED)
    }

    pub fn slice_mut<T: Element>(
        &mut self,
        name: &'static str,
        slice: &impl SliceMutArg<T>,
    ) -> Result<()> {
        self.any_slice(name, (slice.untyped(), true), slice.limit(), T::LAYOUT)
    }

    #[inline(never)]
    fn any_slice(
        &mut self,
        name: &'static str,
        slice: (AnySlice<'_>, bool),
        limit: Option<AnySlice<'_>>,
        item: &'static Layout,
    ) -> Result<()> {
        let slice = BoundSlice::new(self.bindings, name, slice, limit, item)?;
        self.bound.push((name, Part::Slice(slice)));
        Ok(())
    }

    pub fn nested<K>(
        &mut self,
        name: &'static str,
        inner: &impl StructArg<K>,
        is_reference: bool,
    ) -> Result<()> {
        let fields = bind(self.bindings, inner)?;
        self.bound.push((name, Part::Struct { fields, is_reference }));
        Ok(())
    }
}

fn bind<K>(
    bindings: &mut Bindings,
    value: &impl StructArg<K>,
) -> Result<Vec<(&'static str, Part)>> {
    let mut fields = Fields { bindings, bound: Vec::new() };
    value.bind(&mut fields)?;
    Ok(fields.bound)
}

impl Binder {
    /// A struct that holds slices.
    pub fn record<K>(&mut self, value: impl StructArg<K>) -> Result<()> {
        let fields = bind(&mut self.bindings, &value)?;
        self.push(Bound::Struct(fields));
        Ok(())
    }
}

impl Arguments<'_> {
    /// A struct that holds slices.
    pub fn record<K>(&self, position: usize) -> Val<K> {
        step!([tracer; bound: Option<&Bound> = self.0.arguments.get(position)] match bound {
            Some(Bound::Struct(fields)) => traced(tracer, fields),
            _ => Node::Never,
        })
    }
}

fn traced(tracer: &mut Tracer, fields: &[(&'static str, Part)]) -> Node {
    let mut field = |part: &Part| match *part {
        Part::Value(first, layout) => tracer.arguments(first, layout),
        Part::Slice(slice) => slice.traced(tracer),
        Part::Struct { ref fields, is_reference: false } => traced(tracer, fields),
        Part::Struct { ref fields, .. } => traced(tracer, fields).reference(),
    };
    Node::Record(fields.iter().map(|(name, part)| (*name, field(part))).collect())
}
