//! The command's verdicts. In a case, `launch:` gives the flags, `expect:` the kind of error or
//! `clean`, and `fix:` what the report must suggest. The error names a line marked `// site`.

use std::{fs, path::Path, process::Command};

use serde_json::Value;

use crate::{marked_lines, nvcc, path};

fn header<'a>(source: &'a str, key: &str) -> Option<&'a str> {
    source.lines().find_map(|line| line.strip_prefix("// ")?.strip_prefix(key)?.strip_prefix(": "))
}

/// The exit code and all that the command wrote, standard output first.
fn check(ptx: &Path, source: &str, format: &str) -> (Option<i32>, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_warpsafe"));
    command.arg("check").arg(ptx).args(header(source, "launch").unwrap().split(' '));
    let run = command.args(["--format", format]).output().unwrap();
    (run.status.code(), String::from_utf8([run.stdout, run.stderr].concat()).unwrap())
}

/// Each case's name and text.
fn cases() -> Vec<(String, String)> {
    let names = fs::read_dir(path("cases")).unwrap().map(|it| it.unwrap().file_name());
    let read = |name: String| {
        let source = fs::read_to_string(path("cases").join(&name)).unwrap();
        (name, source)
    };
    let all = Vec::from_iter(names.map(|name| read(name.into_string().unwrap())));
    assert!(!all.is_empty());
    all
}

#[test]
fn each_bug_is_found_at_its_line() {
    for (name, source) in cases().iter().filter(|it| header(&it.1, "expect") != Some("clean")) {
        let Some(ptx) = nvcc::compile(&path("cases").join(name), &["-arch=sm_80"]) else { return };
        let (code, json) = check(&ptx, source, "json");
        assert_eq!(code, Some(1), "{name}: {json}");
        let json = serde_json::Deserializer::from_str(&json).into_iter::<Value>().next();
        let first = json.unwrap().unwrap()["findings"][0].take();
        assert_eq!(first["kind"].as_str(), header(source, "expect"), "{name}: {first}");
        let is_marked = |site: &Value| {
            site["file"].as_str().unwrap().ends_with(name)
                && marked_lines(source).iter().any(|&line| site["line"] == line)
        };
        assert!(first["sites"].as_array().unwrap().iter().any(is_marked), "{name}: {first}");

        if let Some(fix) = header(source, "fix") {
            let report = check(&ptx, source, "human").1;
            let suggests = |line: &str| line.contains("help:") && line.contains(fix);
            assert!(report.lines().any(suggests), "{name}: {report}");
        }
    }
}

#[test]
fn each_mended_case_is_clean() {
    for (name, source) in cases() {
        let flags = ["-arch=sm_80", "-DFIXED"];
        let Some(ptx) = nvcc::compile(&path("cases").join(&name), &flags) else { return };
        let (code, report) = check(&ptx, &source, "human");
        assert_eq!(code, Some(0), "{name}: {report}");
    }
}
