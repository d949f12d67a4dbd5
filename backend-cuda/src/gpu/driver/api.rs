//! The driver's functions, each with its status checked.
//!
//! With the `cust` feature they are those that `cust` links. Otherwise they are looked up in the
//! driver's library when the first is called. `cust` declares a status as a Rust enum with the codes of
//! CUDA 11, and a newer driver has more, so the signatures here serve for both. The
//! functions that came later are always looked up, and may be missing.

#![allow(non_snake_case, clippy::too_many_arguments, reason = "they are the driver's")]

use std::{
    ffi::{c_char, c_int, c_void},
    mem,
    sync::LazyLock,
};

use super::{
    DriverResult, Failure,
    graph::{CopyNode, FillNode, KernelNode},
    stream::Configuration,
};

/// A context, stream, event, module, function or graph, which any thread may use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub(crate) struct Handle(pub(crate) usize);

/// The functions, or why there are none.
static API: LazyLock<Result<Api, String>> = LazyLock::new(Api::load);

pub(super) fn why_missing() -> Option<&'static str> {
    API.as_ref().err().map(String::as_str)
}

#[cfg(feature = "cust")]
macro_rules! address {
    ($name:ident) => {
        cust::sys::$name as *const c_void
    };
}

#[cfg(not(feature = "cust"))]
macro_rules! address {
    ($name:ident) => {
        look_up(stringify!($name))?
    };
}

