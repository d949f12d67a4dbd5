//! What a whole test run reads from its environment and prints. Each case is a child process.

use std::{env, path::Path, process::Command};

use warpsafe::{Error, prelude::*};
use warpsafe_simulator::Simulator;

use crate::{Inputs, RACY_WRITE, all_set, guarded, racy};

const SCENE: &str = "WARPSAFE_TEST_SCENE";
const TEST: &str = "processes::an_ignored_error_is_printed_once";
const RACE: &str = "error[global-race]";

/// What the user's test does.
fn play(scene: &str) {
    let open = || Simulator::from_env().map(Device::new);
    let device = match open() {
        Err(error @ Error::InvalidOption { .. }) => panic!("invalid option: {error}"),
        other => other.unwrap(),
    };
    let race = || racy(&mut device.iota(2)).launch(&device, Grid::new(1, 2));
    let warn = || all_set(&mut device.iota(1)).launch(&device, Grid::new(1, 2)).unwrap();
    let cover = |limit| {
        let device = open().unwrap();
        guarded(&mut device.iota(2), limit).launch(&device, Grid::new(1, 2)).unwrap();
    };
    match scene {
        "ignore" => (0..3).for_each(|_| drop(race())),
        "leak" => std::mem::forget(race()),
        "look" => assert_eq!(race().unwrap_err().findings().len(), 1),
        "print" => crate::report_of(race()).print(),
        "unwrap" => race().unwrap(),
        "warn" => (0..3).for_each(|_| warn()),
        "warn and leak" => {
            warn();
            std::mem::forget(device.clone());
        }
        "warn and look" => {
            warn();
            assert_eq!(device.backend().take_warnings()[0].findings().len(), 1);
        }
        "cover some" => [1, 2].into_iter().for_each(cover),
        "cover all" => [1, 200].into_iter().for_each(cover),
        _ => panic!("no scene `{scene}`"),
    }
}

