//! Plain data that can live on a device.

use std::{
    borrow::Cow,
    marker::PhantomData,
    mem::{MaybeUninit, offset_of},
};

use crate::{
    ir::Type,
    layout::{Field, Layout, Shape},
};

/// Plain data: what a [`DeviceVec`](crate::DeviceVec) holds and a kernel takes by value.
///
/// Numbers, `bool`, and tuples and arrays of elements are elements. For a struct, derive it.
///
/// ```standalone_crate
/// # extern crate warpsafe_core as warpsafe;
/// #[derive(Clone, Copy, warpsafe::Element)]
/// struct Particle {
///     position: [f32; 3],
///     alive: bool,
/// }
/// ```
///
/// # Safety
///
/// Only the derive macro may implement this. It lists every field with its true offset, and
/// promises that any value of the fields is a valid value of the type.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot live on a device",
    label = "not an element",
    note = "use numbers, `bool`, tuples, arrays, or a struct with `#[derive(Element)]`"
)]
pub unsafe trait Element: Copy + Send + Sync + 'static {
    #[doc(hidden)]
    const LAYOUT: &'static Layout;
}

/// An element of any type, so that what reads its numbers is compiled once.
#[derive(Clone, Copy)]
pub(crate) struct AnyElement<'a> {
    start: *const u8,
    pub(crate) layout: &'static Layout,
    value: PhantomData<&'a ()>,
}

impl<'a> AnyElement<'a> {
    pub(crate) fn of<T: Element>(value: &'a T) -> Self {
        Self { start: std::ptr::from_ref(value).cast(), layout: T::LAYOUT, value: PhantomData }
    }

    pub(crate) fn address(self) -> usize {
        self.start.addr()
    }

    /// Calls `visit` with the type and zero-extended bits of each number.
    pub(crate) fn visit_bits(self, mut visit: impl FnMut(Type, u64)) {
        self.layout.visit(0, &mut |offset, ty| {
            // SAFETY: `Element` promises an initialised, aligned number of this size at this offset.
            let bits = unsafe {
                let number = self.start.add(offset);
                match ty.size() {
                    1 => number.read().into(),
                    2 => number.cast::<u16>().read().into(),
                    4 => number.cast::<u32>().read().into(),
                    _ => number.cast::<u64>().read(),
                }
            };
            visit(ty, bits);
        });
    }
}

/// The inverse of [`AnyElement::visit_bits`]. Missing numbers are zero.
pub(crate) fn from_bits<T: Element>(bits: &[u64]) -> T {
    let (mut value, mut bits) = (MaybeUninit::<T>::zeroed(), bits.iter().copied());
    T::LAYOUT.visit(0, &mut |offset, ty| {
        let bytes = (bits.next().unwrap_or(0) & ty.mask()).to_le_bytes();
        // SAFETY: `Element` promises a number of this size at this offset.
        unsafe {
            let field = value.as_mut_ptr().cast::<u8>().add(offset);
            field.copy_from_nonoverlapping(bytes.as_ptr(), ty.size() as usize);
        }
    });
    // SAFETY: every number is written, and the mask has left a `bool` 0 or 1.
    unsafe { value.assume_init() }
}

/// The bytes of some elements. Padding is never read: it comes out as zeros.
pub(crate) fn bytes_of<T: Element>(values: &[T]) -> Cow<'_, [u8]> {
    let (start, len) = (values.as_ptr().cast::<u8>(), size_of_val(values));
    if !T::LAYOUT.is_padded() {
        // SAFETY: with no padding, every byte belongs to an initialised number.
        return Cow::Borrowed(unsafe { std::slice::from_raw_parts(start, len) });
    }
    let (mut bytes, leaves) = (vec![0; len], T::LAYOUT.leaves());
    for element in (0..len).step_by(size_of::<T>()) {
        for &(offset, ty) in &leaves {
            let at = element + offset;
            // SAFETY: a field of an element is initialised, and lies inside both allocations.
            unsafe { start.add(at).copy_to(bytes.as_mut_ptr().add(at), ty.size() as usize) };
        }
    }
    Cow::Owned(bytes)
}

