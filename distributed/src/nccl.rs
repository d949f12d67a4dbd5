//! NCCL, which moves bytes from one GPU's memory to another's. It is loaded at run time.

use std::{
    collections::HashSet,
    env,
    ffi::{CStr, c_char, c_int, c_void},
    ptr,
    sync::LazyLock,
    thread,
};

use libloading::Library;
use mpi::{request::scope, traits::*};
use warpsafe::{
    Device, Error, Result,
    backend::{StreamId, Streams},
};
use warpsafe_cuda::Cuda;

use crate::{
    exchange::Step,
    link::{Call, Link},
    process::hash,
};

const VARIABLE: &str = "WARPSAFE_TRANSPORT";
/// `ncclUint8`.
const BYTES: c_int = 1;
/// `ncclInProgress`.
const IN_PROGRESS: c_int = 7;
/// The tag by which a rank tells the others to stop waiting for NCCL.
const ALARM: i32 = 1;

type Handle = *mut c_void;

#[derive(Clone, Copy)]
#[repr(C)]
struct UniqueId([u8; 128]);

/// `ncclConfig_t` as NCCL 2.14 has it, which later versions still take.
#[repr(C)]
struct Config {
    size: usize,
    magic: u32,
    version: u32,
    blocking: c_int,
}

macro_rules! functions {
    ($($library:literal { $($name:ident($($ty:ty),*) -> $result:ty;)* })*) => {
        #[allow(non_snake_case, reason = "the names in the headers")]
        struct Api {
            $($($name: unsafe extern "C" fn($($ty),*) -> $result,)*)*
        }

        #[allow(non_snake_case, reason = "as above")]
        fn load() -> Result<Api, libloading::Error> {
            // SAFETY: the signatures are those of the headers, and no library is ever unloaded.
            unsafe {
                $(
                    let library = std::mem::ManuallyDrop::new(Library::new($library)?);
                    $(let $name = *library.get(stringify!($name).as_bytes())?;)*
                )*
                Ok(Api { $($($name,)*)* })
            }
        }
    };
}

functions! {
    "libnccl.so.2" {
        ncclGetErrorString(c_int) -> *const c_char;
        ncclGetUniqueId(*mut UniqueId) -> c_int;
        ncclCommInitRankConfig(*mut Handle, c_int, UniqueId, c_int, *mut Config) -> c_int;
        ncclCommGetAsyncError(Handle, *mut c_int) -> c_int;
        ncclCommAbort(Handle) -> c_int;
        ncclGroupStart() -> c_int;
        ncclGroupEnd() -> c_int;
        ncclSend(*const u8, usize, c_int, c_int, Handle, Handle) -> c_int;
        ncclRecv(*mut u8, usize, c_int, c_int, Handle, Handle) -> c_int;
    }
    "libcuda.so.1" {
        cuCtxGetDevice(*mut c_int) -> c_int;
        cuDeviceGetUuid(*mut [u8; 16], c_int) -> c_int;
    }
}

static API: LazyLock<Result<Api, libloading::Error>> = LazyLock::new(load);

/// Calls a function of NCCL's.
macro_rules! nccl {
    ($api:expr, $name:ident($($argument:expr),*)) => {
        $api.check(stringify!($name), ($api.$name)($($argument),*))
    };
}

impl Api {
    fn check(&self, call: &'static str, status: c_int) -> Result<()> {
        if status == 0 || status == IN_PROGRESS {
            return Ok(());
        }
        // SAFETY: it gives a static C string for any number.
        let text = unsafe { CStr::from_ptr((self.ncclGetErrorString)(status)) }.to_string_lossy();
        Err(Error::Driver { call, message: format!("{text} (NCCL error {status})") })
    }

