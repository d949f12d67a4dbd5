//! The `warpsafe` command.
//!
//! The flags or a [`plan`] describe a [`job`], which [`run`] carries out in the simulator.

mod check;
mod data;
mod devices;
mod dtype;
mod flags;
#[cfg(test)]
mod fuzz;
mod job;
mod limits;
mod npy;
mod nvcc;
mod output;
mod plan;
mod run;
mod source;
mod spec;

use std::process::ExitCode;

use clap::Parser;
use flags::Command;

/// The exit code for a kernel with an error.
const FOUND: u8 = 1;
/// The exit code for a check that could not be made.
const FAILED: u8 = 2;

fn main() -> ExitCode {
    let passed = match Command::try_parse() {
        Ok(Command::Check(flags)) => check::check(*flags),
        Ok(Command::Devices) => output::print(&devices::describe()).map(|()| true),
        Err(usage) if usage.use_stderr() => {
            output::tell(usage.to_string().trim_end());
            return ExitCode::from(FAILED);
        }
        Err(help) => output::print(&help.to_string()).map(|()| true),
    };
    match passed {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::from(FOUND),
        Err(error) => {
            output::tell(&format!("error: {error:#}"));
            ExitCode::from(FAILED)
        }
    }
}
