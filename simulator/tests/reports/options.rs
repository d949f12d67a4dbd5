//! Options in code, and what the search for a fix leaves behind.

use warpsafe::{
    Error,
    FindingKind::{Deadlock, GlobalRace, SharedRace, UninitRead, Unreached},
    Ordering::Relaxed,
    Severity,
    prelude::*,
};
use warpsafe_algorithms::prelude::*;
use warpsafe_simulator::Simulator;

use crate::{HELPER_WRITE, Inputs, RACY_WRITE, all_set, guarded, racy, report_of};

#[test]
fn a_race_is_allowed_only_by_its_own_kind_kernel_and_line() {
    let launch = |kind, kernel, line| {
        let device = Device::new(Simulator::default().allow(kind, kernel, line, "benign").unwrap());
        let launched = racy(&mut device.iota(2)).launch(&device, Grid::new(1, 2));
        (launched.map_err(|error| error.findings().len()), device.backend().take_allowed())
    };
    let (launched, allowed) = launch(GlobalRace, "racy", RACY_WRITE);
    assert_eq!(launched, Ok(()));
    assert_eq!(allowed[0].findings()[0].notes, ["allowed: benign"]);
    for (kind, kernel, line) in [
        (SharedRace, "racy", RACY_WRITE),
        (GlobalRace, "other", RACY_WRITE),
        (GlobalRace, "racy", RACY_WRITE + 1),
    ] {
        let (launched, allowed) = launch(kind, kernel, line);
        assert_eq!((launched, allowed.len()), (Err(1), 0));
    }
}

#[test]
fn allowing_takes_a_reason_and_a_kind_that_stops_no_thread() {
    for (kind, reason) in [(GlobalRace, " "), (Deadlock, "it is rare")] {
        let refused = Simulator::default().allow(kind, "racy", 1, reason);
        assert!(matches!(refused, Err(Error::InvalidOption { .. })), "{refused:?}");
    }
}

#[kernel]
fn divide_by_scratch(t: Thread, out: &mut [u32]) {
    let divisors = t.shared::<u32, 1>();
    out[0] /= divisors[0];
}

#[test]
fn allowing_does_not_hide_that_a_thread_was_stopped() {
    let line = line!() - 5;
    let simulator = Simulator::default().allow(UninitRead, "divide_by_scratch", line, "any");
    let device = Device::new(simulator.unwrap());
    let report = report_of(divide_by_scratch(&mut device.iota(1)).launch(&device, Grid::new(1, 1)));
    assert!(report.findings()[0].notes[0].starts_with("this is not allowed"), "{report}");
}

#[test]
fn a_warning_fails_the_launch_only_if_warnings_are_denied() {
    let device = Device::new(Simulator::default());
    all_set(&mut device.iota(1)).launch(&device, Grid::new(1, 2)).unwrap();
    assert_eq!(device.backend().take_warnings()[0].findings()[0].severity, Severity::Warning);

    let device = Device::new(Simulator::default().deny_warnings(true));
    let report = report_of(all_set(&mut device.iota(1)).launch(&device, Grid::new(1, 2)));
    assert_eq!(report.findings()[0].severity, Severity::Error);
}

#[test]
fn coverage_lists_what_no_launch_has_reached() {
    let device = Device::new(Simulator::default().coverage(true));
    let mut data = device.iota(64);
    guarded(&mut data, 5).launch(&device, Grid::new(1, 32)).unwrap();
    let [report] = &device.backend().unreached()[..] else { panic!("expected one report") };
    assert_eq!(report.findings()[0].kind, Unreached);
    insta::assert_snapshot!(report);

    guarded(&mut data, 500).launch(&device, Grid::new(1, 64)).unwrap();
    guarded(&mut data, 5).launch(&device, Grid::new(1, 32)).unwrap();
    assert!(device.backend().unreached().is_empty());
}

#[kernel]
fn add_next(t: Thread, data: &mut [u32]) {
    let next = data[(t.index() + 1) % 64];
    data[t.index()] += next;
}

#[test]
fn trying_fixes_leaves_memory_as_the_launch_left_it() {
    let [tried, untried] = [true, false].map(|try_fixes| {
        let device = Device::new(Simulator::default().try_fixes(try_fixes));
        let mut data = device.iota(64);
        let report = report_of(add_next(&mut data).launch(&device, Grid::new(1, 64)));
        assert_eq!(report.findings()[0].help[0].tried, try_fixes);
        data.to_vec().unwrap()
    });
    assert_eq!(tried, untried);
    assert_ne!(tried[63], 63, "with the barrier, the last thread would have added 0");
}

/// An atomic lies between the accesses, but nothing makes the reader come second.
#[kernel]
fn unrelated_counter(t: Thread, data: &mut [u32], counter: &[Atomic<u32>]) {
    if t.block_index() == 0 {
        data[0] = 1;
    }
    counter[0].fetch_add(1, Relaxed);
    if t.block_index() == 1 {
        data[1] = data[0];
    }
}

#[test]
fn an_ordering_that_holds_by_luck_is_not_suggested() {
    let device = Device::new(Simulator::default());
    let (mut data, mut counter) = (device.iota(2), device.iota(1));
    let launched = unrelated_counter(&mut data, &mut counter).launch(&device, Grid::new(2, 1));
    let report = report_of(launched);
    assert!(report.findings()[0].help.iter().all(|help| !help.tried), "{report}");
}

