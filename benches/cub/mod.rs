//! Compiles `peer.cu`, and starts it.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::{self, Command},
};

use crate::{common::Result, peer::Peer};

pub(crate) fn start() -> Result<Peer> {
    let folder = env::temp_dir().join(format!("warpsafe-cub-{}", process::id()));
    fs::create_dir(&folder).map_err(|error| format!("{}: {error}", folder.display()))?;
    let started =
        compile(&folder).and_then(|program| Peer::start("CUB", &mut Command::new(program)));
    // A running program outlives its file, where the system lets the file go at all.
    let _ = fs::remove_dir_all(&folder);
    started
}

fn compile(folder: &Path) -> Result<PathBuf> {
    let nvcc = find_nvcc().ok_or("CUB needs nvcc; put it on the path, or name it in NVCC")?;
    let (source, program) = (folder.join("peer.cu"), folder.join("peer"));
    fs::write(&source, include_str!("peer.cu"))?;
    eprintln!("Compiling the CUB peer with {}", nvcc.display());

    let mut command = Command::new(&nvcc);
    command.args(["-O3", "-std=c++17", "-arch=native", "-o"]).arg(&program).arg(source);
    // The nvcc of NVIDIA's Python packages does not find its own libraries.
    command.arg("-L").arg(nvcc.with_file_name("../lib"));
    match command.status() {
        Ok(status) if status.success() => Ok(program),
        Ok(status) => Err(format!("{} failed on the CUB peer: {status}", nvcc.display()).into()),
        Err(error) => Err(format!("cannot run {}: {error}", nvcc.display()).into()),
    }
}

fn find_nvcc() -> Option<PathBuf> {
    env::var_os("NVCC").map(PathBuf::from).or_else(|| {
        let path = env::var_os("PATH")?;
        env::split_paths(&path).map(|folder| folder.join("nvcc")).find(|nvcc| nvcc.is_file())
    })
}
