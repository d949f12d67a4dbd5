//! The device, its properties and settings, and errors.

use super::{Handled, VERSION, int};
use crate::{
    call::Call,
    device::NAME,
    errors::{Code, Outcome, require},
    memory::Kind,
};

/// The size of `cudaDeviceProp`, and where its `uuid` and `totalGlobalMem` lie.
const PROPERTIES: [usize; 3] = [1008, 256, 288];
const UUID: &[u8; 16] = b"warpsafe-device0";
const ATTRIBUTES: u64 = 148;

pub(super) fn check_device(ordinal: u64) -> Outcome {
    require(int(ordinal) == 0, Code::INVALID_DEVICE, || {
        format!("there is one device, and no device {}", ordinal as i32)
    })
}

impl Call<'_> {
    pub(super) fn setting(&self, kind: &'static str, number: u64) -> u64 {
        let usual = match (kind, number) {
            // The stack, the buffer of `printf` and the heap.
            ("limit", 0) => 1 << 10,
            ("limit", 1) => 1 << 20,
            ("limit", 2) => 8 << 20,
            _ => 0,
        };
        self.device.settings.get(&(kind, number)).copied().unwrap_or(usual)
    }

    pub(super) fn set(&mut self, kind: &'static str, number: u64, value: u64) {
        self.device.settings.insert((kind, number), value);
    }

    /// Writes as much of a string as fits.
    fn put_text(&self, at: u64, room: u64, text: &str) -> Outcome {
        let room = int(room).saturating_sub(1) as usize;
        self.link.write(at, format!("{text:.room$}\0").as_bytes())
    }

    pub(super) fn reset(&mut self) -> Outcome {
        self.device.sticky = None;
        self.wait(None)?;
        self.release_all(|it| it.kind != Kind::Managed || !it.is_variable)?;
        let device = &mut *self.device;
        device.modules.reset();
        (device.order.streams, device.order.events, device.settings) = Default::default();
        (device.graphs, device.instances, device.captures) = Default::default();
        (device.arrays, device.objects) = Default::default();
        Ok(())
    }

    pub(super) fn device_call(&mut self) -> Handled {
        let ([a, b, c, ..], total) = (self.request.arguments, self.session.options.memory_bytes);
        match self.name {
            "cudaGetLastError" | "cudaPeekAtLastError" => {
                self.result = self.thread.last_error.map_or(0, |code| code.0.into());
                self.thread.last_error.take_if(|_| self.name == "cudaGetLastError");
                self.session.reporter.acquit(self.thread.number);
            }
            "cudaGetErrorName" | "cudaGetErrorString" => {
                let words = Code(a as u32).words(false).unwrap_or(["unrecognized error code"; 2]);
                self.result = self.text(words[usize::from(self.name.ends_with("String"))])?;
            }
            "cuGetErrorName" | "cuGetErrorString" => {
                let words = Code(a as u32).words(true);
                let text = words
                    .map(|it| self.text(it[usize::from(self.name.ends_with("String"))]))
                    .transpose()?;
                self.link.put(b, text.unwrap_or(0))?;
                self.result = text.is_none().into();
            }
            "cudaDriverGetVersion" | "cudaRuntimeGetVersion" | "cuDriverGetVersion" => {
                self.link.put_int(a, VERSION)?
            }
            "cuInit" => self.device.is_initialised = true,
            _ if self.name.starts_with("cuDevice") && !self.device.is_initialised => {
                require(false, Code::NOT_INITIALISED, || "`cuInit` has not been called".into())?;
            }
            "cudaGetDeviceCount" | "cuDeviceGetCount" => self.link.put_int(a, 1)?,
            "cudaGetDevice" | "cudaChooseDevice" => self.link.put_int(a, 0)?,
            "cuDeviceGet" => check_device(b).and_then(|()| self.link.put_int(a, 0))?,
            "cudaSetDevice" | "cudaInitDevice" => {
                check_device(a)?;
                self.thread.contexts.splice(
                    self.thread.contexts.len().saturating_sub(1)..,
                    [super::contexts::PRIMARY],
                );
            }
            "cudaGetDeviceProperties" => {
                check_device(b)?;
                let ([size, uuid, memory], all) = (PROPERTIES, self.device.properties());
                let mut bytes = vec![0; size];
                for (_, offset, size, value) in all.into_iter().chain([(0, memory, 8, total)]) {
                    bytes[offset..][..size].copy_from_slice(&value.to_le_bytes()[..size]);
                }
                bytes[..NAME.len()].copy_from_slice(NAME.as_bytes());
                bytes[uuid..][..UUID.len()].copy_from_slice(UUID);
                self.link.write(a, &bytes)?;
            }
            "cudaDeviceGetAttribute" | "cuDeviceGetAttribute" => {
                check_device(c)?;
                require((1..ATTRIBUTES).contains(&int(b)), Code::INVALID_VALUE, || {
                    format!("there is no attribute {}", int(b))
                })?;
                let found = self.device.properties().into_iter().find(|it| it.0 == int(b));
                self.link.put_int(a, found.map_or(0, |it| it.3))?;
            }
            "cuDeviceComputeCapability" => {
                let digits =
                    self.device.properties().into_iter().filter(|it| matches!(it.0, 75 | 76));
                digits.zip([a, b]).try_for_each(|(it, at)| self.link.put_int(at, it.3))?;
            }
            "cuDeviceGetName" => check_device(c).and_then(|()| self.put_text(a, b, NAME))?,
            "cuDeviceGetUuid" => check_device(b).and_then(|()| self.link.write(a, UUID))?,
            "cuDeviceTotalMem" => check_device(b).and_then(|()| self.link.put(a, total))?,
            "cudaDeviceGetPCIBusId" | "cuDeviceGetPCIBusId" => {
                check_device(c).and_then(|()| self.put_text(a, b, "0000:00:00.0"))?
            }
            "cudaDeviceCanAccessPeer" | "cuDeviceCanAccessPeer" => {
                check_device(b | c).and_then(|()| self.link.put_int(a, 0))?
            }
            "cudaDeviceEnablePeerAccess" | "cudaDeviceDisablePeerAccess" => check_device(1)?,
            "cudaDeviceGetStreamPriorityRange" | "cuCtxGetStreamPriorityRange" => {
                [(a, 0), (b, -5_i64)]
                    .into_iter()
                    .filter(|it| it.0 != 0)
                    .try_for_each(|(at, it)| self.link.put_int(at, it as u64))?;
            }
            "cudaSetDeviceFlags" | "cuCtxSetFlags" => self.set("flags", 0, int(a)),
            "cudaGetDeviceFlags" | "cuCtxGetFlags" => {
                self.link.put_int(a, self.setting("flags", 0))?
            }
            "cudaDeviceSetLimit" | "cuCtxSetLimit" => self.set("limit", int(a), b),
            "cudaDeviceGetLimit" | "cuCtxGetLimit" => {
                self.link.put(a, self.setting("limit", int(b)))?
            }
            "cudaDeviceSetCacheConfig" | "cuCtxSetCacheConfig" => self.set("cache", 0, int(a)),
            "cudaDeviceGetCacheConfig" | "cuCtxGetCacheConfig" => {
                self.link.put_int(a, self.setting("cache", 0))?
            }
            "cudaDeviceSetSharedMemConfig" | "cuCtxSetSharedMemConfig" => {
                self.set("banks", 0, int(a))
            }
            "cudaDeviceGetSharedMemConfig" | "cuCtxGetSharedMemConfig" => {
                self.link.put_int(a, self.setting("banks", 0).max(1))?
            }
            // There is no profiler and no cache.
            "cudaProfilerStart"
            | "cudaProfilerStop"
            | "cuProfilerStart"
            | "cuProfilerStop"
            | "cudaCtxResetPersistingL2Cache" => {}
            "cudaDeviceReset" => {
                self.reset()?;
                self.thread.last_error = None;
            }
            _ => return Ok(None),
        }
        Ok(Some(()))
    }
}
