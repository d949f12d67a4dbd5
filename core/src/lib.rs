//! The kernel language, devices and vectors of warpsafe.
//!
//! Users depend on the `warpsafe` crate, which re-exports all of this beside the backends and the
//! algorithms.

// The macros expand to paths under `::warpsafe`.
extern crate self as warpsafe;

pub mod backend;
mod device;
mod element;
mod error;
mod finding;
mod grid;
mod lang;
mod launch;
mod layout;
pub mod matrix;
mod number;
mod operator;
pub mod ops;
mod random;
mod runtime;
mod trace;
mod val;

pub use std::sync::atomic::Ordering;

pub use backend::Backend;
pub use device::{
    AnyBackend, Device, DeviceSlice, DeviceSliceMut, DeviceVec, Event, Loans, Operands, PinnedVec,
    Recording, Stream, Usage,
};
pub use element::{Element, Scalar};
pub use error::{Error, Result};
pub use finding::{
    AccessKind, Actor, Fault, Finding, FindingKind, Help, Location, Placement, Remedy, Replay,
    Report, Severity, SourceSite, ThreadId,
};
pub use grid::{Dim3, Grid, IntoDim3};
pub use half::{bf16, f16};
pub use ir::Scope;

pub use lang::{
    atomic::{Atomic, Stored},
    sequence::{Local, Shared, Vectors},
    thread::Thread,
};
#[doc(hidden)]
pub use launch::foreign as __foreign;
pub use launch::{Const, Launch, SliceArg, SliceMutArg, StructArg};

pub use number::{Float, HalfMethods, Integer, Number, Summable, erf, fast, operators::Comparable};
pub use operator::{Max, Min, Product, Sum};
pub use random::Random;

pub use val::{IntoVal, Val};
#[doc(inline)]
pub use warpsafe_ir as ir;
pub use warpsafe_macros::{Borrowing, Element, device_fn, kernel, op};
#[doc(hidden)]
pub use {
    device::resolve_range,
    element::{bytes_of, decoded},
    finding::plain_text,
};

/// What kernels and the code that launches them need.
pub mod prelude {
    pub use crate::{
        Atomic, Backend, Borrowing, Const, Device, DeviceVec, Dim3, Element, Float, Grid,
        HalfMethods as _, Integer, Local, Max, Min, Number, Ordering, Product, Scope, Shared, Sum,
        Thread, Val, Vectors, device_fn, fast, kernel, op,
    };
}

/// What the macros call. None of it is part of the API.
#[doc(hidden)]
pub mod __private {
    pub use crate::{
        Element, Launch, Result, SliceArg, SliceMutArg, Stored, StructArg, Thread, Val,
        device::AnySlice,
        element::Erased,
        ir::Comparison,
        lang::{
            assert::*,
            body::*,
            enums::*,
            flow::*,
            host::*,
            iterators::{Chain, Iterable, Iterate, for_each, unfold},
            methods::{Builtin, Mirror, Probe, probe},
            places::*,
            print::{Printable, and, print},
            ranges::*,
            records::*,
            refusals::{HostFn, KernelMethod, NoTwin},
            sequence::{Sequence, Slice, as_slice, index, past, slice},
            standard,
            thread::{thread, thread_of_library},
        },
        launch::{Arguments, Fields, ValueArg, launch},
        layout::{Field, Layout},
        number::operators::{Cast, cast},
        ops::{
            compare::{Relation, by_fields, by_variants},
            *,
        },
        trace::Loc,
        val::{blaming, builtin, lit},
    };

    /// The traits whose methods and functions a twin calls.
    pub mod traits {
        pub use super::{
            Converted as _, Iterable as _, Iterate as _, Measured as _, NoTwin as _, Plain as _,
            Unlifted as _, Unshown as _,
        };
        pub use crate::{
            number::methods::{FloatPaths as _, IntegerPaths as _, NumberPaths as _},
            ops::{compare::Extremes as _, *},
        };
    }

    /// The same for the twins of `std`, which stay at the line that calls them.
    #[allow(missing_docs, reason = "these do nothing")]
    pub mod quiet {
        pub use super::*;

        pub fn at(_: Loc) {}
        pub fn enter() {}
        pub fn leave() {}

        #[inline(always)]
        pub fn then_at<T>(value: T, _: Loc) -> T {
            value
        }
    }
}
