//! Ten threads push their numbers, and none is lost. With a plain counter, they race.
use warpsafe::prelude::*;

#[kernel]
fn push_numbers(t: Thread, push: impl Fn(usize)) {
    push(t.index());
}

fn main() -> warpsafe::Result<()> {
    let device = warpsafe::default_device()?;
    let mut list = AppendVec::with_capacity(&device, 10)?;

    push_numbers(list.pusher()).launch(&device, Grid::new(1, 10))?;

    // The threads push in any order.
    let mut numbers = list.view()?.to_vec()?;
    numbers.sort();
    assert_eq!(numbers, Vec::from_iter(0..10));

    #[cfg(feature = "simulator")]
    plain_counter()?;
    Ok(())
}

#[cfg(feature = "simulator")]
fn plain_counter() -> warpsafe::Result<()> {
    #[kernel]
    fn push_numbers(t: Thread, list: &mut [usize], len: &mut [usize]) {
        let place = len[0];
        len[0] = place + 1;
        list[place] = t.index();
    }

    let device = Device::new(warpsafe::Simulator::default());
    let (mut list, mut len) = (device.zeros(10)?, device.zeros(1)?);

    let error = push_numbers(&mut list, &mut len).launch(&device, Grid::new(1, 10)).unwrap_err();

    println!("With a plain counter, the simulator reports:\n\n{error}");
    assert_eq!(error.findings()[0].kind, warpsafe::FindingKind::GlobalRace);
    Ok(())
}
