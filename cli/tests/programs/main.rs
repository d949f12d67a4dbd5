//! Builds the programs of `sources/` with `warpsafe nvcc`, and checks them with `warpsafe run`.
//!
//! Without nvcc the tests say `NOT RUN`, or fail if `WARPSAFE_REQUIRE_NVCC` is set.

#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

#[path = "../command/outcome.rs"]
mod outcome;

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::LazyLock,
};

use outcome::Outcome;
use serde_json::Value;

const FOLDER: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/programs");
const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/programs/sources");

static FAULTS: LazyLock<bool> = LazyLock::new(|| builds("faults.cu -arch=sm_90 -o faults"));

fn warpsafe(flags: &str) -> Command {
    fs::create_dir_all(FOLDER).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_warpsafe"));
    let path = |flag: &str| Some(Path::new(SOURCES).join(flag)).filter(|it| it.is_file());
    command.args(flags.split(' ').map(|flag| path(flag).unwrap_or(flag.into())));
    command.current_dir(FOLDER).env("XDG_CACHE_HOME", FOLDER);
    command
}

/// Whether there is an nvcc.
fn builds(flags: &str) -> bool {
    let outcome = Outcome::of(warpsafe(&format!("nvcc {flags}")).output().unwrap());
    if outcome.stderr.contains("needs nvcc") {
        warpsafe_test_tools::lacks_nvcc(outcome.stderr.lines().next().unwrap());
        return false;
    }
    outcome.exits(0);
    true
}

fn run(flags: &str) -> Outcome {
    Outcome::of(warpsafe(&format!("run {flags}")).output().unwrap())
}

fn file(name: &str) -> PathBuf {
    Path::new(FOLDER).join(name)
}

fn document(name: &str) -> Value {
    serde_json::from_slice(&fs::read(file(name)).unwrap()).unwrap()
}

fn kinds(name: &str) -> Vec<String> {
    let all = document(name)["findings"].take();
    all.as_array().unwrap().iter().map(|it| it["kind"].as_str().unwrap().into()).collect()
}

impl Outcome {
    #[track_caller]
    fn says(self, words: &str) -> Self {
        assert!(self.stderr.contains(words), "no `{words}` in:\n{}", self.stderr);
        self
    }
}

#[test]
fn the_runtime_does_what_a_gpu_does() {
    if builds("runtime.cu -O2 -arch=sm_80 -o runtime") {
        assert_eq!(
            run("./runtime").exits(0).says("0 errors, 0 warnings").stdout,
            "host\nkernel 7\nok\n"
        );
        Outcome::of(Command::new(file("runtime")).output().unwrap()).exits(2).says("warpsafe run");
    }
}

#[test]
fn thrust_works_in_place_but_not_on_ranges_that_overlap() {
    if builds("thrust.cu -o thrust") {
        assert_eq!(run("./thrust").exits(0).says("0 errors").stdout, "ok\n");
        run("--resident-blocks 2 ./thrust").exits(0);
        run("./thrust copy").exits(1).says("error[stream-race]");
        run("./thrust scan").exits(1).says("error[global-race]");
    }
}

#[test]
fn hoppers_features_give_the_hosts_results() {
    if builds("hopper.cu -arch=sm_90a -lcuda -o hopper") {
        assert_eq!(run("./hopper").exits(0).says("0 errors, 0 warnings").stdout, "ok\n");
        for hasty in ["./hopper hasty", "./hopper hasty node"] {
            run(hasty).exits(1).says("error[global-race]").says("cudaGridDependencySynchronize");
        }
    }
}

/// All but the sums of 128 blended texels must be as recorded.
fn assert_recorded(printed: &str) {
    let recorded = include_str!("sources/instructions.txt");
    assert_eq!(printed.lines().count(), recorded.lines().count());
    for (got, wanted) in printed.lines().zip(recorded.lines()) {
        let sum = |line: &str| line.strip_prefix("blend ")?.split_once(' ')?.1.parse::<f32>().ok();
        let is_near = sum(got).zip(sum(wanted)).is_some_and(|(a, b)| (a - b).abs() < 0.06);
        assert!(is_near || got == wanted, "`{got}` is not `{wanted}`");
    }
}

#[test]
fn each_movement_gives_what_an_h200_did() {
    if builds("instructions.cu -arch=sm_90a -lcuda -o instructions") {
        assert_recorded(&run("./instructions").exits(0).says("0 errors, 0 warnings").stdout);
    }
}

#[test]
#[cfg(feature = "cuda")]
fn a_hopper_gpu_gives_them_too() {
    let Some(_gpu) = warpsafe_test_tools::gpu(warpsafe::Cuda::new()) else { return };
    let nvcc = PathBuf::from(std::env::var_os("NVCC").unwrap_or("nvcc".into()));
    fs::create_dir_all(FOLDER).unwrap();
    let [hopper, instructions] = ["hopper.cu", "instructions.cu"].map(|source| {
        let mut build = Command::new(&nvcc);
        build.arg(Path::new(SOURCES).join(source)).arg("-gencode=arch=compute_90a,code=sm_90a");
        build.args(["-l:libcuda.so.1", "-L"]).arg(nvcc.with_file_name("../lib"));
        Outcome::of(build.arg("-o").arg(file("on_gpu")).output().unwrap()).exits(0);
        Outcome::of(Command::new(file("on_gpu")).output().unwrap()).exits(0).stdout
    });
    assert_eq!(hopper, "ok\n");
    assert_recorded(&instructions);
}