fn look_up(name: &str) -> Result<*const c_void, String> {
    use libloading::Library;

    static LIBRARY: LazyLock<Result<Library, libloading::Error>> = LazyLock::new(|| {
        // SAFETY: the driver's library may be loaded at any time, and this one is never unloaded.
        unsafe { Library::new(if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" }) }
    });
    let library = LIBRARY.as_ref().map_err(|why| format!("NVIDIA's driver is missing ({why})"))?;
    // SAFETY: any symbol has an address.
    let symbol = unsafe { library.get::<*const c_void>(name.as_bytes()) };
    symbol.map(|it| *it).map_err(|why| format!("NVIDIA's driver is older than CUDA 11 ({why})"))
}

macro_rules! functions {
    (
        $($name:ident($($argument:ident: $ty:ty),*);)*
        @later $($late:ident($($late_argument:ident: $late_ty:ty),*);)*
    ) => {
        struct Api {
            $($name: unsafe extern "C" fn($($ty),*) -> c_int,)*
            $($late: Option<unsafe extern "C" fn($($late_ty),*) -> c_int>,)*
        }

        impl Api {
            #[allow(clippy::missing_transmute_annotations, reason = "the fields give the types")]
            fn load() -> Result<Self, String> {
                $(let $name = address!($name);)*
                $(let $late = look_up(stringify!($late)).ok();)*
                // SAFETY: these are the signatures in `cuda.h`, where a handle is a pointer and an
                // enum is an `int`.
                Ok(unsafe { Self { $($name: mem::transmute($name),)* $($late: $late.map(|it| mem::transmute(it)),)* } })
            }
        }

        $(
            pub(super) unsafe fn $name($($argument: $ty),*) -> DriverResult {
                // SAFETY: the caller owes what the driver asks.
                let status = API.as_ref().map_or(Failure::NO_DRIVER, |api| unsafe { (api.$name)($($argument),*) });
                Failure::check(stringify!($name), status)
            }
        )*

        $(
            pub(super) unsafe fn $late($($late_argument: $late_ty),*) -> DriverResult {
                let found = API.as_ref().ok().and_then(|api| api.$late);
                // SAFETY: the caller owes what the driver asks.
                let status = found.map_or(Failure::NO_DRIVER, |it| unsafe { it($($late_argument),*) });
                Failure::check(stringify!($late), status)
            }
        )*

        /// Whether the driver has the later functions, as it does from CUDA 12.3 on.
        pub(crate) fn can_overlap() -> bool {
            API.as_ref().is_ok_and(|api| $(api.$late.is_some())&&*)
        }
    };
}

functions! {
    cuInit(flags: u32);
    cuGetErrorString(status: c_int, text: &mut *const c_char);
    cuDeviceGetCount(count: &mut c_int);
    cuDeviceGet(device: &mut c_int, ordinal: c_int);
    cuDeviceGetName(name: *mut u8, len: c_int, device: c_int);
    cuDeviceGetAttribute(value: &mut c_int, which: c_int, device: c_int);
    cuDeviceTotalMem_v2(bytes: &mut usize, device: c_int);

    cuDevicePrimaryCtxRetain(context: &mut Handle, device: c_int);
    cuDevicePrimaryCtxRelease_v2(device: c_int);
    cuCtxGetCurrent(context: &mut Handle);
    cuCtxSetCurrent(context: Handle);
    cuCtxPushCurrent_v2(context: Handle);
    cuCtxPopCurrent_v2(context: &mut Handle);
    cuCtxGetDevice(device: &mut c_int);

    cuMemAlloc_v2(address: &mut u64, bytes: usize);
    cuMemFree_v2(address: u64);
    cuMemHostAlloc(address: &mut u64, bytes: usize, flags: u32);
    cuMemFreeHost(address: u64);
    cuPointerGetAttribute(value: &mut u64, which: c_int, address: u64);
    cuMemcpyAsync(to: u64, from: u64, bytes: usize, stream: Handle);
    cuMemcpyHtoDAsync_v2(to: u64, from: *const u8, bytes: usize, stream: Handle);
    cuMemsetD8Async(to: u64, byte: u8, bytes: usize, stream: Handle);

    cuStreamCreate(stream: &mut Handle, flags: u32);
    cuStreamGetCtx(stream: Handle, context: &mut Handle);
    cuStreamSynchronize(stream: Handle);
    cuStreamWaitEvent(stream: Handle, event: Handle, flags: u32);
    cuStreamDestroy_v2(stream: Handle);
    cuEventCreate(event: &mut Handle, flags: u32);
    cuEventRecord(event: Handle, stream: Handle);
    cuEventQuery(event: Handle);
    cuEventSynchronize(event: Handle);
    cuEventDestroy_v2(event: Handle);

    cuModuleLoadDataEx(module: &mut Handle, text: *const c_char, count: u32, options: *const c_int, values: *mut usize);
    cuModuleGetFunction(function: &mut Handle, module: Handle, name: *const c_char);
    cuModuleGetGlobal_v2(address: &mut u64, bytes: &mut usize, module: Handle, name: *const c_char);
    cuModuleUnload(module: Handle);
    cuFuncGetAttribute(value: &mut c_int, which: c_int, function: Handle);
    cuFuncSetAttribute(function: Handle, which: c_int, value: c_int);
    cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks: &mut c_int, function: Handle, threads: c_int, shared: usize);
    cuLaunchKernel(
        function: Handle, x: u32, y: u32, z: u32, width: u32, height: u32, depth: u32, shared: u32,
        stream: Handle, parameters: *const *const u8, extra: usize
    );
    cuLaunchCooperativeKernel(
        function: Handle, x: u32, y: u32, z: u32, width: u32, height: u32, depth: u32, shared: u32,
        stream: Handle, parameters: *const *const u8
    );

    cuGraphCreate(graph: &mut Handle, flags: u32);
    cuGraphAddKernelNode(node: &mut Handle, graph: Handle, after: *const Handle, count: usize, it: &KernelNode);
    cuGraphKernelNodeSetAttribute(node: Handle, which: c_int, value: &[u64; 8]);
    cuGraphAddMemsetNode(
        node: &mut Handle, graph: Handle, after: *const Handle, count: usize, it: &FillNode, context: Handle
    );
    cuGraphAddMemcpyNode(
        node: &mut Handle, graph: Handle, after: *const Handle, count: usize, it: &CopyNode, context: Handle
    );
    cuGraphInstantiate_v2(runnable: &mut Handle, graph: Handle, failed: &mut Handle, log: usize, len: usize);
    cuGraphDestroy(graph: Handle);
    cuGraphLaunch(runnable: Handle, stream: Handle);
    cuGraphExecDestroy(runnable: Handle);

    @later
    cuLaunchKernelEx(it: &Configuration<'_>, function: Handle, parameters: *const *const u8, extra: usize);
    cuGraphAddDependencies_v2(graph: Handle, from: &Handle, to: &Handle, edge: &[u8; 8], count: usize);
}
