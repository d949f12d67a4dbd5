//! The conformance suite on each backend. All of them are `AnyBackend` here, so that the suite is
//! compiled once.

#![cfg(any(feature = "cpu", feature = "simulator", feature = "cuda"))]

use warpsafe::{AnyBackend, Device};
use warpsafe_conformance::{Subject, language_tests};

#[cfg(feature = "cpu")]
mod cpu {
    use super::*;

    fn cpu() -> Option<Subject<AnyBackend>> {
        Some(Subject::native(|| Device::new(AnyBackend::new(warpsafe::Cpu::new().unwrap()))))
    }

    language_tests!(cpu());
}

#[cfg(feature = "simulator")]
mod simulator {
    use warpsafe::Simulator;

    use super::*;

    fn wide() -> Option<Subject<AnyBackend>> {
        Some(Subject::simulated(|| Device::new(AnyBackend::new(Simulator::default()))))
    }

    language_tests!(wide());
}

/// Only the algorithms depend on the shape of a tile.
#[cfg(feature = "simulator")]
mod simulator_deep {
    use warpsafe::{Simulator, backend::TileShape};

    use super::*;

    fn deep() -> Option<Subject<AnyBackend>> {
        Some(Subject::simulated(|| {
            Device::new(AnyBackend::new(Simulator::default().tile_shape(TileShape::Deep)))
        }))
    }

    #[test]
    fn presents_the_deep_shape() {
        assert_eq!(deep().unwrap().capabilities().tile_shape, TileShape::Deep);
    }
}

/// Without a GPU each test says that it did not run, or fails if `WARPSAFE_BACKEND` is `cuda`.
#[cfg(feature = "cuda")]
mod cuda {
    use std::{env, io, io::Write, thread};

    use warpsafe::Cuda;

    use super::*;

    fn gpu() -> Option<Subject<AnyBackend>> {
        if let Err(error) = Cuda::new() {
            assert!(env::var("WARPSAFE_BACKEND").as_deref() != Ok("cuda"), "{error}");
            // The harness would hide `eprintln!`.
            let line = format!("NOT RUN: {}: {error}\n", thread::current().name().unwrap());
            let _ = io::stderr().write_all(line.as_bytes());
            return None;
        }
        Some(Subject::native(|| Device::new(AnyBackend::new(Cuda::new().unwrap()))))
    }

    language_tests!(gpu());
}
