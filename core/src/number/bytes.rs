//! Numbers to and from arrays of bytes, whose length depends on the type.

use crate::{Element, Val, bf16, f16, layout::Layout, val::step};

/// The same bytes as another type of the same size.
fn transmute<T: Element, U: Element>(value: Val<T>) -> Val<U> {
    step!([tracer, value; from: &'static Layout = T::LAYOUT, to: &'static Layout = U::LAYOUT] {
        let value = value.node(tracer);
        let words = tracer.split_words(&value, from);
        tracer.join_words(&words, to)
    })
}

macro_rules! bytes {
    ($($number:ident)*) => {$(
        #[doc(hidden)]
        impl Val<$number> {
            pub fn to_le_bytes(self) -> Val<[u8; size_of::<$number>()]> {
                transmute(self)
            }

            pub fn to_be_bytes(self) -> Val<[u8; size_of::<$number>()]> {
                transmute(self.to_bits().swap_bytes())
            }

            pub fn from_le_bytes(bytes: Val<[u8; size_of::<$number>()]>) -> Self {
                transmute(bytes)
            }

            pub fn from_be_bytes(bytes: Val<[u8; size_of::<$number>()]>) -> Self {
                Self::from_bits(Self::from_le_bytes(bytes).to_bits().swap_bytes())
            }
        }
    )*};
}

bytes!(u8 u16 u32 u64 usize i8 i16 i32 i64 isize f16 bf16 f32 f64);
