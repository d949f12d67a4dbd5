//! Compiles the CUDA C++ beside this file, and starts it.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use crate::{common::Result, peer::Peer};

/// Names a peer that is already compiled, as `main.cu` describes.
const PEER_VARIABLE: &str = "WARPSAFE_BENCH_PEER";

macro_rules! sources {
    ($($name:literal),*) => { [$(($name, include_str!($name))),*] };
}

const SOURCES: [(&str, &str); 10] = sources!(
    "peer.cuh",
    "main.cu",
    "copies.cu",
    "flow.cu",
    "folds.cu",
    "histograms.cu",
    "segments.cu",
    "sorts.cu",
    "thrust.cu",
    "users.cu"
);

pub(crate) fn start() -> Result<Peer> {
    // A running program outlives its file, where the system lets the file go at all.
    let folder = tempfile::tempdir()?;
    let program = match env::var_os(PEER_VARIABLE) {
        Some(program) => program.into(),
        None => compile(folder.path())?,
    };
    Peer::start("CUB", &mut Command::new(program))
}

fn compile(folder: &Path) -> Result<PathBuf> {
    let nvcc = find_nvcc().ok_or_else(|| {
        format!("CUB needs nvcc on the path or in NVCC, or a compiled peer in {PEER_VARIABLE}")
    })?;
    eprintln!("Compiling the CUB peer with {}", nvcc.display());
    SOURCES.iter().try_for_each(|(name, text)| fs::write(folder.join(name), text))?;

    let program = folder.join("peer");
    let mut command = Command::new(&nvcc);
    command.args(["-O3", "-std=c++17", "-arch=native", "-o"]).arg(&program);
    let units = SOURCES.iter().filter(|(name, _)| name.ends_with(".cu"));
    command.args(units.map(|(name, _)| folder.join(name)));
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
