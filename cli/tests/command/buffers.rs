//! Filling buffers, and NumPy files in and out.

use warpsafe::f16;

use crate::{Folder, Outcome, RACE};

/// Passes a buffer through a kernel that leaves it alone, into `out/arg0.npy`.
fn keep(folder: &Folder, spec: &str) -> Outcome {
    folder.check(&format!("--kernel keep --grid 1 --block 1 --save out --arg {spec}"))
}

fn kept<T: npyz::Deserialize>(folder: &Folder, spec: &str) -> (Vec<u64>, Vec<T>) {
    keep(folder, spec).exits(0);
    folder.load("out/arg0.npy")
}

fn npy(descr: &str, fortran: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': {descr}, 'fortran_order': {fortran}, 'shape': {shape}}}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data]
        .concat()
}

#[test]
fn buffers_hold_what_their_spec_says() {
    let folder = Folder::new();
    assert_eq!(kept(&folder, "u64[2]"), (vec![2], vec![0_u64; 2]));
    assert_eq!(kept(&folder, "i16[2,2]=iota"), (vec![2, 2], vec![0_i16, 1, 2, 3]));
    assert_eq!(kept::<i8>(&folder, "i8[1]=-128").1, [-128]);
    assert_eq!(kept::<f64>(&folder, "f64[1]=2.5").1, [2.5]);
    assert_eq!(kept::<f16>(&folder, "f16[2]=iota").1, [f16::ZERO, f16::ONE]);
    assert_eq!(kept::<f32>(&folder, "bf16[1]=-1.5").1, [-1.5]);
    assert_eq!(kept::<bool>(&folder, "bool[3]=iota").1, [false, true, false]);
    assert_eq!(kept::<u32>(&folder, "u32[0]").0, [0]);

    let random = |seed| kept::<i32>(&folder, &format!("i32[99]=random(0..50) --seed {seed}")).1;
    assert!(random(1).iter().all(|value| (0..50).contains(value)));
    assert_eq!(random(1), random(1));
    assert_ne!(random(1), random(2));
}

#[test]
fn uninit_is_unwritten_and_null_is_nowhere() {
    let folder = Folder::new();
    let scale = |from| {
        folder.check(&format!(
            "--kernel scale --grid 1 --block 4 --arg f32[4]=uninit --arg {from} --arg f32=2"
        ))
    };
    scale("f32[4]").exits(0);
    scale("f32[4]=uninit").exits(1).says("error[uninit-read]");
    scale("null").exits(1).says("error[out-of-bounds]");
}

#[test]
fn buffers_are_saved_by_position_even_after_an_error() {
    let folder = Folder::new();
    let flags = "--kernel scale --grid 1 --block 3 --arg f32[2] --arg f32[3]=1.5 --arg f32=2";
    folder.check(&format!("{flags} --save a/b")).exits(1).says("`arg0");
    assert_eq!(folder.load::<f32>("a/b/arg0.npy").1, [3.0; 2]);
    assert_eq!(folder.load::<f32>("a/b/arg1.npy").1, [1.5; 3]);
    assert!(!folder.path("a/b/arg2.npy").exists());
}

#[test]
fn a_folder_that_cannot_be_written_loses_no_finding() {
    let outcome = Folder::new().check(&format!("{RACE} --save kernels.cu --format json")).exits(2);
    assert_eq!(outcome.json()["findings"][0]["kind"], "shared-race");
    assert!(outcome.stderr.contains("cannot create kernels.cu"), "{outcome:?}");
}

#[test]
fn saving_never_writes_into_the_old_file() {
    let folder = Folder::new();
    folder.write("arg0.npy", "old");
    std::fs::hard_link(folder.path("arg0.npy"), folder.path("link")).unwrap();
    folder.check("--kernel keep --grid 1 --block 1 --arg u8[2]=7 --save .").exits(0);
    assert_eq!(folder.load::<u8>("arg0.npy").1, [7; 2]);
    assert_eq!(std::fs::read(folder.path("link")).unwrap(), b"old");
    assert_eq!(folder.path("").read_dir().unwrap().count(), 4);
}

