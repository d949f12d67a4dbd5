//! The driver's contexts, and how programs find its functions.

use super::{Handled, devices::check_device, int};
use crate::{
    call::Call,
    errors::{Code, Outcome, Stop, require},
    link::{EXPORTS, Service},
};

/// The handle of the context that the runtime uses.
pub(super) const PRIMARY: u64 = 0x0c00_0000;

impl Call<'_> {
    fn context(&self, handle: Option<u64>) -> Outcome<u64> {
        let handle = handle.filter(|it| *it == PRIMARY || self.device.contexts.contains(it));
        handle.ok_or_else(|| Stop::Error(Code::INVALID_CONTEXT, "there is no such context".into()))
    }

    /// The address of the latest version of a function, or null.
    fn entry_point(&mut self, name: u64, flags: u64) -> Outcome<u64> {
        let (name, is_per_thread) = (self.link.name(name)?, flags & 2 != 0);
        let fits = |it: &&&str| {
            it.split('_').next() == Some(&name) && (is_per_thread || !it.contains("_pt"))
        };
        let Some(symbol) = EXPORTS.iter().filter(fits).max_by_key(|it| (it.contains("_pt"), **it))
        else {
            return Ok(0);
        };
        let symbol = self.text(symbol)?;
        self.link.serve(Service::Find, symbol, 0)
    }

    /// Only NVIDIA's own code asks for the driver's undocumented tables.
    fn refuse_private(&mut self) -> Stop {
        let stack = self.stack();
        let name = stack.object().rsplit('/').next().unwrap_or_default();
        Stop::Refusal(match name.starts_with("libcu") || name.starts_with("libn") {
            true if !name.starts_with("libcudart") => {
                format!("the library {name} is not supported")
            }
            _ => format!(
                "{name} has NVIDIA's own runtime, linked statically or by a fixed path, which cannot be checked; \
                 build it with `warpsafe nvcc` in place of `nvcc`"
            ),
        })
    }

    pub(super) fn context_call(&mut self) -> Handled {
        let [a, b, c, d, e, ..] = self.request.arguments;
        let current = self.thread.contexts.last().copied();
        match self.name {
            "cuGetExportTable" => return Err(self.refuse_private()),
            "cuGetProcAddress" | "cudaGetDriverEntryPoint" | "cudaGetDriverEntryPointByVersion" => {
                let (flags, status) = match (self.name, self.suffix) {
                    ("cudaGetDriverEntryPoint", _) => (c, d),
                    ("cuGetProcAddress", "") => (d, 0),
                    _ => (d, e),
                };
                let address = self.entry_point(a, flags)?;
                self.link.put(b, address)?;
                if status != 0 {
                    self.link.put_int(status, (address == 0).into())?;
                }
            }
            "cuDevicePrimaryCtxRetain" => {
                check_device(b)?;
                self.set("references", 0, self.setting("references", 0) + 1);
                self.link.put(a, PRIMARY)?;
            }
            "cuDevicePrimaryCtxRelease" => {
                let left = self.setting("references", 0).checked_sub(1);
                require(left.is_some(), Code::INVALID_CONTEXT, || {
                    "the primary context is not retained".into()
                })?;
                self.set("references", 0, left.unwrap_or(0));
                // The runtime has a reference of its own.
                if left == Some(0)
                    && self.device.contexts.is_empty()
                    && !self.device.modules.has_runtime
                {
                    self.reset()?;
                }
            }
            "cuDevicePrimaryCtxReset" => self.reset()?,
            "cuDevicePrimaryCtxSetFlags" => self.set("flags", 0, int(b)),
            "cuDevicePrimaryCtxGetState" => {
                self.link.put_int(b, self.setting("flags", 0))?;
                self.link.put_int(c, (self.setting("references", 0) > 0).into())?;
            }
            "cuCtxCreate" => {
                check_device(match self.suffix {
                    "v3" => e,
                    "v4" => d,
                    _ => c,
                })?;
                let handle = self.device.handle();
                self.device.contexts.insert(handle);
                self.thread.contexts.push(handle);
                self.link.put(a, handle)?;
            }
            "cuCtxDestroy" => {
                self.context(Some(a).filter(|&it| it != PRIMARY))?;
                self.device.sticky = None;
                self.wait(None)?;
                self.release_all(|it| it.context == Some(a) && !it.is_variable)?;
                self.device.contexts.remove(&a);
                self.thread.contexts.pop_if(|it| *it == a);
            }
            "cuCtxPushCurrent" => self.thread.contexts.push(self.context(Some(a))?),
            "cuCtxPopCurrent" => {
                self.link.offer(a, self.context(current)?)?;
                self.thread.contexts.pop();
            }
            "cuCtxSetCurrent" => {
                let new = (a != 0).then(|| self.context(Some(a))).transpose()?;
                self.thread.contexts.pop();
                self.thread.contexts.extend(new);
            }
            "cuCtxGetCurrent" => self.link.put(a, current.unwrap_or(0))?,
            "cuCtxGetDevice" => self.context(current).and_then(|_| self.link.put_int(a, 0))?,
            "cuCtxGetApiVersion" => self.link.put_int(b, 3020)?,
            _ => return Ok(None),
        }
        Ok(Some(()))
    }
}
