//! The operators that compute.

use crate::{
    Integer, Number, Val,
    lang::{
        iterators::Iterate,
        places::{assign, deref, self_by_mut, self_by_value},
    },
    number::operators::{self, Bitwise},
    val::lit,
};

macro_rules! binary {
    ($([$($generics:tt)*] $right:ident $message:literal:
        $trait:ident $twin:ident $name:ident, $assign_trait:ident $assign_twin:ident $assign:ident;)*) => {
        $(
            /// The operator of this name, in a kernel.
            #[diagnostic::on_unimplemented(
                message = $message,
                note = "put `#[device_fn]` on the `impl` of the operator"
            )]
            pub trait $trait<R = Self>: Sized {
                /// Its `Output`.
                type Traced;

                #[doc(hidden)]
                fn $twin(left: Val<Self>, right: Val<R>) -> Val<Self::Traced>;
            }

            /// The operator of this name, in a kernel.
            #[diagnostic::on_unimplemented(
                message = $message,
                note = "put `#[device_fn]` on the `impl` of the assigning operator"
            )]
            pub trait $assign_trait<R = Self>: Sized {
                #[doc(hidden)]
                fn $assign_twin(place: Val<Self>, right: Val<R>) -> Val<()>;
            }

            #[diagnostic::do_not_recommend]
            impl<$($generics)*> $trait<$right> for T {
                type Traced = T;

                #[inline(always)]
                fn $twin(left: Val<T>, right: Val<$right>) -> Val<T> {
                    operators::$name(left, right)
                }
            }

            #[diagnostic::do_not_recommend]
            impl<$($generics)*> $assign_trait<$right> for T {
                fn $assign_twin(place: Val<T>, right: Val<$right>) -> Val<()> {
                    let place = deref(self_by_mut(place));
                    assign(operators::$name(place, right), place)
                }
            }
        )*

        /// The operators as methods. They borrow, so that those of a bare closure come first.
        #[doc(hidden)]
        pub trait DeviceOperators<T>: std::borrow::Borrow<Val<T>> {
            $(
                fn $name<R>(&self, right: Val<R>) -> Val<T::Traced> where T: $trait<R> {
                    T::$twin(*self.borrow(), right)
                }

                fn $assign<R>(&self, right: Val<R>) -> Val<()> where T: $assign_trait<R> {
                    T::$assign_twin(*self.borrow(), right)
                }
            )*

            fn neg(&self) -> Val<T::Traced> where T: DeviceNeg {
                T::device_fn_neg(*self.borrow())
            }

            fn not(&self) -> Val<T::Traced> where T: DeviceNot {
                T::device_fn_not(*self.borrow())
            }
        }
    };
}

impl<T> DeviceOperators<T> for Val<T> {}

binary! {
    [T: Number] T "a kernel has no `{Self} + {R}`":
        DeviceAdd device_fn_add add, DeviceAddAssign device_fn_add_assign add_assign;
    [T: Number] T "a kernel has no `{Self} - {R}`":
        DeviceSub device_fn_sub sub, DeviceSubAssign device_fn_sub_assign sub_assign;
    [T: Number] T "a kernel has no `{Self} * {R}`":
        DeviceMul device_fn_mul mul, DeviceMulAssign device_fn_mul_assign mul_assign;
    [T: Number] T "a kernel has no `{Self} / {R}`":
        DeviceDiv device_fn_div div, DeviceDivAssign device_fn_div_assign div_assign;
    [T: Number] T "a kernel has no `{Self} % {R}`":
        DeviceRem device_fn_rem rem, DeviceRemAssign device_fn_rem_assign rem_assign;
    [T: Bitwise] T "a kernel has no `{Self} & {R}`":
        DeviceBitAnd device_fn_bitand bitand, DeviceBitAndAssign device_fn_bitand_assign bitand_assign;
    [T: Bitwise] T "a kernel has no `{Self} | {R}`":
        DeviceBitOr device_fn_bitor bitor, DeviceBitOrAssign device_fn_bitor_assign bitor_assign;
    [T: Bitwise] T "a kernel has no `{Self} ^ {R}`":
        DeviceBitXor device_fn_bitxor bitxor, DeviceBitXorAssign device_fn_bitxor_assign bitxor_assign;
    [T: Integer, U: Integer] U "a kernel has no `{Self} << {R}`":
        DeviceShl device_fn_shl shl, DeviceShlAssign device_fn_shl_assign shl_assign;
    [T: Integer, U: Integer] U "a kernel has no `{Self} >> {R}`":
        DeviceShr device_fn_shr shr, DeviceShrAssign device_fn_shr_assign shr_assign;
}

macro_rules! unary {
    ($($bound:ident $message:literal: $trait:ident $twin:ident $name:ident;)*) => {$(
        /// The operator of this name, in a kernel.
        #[diagnostic::on_unimplemented(
            message = $message,
            note = "put `#[device_fn]` on the `impl` of the operator"
        )]
        pub trait $trait: Sized {
            /// Its `Output`.
            type Traced;

            #[doc(hidden)]
            fn $twin(value: Val<Self>) -> Val<Self::Traced>;
        }

        #[diagnostic::do_not_recommend]
        impl<T: $bound> $trait for T {
            type Traced = T;

            fn $twin(value: Val<T>) -> Val<T> {
                operators::$name(value)
            }
        }
    )*};
}

unary! {
    Number "a kernel has no `-` for `{Self}`": DeviceNeg device_fn_neg neg;
    Bitwise "a kernel has no `!` for `{Self}`": DeviceNot device_fn_not not;
}

macro_rules! totals {
    ($($trait:ident $twin:ident $first:expr, $name:ident;)*) => {$(
        /// The trait of `std::iter` of this name, in a kernel.
        #[diagnostic::on_unimplemented(
            message = "a kernel cannot combine items of `{A}` into a `{Self}`",
            note = "use `fold`, or put `#[device_fn]` on the `impl` of `Sum` or `Product`"
        )]
        pub trait $trait<A = Self>: Sized {
            #[doc(hidden)]
            fn $twin<I: Iterate<Item = A>>(items: I) -> Val<Self>;
        }

        #[diagnostic::do_not_recommend]
        impl<T: Number> $trait for T {
            fn $twin<I: Iterate<Item = T>>(items: I) -> Val<T> {
                items.fold($first, |total, item| operators::$name(total, self_by_value(item)))
            }
        }
    )*};
}

totals! {
    // A sum of floats starts from -0, as Rust's does.
    DeviceSum device_fn_sum operators::neg(lit(T::ZERO)), add;
    DeviceProduct device_fn_product lit(T::ONE), mul;
}
