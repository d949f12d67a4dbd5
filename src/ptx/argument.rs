//! What a launch passes for one parameter.

use std::fmt;

use super::image::Private;
use crate::{
    __foreign::{Memory, bytes_of, scalar_type},
    Backend, DeviceSlice, DeviceSliceMut, DeviceVec, Element, Result,
    ir::Type,
};

/// What a pointer may lead to: a reference to a [`DeviceVec`], or a slice of one. This trait is
/// sealed.
///
/// PTX does not say what a kernel writes, so a shared reference serves for an output too. A kernel
/// that gets several slices of one vector may reach all that lies between them.
pub trait Buffer: sealed::Buffer {}

impl<T: sealed::Buffer> Buffer for T {}

mod sealed {
    pub trait Buffer {
        fn memory(&self, _: super::Private) -> crate::Result<super::Memory>;
    }
}

macro_rules! buffers {
    ($($buffer:ty),*) => {$(
        impl<T: Element, B: Backend> sealed::Buffer for $buffer {
            fn memory(&self, _: Private) -> Result<Memory> {
                Memory::of(self.slice(..))
            }
        }
    )*};
}

buffers!(&DeviceVec<T, B>, &mut DeviceVec<T, B>, DeviceSlice<'_, T, B>, DeviceSliceMut<'_, T, B>);

/// The argument for one parameter of a kernel. It keeps its buffers allocated.
///
/// ```
/// # #[cfg(feature = "simulator")] {
/// use warpsafe::{Device, Element, Simulator, ptx::Arg};
///
/// // `struct Rows { float* data; int width; int height; };`
/// #[derive(Clone, Copy, Element)]
/// #[repr(C)]
/// struct Rows {
///     data: u64,
///     width: i32,
///     height: i32,
/// }
///
/// let data = Device::new(Simulator::default()).zeros::<f32>(12)?;
/// let rows = Arg::value(Rows { data: 0, width: 4, height: 3 }).with_pointer(0, &data);
/// let arguments = [rows, Arg::buffer(data.slice(4..)), Arg::value(0.5f32), Arg::null()];
/// # }
/// # Ok::<(), warpsafe::Error>(())
/// ```
#[derive(Clone)]
pub struct Arg {
    pub(super) kind: Kind,
    pub(super) bytes: Vec<u8>,
    /// Where the bytes hold a pointer, and to what.
    pub(super) pointers: Vec<(usize, Result<Memory>)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Number(Type),
    Pointer,
    Bytes,
}

impl Arg {
    /// A number, a `bool`, or a struct, which needs `#[repr(C)]` to lie as it does in C++.
    pub fn value<T: Element>(value: T) -> Self {
        let kind = scalar_type::<T>().map_or(Kind::Bytes, Kind::Number);
        Self { kind, ..Self::bytes(bytes_of(&[value])) }
    }

    /// A pointer to the first element of a vector or a slice. A slice that lies outside its vector
    /// is an error of the launch.
    pub fn buffer(buffer: impl Buffer) -> Self {
        Self::null().with_pointer(0, buffer)
    }

    /// A null pointer.
    pub fn null() -> Self {
        Self { kind: Kind::Pointer, ..Self::bytes([0; 8]) }
    }

    /// Any parameter of just this size, from its little-endian bytes.
    pub fn bytes(bytes: impl Into<Vec<u8>>) -> Self {
        Self { kind: Kind::Bytes, bytes: bytes.into(), pointers: Vec::new() }
    }

    /// Replaces the eight bytes at `offset` with a pointer to a buffer. If there are not so many,
    /// that is an error of the launch.
    #[must_use]
    pub fn with_pointer(mut self, offset: usize, buffer: impl Buffer) -> Self {
        self.pointers.push((offset, buffer.memory(Private)));
        self
    }
}

impl fmt::Debug for Arg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pointers = Vec::from_iter(self.pointers.iter().map(|pointer| pointer.0));
        f.debug_struct("Arg").field("bytes", &self.bytes).field("pointers", &pointers).finish()
    }
}
