//! A load takes its own bytes and no others, whatever instruction Cranelift merges it into.

use super::{
    arithmetic::{Cases, LANES, NUMBERS, WORDS},
    *,
};

/// Which numbers the threads of a block load.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Pattern {
    /// The block is one thread.
    Alone,
    Same,
    Row,
    Backwards,
}

/// Every case, with the operand of one `side` loaded directly before it from a buffer of `len`.
fn loading(ty: Type, values: [u64; 2], side: usize, pattern: Pattern, len: u32) -> Cases {
    let threads = if pattern == Pattern::Alone { 1 } else { LANES as u32 };
    let mut k = builder([threads, 1, 1]);
    (k.kernel.scalars, k.kernel.buffers) = (vec![ty; 2], 2);
    let array = k.words(Storage::Global { argument: 1, align: ty.size(), read_only: true });
    let thread = k.thread();
    let index = match pattern {
        Pattern::Alone | Pattern::Same => int(0),
        Pattern::Row => thread,
        Pattern::Backwards => k.binary(BinaryOp::Sub, int(len - 1), thread),
    };
    let operands = [0, 1].map(|index| k.compute(ty, |dst| Op::Argument { dst, index }));
    let at = Address { array, index, stride: ty.size().into(), offset: 0 };

    let mut cases = Cases::empty(k, (threads > 1).then_some(thread));
    cases.prelude = Some(Op::Load { dsts: operands[side].reg().into_iter().collect(), at });
    cases.unary(ty, operands[side], values[side]);
    cases.binary(ty, operands, values);
    cases.k.favour_groups();
    cases
}

fn check(pattern: Pattern, len: usize) {
    for (ty, side) in NUMBERS.into_iter().flat_map(|ty| [(ty, 0), (ty, 1)]) {
        let (values, size) = ([77, 3].map(|it| eval::cast(U64, ty, it)), ty.size() as usize);
        let (cases, bytes) = (loading(ty, values, side, pattern, len as u32), len * size);
        let input = Fenced::repeating(&values[side].to_le_bytes()[..size], size + bytes);
        for program in PROCESSORS.map(|processor| cases.k.compile(processor)) {
            assert_eq!(program.code.pieces[0].groups.is_some(), pattern != Pattern::Alone);
            // At the start of memory, aligned for nothing more than a number, and at the end.
            for region in [input.region(0, bytes), input.region(size, bytes), input.last(bytes)] {
                let found = launch_with(&program, [1; 3], &values, WORDS * LANES, &[region]);
                cases.assert(ty, values, &found.unwrap(), program.kernel.threads() as usize - 1);
            }
        }
    }
}

#[test]
fn a_single_thread_reads_only_its_number() {
    check(Pattern::Alone, 1);
}

#[test]
fn a_group_reads_only_its_numbers() {
    check(Pattern::Same, 1);
    check(Pattern::Row, LANES);
    check(Pattern::Backwards, LANES);
}

#[test]
fn an_atomic_load_writes_nothing() {
    for ty in NUMBERS {
        let mut k = builder([1; 3]);
        k.kernel.buffers = 2;
        let array = k.words(Storage::Global { argument: 1, align: ty.size(), read_only: true });
        let (at, order) = (word(array, int(0)), MemoryOrder::SeqCst);
        let value = k.compute(ty, |dst| Op::AtomicLoad { dst, at, order, scope: SCOPE });
        k.store_number(word(DATA, int(0)), value);
        let input = Fenced::repeating(&[0x11], 8);
        let found =
            launch_with(&k.compile(Native), [1; 3], &[], 1, &[input.last(ty.size() as usize)]);
        assert_eq!(found.unwrap(), [0x1111_1111_1111_1111 & ty.mask()]);
    }
}

/// Only the first five lanes have a number, in the input and in the output.
#[test]
fn idle_lanes_touch_nothing() {
    for (ty, spread) in NUMBERS.into_iter().flat_map(|ty| [(ty, 1), (ty, 2)]) {
        let (mut k, size) = (builder([LANES as u32, 1, 1]), u64::from(ty.size()));
        k.kernel.buffers = 2;
        let array = k.words(Storage::Global { argument: 1, align: ty.size(), read_only: true });
        let index = k.thread();
        let runs = k.compare(Comparison::Lt, index, int(5));
        let (stride, bytes) = (spread * size, ((4 * spread + 1) * size) as usize);
        k.when(runs, |k| {
            let value = k.load_number(ty, Address { array, index, stride, offset: 0 });
            k.store_number(
                Address { array: DATA, index, stride, offset: 80 - bytes as i64 },
                value,
            );
        });
        k.favour_groups();
        let (program, input) = (k.compile(Native), Fenced::repeating(&[1], bytes));
        assert!(program.code.pieces[0].groups.is_some());
        let found = launch_with(&program, [1; 3], &[], 10, &[input.last(bytes)]).unwrap();
        assert_eq!(found.iter().map(|word| word.count_ones()).sum::<u32>(), 5 * ty.size());
    }
}