/// Whether the test passed, and all that the run printed, with the harness capturing as usual.
fn run_in(folder: &Path, scene: &str, variables: &[(&str, &str)]) -> (bool, String) {
    let mut child = Command::new(env::current_exe().unwrap());
    child.args([TEST, "--exact"]).current_dir(folder).env_clear().env(SCENE, scene);
    let output = child.envs(variables.iter().copied()).output().unwrap();
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

fn run(scene: &str, variables: &[(&str, &str)]) -> (bool, String) {
    run_in(Path::new(env!("CARGO_MANIFEST_DIR")), scene, variables)
}

#[track_caller]
fn expect(scene: &str, variables: &[(&str, &str)], passes: bool, text: &str, times: usize) {
    let (passed, output) = run(scene, variables);
    assert_eq!((passed, output.matches(text).count()), (passes, times), "{scene}: {output}");
    assert!(!output.contains('\x1b'), "a pipe got colour: {output}");
}

#[test]
fn an_ignored_error_is_printed_once() {
    if let Ok(scene) = env::var(SCENE) {
        return play(&scene);
    }
    expect("ignore", &[], true, RACE, 1);
    expect("ignore", &[], true, "nothing looked at this error", 1);
    expect("leak", &[], true, RACE, 1);
}

#[test]
fn an_error_that_was_looked_at_is_not_printed_again() {
    expect("look", &[], true, RACE, 0);
    expect("print", &[], true, RACE, 1);
    expect("unwrap", &[], false, RACE, 1);
}

#[test]
fn a_warning_is_printed_unless_it_is_looked_at() {
    expect("warn", &[], true, "warning[global-race]", 1);
    expect("warn and leak", &[], true, "warning[global-race]", 1);
    expect("warn and look", &[], true, "global-race", 0);
    expect("warn", &[("WARPSAFE_SIM_DENY_WARNINGS", "1")], false, RACE, 1);
}

#[test]
fn the_source_is_found_from_the_member_and_from_the_workspace() {
    let member = Path::new(env!("CARGO_MANIFEST_DIR"));
    for folder in [member, member.parent().unwrap()] {
        let (_, output) = run_in(folder, "print", &[]);
        assert!(output.contains("let other = data[t.index() ^ 1];"), "{output}");
    }
}

#[cfg(unix)]
#[test]
fn a_terminal_gets_colour_unless_told_otherwise() {
    use std::{fs::File, io::Read, os::fd::FromRawFd, process::Stdio, ptr::null_mut};

    for (no_color, coloured) in [("", true), ("1", false)] {
        let (mut screen, mut terminal) = (0, 0);
        // SAFETY: the name and the settings may be null, and the new descriptors have no other owner.
        let (mut screen, terminal) = unsafe {
            assert_eq!(
                libc::openpty(&mut screen, &mut terminal, null_mut(), null_mut(), null_mut()),
                0
            );
            (File::from_raw_fd(screen), File::from_raw_fd(terminal))
        };
        let mut command = Command::new(env::current_exe().unwrap());
        command.args([TEST, "--exact"]).env_clear().env(SCENE, "ignore").env("NO_COLOR", no_color);
        let mut child = command.stdout(Stdio::null()).stderr(terminal).spawn().unwrap();
        drop(command);
        let mut output = Vec::new();
        // A terminal ends with an error once its last writer has gone.
        _ = screen.read_to_end(&mut output);
        assert!(child.wait().unwrap().success());
        let output = String::from_utf8(output).unwrap();
        assert!(output.contains("two threads race"), "{output}");
        assert_eq!(output.contains('\x1b'), coloured, "{output}");
    }
}

#[test]
fn variables_set_the_options() {
    let variables = [
        ("WARPSAFE_SIM_SEED", "7"),
        ("WARPSAFE_SIM_RESIDENT_BLOCKS", "3"),
        ("WARPSAFE_SIM_STEP_LIMIT", "5000"),
        ("WARPSAFE_SIM_SCHEDULES", ""),
    ];
    for (name, value) in &variables[..3] {
        expect("print", &variables, true, &format!("{name}={value}"), 1);
    }
    expect("print", &[], true, "removes this race", 1);
    expect("print", &[("WARPSAFE_SIM_TRY_FIXES", "0")], true, "removes this race", 0);
    let allow = format!("shared-race:other:1:old; global-race:racy:{RACY_WRITE}:see: the paper");
    expect("unwrap", &[("WARPSAFE_SIM_ALLOW", &allow)], true, "global-race", 0);
}

#[test]
fn a_bad_variable_is_an_error_that_names_it() {
    for (name, value) in [
        ("WARPSAFE_SIM_SEED", "-1"),
        ("WARPSAFE_SIM_SCHEDULES", "0"),
        ("WARPSAFE_SIM_RESIDENT_BLOCKS", "many"),
        ("WARPSAFE_SIM_STEP_LIMIT", "1e9"),
        ("WARPSAFE_SIM_DENY_WARNINGS", "maybe"),
        ("WARPSAFE_SIM_ALLOW", "global-race:racy:3"),
        ("WARPSAFE_SIM_ALLOW", "global-race:racy:3: "),
        ("WARPSAFE_SIM_ALLOW", "deadlock:racy:3:rare"),
    ] {
        expect("look", &[(name, value)], false, &format!("invalid option: {name} is `{value}`"), 1);
    }
    expect("look", &[("WARPSAFE_SIM_SEEDS", "1")], false, "is `WARPSAFE_SIM_SEEDS`", 1);
}

#[test]
fn coverage_is_summed_over_devices_and_printed_at_the_end() {
    let on = [("WARPSAFE_SIM_COVERAGE", "1")];
    expect("cover some", &on, true, "warning[unreached]", 1);
    expect("cover all", &on, true, "unreached", 0);
    expect("cover some", &[], true, "unreached", 0);
}