/// Races only if block 2 is the first to start, as it is in neither of the usual schedules.
#[kernel]
fn races_if_third_is_first(t: Thread, tickets: &[Atomic<u32>], out: &mut [u32]) {
    if tickets[0].fetch_add(1, Relaxed) == 0 && t.block_index() == 2 {
        out[0] = 7;
    }
    out[t.block_index() + 1] = out[0];
}

#[test]
fn the_settings_in_a_report_give_the_same_report() {
    let launch = |simulator| {
        let device = Device::new(simulator);
        let (mut tickets, mut out) = (device.iota(1), device.iota(6));
        races_if_third_is_first(&mut tickets, &mut out).launch(&device, Grid::new(5, 1))
    };
    launch(Simulator::default().schedules(2)).unwrap();
    let report = report_of(launch(Simulator::default().seed(9).resident_blocks(3)));
    assert!(report.findings()[0].schedule > 1, "{report}");

    let setting = |name: &str| -> u32 {
        let mut settings = report.replay().unwrap().environment.iter();
        settings.find(|setting| setting.0.ends_with(name)).unwrap().1.parse().unwrap()
    };
    let again = Simulator::default()
        .seed(setting("SEED").into())
        .schedules(setting("SCHEDULES"))
        .resident_blocks(setting("RESIDENT_BLOCKS"));
    assert_eq!(report_of(launch(again)).findings(), report.findings());
}

#[kernel]
fn count_down(t: Thread, out: &mut [u32], start: u64) {
    let mut left = start;
    while left != 0 {
        left -= 2;
        out[t.index()] += 1;
    }
}

#[test]
fn a_loop_that_is_not_proved_endless_meets_a_limit_and_leaves_memory_as_it_was() {
    let device = Device::new(Simulator::default().step_limit(10_000));
    let mut out = device.iota(1);
    let error = count_down(&mut out, 7).launch(&device, Grid::new(1, 1)).unwrap_err();
    let Error::StepLimit { site, limit: 10_000, .. } = error else { panic!("{error}") };
    assert_eq!(site.line, line!() - 12);
    count_down(&mut out, 8).launch(&device, Grid::new(1, 1)).unwrap();
    assert_eq!(out.to_vec().unwrap(), [4]);
}

#[test]
fn an_allowance_covers_one_file() {
    let launch = |simulator: Result<Simulator, Error>| {
        let device = Device::new(simulator.unwrap());
        helped(&mut device.iota(2))
            .launch(&device, Grid::new(1, 2))
            .map_err(|it| it.findings().len())
    };
    let allow_in =
        |file| Simulator::default().allow_in(GlobalRace, "helped", file, HELPER_WRITE, "any");
    assert_eq!(
        launch(Simulator::default().allow(GlobalRace, "helped", HELPER_WRITE, "any")),
        Err(1)
    );
    assert_eq!(launch(allow_in("options.rs")), Err(1));
    assert_eq!(launch(allow_in("reports/main.rs")), Ok(()));
}

#[kernel]
fn helped(t: Thread, data: &mut [u32]) {
    crate::write_first(t, data);
}

#[kernel]
fn write_even(t: Thread, data: &mut [(u8, u32)]) {
    data[2 * t.index()] = (1, 2);
}

#[test]
fn a_download_needs_each_element_written_but_not_its_padding() {
    let device = Device::new(Simulator::default());
    let mut data = device.scratch(3).unwrap();
    write_even(&mut data).launch(&device, Grid::new(1, 2)).unwrap();
    assert_eq!(data.get(2).unwrap(), (1, 2));
    let error = data.to_vec().unwrap_err();
    assert_eq!(error.findings()[0].kind, UninitRead);
    assert!(error.to_string().contains("element 1 of the 3"), "{error}");
}

#[test]
fn a_buffer_that_the_host_cannot_hold_is_an_error() {
    let device = Device::new(Simulator::default().buffer_limit(u64::MAX));
    assert!(matches!(device.zeros::<u8>(1 << 46), Err(Error::OutOfMemory { .. })));
}

/// Each line races with every other.
#[kernel]
fn crowded(t: Thread, data: &mut [u32]) {
    data[0] = t.index() as u32;
    data[0] = t.index() as u32 + 1;
    data[0] = t.index() as u32 + 2;
    data[1] = data[0];
}

#[test]
fn races_of_one_cause_are_one_finding() {
    let device = Device::new(Simulator::default());
    let report = report_of(crowded(&mut device.iota(2)).launch(&device, Grid::new(2, 2)));
    let errors = report.findings().iter().filter(|it| it.severity == Severity::Error);
    // One is of the read with the writes, and one of the writes among themselves.
    assert_eq!(Vec::from_iter(errors.map(|it| it.sites.len() >= 3)), [true; 2], "{report}");
    assert!(!report.to_string().contains("sync_block"), "{report}");
}

#[test]
fn neighbours_that_repeat_an_index_race_at_the_callers_line() {
    let device = Device::new(Simulator::default());
    for repeat in [1, 2, 33, 4999] {
        let indices = Vec::from_iter((0..5000_u32).map(|it| it - u32::from(it == repeat)));
        let (indices, mut values) = (device.upload(&indices).unwrap(), device.iota(5000));
        let (result, line) = (values.gather_mut(&indices).update(|x| x + 1), line!());
        let report = report_of(result);
        let race = &report.findings()[0];
        assert_eq!((race.kind, race.sites[0].line), (GlobalRace, line), "{report}");
    }
}