#[test]
fn the_driver_does_too() {
    if builds("driver.cpp -lcuda -o driver") {
        assert_eq!(
            run("./driver").exits(0).says("2 launches: 0 errors, 0 warnings").stdout,
            "ok\n"
        );
        run("./driver hasty").exits(1).says("error[stream-race]").says("`cuMemcpyDtoH` reads it");
    }
}

#[test]
fn files_and_libraries_make_one_program() {
    let steps = [
        "parts.cu -DPART=1 -shared -Xcompiler -fPIC -o libpart.so",
        "parts.cu -DPART=2 -dc -o two.o",
        "parts.cu -DPART=3 -dc -o three.o",
        "two.o three.o ./libpart.so -o parts",
    ];
    if steps.into_iter().all(builds) {
        assert_eq!(run("./parts").exits(0).stdout, "ok\n");
        run("--deny-warnings ./parts twice").exits(1).says("x[1] = twice").says("x[0] = elsewhere");
    }
}

#[test]
fn each_fault_is_found_once_at_its_lines() {
    let source = include_str!("sources/faults.cu");
    let lines = Vec::from_iter(source.lines());
    let cases = lines.windows(2).filter_map(|pair| {
        let (severity, kind) = pair[0].strip_prefix("// ")?.split_once(' ')?;
        let name = pair[1].strip_prefix("void ")?.strip_suffix("() {")?;
        Some((severity, kind, name))
    });
    assert_eq!(cases.clone().count(), 32);
    for (severity, kind, name) in cases.filter(|_| *FAULTS) {
        let report = format!("{name}.json");
        let outcome = run(&format!("--format json --output {report} ./faults {name}"))
            .exits((severity == "error").into());
        let found = document(&report)["findings"][0].take();
        assert_eq!(
            (kinds(&report), &found["severity"]),
            (vec![kind.into()], &severity.into()),
            "{}",
            outcome.stderr
        );
        let is_marked = |line: &str| {
            line.split_once("  // ").is_some_and(|it| it.1.split(' ').any(|it| it == name))
        };
        for (number, _) in (1..).zip(&lines).filter(|it| is_marked(it.1)) {
            let is_here = |site: &Value| {
                site["line"] == number && site["file"].as_str().unwrap().ends_with("faults.cu")
            };
            assert!(
                found["sites"].as_array().unwrap().iter().any(is_here),
                "{name}, line {number}: {}",
                outcome.stderr
            );
        }
        assert!(name != "past_the_end" || outcome.stdout == "700 700 0 700", "{}", outcome.stdout);
    }
}

#[test]
fn a_host_that_reads_a_released_flag_may_read_what_it_announces() {
    if *FAULTS {
        assert_eq!(run("./faults polls").exits(0).stdout, "77 8 3 40");
    }
}

#[test]
fn the_program_keeps_its_input_its_output_and_its_failure() {
    if !*FAULTS {
        return;
    }
    let mut echo = warpsafe("run ./faults echoes");
    let mut child =
        echo.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(b"\x1b[1m as it is").unwrap();
    assert_eq!(Outcome::of(child.wait_with_output().unwrap()).exits(0).stdout, "\x1b[1m as it is");
    run("./faults fails").exits(1).says("exit status: 7");
    assert_eq!(
        run("./faults unsupported").exits(2).says("`cudaIpcGetMemHandle` is not supported").stdout,
        ""
    );
    run("./faults answers").exits(2).says("a kernel that waits for the host").says("0 errors");
    run("true").exits(2).says("never called CUDA");
    run("./missing").exits(2).says("cannot run");
    run("--output no/such/folder ./faults echoes").exits(2).says("cannot write");
    let both = warpsafe("run sh -c")
        .arg("./faults two_streams; ./faults two_streams; ./faults leaky")
        .output();
    Outcome::of(both.unwrap()).exits(1).says("4 launches: 1 error, 1 warning");
}

