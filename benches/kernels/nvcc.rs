//! The peer on a GPU: `peer.cu`, compiled to PTX and loaded on a device of its own.

use std::{env, fs, process::Command};

use warpsafe::{
    Cuda, Device,
    ptx::{Arg, Module},
};

use crate::{Peer, Result, Work, take_turns};

pub(crate) fn peer(flags: &[&str]) -> Result<Peer> {
    let (nvcc, folder) = (env::var_os("NVCC").unwrap_or("nvcc".into()), tempfile::tempdir()?);
    fs::write(folder.path().join("peer.cu"), include_str!("peer.cu"))?;
    let mut command = Command::new(&nvcc);
    command.current_dir(&folder).args(["-ptx", "-arch=native", "peer.cu"]).args(flags);
    let status = command.status().map_err(|error| format!("cannot run {nvcc:?}: {error}"))?;
    if !status.success() {
        return Err(format!("{nvcc:?} failed on the peer: {status}").into());
    }
    let device = Device::new(Cuda::new()?);
    let mut loaded = Module::read(folder.path().join("peer.ptx"))?.load(&device)?;
    Ok(Box::new(move |Work { row, n, x, index }, ours| {
        let (x, index) = (device.upload(x)?, device.upload(index)?);
        let (y, grid) = (device.zeros::<f32>((row.lens)(*n)[1])?, (row.grid)(*n));
        let arguments =
            [Arg::value(*n as i32), Arg::buffer(&x), Arg::buffer(&index), Arg::buffer(&y)];
        // SAFETY: each row gives its kernel the lengths and the grid that it is written for.
        let mut launch = || unsafe { loaded.launch_unchecked(row.kernel, grid, &arguments) };
        let mut theirs = || Ok(device.time(&mut launch)?.1);
        Ok((take_turns(&mut theirs, ours)?, y.to_vec()?))
    }))
}
