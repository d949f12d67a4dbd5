//! The backend on a real GPU. Without one, each test says that it did not run, or fails if
//! `WARPSAFE_BACKEND` is `cuda`.

mod kernels;
#[cfg(feature = "cust")]
#[macro_use]
mod sharing;

use std::thread;

use kernels::{
    arithmetic::{arithmetic, edges},
    download, upload,
};
use warpsafe_core::{
    Backend, Error, Fault,
    backend::{BUFFER_ALIGN, Dispatch, Region, Slot},
    ir::{Kernel, Op, Operand, Type, eval},
};
use warpsafe_cuda::Cuda;

fn gpu() -> Option<Cuda> {
    warpsafe_test_tools::gpu(Cuda::new())
}

#[cfg(feature = "cust")]
fn on_a_gpu(case: fn()) {
    if gpu().is_some() {
        case();
    }
}

#[cfg(feature = "cust")]
sharing_tests!(on_a_gpu);

/// Queues a kernel, and drops its program at once.
fn launch(cuda: &Cuda, kernel: Kernel, dispatch: &Dispatch<'_>) {
    let program = cuda.compile(kernel.into()).unwrap();
    assert!(program.resident_blocks(dispatch.dynamic_shared_bytes).unwrap() > 0);
    // SAFETY: each test gives its kernel the buffers that the kernel's comment asks for.
    unsafe { program.launch(dispatch) }.unwrap();
}

/// What one thread of an `arithmetic` kernel stores, each with the instruction to blame.
fn expected(kernel: &Kernel, inputs: [u64; 2]) -> Vec<(&Op, Type, u64)> {
    let mut registers = vec![(0, &Op::Poll); kernel.registers.len()];
    let mut stored = Vec::new();
    for op in kernel.insts().map(|inst| &inst.op) {
        let get = |x: Operand| x.bits().unwrap_or_else(|| registers[x.reg().unwrap().0 as usize].0);
        let blame = |x: Operand| x.reg().map_or(op, |reg| registers[reg.0 as usize].1);
        let ty = |x| kernel.type_of(x);
        let result = match *op {
            Op::Special { .. } => (0, op),
            Op::Load { at, .. } => (inputs[at.offset as usize / 8], op),
            Op::Move { src, .. } | Op::Bitcast { src, .. } => (get(src), op),
            Op::Unary { op: f, src, .. } => (eval::unary(f, ty(src), get(src)), op),
            Op::Binary { op: f, lhs, rhs, .. } => {
                (eval::binary(f, ty(lhs), get(lhs), get(rhs)), op)
            }
            Op::MulAdd { a, b, c, .. } => (eval::mul_add(ty(a), get(a), get(b), get(c)), op),
            Op::Compare { op: f, lhs, rhs, .. } => {
                (eval::compare(f, ty(lhs), get(lhs), get(rhs)).into(), op)
            }
            Op::Select { condition, yes, no, .. } => {
                (get(if get(condition) == 1 { yes } else { no }), op)
            }
            Op::Cast { dst, src } => {
                let widens = ty(dst.into()) == Type::U64 && !ty(src).is_float();
                (
                    eval::cast(ty(src), ty(dst.into()), get(src)),
                    if widens { blame(src) } else { op },
                )
            }
            Op::Store { ref values, .. } => {
                stored.push((blame(values[0]), ty(values[0]), get(values[0])));
                continue;
            }
            _ => unreachable!("{op:?} is not arithmetic"),
        };
        registers[op.results()[0].0 as usize] = result;
    }
    stored
}

#[test]
fn arithmetic_has_the_bits_of_eval() {
    let Some(cuda) = gpu() else { return };
    let is_nan = |ty, bits| eval::compare(warpsafe_core::ir::Comparison::Ne, ty, bits, bits);
    let mut wrong = Vec::new();
    for ty in kernels::NUMBERS.into_iter().chain([Type::Bool]) {
        let kernel = arithmetic(ty);
        let pairs = edges(ty).map(|a| edges(ty).map(|b| [a, b])).concat();
        let input: Vec<_> = pairs.iter().flatten().flat_map(|bits| bits.to_le_bytes()).collect();
        let zeros = vec![0; expected(&kernel, pairs[0]).len() * pairs.len() * 8];
        let buffers = [upload(&cuda, 0, &input), upload(&cuda, 0, &zeros)];
        launch(&cuda, kernel.clone(), &Dispatch::new([1; 3], &[], &buffers));

        let output = download(&cuda, buffers[1]);
        for (thread, &pair) in pairs.iter().enumerate() {
            let cells = output.as_chunks().0[thread..].iter().step_by(pairs.len());
            for ((op, stored, want), &cell) in expected(&kernel, pair).into_iter().zip(cells) {
                let got = u64::from_le_bytes(cell);
                if got != want && !(is_nan(stored, got) && is_nan(stored, want)) {
                    wrong.push((op.clone(), format!("{ty:?} {pair:x?}: {got:x}, not {want:x}")));
                }
            }
        }
    }
    let first_of_each = wrong.iter().enumerate().filter(|(n, (op, _))| {
        wrong[..*n].iter().rev().take(500).all(|(earlier, _)| earlier != op)
    });
    let lines: Vec<_> = first_of_each.take(60).map(|(_, case)| format!("{case:?}")).collect();
    assert!(wrong.is_empty(), "{} wrong results:\n{}", wrong.len(), lines.join("\n"));
}

