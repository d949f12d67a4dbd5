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
mod number;
mod operator;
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
pub use launch::{Const, Launch, SliceArg, SliceMutArg};

pub use number::{Float, Integer, Number, Summable, erf, fast, operators::Comparable};
pub use operator::{Max, Min, Product, Sum};

pub use val::{IntoVal, Val};
#[doc(inline)]
pub use warpsafe_ir as ir;
pub use warpsafe_macros::{Element, device_fn, kernel, op};
#[doc(hidden)]
pub use {device::resolve_range, finding::plain_text};

/// What kernels and the code that launches them need.
pub mod prelude {
    pub use crate::{
        Atomic, Backend, Const, Device, DeviceVec, Dim3, Element, Float, Grid, Integer, Local, Max,
        Min, Number, Ordering, Product, Scope, Shared, Sum, Thread, Val, Vectors, device_fn, fast,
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
            places::*,
            print::{Printable, and, print},
            refusals::{HostFn, KernelMethod, NoTwin},
            sequence::{Sequence, Slice, as_slice, index, past, slice},
            standard::*,
            thread::thread,
        },
        launch::{Arguments, ValueArg, launch},
        layout::{Field, Layout},
        number::operators::*,
        runtime::Span,
        trace::Loc,
        val::{OneImplBlockPerType, blaming, builtin, lit},
    };
}
