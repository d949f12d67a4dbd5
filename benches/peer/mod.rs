//! Drives a program that times a peer. To the line `WORK N ITERATIONS` it replies with the line
//! `NANOSECONDS CHECKSUM`.

use std::{
    io::{BufRead, BufReader, Write},
    process::{Child, ChildStdin, ChildStdout, Command, Stdio},
    time::Duration,
};

use crate::common::{Result, Sample};

/// The running program.
pub(crate) struct Peer {
    name: &'static str,
    process: Child,
    requests: ChildStdin,
    replies: BufReader<ChildStdout>,
}

impl Peer {
    pub(crate) fn start(name: &'static str, command: &mut Command) -> Result<Self> {
        let started = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let program = command.get_program().display();
        let mut process = started
            .map_err(|error| format!("cannot run {program} for the {name} peer: {error}"))?;
        let (requests, replies) = (process.stdin.take().unwrap(), process.stdout.take().unwrap());
        Ok(Self { name, process, requests, replies: BufReader::new(replies) })
    }

    pub(crate) fn ask(&mut self, work: &str, len: usize, iterations: u64) -> Result<Sample> {
        let (name, mut reply) = (self.name, String::new());
        writeln!(self.requests, "{work} {len} {iterations}")
            .and_then(|()| self.replies.read_line(&mut reply))
            .map_err(|error| format!("the {name} peer has stopped: {error}"))?;
        let Some((time, checksum)) = reply.trim_end().split_once(' ') else {
            return Err(format!("the {name} peer did not answer `{work}`").into());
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
