//! A chain of kernels, fills and copies that one call queues.

use std::{ffi::c_int, ptr, sync::Arc};

use super::{Context, DriverResult, Handle, Launch, Start, api::*};

/// `CU_KERNEL_NODE_ATTRIBUTE_COOPERATIVE`.
const COOPERATIVE: c_int = 2;
/// `CU_MEMORYTYPE_UNIFIED`: the address tells the memory's kind.
const UNIFIED: c_int = 4;
/// `CUgraphEdgeData` of the programmatic type, from the programmatic port.
const OVERLAPPING: [u8; 8] = [1, 0, 1, 0, 0, 0, 0, 0];

/// `CUDA_KERNEL_NODE_PARAMS_v1`.
#[repr(C)]
pub(super) struct KernelNode {
    function: Handle,
    grid: [u32; 3],
    block: [u32; 3],
    shared_bytes: u32,
    parameters: *const *const u8,
    extra: usize,
}

/// `CUDA_MEMSET_NODE_PARAMS`.
#[repr(C)]
pub(super) struct FillNode {
    to: u64,
    pitch: usize,
    value: u32,
    element_size: u32,
    width: usize,
    height: usize,
}

/// `CUDA_MEMCPY3D`.
#[repr(C)]
pub(super) struct CopyNode {
    from: Side,
    to: Side,
    extent: [usize; 3],
}

#[derive(Default)]
#[repr(C)]
struct Side {
    start_and_level: [usize; 4],
    kind: c_int,
    host: usize,
    address: u64,
    array_and_reserved: [usize; 2],
    pitch_and_height: [usize; 2],
}

/// A graph that is being built. Each piece comes after the last.
pub(crate) struct Chain {
    context: Arc<Context>,
    raw: Handle,
    last: Option<Handle>,
    /// The last piece, if it is a kernel that another may overlap.
    last_kernel: Option<Handle>,
}

/// A graph that can be launched.
pub(crate) struct Runnable {
    context: Arc<Context>,
    pub(super) raw: Handle,
}

impl Chain {
    pub(crate) fn new(context: &Arc<Context>) -> DriverResult<Self> {
        // SAFETY: it has no precondition.
        let raw = context.make(|raw| unsafe { cuGraphCreate(raw, 0) })?;
        Ok(Self { context: Arc::clone(context), raw, last: None, last_kernel: None })
    }

    /// Calls `add` with the new node, the graph, and the nodes before it with their number.
    fn push(
        &mut self,
        add: impl FnOnce(&mut Handle, Handle, *const Handle, usize) -> DriverResult,
    ) -> DriverResult<Handle> {
        let (after, count) =
            (self.last.as_ref().map_or(ptr::null(), ptr::from_ref), self.last.iter().len());
        let node = self.context.make(|node| add(node, self.raw, after, count))?;
        self.last_kernel = None;
        Ok(*self.last.insert(node))
    }

    /// # Safety
    ///
    /// The launch has each of its kernel's parameters.
    pub(crate) unsafe fn launch(&mut self, launch: &Launch<'_>) -> DriverResult {
        let Launch { function, grid, block, shared_bytes, parameters, start } = *launch;
        let (function, parameters) = (function.raw, parameters.as_ptr());
        let it = KernelNode { function, grid, block, shared_bytes, parameters, extra: 0 };
        let _entered = self.context.enter()?;
        let overlapped = self.last_kernel.filter(|_| start == Start::Overlapping);
        self.last.take_if(|_| overlapped.is_some());
        // SAFETY: the handles are live, and the driver copies the parameters before it returns.
        unsafe {
            let node = self.push(|node, graph, after, count| {
                cuGraphAddKernelNode(node, graph, after, count, &it)
            })?;
            if start == Start::Cooperative {
                return cuGraphKernelNodeSetAttribute(node, COOPERATIVE, &[1, 0, 0, 0, 0, 0, 0, 0]);
            }
            self.last_kernel = Some(node);
            overlapped.map_or(Ok(()), |it| {
                cuGraphAddDependencies_v2(self.raw, &it, &node, &OVERLAPPING, 1)
            })
        }
    }

    pub(crate) fn fill(&mut self, to: u64, byte: u8, bytes: usize) -> DriverResult {
        let it = FillNode {
            to,
            pitch: bytes,
            value: byte.into(),
            element_size: 1,
            width: bytes,
            height: 1,
        };
        let context = self.context.raw;
        // SAFETY: the handles are live, and nothing runs yet.
        self.push(|node, graph, after, count| unsafe {
            cuGraphAddMemsetNode(node, graph, after, count, &it, context)
        })
        .map(drop)
    }

    pub(crate) fn copy(&mut self, to: u64, from: u64, bytes: usize) -> DriverResult {
        let side = |address| Side { kind: UNIFIED, address, ..Side::default() };
        let (it, context) =
            (CopyNode { from: side(from), to: side(to), extent: [bytes, 1, 1] }, self.context.raw);
        // SAFETY: the handles are live, and nothing runs yet.
        self.push(|node, graph, after, count| unsafe {
            cuGraphAddMemcpyNode(node, graph, after, count, &it, context)
        })
        .map(drop)
    }

    pub(crate) fn finish(self) -> DriverResult<Runnable> {
        // SAFETY: the graph is live, and there is no log.
        let finish =
            |raw: &mut _| unsafe { cuGraphInstantiate_v2(raw, self.raw, &mut Handle(0), 0, 0) };
        Ok(Runnable { raw: self.context.make(finish)?, context: Arc::clone(&self.context) })
    }
}

impl Drop for Chain {
    fn drop(&mut self) {
        // SAFETY: it is not used again, and what was made of it does not need it.
        _ = self.context.within(|| unsafe { cuGraphDestroy(self.raw) });
    }
}

impl Drop for Runnable {
    fn drop(&mut self) {
        // SAFETY: it is not used again.
        _ = self.context.within(|| unsafe { cuGraphExecDestroy(self.raw) });
    }
}
