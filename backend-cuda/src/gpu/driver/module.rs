//! PTX that the driver has compiled.

use std::{
    ffi::{CStr, CString, c_int},
    ptr,
    sync::Arc,
};

use cust::sys::{CUfunction, CUfunction_attribute, CUjit_option, CUmodule};
use warpsafe_core::Error;

use super::{Context, DriverResult, call::call};

const LOG_BYTES: usize = 16 * 1024;

/// Kernels and their variables.
pub(crate) struct Module {
    context: Arc<Context>,
    raw: CUmodule,
    text_bytes: usize,
}

/// A kernel, which keeps its module loaded.
pub(crate) struct Function {
    module: Arc<Module>,
    raw: CUfunction,
}

// SAFETY: see the parent module.
unsafe impl Send for Module {}
// SAFETY: see the parent module.
unsafe impl Sync for Module {}
// SAFETY: see the parent module.
unsafe impl Send for Function {}
// SAFETY: see the parent module.
unsafe impl Sync for Function {}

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
        let _entered = context.enter()?;
        let mut options = [
            CUjit_option::CU_JIT_ERROR_LOG_BUFFER,
            CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
        ];
        // A number is passed in place of the pointer. The last byte stays 0, to end the log.
        let mut values = [log.as_mut_ptr().cast(), ptr::without_provenance_mut(log.len() - 1)];
        let mut raw = ptr::null_mut();
        // SAFETY: the text is a C string, each option has its value, and the log is long enough.
        unsafe {
            call!(cuModuleLoadDataEx(
                &mut raw,
                text.as_ptr().cast(),
                options.len() as _,
                options.as_mut_ptr(),
                values.as_mut_ptr(),
            ))?;
        }
        Ok(Self { context: Arc::clone(context), raw, text_bytes: text.count_bytes() })
    }

    /// The driver may load the code only now.
    pub(crate) fn function(self: &Arc<Self>, symbol: &str) -> Result<Function, Error> {
        let _entered = self.context.enter()?;
        let (name, mut raw) = (c_name(symbol), ptr::null_mut());
        // SAFETY: the module is live, and the name is a C string.
        match unsafe { call!(cuModuleGetFunction(&mut raw, self.raw, name.as_ptr())) } {
            Ok(()) => Ok(Function { module: Arc::clone(self), raw }),
            Err(failure) if failure.is_out_of_memory() => {
                Err(self.context.no_room_for_code(self.text_bytes))
            }
            Err(failure) => Err(failure.into()),
        }
    }

    /// The address and the size of a variable.
    pub(crate) fn variable(&self, symbol: &str) -> DriverResult<(u64, usize)> {
        let _entered = self.context.enter()?;
        let (name, mut address, mut bytes) = (c_name(symbol), 0, 0);
        // SAFETY: the module is live, the name is a C string, and the pointers are to locals.
        unsafe { call!(cuModuleGetGlobal_v2(&mut address, &mut bytes, self.raw, name.as_ptr()))? };
        Ok((address, bytes))
    }
}

impl Function {
    pub(super) fn raw(&self) -> CUfunction {
        self.raw
    }

    fn attribute(&self, which: CUfunction_attribute) -> DriverResult<u32> {
        let _entered = self.module.context.enter()?;
        let mut value = 0;
        // SAFETY: the function is live, and the pointer is to a local.
        unsafe { call!(cuFuncGetAttribute(&mut value, which, self.raw))? };
        Ok(value as u32)
    }

    /// The most threads of a block for which there are registers.
    pub(crate) fn max_threads(&self) -> DriverResult<u32> {
        self.attribute(CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)
    }

    /// Lets launches use `bytes` of static and dynamic shared memory, rather than 48 KB, and gives
    /// the static part.
    pub(crate) fn allow_shared_bytes(&self, bytes: u32) -> DriverResult<u32> {
        use CUfunction_attribute::{
            CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES as DYNAMIC,
            CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES as STATIC,
        };

        let declared = self.attribute(STATIC)?;
        let dynamic = bytes.saturating_sub(declared) as c_int;
        let _entered = self.module.context.enter()?;
        // SAFETY: the function is live.
        unsafe { call!(cuFuncSetAttribute(self.raw, DYNAMIC, dynamic))? };
        Ok(declared)
    }

    /// How many blocks fit on one multiprocessor.
    pub(crate) fn occupancy(&self, threads: u32, shared_bytes: u32) -> DriverResult<u32> {
        let _entered = self.module.context.enter()?;
        let mut blocks = 0;
        // SAFETY: the function is live, and the pointer is to a local.
        unsafe {
            call!(cuOccupancyMaxActiveBlocksPerMultiprocessor(
                &mut blocks,
                self.raw,
                threads as c_int,
                shared_bytes as usize,
            ))?;
        }
        Ok(blocks as u32)
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        let _entered = self.context.enter();
        // SAFETY: whoever launched the kernel promised to keep the module alive until it had run.
        let _ = unsafe { call!(cuModuleUnload(self.raw)) };
    }
}
