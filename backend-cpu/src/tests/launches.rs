//! Grids, faults and buffers.

use rayon::prelude::*;
use warpsafe_core::{Backend, Error, Fault};

use super::*;
use crate::Cpu;
use BinaryOp::{Add, Mul};

/// Each thread adds its row-major number plus one to the word of that number.
fn numbering(block_size: [u32; 3], barrier: bool) -> CpuProgram {
    let mut k = builder(block_size);
    let number = k.copy(int(0));
    let axes = [Axis::Z, Axis::Y, Axis::X];
    for axis in axes {
        let [size, at] = [Special::GridSize, Special::BlockIndex].map(|of| k.special(of(axis)));
        k.update(number, Mul, size);
        k.update(number, Add, at);
    }
    if barrier {
        k.emit(Op::BlockBarrier);
    }
    for axis in axes {
        let at = k.special(Special::ThreadIndex(axis));
        k.update(number, Mul, int(block_size[axis as usize]));
        k.update(number, Add, at);
    }
    let value = k.binary(Add, number, int(1));
    k.atomic(AtomicOp::Add, word(DATA, number), value);
    k.compile(Native)
}

fn check_numbering(program: &CpuProgram, grid: [u32; 3]) {
    let count = u64::from(grid.iter().product::<u32>() * program.kernel.threads());
    assert!(launch(program, grid, &[], count as usize).unwrap().into_iter().eq(1..=count));
}

#[test]
fn every_thread_of_every_block_runs_once() {
    for (block_size, barrier) in [([1; 3], true), ([5, 3, 2], false), ([5, 3, 2], true)] {
        let program = numbering(block_size, barrier);
        for grid in [[1, 1, 1], [3, 1, 1], [2, 1, 1], [41, 13, 7], [1, 300, 2], [20_000, 1, 1]] {
            check_numbering(&program, grid);
        }
    }
}

#[test]
fn launches_nest_in_rayon_jobs() {
    let program = numbering([33, 1, 1], true);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(4).build().unwrap();
    pool.install(|| (1..100).into_par_iter().for_each(|n| check_numbering(&program, [n, 3, 1])));
}

#[test]
fn vectors_move_through_every_kind_of_memory() {
    let mut k = builder([1; 3]);
    let mut from = word(k.words(Storage::Constant((0..32).collect())), int(2));
    // Far outside the array until the offset wraps it back.
    let (index, offset) = (k.special(Special::DynamicSharedBytes), 16 - (8192 << 30));
    let arrays = [k.words(Storage::Local { bytes: 32 }), k.words(Storage::DynamicShared), DATA];
    for array in arrays {
        let values = [(); 4].map(|()| k.copy(int(0)));
        k.emit(Op::Load { dsts: values.map(|value| value.reg().unwrap()).into(), at: from });
        from = Address { array, index, stride: 1 << 30, offset };
        k.emit(Op::Store { at: from, values: values.into_iter().collect() });
    }
    assert_eq!(k.run(1, 4).unwrap(), [0, 0, 0x1716_1514_1312_1110, 0x1f1e_1d1c_1b1a_1918]);
}

#[test]
fn a_fault_ends_spinning_blocks_and_skips_the_rest_of_the_largest_grid() {
    for threads in [1, 40] {
        let mut k = builder([threads, 1, 1]);
        let ticket = k.atomic(AtomicOp::Add, word(DATA, int(0)), int(1));
        let ok = k.compare(Comparison::Ne, ticket, int(threads));
        let index = k.compute(U64, |dst| Op::Cast { dst, src: ticket });
        k.site = SiteId(3);
        let values = [index, Operand::constant(U64, 1 << 40)];
        k.emit(Op::Check { ok, kind: CheckKind::Index, values });
        k.spin_until(word(DATA, int(1)), int(1));

        // The first block spins for ever, so it takes a second core to reach the fault.
        let pool = rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap();
        let grid = [i32::MAX as u32, 65_535, 65_535];
        let report = pool.install(|| launch(&k.compile(Native), grid, &[], 2)).unwrap_err();
        let finding = report.findings()[0].clone();
        let fault = Fault::IndexOutOfBounds { index: threads.into(), len: 1 << 40 };
        assert_eq!((finding.fault, finding.sites[0].line), (Some(fault), 3));
    }
}

#[test]
fn an_absurd_allocation_is_an_error() {
    let cpu = Cpu::new().unwrap();
    for bytes in [1 << 44, 1 << 60, usize::MAX - 255] {
        assert!(matches!(cpu.allocate(bytes), Err(Error::OutOfMemory { .. })), "{bytes}");
    }
}

fn download(cpu: &Cpu, region: Region) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(region.bytes);
    // SAFETY: the tests' regions are live, and the download initialises that many bytes.
    unsafe {
        cpu.download(region, &mut bytes.spare_capacity_mut()[..region.bytes]).unwrap();
        bytes.set_len(region.bytes);
    }
    bytes
}

#[test]
fn transfers_touch_exactly_their_regions() {
    let cpu = Cpu::new().unwrap();
    for size in [256, 7 << 20] {
        let buffer = cpu.allocate(size).unwrap();
        assert_eq!(buffer.0 % 256, 0);
        let part = size / 3 - 1;
        let [a, b, c] = [0, 1, 2].map(|n| Region { buffer, offset: n * (part + 1), bytes: part });
        let data: Vec<u8> = (1..=251).cycle().take(part).collect();
        // SAFETY: the regions lie apart in a live buffer.
        unsafe { cpu.upload(a, &data).and(cpu.fill(b, 7)).and(cpu.copy(a, c)) }.unwrap();
        let found = download(&cpu, Region { buffer, offset: 0, bytes: 3 * (part + 1) });
        assert!(found == [&data[..], &[0], &vec![7; part], &[0], &data, &[0]].concat());
        // SAFETY: the buffer is not used again.
        unsafe { cpu.free(buffer, size) };
    }
}

#[test]
fn a_panic_in_the_compiler_is_an_error() {
    // Cranelift refuses a value of another type for a variable, as the verifier would have.
    let mut k = builder([1; 3]);
    let (variable, condition) = (k.copy(int(0)), Operand::constant(Bool, 1));
    let (dst, src) = (variable.reg().unwrap(), Operand::constant(F64, 0));
    k.when(condition, |k| k.emit(Op::Move { dst, src }));
    k.store_number(word(DATA, int(0)), variable);
    let error = Cpu::new().unwrap().compile(Arc::new(k.kernel)).err().unwrap();
    assert!(matches!(&error, Error::Compile { log, .. } if log.contains("type")), "{error}");
}

#[test]
fn a_thread_that_yields_its_core_keeps_its_registers() {
    let mut k = builder([1; 3]);
    let (turns, count) = (10_000, k.copy(int(0)));
    let types = [U64, F64].repeat(32);
    let number = |ty, value: u64| Operand::constant(ty, eval::cast(U64, ty, value));
    let sums = Vec::from_iter(types.iter().map(|&ty| k.copy(number(ty, 0))));
    k.repeat(|k| {
        k.emit(Op::Sleep { nanoseconds: 1 });
        (0..).zip(&sums).for_each(|(n, &sum)| k.update(sum, Add, number(types[n], n as u64)));
        k.update(count, Add, int(1));
        k.compare(Comparison::Lt, count, int(turns))
    });
    (0..).zip(&sums).for_each(|(n, &sum)| k.store_number(word(DATA, int(n)), sum));
    let expected = (0..).zip(&types).map(|(n, &ty)| eval::cast(U64, ty, n * u64::from(turns)));
    assert_eq!(k.run(1, types.len()).unwrap(), Vec::from_iter(expected));
}
