//! Sharing contexts, streams and memory with `cust`. None of these depends on what a kernel computes,
//! so they run on the model of the driver as well as on a GPU.

use std::{ptr, sync::Arc, thread};

use cust::{
    context::{Context, legacy},
    memory::{DeviceBox, DeviceBuffer, DevicePointer, DeviceSlice},
    stream::{Stream, StreamFlags},
    sys,
};
use warpsafe_core::{Device, Error};
use warpsafe_cuda::{Cuda, CustLoans};

fn first_gpu() -> cust::device::Device {
    cust::init(cust::CudaFlags::empty()).unwrap();
    cust::device::Device::get_device(0).unwrap()
}

fn new_stream() -> Arc<Stream> {
    Arc::new(Stream::new(StreamFlags::DEFAULT, None).unwrap())
}

fn current() -> sys::CUcontext {
    let mut context = ptr::null_mut();
    // SAFETY: the pointer is to a local.
    assert_eq!(unsafe { sys::cuCtxGetCurrent(&mut context) }, sys::CUresult::CUDA_SUCCESS);
    context
}

/// Queues a fill of `len` bytes, as other code would.
fn fill(start: *mut u8, len: usize, byte: u8, stream: sys::CUstream) {
    // SAFETY: each caller owns these bytes, and waits before it frees them.
    let status = unsafe { sys::cuMemsetD8Async(start as u64, byte, len, stream) };
    assert_eq!(status, sys::CUresult::CUDA_SUCCESS);
}

pub(crate) fn buffers_of_cust_are_borrowed_in_place() {
    let context = Context::new(first_gpu()).unwrap();
    let device = Device::new(Cuda::with_context(&context).unwrap());
    let from = DeviceBuffer::from_slice(&[1u32, 2, 3, 4]).unwrap();
    let (mut to, empty) =
        (DeviceBuffer::zeroed(4).unwrap(), DeviceBuffer::<u32>::zeroed(0).unwrap());
    let copied = device.with_loans(|loans| {
        assert!(loans.borrow_buffer(&empty)?.to_vec()?.is_empty());
        let (from, mut to) = (loans.borrow_buffer(&from)?, loans.borrow_buffer_mut(&mut to)?);
        to.slice_mut(1..).copy_from(from.slice(..3))
    });
    copied.unwrap();
    assert_eq!((to.as_host_vec().unwrap(), device.usage().allocations), (vec![0, 1, 2, 3], 0));
}

pub(crate) fn a_vector_is_handed_to_cust() {
    let _context = Context::new(first_gpu()).unwrap();
    let vector = Device::new(Cuda::new().unwrap()).upload(&[5u32, 6, 7]).unwrap();
    let start = DevicePointer::<u32>::from_raw(vector.slice(1..).as_ptr().unwrap() as u64);
    // SAFETY: the vector has these elements, and outlives the slice.
    assert_eq!(unsafe { DeviceSlice::from_raw_parts(start, 2) }.as_host_vec().unwrap(), [6, 7]);
}

pub(crate) fn a_shared_stream_orders_both_sides_and_outlives_its_owner() {
    let (context, stream) = (Context::new(first_gpu()).unwrap(), new_stream());
    let device = Device::new(Cuda::with_stream(&context, stream.clone()).unwrap());
    let raw = stream.as_inner();
    assert_eq!(device.backend().raw_stream(), raw.cast());
    assert_eq!(device.backend().raw_context(), context.as_raw().cast());
    drop((stream, context));

    // A mailbox is read with no copy in the stream, so only a wait can order that.
    let mut answer = device.mailbox::<u8>(4).unwrap();
    let start = answer.as_mut_ptr().unwrap();
    answer.fill(1).unwrap();
    fill(start, 2, 2, raw);
    assert_eq!(answer.to_vec().unwrap(), [2, 2, 1, 1]);
    fill(start, 1, 3, raw);
    assert_eq!(answer.to_vec().unwrap(), [3, 2, 1, 1]);

    answer.fill(4).unwrap();
    thread::spawn(move || drop((device, answer))).join().unwrap();
}

pub(crate) fn our_stream_is_waited_for_once_it_is_handed_out() {
    first_gpu();
    let device = Device::new(Cuda::new().unwrap());
    let mut answer = device.mailbox::<u8>(2).unwrap();
    fill(answer.as_mut_ptr().unwrap(), 2, 9, device.backend().raw_stream().cast());
    assert_eq!(answer.to_vec().unwrap(), [9, 9]);
}

pub(crate) fn the_callers_context_stays_current() {
    let (gpu, flags) = (first_gpu(), legacy::ContextFlags::SCHED_AUTO);
    let primary = Context::new(gpu).unwrap();
    let own = legacy::Context::create_and_push(flags, gpu).unwrap();
    let (raw, stream) = (current(), new_stream());

    let device = Device::new(Cuda::new().unwrap());
    let mut vector = device.upload(&[1u16, 2]).unwrap();
    assert_eq!(vector.to_vec().unwrap(), [1, 2]);
    vector.fill(0x0102).unwrap();
    let foreign = Cuda::with_stream(&primary, stream.clone());
    assert!(matches!(foreign, Err(Error::InvalidOption { name: "the stream", .. })), "{foreign:?}");
    drop((vector, device));
    assert_eq!(current(), raw);

    for stream in [stream.as_inner(), ptr::null_mut()] {
        // SAFETY: both outlive the device.
        let device = Device::new(unsafe { Cuda::from_raw(raw.cast(), stream.cast()) }.unwrap());
        let value = DeviceBox::new(&7u32).unwrap();
        // SAFETY: the box outlives the vector, and nothing else uses it meanwhile.
        let adopted = unsafe { device.adopt(value.as_device_ptr().as_mut_ptr(), 1) }.unwrap();
        assert_eq!(thread::spawn(move || adopted.get(0)).join().unwrap().unwrap(), 7);
    }
    assert_eq!(current(), raw);
    drop(stream);
    drop(own);
}

pub(crate) fn what_cannot_be_shared_is_refused() {
    let context = Context::new(first_gpu()).unwrap();
    let device = Device::new(Cuda::with_context(&context).unwrap());
    let (mut on_host, buffer) = ([0u32; 4], DeviceBuffer::<u32>::zeroed(4).unwrap());
    let too_long = (buffer.as_device_ptr().as_mut_ptr(), 1 << 44);
    for (start, len) in [(on_host.as_mut_ptr(), 4), too_long] {
        // SAFETY: each is refused before it is used.
        let refused = unsafe { device.adopt(start, len) };
        assert!(matches!(refused, Err(Error::InvalidPointer { .. })), "{refused:?}");
    }
    let per_thread = (context.as_raw().cast(), ptr::without_provenance_mut(2));
    for (context, stream) in [(ptr::null_mut(), ptr::null_mut()), per_thread] {
        // SAFETY: as above.
        let refused = unsafe { Cuda::from_raw(context, stream) };
        assert!(matches!(refused, Err(Error::InvalidOption { .. })), "{refused:?}");
    }
}

/// Makes each case a test, which `$run` is given to call.
macro_rules! sharing_tests {
    ($run:path) => {
        sharing_tests!($run:
            buffers_of_cust_are_borrowed_in_place a_vector_is_handed_to_cust
            a_shared_stream_orders_both_sides_and_outlives_its_owner
            our_stream_is_waited_for_once_it_is_handed_out the_callers_context_stays_current
            what_cannot_be_shared_is_refused
        );
    };
    ($run:path: $($name:ident)*) => {$(
        #[test]
        fn $name() {
            $run(sharing::$name);
        }
    )*};
}
