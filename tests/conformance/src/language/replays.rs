//! Recordings.

use std::thread;

use warpsafe::{Error, Fault, Result, prelude::*};

use crate::Subject;

fn one() -> Grid {
    Grid::new(1, 1)
}

/// Faults if the index is outside the table.
#[kernel]
fn add_entry(_t: Thread, total: &mut [u32], table: &[u32], index: &[u32]) {
    total[0] += table[index[0] as usize];
}

#[track_caller]
fn assert_blames<T>(result: Result<T>, expected: u64) {
    let Err(error) = result else { panic!("bad data was read as good") };
    let fault = error.findings().first().and_then(|it| it.fault.clone());
    assert!(
        matches!(fault, Some(Fault::IndexOutOfBounds { index, .. }) if index == expected),
        "{error}"
    );
}

fn a_recording_runs_only_when_replayed<B: Backend>(device: &Subject<B>) -> Result<()> {
    let (mut total, mut index, mut made) = (device.zeros(1)?, device.zeros(1)?, None);
    let mut work = device.record(|| {
        let (table, mut own) = (device.upload(&[1, 10, 100])?, device.counters(1)?);
        add_entry(&mut own, &table, &index).launch(device, one())?;
        add_entry(&mut total, &own, &device.zeros(1)?).launch(device, one())?;
        made = Some(total.try_clone()?);
        Ok(())
    })?;
    let mut made = made.unwrap();
    assert!(total.get(0)? == 0 && matches!(made.get(0), Err(Error::NotReplayed)));
    let allocations = device.usage().allocations;
    // More than there are slots, with no wait between them.
    for turn in 0..150 {
        index.fill(turn % 3)?;
        work.replay((&mut total, &index, &mut made))?;
    }
    assert_eq!(
        (total.get(0)?, made.get(0)?, device.usage().allocations),
        (5550, 5550, allocations)
    );
    drop((work, total, index, made));
    assert_eq!(device.usage().live_bytes, 0);
    Ok(())
}

fn a_recording_keeps_what_it_uses_and_reuses_what_it_drops<B: Backend>(
    device: &Subject<B>,
) -> Result<()> {
    let (mut total, table) = (device.zeros(1)?, device.upload(&[7; 1 << 12])?);
    let (index, before) = (device.zeros(1)?, device.usage().live_bytes);
    let turn = |total: &mut _| add_entry(total, &table.try_clone()?, &index).launch(device, one());
    let mut work = device.record(|| (0..20).try_for_each(|_| turn(&mut total)))?;
    assert!(device.usage().live_bytes <= before + (4 << 12));
    drop((table, index));
    device.trim();
    let _others = (device.upload(&[9u32; 1 << 12])?, device.upload(&[9u32])?);
    thread::scope(|scope| scope.spawn(|| work.replay(&mut total)).join().unwrap())?;
    assert_eq!(total.get(0)?, 140);
    Ok(())
}

fn a_call_that_waits_is_refused<B: Backend>(device: &Subject<B>) -> Result<()> {
    #[kernel]
    fn greet(_t: Thread) {
        println!("hello");
    }
    let (mut values, stream, host) =
        (device.upload(&[1u32])?, device.stream()?, device.pinned::<u8>(1)?);
    let (mut inner, other) = (device.record(|| Ok(()))?, device.another());
    let calls: [&mut dyn FnMut() -> Result<()>; 10] = [
        &mut || values.get(0).map(drop),
        &mut || values.to_device(&other).map(drop),
        &mut || device.synchronize(),
        &mut || device.with_loans(|_| Ok(())),
        &mut || device.event().map(drop),
        &mut || device.record(|| Ok(())).map(drop),
        &mut || inner.replay(()),
        &mut || stream.run(|| Ok(())),
        &mut || host.read(..).map(drop),
        &mut || greet().launch(device, one()),
    ];
    for call in calls {
        let refused = device.record(call);
        assert!(matches!(refused, Err(Error::NotRecordable { .. })), "{refused:?}");
    }
    assert!(device.record(|| values.fill(0).and(values.get(0).map(drop))).is_err());
    assert_eq!((device.is_recording(), values.get(0)?), (false, 1));
    Ok(())
}

