//! The compiler, which is `NVCC` or else on the path.

use std::{env, path::Path, process::Command};

use tempfile::{Builder, TempPath};

/// A file of PTX, unless there is no nvcc.
pub(crate) fn compile(source: &Path, flags: &[&str]) -> Option<TempPath> {
    let ptx = Builder::new().suffix(".ptx").tempfile().unwrap().into_temp_path();
    let mut nvcc = Command::new(env::var_os("NVCC").unwrap_or("nvcc".into()));
    match nvcc.args(["-ptx", "-lineinfo"]).args(flags).arg(source).arg("-o").arg(&ptx).output() {
        Ok(run) => {
            assert!(run.status.success(), "{}", String::from_utf8_lossy(&run.stderr));
            Some(ptx)
        }
        Err(error) => {
            warpsafe_test_tools::lacks_nvcc(error);
            None
        }
    }
}
