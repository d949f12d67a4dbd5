//! The functions of the runtime and of the driver, by their names. Those of the two that do the same
//! share an arm.
//!
//! The arguments are `a` to `f` in registers, and then those on the stack. An `int` has garbage in
//! its upper half, a `dim3` takes two registers, and a larger struct lies on the stack.

mod contexts;
mod copies;
mod devices;
mod graphs;
mod images;
mod kernels;
mod memory;
mod streams;

use crate::{
    call::Call,
    errors::{Code, Outcome, Stop, lacks},
};

/// The outcome of a function, if it is one of a file's.
type Handled = Outcome<Option<()>>;

/// That of CUDA 13.0.
const VERSION: u64 = 13_000;

/// An `int` or a flag.
fn int(argument: u64) -> u64 {
    argument & u64::from(u32::MAX)
}

impl Call<'_> {
    pub(crate) fn dispatch(&mut self) -> Outcome {
        // These work before a context is made, and after a kernel has crashed.
        for handle in [Self::registration, Self::device_call, Self::context_call] {
            if handle(self)?.is_some() {
                return Ok(());
            }
        }
        self.check_sticky()?;
        if self.in_driver() && self.thread.contexts.is_empty() {
            return Err(Stop::Error(
                Code::INVALID_CONTEXT,
                "the thread has no current context".into(),
            ));
        }
        // The runtime makes the primary context current by itself.
        if self.thread.contexts.is_empty() {
            self.thread.contexts.push(contexts::PRIMARY);
        }
        let others = [
            Self::kernel_call,
            Self::copy_call,
            Self::stream_call,
            Self::memory_call,
            Self::graph_call,
            Self::image_call,
        ];
        for handle in others {
            if handle(self)?.is_some() {
                return Ok(());
            }
        }
        lacks(&format!("`{}`", self.name))
    }

    /// The address of a string that lies in the program for good.
    fn text(&mut self, text: &str) -> Outcome<u64> {
        if let Some(&known) = self.device.strings.get(text) {
            return Ok(known);
        }
        let start = self.link.place(format!("{text}\0").as_bytes())?;
        self.device.strings.insert(text.into(), start);
        Ok(start)
    }

    /// The stream of an `Async` function, which has it as this argument.
    fn if_async(&self, stream: u64) -> Option<u64> {
        self.name.ends_with("Async").then_some(stream)
    }
}
