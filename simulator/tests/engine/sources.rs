//! Reports on kernels whose names and source files are not to be trusted.

use std::{fs, path::PathBuf};

use warpsafe_core::ir::*;

use crate::build::*;

const ATTACK: &str = "a\u{1b}[2J\u{9b}\u{202e}\r\nb";

fn scratch(name: &str) -> PathBuf {
    let path = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(format!("sources-{name}"));
    _ = fs::remove_file(&path);
    path
}

/// The report of a race and a failed assertion on the first line of a file.
fn report(file: impl Into<PathBuf>) -> String {
    let mut k = Build::cuda(2);
    let tile = k.array(ATTACK, Storage::Shared { bytes: 4 });
    k.store(tile, n(0), k.thread);
    let (ok, zero) = (Operand::constant(Type::Bool, 0), Operand::constant(Type::U64, 0));
    k.emit(Op::Check { ok, kind: CheckKind::Assertion(ATTACK.into()), values: [zero; 2] });
    k.kernel.name = ATTACK.into();
    let file = file.into().to_str().unwrap().to_owned();
    for site in &mut k.kernel.sites {
        (site.file, site.line) = (file.clone().into(), 1);
    }
    let text = k.run(1, &[]).report.to_string();
    assert!(!text.contains(['\u{1b}', '\u{9b}', '\u{202e}', '\r', '\u{feff}']), "{text:?}");
    assert!(text.contains("error[shared-race]") && text.contains("error[fault]"), "{text}");
    text
}

#[test]
fn names_are_plain_text() {
    let shown = "a\u{fffd}[2J\u{fffd}\u{fffd}\u{fffd}\u{fffd}b";
    let text = report(ATTACK);
    for place in [format!("kernel `{shown}`"), format!("`{shown}[0]`"), format!("{shown}:1:1")] {
        assert!(text.contains(&place), "{text}");
    }
}

#[test]
fn any_encoding_gets_its_snippet() {
    let path = scratch("odd text.cu");
    fs::write(&path, b"\xef\xbb\xbfs[0] = t; // caf\xe9 \x1b[31m\r\nnext;\r\n").unwrap();
    let text = report(path);
    assert!(text.contains("1 | s[0] = t; // caf\u{fffd} \u{fffd}[31m\n"), "{text}");
}

#[test]
fn only_regular_files_of_bounded_size_are_read() {
    let huge = scratch("huge.cu");
    fs::write(&huge, "s[0] = t;\n").unwrap();
    fs::File::options().write(true).open(&huge).unwrap().set_len(17 << 20).unwrap();
    let mut paths =
        vec![huge.clone(), env!("CARGO_TARGET_TMPDIR").into(), "x".repeat(1 << 16).into()];
    if cfg!(unix) {
        let fifo = scratch("fifo.cu");
        assert!(std::process::Command::new("mkfifo").arg(&fifo).status().unwrap().success());
        paths.extend([fifo, "/dev/zero".into()]);
    }
    for path in paths {
        assert!(!report(path).contains("1 | "));
    }
    fs::remove_file(huge).unwrap();
}