    /// What NCCL knows the current GPU by.
    fn identity(&self) -> Result<u64> {
        let (mut gpu, mut uuid) = (0, [0; 16]);
        // SAFETY: each writes one value of its argument's type.
        match unsafe { [(self.cuCtxGetDevice)(&mut gpu), (self.cuDeviceGetUuid)(&mut uuid, gpu)] } {
            [0, 0] => Ok(hash((uuid, env::var_os("NCCL_HOSTID")))),
            _ => Err(unavailable("the driver does not identify the GPU")),
        }
    }
}

fn unavailable(reason: impl ToString) -> Error {
    Error::BackendUnavailable { backend: "nccl".into(), reason: reason.to_string() }
}

fn cuda(device: &Device) -> Result<&Cuda> {
    device.backend().downcast_ref().ok_or_else(|| unavailable(format!("{device:?} is not of CUDA")))
}

/// A communicator of NCCL's, with the same ranks as MPI's. Its calls do not block, so that a rank can
/// give up on one that has failed, also while they connect.
pub(crate) struct Nccl {
    api: &'static Api,
    communicator: Handle,
    device: Device,
}

impl Nccl {
    /// Gives the link a communicator, if every rank can have one and the variable allows it.
    pub(crate) fn connect(link: &Link, device: &Device) -> Result<()> {
        let value = env::var_os(VARIABLE).unwrap_or_default().to_string_lossy().into_owned();
        link.call(&format!("the start, with {VARIABLE}={value}"), |_| match &*value {
            "" | "mpi" | "nccl" => Ok(()),
            _ => Err(Error::InvalidOption {
                name: VARIABLE,
                value: value.clone(),
                expected: "`nccl` or `mpi`",
            }),
        })?;
        if value == "nccl" || (value.is_empty() && link.size > 1) {
            match link.call("the start of NCCL", |call| {
                cuda(device)?.while_current(|| Self::new(call, device))
            }) {
                Err(error) if value == "nccl" => return Err(error),
                nccl => link.nccl.replace(nccl.ok()),
            };
        }
        Ok(())
    }

    fn new(call: &Call, device: &Device) -> Result<Self> {
        let (Link { rank, size, .. }, api) = (call.link, API.as_ref().map_err(unavailable)?);
        // NCCL might refuse only the ranks that share, and leave the others waiting.
        if HashSet::<u64>::from_iter(call.share(&[api.identity()?])?.concat()).len() < *size {
            return Err(unavailable("two ranks share a GPU"));
        }
        let mut id = UniqueId([0; 128]);
        if *rank == 0 {
            // SAFETY: it writes one id.
            unsafe { nccl!(api, ncclGetUniqueId(&mut id)) }?;
        }
        let id = UniqueId(call.share(&[id.0])?[0][0]);
        let mut this = Self { api, communicator: ptr::null_mut(), device: device.clone() };
        let mut config =
            Config { size: size_of::<Config>(), magic: 0xcafe_beef, version: 21400, blocking: 0 };
        call.with_alarm(|is_alarmed| {
            let (handle, size, rank) = (&mut this.communicator, *size as c_int, *rank as c_int);
            // SAFETY: it writes one handle, and the configuration is as long as it says.
            unsafe { nccl!(api, ncclCommInitRankConfig(handle, size, id, rank, &mut config)) }?;
            this.wait(is_alarmed, || Ok(true))
        })?;
        Ok(this)
    }

    /// Waits until NCCL is through with the last call and the work `is_done`, or for an alarm.
    fn wait(
        &self,
        is_alarmed: &dyn Fn() -> bool,
        is_done: impl Fn() -> Result<bool>,
    ) -> Result<()> {
        loop {
            let (is_done, mut status) = (is_done()?, 0);
            // SAFETY: the communicator is live, and it writes one status.
            unsafe { nccl!(self.api, ncclCommGetAsyncError(self.communicator, &mut status)) }?;
            self.api.check("NCCL's work", status)?;
            if (is_done && status != IN_PROGRESS) || is_alarmed() {
                return Ok(());
            }
            thread::yield_now();
        }
    }

