//! `warpsafe::ptx` in the simulator.

#![cfg(feature = "simulator")]

use warpsafe::{
    Device, Error, FindingKind, Grid, Simulator,
    ptx::{Arg, Loaded, Module},
};

/// `copy` does `to[thread] = from[thread]`, `publish` stores its pointer in `kept`, and `follow`
/// stores 9 through that.
const PTX: &str = "
    .version 8.0
    .target sm_80
    .address_size 64
    .global .u64 kept;
    .entry copy(.param .u64 to, .param .align 8 .b8 from[16]) {
        .reg .b32 %r<2>;
        .reg .b64 %rd<2>;
        ld.param.u64 %rd0, [to];
        ld.param.u64 %rd1, [from+8];
        mov.u32 %r0, %tid.x;
        mad.wide.u32 %rd0, %r0, 4, %rd0;
        mad.wide.u32 %rd1, %r0, 4, %rd1;
        ld.global.u32 %r1, [%rd1];
        st.global.u32 [%rd0], %r1;
        ret;
    }
    .entry publish(.param .u64 pointer) .reqntid 1, 1, 1 {
        .reg .b64 %rd;
        ld.param.u64 %rd, [pointer];
        st.global.u64 [kept], %rd;
        ret;
    }
    .entry follow() {
        .reg .b64 %rd;
        ld.global.u64 %rd, [kept];
        st.u32 [%rd], 9;
        ret;
    }";

fn load() -> (Device<Simulator>, Loaded<Simulator>) {
    let device = Device::new(Simulator::default());
    let loaded = Module::parse("test.ptx", PTX).unwrap().load(&device).unwrap();
    (device, loaded)
}

fn from(buffer: impl warpsafe::ptx::Buffer) -> Arg {
    Arg::bytes([0; 16]).with_pointer(8, buffer)
}

#[test]
fn a_vector_may_be_passed_twice() -> Result<(), Error> {
    let (device, mut loaded) = load();
    let x = device.upload(&[1, 2, 3, 4])?;
    loaded.launch("copy", Grid::new(1, 4), &[Arg::buffer(&x), from(&x)])?;
    loaded.launch("copy", Grid::new(1, 2), &[Arg::buffer(x.slice(2..)), from(x.slice(..2))])?;
    assert_eq!(x.to_vec()?, [1, 2, 1, 2]);
    let overlapping = [Arg::buffer(x.slice(1..)), from(&x)];
    let race = loaded.launch("copy", Grid::new(1, 3), &overlapping).unwrap_err();
    assert_eq!(race.findings()[0].kind, FindingKind::GlobalRace);
    Ok(())
}

#[test]
fn a_fault_marks_only_what_the_kernel_writes() -> Result<(), Error> {
    let (device, mut loaded) = load();
    let (x, mut y) = (device.upload(&[1, 2, 3])?, device.zeros::<i32>(3)?);
    let arguments = [Arg::buffer(&y), from(x.slice(..2))];
    let fault = loaded.launch("copy", Grid::new(1, 3), &arguments).unwrap_err();
    assert_eq!(fault.findings()[0].kind, FindingKind::OutOfBounds);
    assert_eq!(x.to_vec()?, [1, 2, 3]);
    assert_eq!(y.to_vec().unwrap_err().findings(), fault.findings());
    y.clear_fault();
    assert_eq!(y.to_vec()?[..2], [1, 2]);
    Ok(())
}

#[test]
fn a_pointer_in_memory_stays_good_from_launch_to_launch() -> Result<(), Error> {
    let (device, mut loaded) = load();
    let x = device.zeros::<i32>(100)?;
    loaded.launch("publish", Grid::new(1, 1), &[Arg::buffer(x.slice(70..))])?;
    assert_eq!(loaded.get::<u64>("kept")?, [loaded.address_of("x", &x)? + 280]);
    loaded.launch("follow", Grid::new(1, 1), &[])?;
    assert_eq!(x.get(70)?, 9);
    Ok(())
}

#[test]
fn bad_calls_are_typed_errors() -> Result<(), Error> {
    let (device, mut loaded) = load();
    let (x, elsewhere) = (device.zeros::<i32>(1)?, load().0.zeros::<i32>(1)?);
    let mut publish = |block, argument| loaded.launch("publish", Grid::new(1, block), &[argument]);
    for (block, argument) in [
        (2, Arg::null()),
        (1, Arg::value(0.0_f64)),
        (1, Arg::value(0_u32)),
        (1, Arg::null().with_pointer(1, &x)),
        (1, Arg::null().with_pointer(usize::MAX, &x)),
    ] {
        assert!(matches!(publish(block, argument), Err(Error::WrongArguments { .. })));
    }
    assert!(matches!(publish(1, Arg::buffer(&elsewhere)), Err(Error::DeviceMismatch { .. })));
    assert!(matches!(publish(1, Arg::buffer(x.slice(2..))), Err(Error::RangeOutOfBounds { .. })));
    assert!(matches!(publish(2000, Arg::null()), Err(Error::LimitExceeded { .. })));
    assert!(matches!(loaded.set("kept", &[0_u8; 9]), Err(Error::WrongArguments { .. })));
    assert!(matches!(loaded.get::<[u8; 3]>("kept"), Err(Error::WrongArguments { .. })));
    assert!(matches!(loaded.get::<u8>("lost"), Err(Error::NameNotFound { .. })));
    Ok(())
}