fn a_replay_needs_its_vectors<B: Backend>(device: &Subject<B>) -> Result<()> {
    let (from, mut to, stranger) =
        (device.upload(&[1u8])?, device.zeros(1)?, device.zeros::<u8>(1)?);
    let mut copy = device.record(|| to.copy_from(from.slice(..)))?;
    let refused =
        [copy.replay(&mut to), copy.replay((&from, &to)), copy.replay((&from, &mut to, &stranger))];
    assert!(refused.iter().all(|it| matches!(it, Err(Error::WrongOperands { .. }))), "{refused:?}");
    to.resize(1000, 0)?;
    assert!(matches!(copy.replay((&from, &mut to)), Err(Error::WrongOperands { .. })));
    assert_eq!(to.get(0)?, 0);

    let mut host = [0u8];
    let mut outlasting = device.with_loans(|loans| {
        let mut lent = loans.borrow_mut(&mut host)?;
        let mut fill = device.record(|| lent.fill(5))?;
        fill.replay(&mut lent).map(|()| fill)
    })?;
    // A backend that works on a copy still has that.
    assert!(matches!(outlasting.replay(()), Ok(()) | Err(Error::LoanEnded)) && host == [5]);
    if let Ok(start) = to.as_mut_ptr() {
        // SAFETY: the vector outlives the adopted one, and nothing else uses it meanwhile.
        let mut adopted = unsafe { device.adopt(start, 1) }?;
        let mut fill = device.record(|| adopted.fill(5))?;
        drop(adopted);
        assert!(matches!(fill.replay(()), Err(Error::LoanEnded)));
    }
    Ok(())
}

fn a_fault_ends_a_replay_and_marks_what_it_writes<B: Backend>(device: &Subject<B>) -> Result<()> {
    let (table, zero, mut index) =
        (device.upload(&[1, 2])?, device.zeros(1)?, device.upload(&[7])?);
    let mut totals = [device.zeros(1)?, device.zeros(1)?, device.zeros(1)?];
    let mut work = device.record(|| {
        (totals.iter_mut().zip([&zero, &index, &zero]))
            .try_for_each(|(total, index)| add_entry(total, &table, index).launch(device, one()))
    })?;
    let report = device.report(work.replay((totals.each_mut(), &table, &zero, &index)));
    assert_eq!(report.kernel(), "add_entry");
    totals.iter().for_each(|total| assert_blames(total.get(0), 7));
    assert_blames(work.replay((totals.each_mut(), &table, &zero, &index)), 7);
    totals.iter_mut().for_each(DeviceVec::clear_fault);
    assert_eq!((totals[0].get(0)?, totals[2].get(0)?), (1, 0));

    // A fault that is still queued stops the replay behind it, and no later one.
    let launched = add_entry(&mut index, &table, &device.upload(&[9])?).launch(device, one());
    _ = work.replay((totals.each_mut(), &table, &zero, &index)).inspect_err(|it| _ = it.findings());
    let spoiled = totals[0].try_clone()?;
    totals.iter_mut().try_for_each(|total| total.fill(0))?;
    index.fill(1)?;
    work.replay((totals.each_mut(), &table, &zero, &index))?;
    assert_eq!((totals[1].get(0)?, totals[2].get(0)?), (2, 1));
    assert_blames(spoiled.get(0), 9);
    device.assert_returned(launched);
    Ok(())
}

topic!(language::replays:
    a_recording_runs_only_when_replayed,
    a_recording_keeps_what_it_uses_and_reuses_what_it_drops,
    a_call_that_waits_is_refused,
    a_replay_needs_its_vectors,
    a_fault_ends_a_replay_and_marks_what_it_writes,
);
