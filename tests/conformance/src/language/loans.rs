//! Memory that a device borrows, and pointers to its own.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    ptr,
};

use warpsafe::{Error, Fault, Result, backend::AddressSpace, prelude::*};
use warpsafe_algorithms::prelude::*;

use super::{apply, assert_works, map};
use crate::Subject;

fn works_in_place<B: Backend>(device: &Device<B>) -> bool {
    device.backend().address_space() == Some(AddressSpace::Host)
}

/// The parts start at every alignment, and what lies around them must stay as it is.
fn a_part_of_a_host_slice_is_sorted_and_summed<B: Backend>(device: &Subject<B>) -> Result<()> {
    let values = Vec::from_iter((0..700u32).map(|i| i.wrapping_mul(2_654_435_761) >> 12));
    for part in [0..700, 1..698, 2..3, 3..520, 5..5] {
        let (mut found, mut expected) = (values.clone(), values.clone());
        expected[part.clone()].sort();
        let sum = device.with_loans(|loans| {
            let mut keys = loans.borrow_mut(&mut found[part.clone()])?;
            let others = loans.borrow(&values[part.clone()])?;
            assert_eq!(device.usage().live_bytes == 0, works_in_place(device) || part.is_empty());
            keys.sort()?;
            others.sum()
        })?;
        assert_eq!((found, sum), (expected, values[part].iter().sum()));
    }
    Ok(())
}

fn narrow_and_padded_elements_come_back<B: Backend>(device: &Subject<B>) -> Result<()> {
    #[kernel]
    fn bump(t: Thread, counts: &[Atomic<u8>], pairs: &mut [(u8, u32)]) {
        counts[t.index() % 2].fetch_add(1, Ordering::Relaxed);
        pairs[t.index()].1 += u32::from(pairs[t.index()].0);
    }
    let (mut counts, mut pairs) = ([9; 5], [(1, 10), (2, 20), (3, 30)]);
    device.with_loans(|loans| {
        let (counts, pairs) = (loans.borrow_mut(&mut counts[1..3])?, loans.borrow_mut(&mut pairs)?);
        bump(counts, pairs).launch(device, Grid::new(1, 3))
    })?;
    assert_eq!((counts, pairs), ([9, 11, 10, 9, 9], [(1, 11), (2, 22), (3, 33)]));
    Ok(())
}

fn a_borrowed_bool_stays_true_or_false<B: Backend>(device: &Subject<B>) -> Result<()> {
    // The simulator refuses to download what nothing wrote.
    if device.is_simulated() {
        return Ok(());
    }
    drop(device.upload(&[0xf0u8; 4])?);
    let (recycled, mut flags) = (device.scratch::<bool>(4)?, [false; 4]);
    device.with_loans(|loans| loans.borrow_mut(&mut flags)?.copy_from(recycled.slice(..)))?;
    // SAFETY: the array has four initialised bytes.
    let bytes = unsafe { ptr::read_volatile(flags.as_ptr().cast::<[u8; 4]>()) };
    assert_eq!(bytes.to_vec(), Vec::from_iter(recycled.to_vec()?.into_iter().map(u8::from)));
    Ok(())
}

fn a_fault_is_the_error_of_the_loan_that_it_spoils<B: Backend>(device: &Subject<B>) -> Result<()> {
    let (input, mut output, mut other) = ([1u32, 0], [0; 2], [0u32]);
    let mut launched = Ok(());
    let ended = device.with_loans(|loans| {
        let divide = apply(loans.borrow(&input)?, loans.borrow_mut(&mut output)?, |x| (x + 1) / x);
        launched = divide.launch(device, Grid::new(1, 2));
        loans.borrow_mut(&mut other)?.fill(7)
    });
    assert_eq!(ended.unwrap_err().findings()[0].fault, Some(Fault::DivisionByZero));
    device.assert_returned(launched);
    assert_eq!(other, [7]);
    assert_works(device);
    Ok(())
}

