//! Plain data that can live on a device.

use std::{any::type_name, borrow::Cow, marker::PhantomData, mem::offset_of};

use crate::{
    Error, Result,
    ir::Type,
    layout::{Field, Layout, Shape, read_bits},
};

/// Plain data: what a [`DeviceVec`](crate::DeviceVec) holds and a kernel takes by value.
///
/// Numbers, `bool`, [`cmp::Ordering`](std::cmp::Ordering), and tuples, arrays, `Option`s and `Result`s
/// of elements are elements. For a struct or an enum, derive it.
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
    note = "use numbers, `bool`, tuples, arrays, `Option`, or a struct or an enum with `#[derive(Element)]`"
)]
pub unsafe trait Element: Copy + Send + Sync + 'static {
    /// The bytes that one takes on a device. That is `size_of::<Self>()`, unless it has an enum.
    const DEVICE_SIZE: usize = Self::LAYOUT.size;

    #[doc(hidden)]
    const LAYOUT: &'static Layout;

    /// Writes the device's form over zeros.
    #[doc(hidden)]
    fn write_for_device(&self, bytes: &mut [u8]);

    /// The value of the device's form. Any bytes give a valid one.
    #[doc(hidden)]
    fn read_from_device(bytes: &[u8]) -> Self;
}

/// An element of any type, so that what reads its numbers is compiled once.
#[derive(Clone, Copy)]
pub(crate) struct AnyElement<'a> {
    start: *const u8,
    pub(crate) layout: &'static Layout,
    /// Present if the value at the start is not in the device's form.
    encode: Option<unsafe fn(*const u8, &mut [u8])>,
    value: PhantomData<&'a ()>,
}

impl<'a> AnyElement<'a> {
    pub(crate) fn of<T: Element>(value: &'a T) -> Self {
        unsafe fn encode<T: Element>(start: *const u8, bytes: &mut [u8]) {
            // SAFETY: the caller passes the start of the `T` that it borrows.
            unsafe { &*start.cast::<T>() }.write_for_device(bytes);
        }
        let encode = if const { T::LAYOUT.has_enums } { Some(encode::<T> as _) } else { None };
        Self {
            start: std::ptr::from_ref(value).cast(),
            layout: T::LAYOUT,
            encode,
            value: PhantomData,
        }
    }

    pub(crate) fn address(self) -> usize {
        self.start.addr()
    }

    /// [`Element::write_for_device`].
    pub(crate) fn write_for_device(self, bytes: &mut [u8]) {
        match self.encode {
            // SAFETY: `of` made the function for this value.
            Some(encode) => unsafe { encode(self.start, bytes) },
            None => self.layout.visit(0, &mut |at, ty| {
                let to = &mut bytes[at..][..ty.size() as usize];
                // SAFETY: `Element` promises an initialised number of this size at this offset.
                to.copy_from_slice(unsafe {
                    std::slice::from_raw_parts(self.start.add(at), to.len())
                });
            }),
        }
    }

    /// Calls `visit` with the type and zero-extended bits of each number.
    pub(crate) fn visit_bits(self, mut visit: impl FnMut(Type, u64)) {
        if self.encode.is_some() {
            let mut bytes = vec![0; self.layout.size];
            self.write_for_device(&mut bytes);
            return self.layout.visit(0, &mut |at, ty| visit(ty, read_bits(&bytes[at..], ty)));
        }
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
    let (mut bytes, mut bits) = (vec![0; T::DEVICE_SIZE], bits.iter().copied());
    T::LAYOUT.visit(0, &mut |offset, ty| {
        let size = ty.size() as usize;
        bytes[offset..][..size].copy_from_slice(&bits.next().unwrap_or(0).to_le_bytes()[..size]);
    });
    T::read_from_device(&bytes)
}

/// The device's bytes of some elements. Padding is never read: it comes out as zeros.
pub fn bytes_of<T: Element>(values: &[T]) -> Cow<'_, [u8]> {
    if const { T::LAYOUT.has_enums } {
        let mut bytes = vec![0; values.len() * T::DEVICE_SIZE];
        bytes
            .chunks_mut(T::DEVICE_SIZE.max(1))
            .zip(values)
            .for_each(|(to, value)| value.write_for_device(to));
        return Cow::Owned(bytes);
    }
    // SAFETY: they are elements of that layout, and stay borrowed.
    unsafe { without_padding(T::LAYOUT, values.as_ptr().cast(), size_of_val(values)) }
}

