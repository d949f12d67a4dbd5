//! What warpsafe's tests share when they need a GPU or a tool of NVIDIA's.

use std::{
    env,
    fmt::Display,
    fs,
    io::{self, Write},
    path::Path,
    process::Command,
    thread,
};

/// Says that this test did not run, or fails it if it `must` run.
fn not_run(must: bool, reason: impl Display) {
    let line = format!("NOT RUN: {}: {reason}\n", thread::current().name().unwrap_or("a test"));
    assert!(!must, "{line}");
    // The harness would hide `eprintln!`.
    let _ = io::stderr().write_all(line.as_bytes());
}

/// The GPU that was opened. Without one the test did not run, or fails if `WARPSAFE_BACKEND` is
/// `cuda`.
pub fn gpu<T>(opened: Result<T, impl Display>) -> Option<T> {
    let must = env::var("WARPSAFE_BACKEND").as_deref() == Ok("cuda");
    opened.map_err(|error| not_run(must, error)).ok()
}

/// Says that the test did not run, or fails it if `WARPSAFE_REQUIRE_NVCC` is set.
pub fn lacks_nvcc(reason: impl Display) {
    not_run(env::var_os("WARPSAFE_REQUIRE_NVCC").is_some(), format!("it needs nvcc ({reason})"));
}

/// Writes PTX to `source`, and has `$PTXAS`, or `ptxas` from the path, assemble it for `sm` with no
/// complaint at all. Without one the test did not run, or fails if `WARPSAFE_REQUIRE_PTXAS` is set.
pub fn assemble(source: &Path, text: &str, sm: u32) {
    // CUDA 13 reads PTX for sm_70, but writes no code for it.
    assemble_for(source, text, &format!("sm_{}", sm.max(75)));
}

/// The same for a target such as `sm_90a`.
pub fn assemble_for(source: &Path, text: &str, target: &str) {
    fs::write(source, text).unwrap();
    let mut ptxas = Command::new(env::var_os("PTXAS").unwrap_or("ptxas".into()));
    ptxas.arg(format!("-arch={target}"));
    match ptxas.arg(source).arg("-o").arg(source.with_extension("cubin")).output() {
        Ok(output) => {
            let (status, log) = (output.status, String::from_utf8_lossy(&output.stderr));
            assert!(status.success() && log.is_empty(), "{}: {status}\n{log}", source.display());
        }
        Err(error) => {
            let must = env::var_os("WARPSAFE_REQUIRE_PTXAS").is_some();
            not_run(must, format!("it needs ptxas ({error})"));
        }
    }
}
