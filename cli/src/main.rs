//! The `warpsafe` command.
//!
//! The flags or a [`plan`] describe a [`job`], whose [`launches`] run in the simulator. A whole
//! [`program`] makes its own.

mod check;
mod data;
mod devices;
mod dtype;
mod flags;
#[cfg(test)]
mod fuzz;
mod interrupt;
mod job;
mod launches;
mod limits;
mod npy;
mod nvcc;
mod output;
mod plan;
mod pointers;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod program;
mod source;
mod spec;
mod view;

use std::process::ExitCode;

use clap::Parser;
use flags::Command;

#[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
mod program {
    pub(crate) fn run<T, R>(_: T) -> anyhow::Result<R> {
        anyhow::bail!("whole programs can be checked only on Linux, on x86-64")
    }

    pub(crate) use run as build;
}

/// The exit code for a kernel with an error.
const FOUND: u8 = 1;
/// The exit code for a check that could not be made.
const FAILED: u8 = 2;

fn main() -> ExitCode {
    #[cfg(unix)]
    fail_instead_of_aborting();
    // A library panics if it cannot start a thread.
    std::panic::catch_unwind(command).unwrap_or(ExitCode::from(FAILED))
}

/// A small allocation that fails says so, and then aborts the process.
#[cfg(unix)]
fn fail_instead_of_aborting() {
    extern "C" fn exit(_signal: libc::c_int) {
        // SAFETY: a signal's handler may call `_exit`.
        unsafe { libc::_exit(FAILED.into()) }
    }
    // SAFETY: the handler has the type that `signal` expects.
    unsafe { libc::signal(libc::SIGABRT, exit as *const () as libc::sighandler_t) };
}

fn command() -> ExitCode {
    let passed = match Command::try_parse() {
        Ok(Command::Check(flags)) => check::check(*flags),
        Ok(Command::Run(flags)) => program::run(*flags),
        Ok(Command::Nvcc { flags }) => program::build(flags),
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