#[test]
fn a_crash_or_a_signal_loses_no_finding() {
    if !*FAULTS {
        return;
    }
    run("--format sarif --output crash.sarif ./faults crashes").exits(1).says("SIGABRT");
    let results = document("crash.sarif")["runs"][0]["results"].take();
    assert_eq!([&results[0]["ruleId"], &results[1]["ruleId"]], ["global-race", "api-error"]);

    run("./faults outruns").exits(1).says("SIGABRT").says("error[global-race]");
    assert_eq!(run("--step-limit 1000 ./faults outruns waits").exits(2).stdout, "before");

    let mut hangs = warpsafe("run --format json --output hang.json ./faults hangs");
    let mut child = hangs.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    BufReader::new(child.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
    // SAFETY: it only sends a signal to our own child.
    unsafe { libc::kill(child.id() as i32, libc::SIGINT) };
    Outcome::of(child.wait_with_output().unwrap()).exits(2).says("interrupted");
    assert_eq!(kinds("hang.json"), ["global-race", "api-error"]);
}

#[test]
fn the_user_chooses_what_is_checked_and_what_is_allowed() {
    if !*FAULTS {
        return;
    }
    run("--launches 2 ./faults many_launches").exits(1).says("48 launches ran without");
    run("--launches 0 ./faults many_launches").exits(0);
    run("--kernel fill ./faults two_streams").exits(1).says("1 launch ran without");
    run("--kernel fil1 ./faults slow").exits(2).says("`--kernel`");
    run("--deny-warnings ./faults leaky").exits(1);
    run("--speed ./faults slow").exits(0).says("writes of `arg0` take 8 sectors where 1 would do");

    let line =
        include_str!("sources/faults.cu").lines().position(|it| it.contains("void shift")).unwrap()
            + 1;
    for (rule, code, words) in [
        (format!("file = 'faults.cu'\nline = {line}"), 0, "is allowed: on purpose"),
        (format!("file = 'other.cu'\nline = {line}"), 1, "1 error"),
        ("kernel = 'shift'".into(), 0, "is allowed: on purpose"),
        ("kernel = 'shif'".into(), 1, "1 error"),
        (format!("line = {line}"), 2, "needs a `kernel`, or a `file` and a `line`"),
    ] {
        let rule = format!("[[allow]]\nkind = 'global-race'\n{rule}\nreason = 'on purpose'");
        fs::write(file("allow.toml"), rule).unwrap();
        run("--allow allow.toml ./faults many_launches").exits(code).says(words);
    }
}

#[test]
fn advice_on_speed_has_the_counts_of_the_programming_guide() {
    if !builds("speed.cu -o speed") {
        return;
    }
    // What each slow line takes and what it needs, worst first.
    let kernels: [&[[u32; 2]]; 13] = [
        &[[96, 32]],
        &[[40, 32]],
        &[[256, 64]],
        &[[128, 32]; 2],
        &[[88, 48]; 2],
        &[[4096, 128]],
        &[],
        &[[16, 8]; 2],
        &[[32, 8]; 2],
        &[[32, 8]; 2],
        &[[32, 16]; 2],
        &[[64, 16], [32, 8]],
        &[[64, 32]; 2],
    ];
    for (kernel, expected) in kernels.into_iter().enumerate() {
        run(&format!("--speed --format json --output speed.json ./speed {kernel}")).exits(0);
        let findings = document("speed.json")["findings"].take();
        let counts = findings.as_array().unwrap().iter().map(|it| {
            let words = it["message"].as_str().unwrap().split(' ');
            Vec::from_iter(words.filter_map(|word| word.parse::<u32>().ok()))
        });
        assert_eq!(Vec::from_iter(counts), expected, "kernel {kernel}: {findings}");
    }
}

/// As CMake links a program of plain C++ to `CUDA::cudart_static`.
#[test]
fn the_static_runtime_by_its_path_is_ours() {
    let folder = warpsafe("nvcc --print-library-folder").output().unwrap().stdout;
    let library = Path::new(str::from_utf8(&folder).unwrap().trim_end()).join("libcudart_static.a");
    let source = "extern \"C\" int cudaFree(void*);\nint main() { return cudaFree(0); }";
    fs::write(file("static.cpp"), source).unwrap();
    let mut build = Command::new("c++");
    build.args(["static.cpp", "-o", "static"]).arg(library).current_dir(FOLDER);
    Outcome::of(build.output().unwrap()).exits(0);
    run("./static").exits(0);
}

#[test]
fn a_program_of_plain_nvcc_is_checked_or_told_how_to_build() {
    let Some(nvcc) = std::env::var_os("NVCC").filter(|_| *FAULTS) else {
        return warpsafe_test_tools::lacks_nvcc("`NVCC` is not set");
    };
    fs::write(file("plain.cu"), "__global__ void k() {}\nint main() { k<<<1, 1>>>(); }").unwrap();
    let libraries = Path::new(&nvcc).with_file_name("../lib");
    let (shared, real) = ("-cudart none -l:libcudart.so.13", "-gencode arch=compute_80,code=sm_80");
    for (flags, code, words) in [
        (shared.into(), 0, "1 launch"),
        (format!("{shared} {real}"), 2, "no PTX"),
        ("-w".into(), 2, "statically"),
    ] {
        let mut build = Command::new(&nvcc);
        build.args(["plain.cu", "-o", "plain", "-L"]).arg(&libraries).args(flags.split(' '));
        Outcome::of(build.current_dir(FOLDER).output().unwrap()).exits(0);
        run("./plain").exits(code).says(words);
    }
}
