//! The driver's functions, on the model.

#![allow(non_snake_case, reason = "they have the driver's names")]

use std::ffi::c_char;

use cust::sys::{
    CUDA_KERNEL_NODE_PARAMS, CUDA_MEMCPY3D, CUDA_MEMSET_NODE_PARAMS, CUdevice_attribute::*,
};

use crate::model::{Handle, Model, PRIMARY, STACK, Work};

const INVALID_VALUE: i32 = 1;
const OUT_OF_MEMORY: i32 = 2;

/// Each body has the model, and succeeds unless it returns a status.
macro_rules! driver {
    ($model:ident; $($name:ident($($argument:tt: $ty:ty),*) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        #[allow(unused_variables, clippy::too_many_arguments, reason = "the signature is given")]
        extern "C" fn $name($($argument: $ty),*) -> i32 {
            Model::with(|$model| {
                $body;
                $model.status
            })
        }
    )*};
}

fn attribute(which: u32) -> i32 {
    let is = |other| which == other as u32;
    match () {
        // From 9 on, launches use functions that are looked up in the library, which is not this model.
        () if is(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) => 8,
        () if is(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR) => 0,
        () if is(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X) => i32::MAX,
        () => 1024,
    }
}

driver! { model;
    cuInit(flags: u32) {}
    cuGetErrorString(status: i32, text: &mut *const c_char) { *text = c"refused".as_ptr() }
    cuDeviceGetCount(count: &mut i32) { *count = 1 }
    cuDeviceGet(device: &mut i32, ordinal: i32) { *device = ordinal }
    cuDeviceGetName(name: &mut [u8; 6], len: i32, device: i32) { *name = *b"model\0" }
    cuDeviceGetAttribute(value: &mut i32, which: u32, device: i32) { *value = attribute(which) }
    cuDeviceTotalMem_v2(bytes: &mut usize, device: i32) { *bytes = 1 << 30 }

    cuDevicePrimaryCtxRetain(context: &mut Handle, device: i32) {
        model.primary_shares += 1;
        model.homes.insert(PRIMARY, PRIMARY);
        *context = PRIMARY;
    }
    cuDevicePrimaryCtxRelease_v2(device: i32) {
        model.primary_shares -= 1;
        if model.primary_shares == 0 {
            model.destroy(PRIMARY);
        }
    }
    cuCtxCreate_v2(context: &mut Handle, flags: u32, device: i32) {
        *context = model.next_handle();
        model.homes.insert(*context, *context);
        STACK.with_borrow_mut(|stack| stack.push(*context));
    }
    cuCtxDestroy_v2(context: Handle) {
        model.destroy(context);
        STACK.with_borrow_mut(|stack| stack.pop_if(|top| *top == context));
    }
    cuCtxGetCurrent(context: &mut Handle) {
        *context = STACK.with_borrow(|stack| stack.last().copied()).unwrap_or(0);
    }
    cuCtxSetCurrent(context: Handle) {
        STACK.with_borrow_mut(|stack| _ = stack.splice(stack.len().saturating_sub(1).., [context]));
    }
    cuCtxPushCurrent_v2(context: Handle) { STACK.with_borrow_mut(|stack| stack.push(context)) }
    cuCtxPopCurrent_v2(context: &mut Handle) { *context = STACK.with_borrow_mut(Vec::pop).unwrap() }
    cuCtxGetDevice(device: &mut i32) {
        model.current();
        *device = 0;
    }

    cuStreamCreate(stream: &mut Handle, flags: u32) {
        *stream = model.create();
        model.streams.entry(*stream).or_default().blocking = flags == 0;
    }
    cuStreamCreateWithPriority(stream: &mut Handle, flags: u32, priority: i32) {
        *stream = model.create();
        model.streams.entry(*stream).or_default().blocking = flags == 0;
    }
    cuStreamGetCtx(stream: Handle, context: &mut Handle) {
        *context = if stream == 0 { model.current() } else { model.homes[&stream] };
    }
    cuStreamSynchronize(stream: Handle) {
        let stream = model.own(stream);
        let end = model.end_of(stream);
        model.run((stream, end));
    }
    cuStreamDestroy_v2(stream: Handle) {
        let end = model.end_of(stream);
        model.run((stream, end));
        model.destroy(stream);
    }
    cuEventCreate(event: &mut Handle, flags: u32) { *event = model.create() }
    cuEventRecord(event: Handle, stream: Handle) {
        let (event, place) = (model.own(event), model.queue(stream, None));
        model.events.insert(event, place);
    }
    cuStreamWaitEvent(stream: Handle, event: Handle, flags: u32) {
        let wait = model.events.get(&event).map(|&(other, end)| Work::After(other, end));
        model.queue(stream, wait);
    }
    cuEventSynchronize(event: Handle) {
        let event = model.own(event);
        model.events.get(&event).copied().inspect(|&place| model.run(place));
    }
    cuEventDestroy_v2(event: Handle) { model.destroy(event) }

    cuMemAlloc_v2(start: &mut u64, bytes: usize) {
        if !model.has_room(bytes) {
            return OUT_OF_MEMORY;
        }
        *start = model.allocate(bytes);
    }
    cuMemHostAlloc(start: &mut u64, bytes: usize, flags: u32) { *start = model.allocate(bytes) }
    cuMemFree_v2(start: u64) { model.free(start) }
    cuMemFreeHost(start: u64) { model.free(start) }
    cuPointerGetAttribute(seen: &mut u64, which: u32, address: u64) {
        if model.holder(address, 1) != Some(model.current()) {
            return INVALID_VALUE;
        }
        *seen = address;
    }

    cuMemcpyAsync(to: u64, from: u64, bytes: usize, stream: Handle) {
        model.queue(stream, Some(Work::Copy { to, from, bytes }));
    }
    cuMemcpyHtoDAsync_v2(to: u64, from: *const u8, bytes: usize, stream: Handle) {
        // SAFETY: the caller has so many bytes there.
        let values = unsafe { std::slice::from_raw_parts(from, bytes) }.to_vec();
        model.queue(stream, Some(Work::Write { to, values }));
    }
    cuMemsetD8Async(to: u64, byte: u8, bytes: usize, stream: Handle) {
        model.queue(stream, Some(Work::Write { to, values: vec![byte; bytes] }));
    }
    cuMemsetD8_v2(to: u64, byte: u8, bytes: usize) {
        model.queue(0, Some(Work::Write { to, values: vec![byte; bytes] }));
    }
    cuMemcpyHtoD_v2(to: u64, from: *const u8, bytes: usize) {
        // SAFETY: the caller has so many bytes there.
        let values = unsafe { std::slice::from_raw_parts(from, bytes) }.to_vec();
        model.queue(0, Some(Work::Write { to, values }));
    }
    cuMemcpyDtoH_v2(to: *mut u8, from: u64, bytes: usize) {
        let end = model.queue(0, None);
        model.run(end);
        let values = model.read(from, bytes);
        // SAFETY: the caller has room for so many bytes.
        unsafe { values.as_ptr().copy_to(to, bytes) };
    }

    cuGraphCreate(graph: &mut Handle, flags: u32) { *graph = model.create() }
    cuGraphAddKernelNode(node: usize, graph: Handle, after: usize, count: usize, it: &CUDA_KERNEL_NODE_PARAMS) {
        let module = model.own(it.func as Handle);
        model.add_node(graph, count, Work::Launch { module });
    }
    cuGraphAddMemsetNode(node: usize, graph: Handle, after: usize, count: usize, it: &CUDA_MEMSET_NODE_PARAMS) {
        let values = vec![it.value as u8; it.width * it.height * it.elementSize as usize];
        model.add_node(graph, count, Work::Write { to: it.dst, values });
    }
    cuGraphAddMemcpyNode(node: usize, graph: Handle, after: usize, count: usize, it: &CUDA_MEMCPY3D) {
        let bytes = it.WidthInBytes * it.Height * it.Depth;
        model.add_node(graph, count, Work::Copy { to: it.dstDevice, from: it.srcDevice, bytes });
    }
    cuGraphInstantiate_v2(runnable: &mut Handle, graph: Handle) {
        *runnable = model.create();
        model.graphs.insert(*runnable, model.graphs[&graph].clone());
    }
    cuGraphLaunch(runnable: Handle, stream: Handle) {
        let runnable = model.own(runnable);
        model.graphs[&runnable].clone().into_iter().for_each(|it| _ = model.queue(stream, Some(it)));
    }
    cuGraphDestroy(graph: Handle) { model.destroy(graph) }
    cuGraphExecDestroy(runnable: Handle) { model.destroy(runnable) }

    cuModuleLoadDataEx(module: &mut Handle, text: usize, count: u32, keys: usize, values: usize) {
        if !model.has_room(1) {
            return OUT_OF_MEMORY;
        }
        *module = model.create();
    }
    cuModuleGetFunction(function: &mut Handle, module: Handle, name: usize) {
        *function = model.own(module);
    }
    cuModuleUnload(module: Handle) {
        let module = model.own(module);
        model.destroy(module);
    }
    cuFuncGetAttribute(value: &mut i32, which: u32, function: Handle) {
        model.own(function);
        *value = 0;
    }
    cuFuncSetAttribute(function: Handle, which: u32, value: i32) { model.own(function) }
    cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks: &mut i32, function: Handle) { *blocks = 1 }
    cuLaunchKernel(
        function: Handle, x: u32, y: u32, z: u32, width: u32, height: u32, depth: u32, shared: u32,
        stream: Handle
    ) {
        let module = model.own(function);
        model.queue(stream, Some(Work::Launch { module }));
    }
}