/// # Safety
///
/// For `'a`, the bytes are elements of the layout, which has no enums.
unsafe fn without_padding<'a>(item: &Layout, start: *const u8, len: usize) -> Cow<'a, [u8]> {
    if !item.is_padded() {
        // SAFETY: with no padding, every byte belongs to an initialised number.
        return Cow::Borrowed(unsafe { std::slice::from_raw_parts(start, len) });
    }
    let (mut bytes, leaves) = (vec![0; len], item.leaves());
    for element in (0..len).step_by(item.size) {
        for &(offset, ty) in &leaves {
            let at = element + offset;
            // SAFETY: a field of an element is initialised, and lies inside both allocations.
            unsafe { start.add(at).copy_to(bytes.as_mut_ptr().add(at), ty.size() as usize) };
        }
    }
    Cow::Owned(bytes)
}

/// Checks that the host and a device can use the same bytes for a `T`.
pub(crate) fn check_shareable<T: Element>() -> Result<()> {
    let expected = "free of enums, which a device lays out differently; use `upload` and `to_vec`";
    match T::LAYOUT.has_enums {
        true => Err(Error::InvalidOption {
            name: "the type of the elements",
            value: type_name::<T>().into(),
            expected,
        }),
        false => Ok(()),
    }
}

/// The first `len` elements in a device's bytes.
pub fn decoded<T: Element>(bytes: &[u8], len: usize) -> impl Iterator<Item = T> {
    (0..len).map(|i| T::read_from_device(&bytes[i * T::DEVICE_SIZE..][..T::DEVICE_SIZE]))
}

/// Turns each `bool` into 0 or 1. That makes any bytes valid elements, unless those have enums.
pub(crate) fn normalize(item: &Layout, bytes: &mut [u8]) {
    item.visit(0, &mut |offset, ty| {
        if ty == Type::Bool {
            for element in bytes.chunks_exact_mut(item.size) {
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
    note = "a kernel has integers of 8 to 64 bits, and floats of 16 to 64"
)]
pub trait Scalar: Element + PartialOrd + Sealed {
    /// The register's type. That of `f16` and `bf16` holds their bits.
    const TYPE: Type;
}

const _: () = assert!(
    size_of::<usize>() == 8 && cfg!(target_endian = "little"),
    "warpsafe needs a 64-bit little-endian host, as a GPU is"
);

macro_rules! scalars {
    (@bytes bool, $value:expr) => { [u8::from($value)] };
    (@bytes $number:ident, $value:expr) => { $value.to_le_bytes() };
    (@value bool, $bytes:ident) => { $bytes[0] != 0 };
    (@value $number:ident, $bytes:ident) => { Self::from_le_bytes(std::array::from_fn(|i| $bytes[i])) };
    ($($scalar:ident => $ty:ident),*) => {$(
        #[diagnostic::do_not_recommend]
        // SAFETY: one number of the stated type. `normalize` keeps a `bool` valid.
        unsafe impl Element for $scalar {
            const LAYOUT: &'static Layout = &Layout::scalar(Type::$ty);

            #[inline]
            fn write_for_device(&self, bytes: &mut [u8]) {
                bytes[..Self::DEVICE_SIZE].copy_from_slice(&scalars!(@bytes $scalar, *self));
            }

            #[inline]
            fn read_from_device(bytes: &[u8]) -> Self {
                scalars!(@value $scalar, bytes)
            }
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

    fn write_for_device(&self, bytes: &mut [u8]) {
        (0..N).for_each(|i| self[i].write_for_device(&mut bytes[i * T::DEVICE_SIZE..]));
    }

    fn read_from_device(bytes: &[u8]) -> Self {
        std::array::from_fn(|i| T::read_from_device(&bytes[i * T::DEVICE_SIZE..]))
    }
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

    fn write_for_device(&self, _: &mut [u8]) {}

    fn read_from_device(_: &[u8]) -> Self {
        unreachable!("only a twin names this type")
    }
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
            const LAYOUT: &'static Layout = &Layout::record::<Self>(&Layout::placed(
                [$(Field(stringify!($index), offset_of!(Self, $index), $name::LAYOUT)),*],
                false,
            ));

            fn write_for_device(&self, _bytes: &mut [u8]) {
                $(self.$index.write_for_device(&mut _bytes[const { Self::LAYOUT.fields()[$index].1 }..]);)*
            }

            #[allow(clippy::unused_unit, reason = "one tuple is empty")]
            fn read_from_device(_bytes: &[u8]) -> Self {
                ($($name::read_from_device(&_bytes[const { Self::LAYOUT.fields()[$index].1 }..]),)*)
            }
        }
    };
}

for_tuples!(tuple);