fn a_loan_ends_after_a_panic_too<B: Backend>(device: &Subject<B>) -> Result<()> {
    let mut values = [0u32; 3];
    let panicked = catch_unwind(AssertUnwindSafe(|| {
        device.with_loans::<()>(|loans| {
            loans.borrow_mut(&mut values)?.fill(0x0102)?;
            std::panic::resume_unwind(Box::new(()))
        })
    }));
    assert!(panicked.is_err());
    assert_eq!(values, [0x0102; 3]);
    Ok(())
}

fn a_launch_cannot_outlast_its_loan<B: Backend>(device: &Subject<B>) -> Result<()> {
    let found = map(device, &[1usize], |i| {
        let table = vec![5u32, 6];
        let look_up = device.with_loans(|loans| {
            let table = loans.borrow(&table)?;
            Ok(op!(|i: usize| table[i])(i))
        });
        look_up.unwrap()
    });
    match works_in_place(device) {
        true => assert!(matches!(found, Err(Error::LoanEnded)), "{found:?}"),
        false => assert_eq!(found?, [6]),
    }
    Ok(())
}

fn a_pointer_that_was_handed_out_can_be_adopted<B: Backend>(device: &Subject<B>) -> Result<()> {
    let mut owner = device.upload(&[1u32, 2, 3, 4, 5])?;
    if device.backend().address_space().is_none() {
        assert!(matches!(owner.as_ptr(), Err(Error::NoPointers { .. })));
        // SAFETY: no element is named.
        let adopted = unsafe { device.adopt(ptr::dangling_mut::<u32>(), 0) };
        assert!(matches!(adopted, Err(Error::NoPointers { .. })));
        return Ok(());
    }
    let (start, live) = (owner.slice_mut(1..).as_mut_ptr()?, device.usage().live_bytes);
    assert_eq!(start.cast_const(), owner.as_ptr()?.wrapping_add(1));
    // SAFETY: these are elements of `owner`, which is not used until the vector is dropped.
    let mut part = unsafe { device.adopt(start, 3) }?;
    part.update(|x| x * 10)?;
    assert_eq!(device.usage().live_bytes, live);
    part.resize(4, 7)?;
    part.set(0, 0)?;
    assert_eq!(part.to_vec()?, [0, 30, 40, 7]);
    drop(part);
    assert_eq!(owner.to_vec()?, [1, 20, 30, 40, 5]);

    for (start, len) in [(ptr::null_mut(), 1), (start.wrapping_byte_add(2), 1), (start, usize::MAX)]
    {
        // SAFETY: each is refused before it is used.
        let refused = unsafe { device.adopt(start, len) };
        assert!(matches!(refused, Err(Error::InvalidPointer { .. })), "{refused:?}");
    }
    Ok(())
}

fn spoiled_elements_are_not_handed_out<B: Backend>(device: &Subject<B>) -> Result<()> {
    let (input, mut output, mut host) = (device.upload(&[4u32, 0])?, device.zeros(2)?, [9, 9]);
    input.copy_to_host(&mut host)?;
    assert_eq!(host, [4, 0]);
    let short = input.copy_to_host(&mut host[..1]);
    assert!(matches!(short, Err(Error::LengthMismatch { expected: 2, found: 1, .. })));

    let launched = apply(&input, &mut output, |x| (x + 1) / x).launch(device, Grid::new(1, 2));
    assert!(matches!(output.copy_to_host(&mut host), Err(Error::Kernel(_))));
    assert!(matches!(output.as_ptr(), Err(Error::Kernel(_) | Error::NoPointers { .. })));
    assert_eq!(host, [4, 0]);
    device.assert_returned(launched);
    Ok(())
}

topic!(language::loans:
    a_part_of_a_host_slice_is_sorted_and_summed, narrow_and_padded_elements_come_back,
    a_borrowed_bool_stays_true_or_false, a_fault_is_the_error_of_the_loan_that_it_spoils,
    a_loan_ends_after_a_panic_too, a_launch_cannot_outlast_its_loan,
    a_pointer_that_was_handed_out_can_be_adopted, spoiled_elements_are_not_handed_out,
);
