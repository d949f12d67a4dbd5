//! Compiles `peer.cu`, and drives it as its header describes.

use std::{
    env, fs,
    io::{BufRead, BufReader, Write},
    path::{Path, PathBuf},
    process::{self, Child, ChildStdin, ChildStdout, Command, Stdio},
    time::Duration,
};

use crate::common::{Result, Sample};

/// The running program.
pub(crate) struct Peer {
    process: Child,
    requests: ChildStdin,
    replies: BufReader<ChildStdout>,
}

impl Peer {
    pub(crate) fn start() -> Result<Self> {
        let folder = env::temp_dir().join(format!("warpsafe-cub-{}", process::id()));
        fs::create_dir(&folder).map_err(|error| format!("{}: {error}", folder.display()))?;
        let started = compile(&folder).and_then(|program| {
            Ok(Command::new(program).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?)
        });
        // A running program outlives its file, where the system lets the file go at all.
        let _ = fs::remove_dir_all(&folder);
        let mut process = started?;
        let (requests, replies) = (process.stdin.take().unwrap(), process.stdout.take().unwrap());
        Ok(Self { process, requests, replies: BufReader::new(replies) })
    }

    pub(crate) fn ask(&mut self, work: &str, len: usize, iterations: u64) -> Result<Sample> {
        let mut reply = String::new();
        writeln!(self.requests, "{work} {len} {iterations}")
            .and_then(|()| self.replies.read_line(&mut reply))
            .map_err(|error| format!("the CUB peer has stopped: {error}"))?;
        let Some((time, checksum)) = reply.trim_end().split_once(' ') else {
            return Err(format!("the CUB peer did not answer `{work}`").into());
        };
        Ok(Sample { time: Duration::from_nanos(time.parse()?), checksum: checksum.parse()? })
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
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
