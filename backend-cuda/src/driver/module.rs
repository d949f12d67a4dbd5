//! PTX that the driver has compiled.

use std::{
    ffi::{CStr, CString, c_int},
    ptr,
    sync::Arc,
};

use cust::sys::{CUfunction, CUfunction_attribute, CUjit_option, CUmodule};

use super::{Context, DriverResult, call::call};

const LOG_BYTES: usize = 16 * 1024;

/// A module with one kernel.
pub(crate) struct Module {
    context: Arc<Context>,
    raw: CUmodule,
    function: CUfunction,
}

// SAFETY: see the parent module.
unsafe impl Send for Module {}
// SAFETY: see the parent module.
unsafe impl Sync for Module {}

impl Module {
    /// Compiles PTX and finds its entry. The error is the failure and the compiler's log.
    pub(crate) fn new(context: &Arc<Context>, text: String, entry: &str) -> Result<Self, String> {
        let text = CString::new(text).map_err(|error| error.to_string())?;
        let entry = CString::new(entry).map_err(|error| error.to_string())?;
        let mut log = vec![0; LOG_BYTES];
        Self::load(context, &text, &entry, &mut log).map_err(|failure| {
            let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
            format!("{failure}\n{log}").trim_end().to_owned()
        })
    }

    fn load(
        context: &Arc<Context>,
        text: &CStr,
        entry: &CStr,
        log: &mut [u8],
    ) -> DriverResult<Self> {
        context.enter()?;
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
        let mut module = Self { context: Arc::clone(context), raw, function: ptr::null_mut() };
        // SAFETY: the module is live, and the name is a C string.
        unsafe { call!(cuModuleGetFunction(&mut module.function, raw, entry.as_ptr()))? };
        Ok(module)
    }

    pub(super) fn function(&self) -> CUfunction {
        self.function
    }

    /// Lets launches use `bytes` of static and dynamic shared memory, rather than 48 KB.
    pub(crate) fn allow_shared_bytes(&self, bytes: u32) -> DriverResult {
        use CUfunction_attribute::{
            CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES as DYNAMIC,
            CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES as STATIC,
        };

        self.context.enter()?;
        let mut declared = 0;
        // SAFETY: the function is live, and the pointer is to a local.
        unsafe {
            call!(cuFuncGetAttribute(&mut declared, STATIC, self.function))?;
            call!(cuFuncSetAttribute(self.function, DYNAMIC, bytes as c_int - declared))
        }
    }

    /// How many blocks fit on one multiprocessor.
    pub(crate) fn occupancy(&self, threads: u32, shared_bytes: u32) -> DriverResult<u32> {
        self.context.enter()?;
        let mut blocks = 0;
        // SAFETY: the function is live, and the pointer is to a local.
        unsafe {
            call!(cuOccupancyMaxActiveBlocksPerMultiprocessor(
                &mut blocks,
                self.function,
                threads as c_int,
                shared_bytes as usize,
            ))?;
        }
        Ok(blocks as u32)
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        let _ = self.context.enter();
        // SAFETY: whoever launched the kernel promised to keep the module alive until it had run.
        let _ = unsafe { call!(cuModuleUnload(self.raw)) };
    }
}
