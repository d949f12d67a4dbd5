//! Compiles a peer in CUDA C++, and starts it.

#![allow(dead_code, reason = "each benchmark starts one peer")]

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use rayon::prelude::*;

use crate::{
    common::{PEER_VARIABLE, Result},
    peer::Peer,
};

/// A peer's files, each with its text.
pub(crate) struct Sources {
    files: &'static [(&'static str, &'static str)],
    /// Each unit but `main.cu` is compiled once with each of these flags.
    variants: &'static [&'static str],
}

macro_rules! files {
    ($folder:literal: $($name:literal),*) => {
        &[
            ("peer.cuh", include_str!("peer.cuh")),
            ("serve.cuh", include_str!("serve.cuh")),
            $(($name, include_str!(concat!($folder, $name)))),*
        ]
    };
}

pub(crate) const ROWS: Sources = Sources {
    files: files!("./": "main.cu", "copies.cu", "flow.cu", "folds.cu", "histograms.cu", "segments.cu", "sorts.cu", "thrust.cu", "users.cu"),
    variants: &["-DNDEBUG"],
};

pub(crate) const SWEEP: Sources = Sources {
    files: files!("../sweep/cuda/": "case.cuh", "main.cu", "streams.cu", "sorts.cu", "orders.cu"),
    variants: &[
        "-DELEMENT=u8",
        "-DELEMENT=u32",
        "-DELEMENT=f32",
        "-DELEMENT=u64",
        "-DELEMENT=wide",
    ],
};

pub(crate) fn start(sources: Sources) -> Result<Peer> {
    // A running program outlives its file, where the system lets the file go at all.
    let folder = tempfile::tempdir()?;
    let program = match env::var_os(PEER_VARIABLE) {
        Some(program) => program.into(),
        None => compile(folder.path(), sources)?,
    };
    Peer::start("CUB", &mut Command::new(program))
}

fn compile(folder: &Path, Sources { files, variants }: Sources) -> Result<PathBuf> {
    let nvcc = find_nvcc().ok_or_else(|| {
        format!("CUB needs nvcc on the path or in NVCC, or a compiled peer in {PEER_VARIABLE}")
    })?;
    eprintln!("Compiling the CUB peer with {}", nvcc.display());
    files.iter().try_for_each(|(name, text)| fs::write(folder.join(name), text))?;
    let run = |arguments: &[&str], output: String| {
        let mut command = Command::new(&nvcc);
        command
            .current_dir(folder)
            .args(["-O3", "-std=c++17", "-arch=native", "-o", &output])
            .args(arguments);
        // The nvcc of NVIDIA's Python packages does not find its own libraries.
        match command.arg("-L").arg(nvcc.with_file_name("../lib")).status() {
            Ok(status) if status.success() => Ok(output),
            Ok(status) => Err(format!("{} failed on the CUB peer: {status}", nvcc.display())),
            Err(error) => Err(format!("cannot run {}: {error}", nvcc.display())),
        }
    };
    let units =
        files.iter().map(|file| file.0).filter(|&name| name.ends_with(".cu") && name != "main.cu");
    let jobs =
        Vec::from_iter(units.flat_map(|unit| variants.iter().map(move |flag| ["-c", unit, flag])));
    let objects = jobs.par_iter().enumerate().map(|(i, job)| run(job, format!("{i}.o")));
    let objects: Vec<String> = objects.collect::<std::result::Result<_, _>>()?;
    let parts = Vec::from_iter(objects.iter().map(String::as_str).chain(["main.cu"]));
    Ok(folder.join(run(&parts, "peer".into())?))
}

fn find_nvcc() -> Option<PathBuf> {
    let named = env::var_os("NVCC").map(PathBuf::from).or_else(|| {
        let path = env::var_os("PATH")?;
        env::split_paths(&path).map(|folder| folder.join("nvcc")).find(|nvcc| nvcc.is_file())
    })?;
    // It runs in another folder.
    if named.is_file() { std::path::absolute(named).ok() } else { Some(named) }
}