#[test]
fn every_kind_of_array_holds_its_bytes() {
    let Some(cuda) = gpu() else { return };
    let limit = u64::from(cuda.capabilities().limits.shared_bytes);
    for shared_bytes in [64, 48 << 10, limit - 64] {
        let buffers = [upload(&cuda, 16, &[0; 64])];
        let mut dispatch = Dispatch::new([1; 3], &[], &buffers);
        dispatch.dynamic_shared_bytes = 64;
        launch(&cuda, kernels::relay(shared_bytes), &dispatch);
        let neighbours: Vec<u8> = (0..64).map(|thread| 100 + (thread ^ 1)).collect();
        assert_eq!(download(&cuda, buffers[0]), neighbours);
    }
}

#[test]
fn a_fault_ends_its_launch_and_those_downstream() {
    let (Some(cuda), Some(bystander)) = (gpu(), gpu()) else { return };
    let never_set = [upload(&cuda, 0, &[0; 4])];
    let spin = |len, slot: Slot, upstream: u64, aligned_barriers| {
        let scalars = [len];
        let mut dispatch = Dispatch::new([300, 1, 1], &scalars, &never_set);
        (dispatch.slot, dispatch.upstream) = (slot, upstream);
        launch(&cuda, kernels::spinner(aligned_barriers), &dispatch);
    };
    // Later turns show that a slot is free again.
    for (len, tested) in [(95, false), (40, false), (95, true), (40, true)] {
        spin(len, Slot(63), 0, tested);
        spin(96, Slot(1), Slot(63).bit(), tested);
        assert!(bystander.take_faults().unwrap().is_empty());

        let faults = cuda.take_faults().unwrap();
        assert_eq!(faults.iter().map(|fault| fault.slot).collect::<Vec<_>>(), [Slot(63)]);
        let finding = &faults[0].report.findings()[0];
        let Some(Fault::IndexOutOfBounds { index, len: reported }) = finding.fault else {
            panic!("{finding:?}");
        };
        assert!((len..96).contains(&index) && reported == len, "{finding:?}");
        assert_eq!(finding.sites[0].to_string(), "test.rs:7:1");
        assert!(cuda.take_faults().unwrap().is_empty());
    }
}

#[test]
fn transfers_of_any_size_arrive_from_any_thread() {
    let Some(cuda) = gpu() else { return };
    let round_trip = |len: usize| {
        let mut bytes: Vec<_> = (0..len).map(|i| (i % 251) as u8).collect();
        let (from, to) = (upload(&cuda, 3, &bytes), upload(&cuda, 1, &vec![0; len]));
        // SAFETY: the regions are equally long, in two buffers that only this thread knows.
        unsafe {
            cuda.copy(from, to).unwrap();
            cuda.fill(Region { bytes: len / 3, ..to }, 9).unwrap();
        }
        bytes[..len / 3].fill(9);
        assert!(download(&cuda, to) == bytes, "{len} bytes came back changed");
    };
    thread::scope(|scope| {
        for len in [0, 1, 4, 2 << 20, (2 << 20) + 1, (9 << 20) - 1, (40 << 20) + 5] {
            scope.spawn(move || round_trip(len));
        }
    });
}

#[test]
fn the_device_works_after_an_allocation_that_is_too_large() {
    let Some(cuda) = gpu() else { return };
    for bytes in [1 << 44, usize::MAX - (BUFFER_ALIGN - 1)] {
        assert!(matches!(cuda.allocate(bytes), Err(Error::OutOfMemory { .. })));
    }
    let region = upload(&cuda, 0, &[1, 2, 3]);
    assert_eq!(download(&cuda, region), [1, 2, 3]);
    // SAFETY: `upload` allocated this much, and the region is not used again.
    unsafe { cuda.free(region.buffer, BUFFER_ALIGN) };
}

#[test]
fn a_device_that_is_not_there_is_unavailable() {
    let error = Cuda::with_ordinal(u32::MAX).unwrap_err();
    assert!(matches!(&error, Error::BackendUnavailable { backend, .. } if backend == "cuda"));
}