#[test]
fn a_buffer_must_hold_what_its_parameter_points_to() {
    let folder = Folder::new();
    let check = |kernel, spec: &str| {
        folder.check(&format!("--grid 1 --block 1 --kernel {kernel} --arg {spec}"))
    };
    check("keep", "f64[4] --save .").exits(0);
    for spec in ["@arg0.npy", "f16[4]", "i32[4]=iota"] {
        check("scale", &format!("f32[4] --arg {spec} --arg f32=1"))
            .refuses("pointer to f32 as argument 1");
    }
    check("flag", "i64[1]=5").refuses("pointer to i32 as argument 0, but got a buffer of i64");
    for spec in ["u32[1]=5", "u8[4]=1", "u64[1]"] {
        check("flag", spec).exits(0);
    }
}

#[test]
#[cfg(unix)]
fn a_host_that_runs_out_of_memory_is_a_limit() {
    let folder = Folder::new();
    for spec in ["u8[4000000000]=1", "u8[400000000000]=uninit"] {
        let flags = format!("--kernel keep --grid 1 --block 1 --memory-limit 999999 --arg {spec}");
        let mut command = std::process::Command::new("sh");
        command.args([
            "-c",
            "ulimit -v 1000000; exec \"$@\"",
            "sh",
            env!("CARGO_BIN_EXE_warpsafe"),
            "check",
        ]);
        crate::run(command.arg(folder.path("kernels.ptx")).args(flags.split(' ')))
            .refuses("memory");
    }
}

#[test]
fn a_file_keeps_its_shape_in_any_order() {
    let folder = Folder::new();
    let by_columns = [0, 1, 0, 4, 0, 2, 0, 5, 0, 3, 0, 6];
    folder.write("in.npy", npy("'>u2'", "True", "(2, 3)", &by_columns));
    assert_eq!(kept(&folder, "@in.npy"), (vec![2, 3], vec![1_u16, 2, 3, 4, 5, 6]));
    folder.write("in.npy", npy("'|i1'", "False", "()", &[255]));
    assert_eq!(kept(&folder, "@in.npy"), (vec![], vec![-1_i8]));
    folder.write("in.npy", npy("'<f4'", "True", "(3, 0)", &[]));
    assert_eq!(kept::<f32>(&folder, "@in.npy"), (vec![3, 0], vec![]));
}

#[test]
fn a_bad_file_is_refused_by_name() {
    let folder = Folder::new();
    for (bytes, words) in [
        (b"1, 2, 3".to_vec(), "not a .npy file"),
        (npy("'<f4'", "False", "(3,)", &[0; 8]), "truncated"),
        (npy("'<f4'", "False", "(99999999999,)", &[]), "`--memory-limit`"),
        (npy("'<f4'", "False", "(4294967296, 4294967296, 0)", &[]), "too large"),
        (npy("'<f4', 'x': '))'", "False", "(4294967296, 4294967296)", &[]), "too large"),
        (npy("'<c8'", "False", "(1,)", &[0; 8]), "its dtype is <c8"),
        (npy("[('a', '<f4')]", "False", "(1,)", &[0; 4]), "plain numbers"),
        (npy("'<f4'", "Maybe", "(1,)", &[0; 4]), "not valid"),
    ] {
        folder.write("in.npy", bytes);
        keep(&folder, "@in.npy").refuses("in.npy").refuses(words);
    }
}

#[cfg(unix)]
#[test]
fn ctrl_c_lets_a_save_finish_its_file() {
    let folder = Folder::new();
    // The command has begun to save once it has opened this pipe, and cannot end until it is read.
    std::process::Command::new("mkfifo").arg(folder.path("arg0.npy")).status().unwrap();
    let flags = "--kernel reverse --grid 1 --block 64 --arg i32[99999] --arg bool=true --save .";
    let mut child =
        folder.command("kernels.ptx", flags).stdout(std::process::Stdio::null()).spawn().unwrap();
    let pipe = std::fs::File::open(folder.path("arg0.npy")).unwrap();
    // SAFETY: it only sends a signal to our own child.
    unsafe { libc::kill(child.id() as i32, libc::SIGINT) };
    assert_eq!(npyz::NpyFile::new(pipe).unwrap().into_vec::<i32>().unwrap().len(), 99_999);
    assert_eq!(child.wait().unwrap().code(), Some(2));
}