/// Makes any bytes into valid elements, by turning each `bool` into 0 or 1.
pub(crate) fn normalize<T: Element>(bytes: &mut [u8]) {
    T::LAYOUT.visit(0, &mut |offset, ty| {
        if ty == Type::Bool {
            for element in bytes.chunks_exact_mut(size_of::<T>()) {
                element[offset] = u8::from(element[offset] != 0);
            }
        }
    });
}

/// Cannot be named outside, so neither can a trait above it be implemented there.
pub trait Sealed {}

/// A number or a `bool`: what one register holds. This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a number or a `bool`",
    note = "a kernel has integers of 8 to 64 bits, `f32` and `f64`"
)]
pub trait Scalar: Element + PartialOrd + Sealed {
    /// The register's type.
    const TYPE: Type;
}

const _: () = assert!(
    size_of::<usize>() == 8 && cfg!(target_endian = "little"),
    "warpsafe needs a 64-bit little-endian host, as a GPU is"
);

macro_rules! scalars {
    ($($scalar:ty => $ty:ident),*) => {$(
        #[diagnostic::do_not_recommend]
        // SAFETY: one number of the stated type. `normalize` keeps a `bool` valid.
        unsafe impl Element for $scalar {
            const LAYOUT: &'static Layout = &Layout::scalar(Type::$ty);
        }

        impl Sealed for $scalar {}

        #[diagnostic::do_not_recommend]
        impl Scalar for $scalar {
            const TYPE: Type = Type::$ty;
        }
    )*};
}

scalars!(
    bool => Bool, u8 => U8, u16 => U16, u32 => U32, u64 => U64, usize => U64,
    i8 => I8, i16 => I16, i32 => I32, i64 => I64, isize => I64, f32 => F32, f64 => F64
);

#[diagnostic::do_not_recommend]
// SAFETY: an array is its items, one after the other.
unsafe impl<T: Element, const N: usize> Element for [T; N] {
    const LAYOUT: &'static Layout = &Layout::array(T::LAYOUT, N);
}

impl<T, const N: usize> Sealed for [T; N] {}

/// Stands for a type parameter in the twin of a precompiled kernel, which learns the layout of its
/// `N`th type argument from the launch.
#[derive(Clone, Copy)]
pub enum Erased<const N: usize> {}

#[diagnostic::do_not_recommend]
// SAFETY: the type has no values.
unsafe impl<const N: usize> Element for Erased<N> {
    const LAYOUT: &'static Layout =
        &Layout { shape: Shape::Parameter(N), is_generic: true, ..Layout::record::<()>(&[]) };
}

/// Calls a macro with the fields of each size of tuple that the language knows.
macro_rules! for_tuples {
    ($each:ident) => {
        $each!();
        $each!(A 0);
        $each!(A 0, B 1);
        $each!(A 0, B 1, C 2);
        $each!(A 0, B 1, C 2, D 3);
        $each!(A 0, B 1, C 2, D 3, E 4);
        $each!(A 0, B 1, C 2, D 3, E 4, F 5);
        $each!(A 0, B 1, C 2, D 3, E 4, F 5, G 6);
        $each!(A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7);
    };
}
pub(crate) use for_tuples;

macro_rules! tuple {
    ($($name:ident $index:tt),*) => {
        impl<$($name),*> Sealed for ($($name,)*) {}

        #[diagnostic::do_not_recommend]
        // SAFETY: every field is listed with the offset that the compiler chose.
        unsafe impl<$($name: Element),*> Element for ($($name,)*) {
            const LAYOUT: &'static Layout = &Layout::record::<Self>(&[
                $(Field(stringify!($index), offset_of!(Self, $index), $name::LAYOUT)),*
            ]);
        }
    };
}

for_tuples!(tuple);
