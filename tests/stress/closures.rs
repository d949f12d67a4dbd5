//! A warm launch knows its closures without tracing them, and is never fooled by one that changes.

use std::cell::Cell;

use warpsafe::{Error, Result, prelude::*};

use crate::devices;

/// What a closure makes of 10 and 3.
fn of(device: &Device, f: impl Fn(Val<i32>, Val<i32>) -> Val<i32>) -> Result<i32> {
    let mut own = device.upload(&[10])?;
    own.update_with(device.constant(3, 1), f)?;
    own.get(0)
}

#[test]
fn a_known_closure_runs_once_and_binds_its_new_captures() -> Result<()> {
    let [device, _] = devices();
    let (table, calls) = (device.upload(&Vec::from_iter(0..20))?, Cell::new(0));
    for turn in 0..9 {
        let (part, shift) = (table.slice(turn % 3 * 4..), turn as i32);
        let inner = op!(|a: i32| if a > 5 { part[1] + shift } else { 0 });
        calls.set(0);
        let found = of(&device, |a, b| {
            calls.update(|calls| calls + 1);
            inner(a) * b + shift
        })?;
        assert_eq!(found, (shift % 3 * 4 + 1 + shift) * 3 + shift);
        assert_eq!(calls.get(), if turn == 0 { 2 } else { 1 });
    }
    Ok(())
}

#[test]
fn a_closure_is_known_through_methods_and_calls_in_branches() -> Result<()> {
    let [device, _] = devices();
    let calls = Cell::new(0);
    for turn in 0..4 {
        let (raise, lower) = (adding(turn), adding(-2 * turn));
        let inner = op!(|a: i32, b: i32| if a < b { (raise)(a) } else { (lower)(a) });
        calls.set(0);
        let found = of(&device, |a, b| {
            calls.update(|calls| calls + 1);
            inner(a, b).saturating_mul(b).abs() + inner(b, a).cast::<f32>().round().cast::<i32>()
        })?;
        assert_eq!(found, (10 - 2 * turn) * 3 + 3 + turn);
        assert_eq!(calls.get(), if turn == 0 { 2 } else { 1 });

        // The skim makes as many calls as the trace, and of closures that are alike.
        let twice = op!(|a: i32, _: i32| {
            let mut sum = a;
            #[unroll]
            for _ in 0..2 {
                sum = (raise)(sum);
            }
            if false { (lower)(sum) } else { sum }
        });
        assert_eq!(of(&device, twice)?, 10 + 2 * turn);
    }
    Ok(())
}

#[test]
fn a_closure_is_known_through_functions_by_name() -> Result<()> {
    #[device_fn]
    fn through<T: Number>(a: i32, b: i32) -> i32 {
        (a * 30).cast::<T>().cast::<i32>() + b
    }
    let ([device, _], calls) = (devices(), Cell::new(0));
    for turn in 0..4 {
        calls.set(0);
        let found = of(&device, |a, b| {
            calls.update(|calls| calls + 1);
            if turn % 2 == 0 { op!(through::<u8>)(a, b) } else { op!(through::<u16>)(a, b) }
        })?;
        assert_eq!(found, [through::<u8>(10, 3), through::<u16>(10, 3)][turn % 2]);
        assert_eq!(calls.get(), if turn < 2 { 2 } else { 1 });
    }
    Ok(())
}

fn adding(term: i32) -> impl Fn(Val<i32>) -> Val<i32> {
    move |x| x + term
}

#[test]
fn a_closure_that_changes_gets_its_new_code() -> Result<()> {
    fn through<T: Number>(a: Val<i32>) -> Val<i32> {
        op!(|a: i32| (a * 30).cast::<T>().cast::<i32>())(a)
    }
    let [device, _] = devices();
    let (ones, twos) = (device.upload(&[1; 8])?, device.upload(&[2; 8])?);
    for flag in [false, false, true, true, false, true] {
        let pick = |yes, no| if flag { yes } else { no };
        assert_eq!(of(&device, |a, b| if flag { a - b } else { b - a })?, pick(7, -7));
        assert_eq!(of(&device, |a, b| if flag { a + b } else { a * b })?, pick(13, 30));
        assert_eq!(of(&device, |a, b| if flag { a } else { b })?, pick(10, 3));
        assert_eq!(
            of(&device, |a, _| if flag { through::<u8>(a) } else { through::<u16>(a) })?,
            pick(44, 300)
        );
        assert_eq!(
            of(&device, |a, _| if flag { a.count_ones() } else { a.leading_zeros() }.cast())?,
            pick(2, 28)
        );

        // One `op!`, whose captures are now one vector and now two, or are other traced values.
        let second = if flag { ones.slice(..) } else { twos.slice(1..) };
        assert_eq!(
            of(&device, |a, _| plus_first(second)(plus_first(ones.slice(..))(a)))?,
            pick(12, 13)
        );
        assert_eq!(
            of(&device, |a, b| {
                let it = if flag { a } else { b };
                op!(|a: i32| a * it)(a)
            })?,
            pick(100, 30)
        );

        // A closure that an `op!` calls in a branch.
        let inner = |x: Val<i32>| if flag { x + x } else { x * x };
        assert_eq!(of(&device, op!(|a, b| if a > b { (inner)(a) } else { 0 }))?, pick(20, 100));

        #[allow(non_snake_case, reason = "so it looks like a constant")]
        let STEP = pick(1, 2);
        assert_eq!(of(&device, op!(|a, _| a + STEP))?, pick(11, 12));

        let part = ones.slice(..pick(9, 8) as usize);
        let found = of(&device, op!(|a, _| a + part[0]));
        assert!(matches!(
            (flag, found),
            (true, Err(Error::RangeOutOfBounds { .. })) | (false, Ok(11))
        ));
    }

    // Whichever call is the last of a launch decides.
    let calls = Cell::new(0);
    for _ in 0..9 {
        let found =
            of(
                &device,
                |a, b| if calls.replace(calls.get() + 1) % 3 == 0 { a / b } else { a ^ b },
            )?;
        assert_eq!(found, if (calls.get() - 1) % 3 == 0 { 3 } else { 9 });
    }
    Ok(())
}

fn plus_first(from: warpsafe::DeviceSlice<'_, i32>) -> impl Fn(Val<i32>) -> Val<i32> {
    op!(move |a: i32| a + from[0])
}
