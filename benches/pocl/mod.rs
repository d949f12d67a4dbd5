//! Compiles `peer.c`, and starts it.
//!
//! It needs a C compiler (`CC`, or `cc`), OpenCL's headers and loader, and PoCL. On Debian those are
//! `gcc`, `ocl-icd-opencl-dev` and `pocl-opencl-icd`. For an installation elsewhere, set `CPATH`,
//! `LIBRARY_PATH` and `LD_LIBRARY_PATH`.

use std::{env, fs, process::Command};

use crate::{common::Result, peer::Peer};

/// A peer that has run a kernel, on as many threads as rayon has.
pub(crate) fn start() -> Result<Peer> {
    let folder = tempfile::tempdir()?;
    let (source, program) = (folder.path().join("peer.c"), folder.path().join("peer"));
    fs::write(&source, include_str!("peer.c"))?;
    let compiler = env::var_os("CC").unwrap_or("cc".into());
    let mut compile = Command::new(&compiler);
    let status = compile.args(["-O2", "-o"]).args([&program, &source]).arg("-lOpenCL").status();
    let compiler = compiler.display();
    if !status.map_err(|error| format!("cannot run {compiler}: {error}"))?.success() {
        return Err(format!("{compiler} failed on the peer, which needs OpenCL").into());
    }

    let mut command = Command::new(program);
    command.arg(include_str!("users.cl"));
    // PoCL would count the cores that this process may not use.
    command.env("POCL_MAX_PTHREAD_COUNT", rayon::current_num_threads().to_string());
    let mut peer = Peer::start("PoCL", &mut command)?;
    peer.ask("saxpy", 1, 0)?;
    Ok(peer)
}
