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

mod lang;
mod launch;
mod layout;
mod loans;
mod number;
mod operator;
mod print;
mod slice;
mod trace;
mod vec;

pub use std::sync::atomic::Ordering;

pub use backend::Backend;
pub use device::{AnyBackend, Device, Usage};
pub use element::{Element, Scalar};
pub use error::{Error, Result};
pub use finding::{
    AccessKind, Actor, Fault, Finding, FindingKind, Help, Location, Placement, Remedy, Replay,
    Report, Severity, SourceSite, ThreadId,
};
pub use half::{bf16, f16};
pub use ir::Scope;
pub use lang::operators::Comparable;
pub use lang::{
    atomic::{Atomic, Stored},
    sequence::{Local, Shared, Vectors},
    thread::Thread,
    val::{IntoVal, Val},
};
#[doc(hidden)]
pub use launch::foreign as __foreign;
pub use launch::{Const, Dim3, Grid, IntoDim3, Launch, SliceArg, SliceMutArg};
pub use loans::Loans;
pub use number::{Float, Integer, Number, Summable, erf};
pub use operator::{Max, Min, Product, Sum};
pub use slice::{DeviceSlice, DeviceSliceMut};
pub use vec::DeviceVec;
#[doc(inline)]
pub use warpsafe_ir as ir;
pub use warpsafe_macros::{Element, device_fn, kernel, op};
#[doc(hidden)]
pub use {finding::plain_text, slice::resolve_range};

/// What kernels and the code that launches them need.
pub mod prelude {
    pub use crate::{
        Atomic, Backend, Const, Device, DeviceVec, Dim3, Element, Float, Grid, Integer, Local, Max,
        Min, Number, Ordering, Product, Scope, Shared, Sum, Thread, Val, Vectors, device_fn,
        kernel, op,
    };
}

/// What the macros call. None of it is part of the API.
#[doc(hidden)]
pub mod __private {
    pub use crate::{
        Element, Launch, SliceArg, SliceMutArg, Thread, Val,
        element::Erased,
        lang::{
            assert::*,
            flow::*,
            host::*,
            iter::{range, range_from, range_inclusive},
            operators::*,
            places::*,
            print::{Printable, and, print},
            refusals::{HostFn, KernelMethod, NoTwin},
            sequence::{Sequence, Slice, as_slice, index, past, slice},
            standard::*,
            thread::thread,
            val::{OneImplBlockPerType, blaming, builtin},
        },
        launch::{Arguments, ValueArg, launch},
        layout::{Field, Layout},
        trace::Loc,
    };
}
