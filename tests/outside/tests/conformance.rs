//! The whole suite on the wrapped CPU.

use counting_backend::Counting;
use warpsafe::{Cpu, Device};
use warpsafe_conformance::{Subject, conformance_tests};

conformance_tests!(Some(Subject::native(|| Device::new(Counting::new(Cpu::new().unwrap())))));
