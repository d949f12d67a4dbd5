//! PTX that the driver has compiled.

use std::{
    ffi::{CStr, CString, c_int},
    sync::Arc,
};

use warpsafe_core::Error;

use super::{Context, DriverResult, api::*};

const LOG_BYTES: usize = 16 * 1024;

/// Of `CUjit_option`: the error log, its size, and keeping source lines for profilers.
const OPTIONS: [c_int; 3] = [5, 6, 13];

// Of `CUfunction_attribute`.
const MAX_THREADS: c_int = 0;
const STATIC_SHARED_BYTES: c_int = 1;
const MAX_DYNAMIC_SHARED_BYTES: c_int = 8;

/// Kernels and their variables.
pub(crate) struct Module {
    context: Arc<Context>,
    raw: Handle,
    text_bytes: usize,
}

/// A kernel, which keeps its module loaded.
pub(crate) struct Function {
    module: Arc<Module>,
    pub(super) raw: Handle,
}

/// A symbol for the driver. One with a zero byte becomes the empty name, which nothing has.
fn c_name(symbol: &str) -> CString {
    CString::new(symbol).unwrap_or_default()
}

impl Context {
    /// The driver does not say how much it lacks, so the length of the PTX stands for that.
    fn no_room_for_code(&self, text_bytes: usize) -> Error {
        let device = format!("cuda ({}), for a kernel's code", self.name().unwrap_or_default());
        Error::OutOfMemory { bytes: text_bytes as u128, device }
    }
}

impl Module {
    /// Compiles PTX, which errors call `name`.
    pub(crate) fn new(context: &Arc<Context>, name: &str, text: &str) -> Result<Arc<Self>, Error> {
        let refused = |log| Error::Compile { kernel: name.into(), log };
        let text = CString::new(text).map_err(|error| refused(error.to_string()))?;
        let mut log = vec![0; LOG_BYTES];
        Self::load(context, &text, &mut log).map(Arc::new).map_err(|failure| {
            if failure.is_out_of_memory() {
                return context.no_room_for_code(text.count_bytes());
            } else if failure.is_sticky() {
                return failure.into();
            }
            let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
            refused(format!("{failure}\n{log}").trim_end().to_owned())
        })
    }

    fn load(context: &Arc<Context>, text: &CStr, log: &mut [u8]) -> DriverResult<Self> {
        // The last byte stays 0, to end the log.
        let mut values = [log.as_mut_ptr().expose_provenance(), log.len() - 1, 1];
        // SAFETY: the text is a C string, each option has its value, and the log is long enough.
        let raw = context.make(|raw| unsafe {
            cuModuleLoadDataEx(
                raw,
                text.as_ptr(),
                OPTIONS.len() as u32,
                OPTIONS.as_ptr(),
                values.as_mut_ptr(),
            )
        })?;
        Ok(Self { context: Arc::clone(context), raw, text_bytes: text.count_bytes() })
    }

    /// The driver may load the code only now.
    pub(crate) fn function(self: &Arc<Self>, symbol: &str) -> Result<Function, Error> {
        let name = c_name(symbol);
        // SAFETY: the module is live, and the name is a C string.
        match self.context.make(|raw| unsafe { cuModuleGetFunction(raw, self.raw, name.as_ptr()) })
        {
            Ok(raw) => Ok(Function { module: Arc::clone(self), raw }),
            Err(failure) if failure.is_out_of_memory() => {
                Err(self.context.no_room_for_code(self.text_bytes))
            }
            Err(failure) => Err(failure.into()),
        }
    }

    /// The address and the size of a variable.
    pub(crate) fn variable(&self, symbol: &str) -> DriverResult<(u64, usize)> {
        let name = c_name(symbol);
        // SAFETY: the module is live, and the name is a C string.
        self.context
            .make(|(at, bytes)| unsafe { cuModuleGetGlobal_v2(at, bytes, self.raw, name.as_ptr()) })
    }
}

impl Function {
    fn attribute(&self, which: c_int) -> DriverResult<u32> {
        // SAFETY: the function is live.
        Ok(self.module.context.make(|it| unsafe { cuFuncGetAttribute(it, which, self.raw) })?
            as u32)
    }

    /// The most threads of a block for which there are registers.
    pub(crate) fn max_threads(&self) -> DriverResult<u32> {
        self.attribute(MAX_THREADS)
    }

    /// Lets launches use `bytes` of static and dynamic shared memory, rather than 48 KB, and gives
    /// the static part.
    pub(crate) fn allow_shared_bytes(&self, bytes: u32) -> DriverResult<u32> {
        let declared = self.attribute(STATIC_SHARED_BYTES)?;
        let dynamic = bytes.saturating_sub(declared) as c_int;
        // SAFETY: the function is live.
        let allow = || unsafe { cuFuncSetAttribute(self.raw, MAX_DYNAMIC_SHARED_BYTES, dynamic) };
        self.module.context.within(allow).map(|()| declared)
    }

    /// How many blocks fit on one multiprocessor.
    pub(crate) fn occupancy(&self, threads: u32, shared_bytes: u32) -> DriverResult<u32> {
        // SAFETY: the function is live.
        let blocks = self.module.context.make(|blocks| unsafe {
            cuOccupancyMaxActiveBlocksPerMultiprocessor(
                blocks,
                self.raw,
                threads as _,
                shared_bytes as _,
            )
        });
        Ok(blocks? as u32)
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: whoever launched the kernel promised to keep the module alive until it had run.
        _ = self.context.within(|| unsafe { cuModuleUnload(self.raw) });
    }
}