    /// Makes all steps at once on the device's main stream, and waits unless it `is_alarmed`.
    ///
    /// # Safety
    ///
    /// As for [`Call::through_nccl`]. After an error or an alarm, this is dropped before the memory.
    unsafe fn run(
        &self,
        mut steps: impl Iterator<Item = Step>,
        (source, target): (*const u8, *mut u8),
        is_alarmed: &dyn Fn() -> bool,
    ) -> Result<()> {
        let (&Self { api, communicator, .. }, cuda) = (self, cuda(&self.device)?);
        let stream = cuda.raw_stream();
        // SAFETY: the caller's promise, and the stream is of the communicator's GPU.
        cuda.while_current(|| unsafe {
            nccl!(api, ncclGroupStart())?;
            let queued = steps.try_for_each(|Step { to, sent, from, received }| {
                if !sent.is_empty() {
                    let start = source.wrapping_add(sent.start);
                    nccl!(
                        api,
                        ncclSend(start, sent.len(), BYTES, to as c_int, communicator, stream)
                    )?;
                }
                if !received.is_empty() {
                    let start = target.wrapping_add(received.start);
                    nccl!(
                        api,
                        ncclRecv(start, received.len(), BYTES, from as c_int, communicator, stream)
                    )?;
                }
                Ok(())
            });
            queued.and(nccl!(api, ncclGroupEnd()))
        })?;
        // Only then is the group in the stream.
        self.wait(is_alarmed, || Ok(true))?;
        let end = cuda.event(StreamId::MAIN)?;
        self.wait(is_alarmed, || end.is_done())
    }
}

/// Nothing is in flight unless a rank has failed, and to abort waits for no other rank.
impl Drop for Nccl {
    fn drop(&mut self) {
        // SAFETY: the communicator is live or null, and is not used again.
        let abort = || unsafe { nccl!(self.api, ncclCommAbort(self.communicator)) };
        _ = cuda(&self.device).and_then(|cuda| cuda.while_current(abort));
    }
}

impl Call<'_> {
    /// Makes the steps, whose ranges count bytes. If that fails on any rank, all give NCCL up, those
    /// that failed get an error, and the others get it in their next round.
    ///
    /// # Safety
    ///
    /// The ranges from `source` and `target` on are memory of the link's GPU that nothing else uses.
    pub(crate) unsafe fn through_nccl(
        &self,
        steps: impl Iterator<Item = Step>,
        source: *const u8,
        target: *mut u8,
    ) -> Result<()> {
        let Some(nccl) = self.link.nccl.take() else { return Ok(()) };
        // SAFETY: the caller's promise, and it is dropped here unless all is well.
        self.with_alarm(|is_alarmed| unsafe { nccl.run(steps, (source, target), is_alarmed) })?;
        self.link.nccl.replace(Some(nccl));
        Ok(())
    }

    /// Runs `work` on every rank. If it fails on one, the others are alarmed, and it is an error of all.
    fn with_alarm(&self, work: impl FnOnce(&dyn Fn() -> bool) -> Result<()>) -> Result<()> {
        let link = self.link;
        let peer = |rank: usize| link.communicator.process_at_rank(rank as i32);
        let outcome =
            work(&|| link.communicator.any_process().immediate_probe_with_tag(ALARM).is_some());
        let has_failed = scope(|scope| {
            let warned = 0..if outcome.is_ok() { 0 } else { link.size };
            let alarms = Vec::from_iter(
                warned.map(|rank| peer(rank).immediate_send_with_tag(scope, &1u8, ALARM)),
            );
            let failures = link.gather(&[outcome.is_err().into()]).unwrap_or_default().concat();
            for rank in (0..failures.len()).filter(|&rank| failures[rank] == 1) {
                peer(rank).receive_with_tag::<u8>(ALARM);
            }
            alarms.into_iter().for_each(|alarm| alarm.wait_without_status());
            failures.contains(&1)
        });
        if has_failed { outcome.and_then(|()| self.agree()) } else { Ok(()) }
    }
}
