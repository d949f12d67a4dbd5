//! `warpsafe nvcc` as one word, since CMake drops the arguments of a CUDA compiler's name.

use std::{
    env, io,
    process::{Command, ExitCode},
};

fn main() -> io::Result<ExitCode> {
    let warpsafe = env::current_exe()?.with_file_name("warpsafe");
    let status = Command::new(warpsafe).arg("nvcc").args(env::args_os().skip(1)).status()?;
    Ok(status.code().map_or(ExitCode::FAILURE, |code| ExitCode::from(code as u8)))
}
