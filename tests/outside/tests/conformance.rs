//! The whole suite on the wrapped CPU.

use counting_backend::Counting;
use warpsafe::{Cpu, prelude::*};
use warpsafe_conformance::{Subject, conformance_tests};

fn open() -> Device<Counting<Cpu>> {
    Device::new(Counting::new(Cpu::new().unwrap()))
}

conformance_tests!(Some(Subject::native(open)));

#[test]
fn a_view_is_fused_into_one_launch() -> warpsafe::Result<()> {
    let device = open();
    let values = device.upload(&[1, 2, 3])?;
    assert_eq!(device.backend().launches(), 0);
    assert_eq!(values.rev().map(|x| x * 2).to_vec()?, [6, 4, 2]);
    assert_eq!(device.backend().launches(), 1);
    Ok(())
}
