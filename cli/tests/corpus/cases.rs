//! The command's verdicts. In a case, `launch:` gives the flags, `expect:` the kinds of error that
//! will do or `clean`, `fix:` what the report must suggest, and `says:` any other words of it.
//! The error names a line marked
//! `// site`, if one is. `FIX(faulty, mended)` is short for an `#ifdef FIXED`.

use std::{fs, path::Path, process::Command};

use serde_json::Value;
use tempfile::{Builder, TempPath};

use crate::{marked_lines, nvcc, path};

fn header<'a>(source: &'a str, key: &str) -> Option<&'a str> {
    source.lines().find_map(|line| line.strip_prefix("// ")?.strip_prefix(key)?.strip_prefix(": "))
}

/// The exit code and all that the command wrote, standard output first.
fn check(ptx: &Path, (name, source): &(String, String), format: &str) -> (Option<i32>, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_warpsafe"));
    command.arg("check").arg(ptx).args(header(source, "launch").unwrap().split(' '));
    let run = command.args(["--kernel", name, "--format", format]).output().unwrap();
    (run.status.code(), String::from_utf8([run.stdout, run.stderr].concat()).unwrap())
}

/// Each case's name and text.
fn cases(folder: &str) -> Vec<(String, String)> {
    let files = fs::read_dir(path(folder)).unwrap().map(|it| it.unwrap().path());
    let name = |file: &Path| file.file_stem().unwrap().display().to_string();
    let all = Vec::from_iter(files.map(|file| (name(&file), fs::read_to_string(file).unwrap())));
    assert!(!all.is_empty());
    all
}

/// The optimised and the debug build of all cases, whose kernels get their names.
fn builds(folder: &str, fixed: bool) -> Option<[TempPath; 2]> {
    let cases = cases(folder);
    let includes = cases.iter().flat_map(|it| it.1.lines()).filter(|it| it.starts_with("#include"));
    let mut text = String::from_iter(includes.map(|line| format!("{line}\n")));
    text += ["#define FIX(a, ...) a\n", "#define FIXED\n#define FIX(a, ...) __VA_ARGS__\n"]
        [usize::from(fixed)];
    for (name, _) in &cases {
        let file = path(&format!("{folder}/{name}.cu"));
        text +=
            &format!("namespace of_{name} {{\n#define k {name}\n#include {file:?}\n#undef k\n}}\n");
    }
    let source = Builder::new().suffix(".cu").tempfile().unwrap();
    fs::write(&source, text).unwrap();
    let target = if folder == "hopper" { "-arch=sm_90a" } else { "-arch=sm_80" };
    let compile = |flag| nvcc::compile(source.path(), &[target, flag]);
    Some([compile("-O3")?, compile("-G")?])
}

#[test]
fn each_bug_is_found_at_its_line() {
    are_found("cases");
}

#[test]
fn each_mended_case_is_clean() {
    are_mended("cases");
}

#[test]
fn each_bug_of_a_pipeline_is_found_at_its_line() {
    are_found("hopper");
}

#[test]
fn each_mended_pipeline_is_clean() {
    are_mended("hopper");
}

fn are_found(folder: &str) {
    let Some(builds) = builds(folder, false) else { return };
    for case @ (name, source) in
        cases(folder).iter().filter(|it| header(&it.1, "expect") != Some("clean"))
    {
        let outcomes = builds.each_ref().map(|ptx| check(ptx, case, "json"));
        let is_found = |(code, json): &(_, String)| {
            let json = serde_json::Deserializer::from_str(json).into_iter::<Value>().next();
            let (first, marked) =
                (json.unwrap().unwrap()["findings"][0].clone(), marked_lines(source));
            let is_marked = |site: &Value| {
                site["file"].as_str().unwrap().ends_with(&format!("{name}.cu"))
                    && (marked.is_empty() || marked.iter().any(|&line| site["line"] == line))
            };
            *code == Some(1)
                && header(source, "expect").unwrap().split(' ').any(|kind| first["kind"] == kind)
                && first["sites"].as_array().unwrap().iter().any(is_marked)
        };
        assert!(outcomes.iter().any(is_found), "{name}: {outcomes:?}");

        if let Some(words) = header(source, "says") {
            let report = check(&builds[0], case, "human").1;
            assert!(report.contains(words), "{name}: {report}");
        }
        if let Some(fix) = header(source, "fix") {
            let report = check(&builds[0], case, "human").1;
            let suggests = |line: &str| line.contains("help:") && line.contains(fix);
            assert!(report.lines().any(suggests), "{name}: {report}");
        }
    }
}

fn are_mended(folder: &str) {
    for ptx in builds(folder, true).iter().flatten() {
        for case in cases(folder)
            .iter()
            .filter(|it| it.1.contains("FIX") || header(&it.1, "expect") == Some("clean"))
        {
            let (code, report) = check(ptx, case, "human");
            assert_eq!(code, Some(0), "{}: {report}", case.0);
        }
    }
}
