//! Groups of threads, with selects for short branches, compute what single threads do with the
//! branches, and fault as they do.

use rand::{Rng, SeedableRng, rngs::SmallRng, seq::IndexedRandom};

use super::*;
use {BinaryOp::*, Comparison::*};

const INTEGERS: [Type; 8] = [U32, U64, I32, I64, U8, I8, U16, I16];
/// The rows of [`DATA`] and of the shared array, with a word for each thread.
const ROWS: u32 = 9;

/// Writes a random kernel that has no race.
struct Writer {
    k: Builder,
    rng: SmallRng,
    thread: Operand,
    shared: ArrayId,
    table: ArrayId,
}

impl Writer {
    fn new(seed: u64) -> Self {
        let mut rng = SmallRng::seed_from_u64(seed);
        let sizes = [[64, 1, 1], [43, 1, 1], [16, 3, 1], [8, 2, 2], [12, 3, 1], [7, 1, 1]];
        let mut k = builder(*sizes.choose(&mut rng).unwrap());
        k.kernel.scalars = INTEGERS.into();
        let mut thread = int(0);
        for axis in [Axis::Z, Axis::Y, Axis::X] {
            let before = k.binary(Mul, thread, int(k.kernel.block_size[axis as usize]));
            let place = k.special(Special::ThreadIndex(axis));
            thread = k.binary(Add, before, place);
        }
        let shared = k.words(Storage::Shared { bytes: u64::from(8 * ROWS * k.kernel.threads()) });
        let table = k.words(Storage::Constant((0..4096).map(|_| rng.random()).collect()));
        Self { k, rng, thread, shared, table }
    }

    fn pick<T: Copy>(&mut self, from: &[T]) -> T {
        *from.choose(&mut self.rng).unwrap()
    }

    fn argument(&mut self, ty: Type) -> Operand {
        let index = INTEGERS.iter().position(|&other| other == ty).unwrap() as u32;
        self.k.compute(ty, |dst| Op::Argument { dst, index })
    }

    fn operand(&mut self, scope: &[Operand], ty: Type) -> Operand {
        match self.rng.random_range(0..4) {
            0 => Operand::constant(ty, self.pick(&[0, 1, 2, 4, 5, 15, 16, 20, 31, 48, !0, !2])),
            1 => self.argument(ty),
            _ => {
                let value = self.pick(scope);
                self.k.cast(value, ty)
            }
        }
    }

    /// This thread's own number in a row, whose numbers are all of one type.
    fn own(&mut self, array: ArrayId, row: u32) -> (Type, Address) {
        let ty = INTEGERS[row as usize % INTEGERS.len()];
        let index_type = self.pick(&[U32, U64, U64]);
        let stride = if row < ROWS - 1 { ty.size().into() } else { 8 };
        let offset = i64::from(8 * row * self.k.kernel.threads());
        (ty, Address { array, index: self.k.cast(self.thread, index_type), stride, offset })
    }

    fn condition(&mut self, a: Operand, b: Operand) -> Operand {
        let (op, [a, b]) = (self.pick(&[Eq, Ne, Lt, Lt, Le, Gt, Ge]), self.pick(&[[a, b], [b, a]]));
        self.k.compare(op, a, b)
    }

    fn statement(&mut self, scope: &mut Vec<Operand>, depth: u32) {
        let a = self.pick(&scope[scope.len().saturating_sub(4)..]);
        let ty = self.k.kernel.type_of(a);
        let b = self.operand(scope, ty);
        let (array, row) = (self.pick(&[DATA, self.shared]), self.rng.random_range(0..ROWS));
        match self.rng.random_range(0..if depth < 2 { 18 } else { 15 }) {
            0..=3 => {
                let op = self.pick(&[Add, Add, Sub, Mul, Min, Max, And, Xor, Div, Rem]);
                let [a, b] = self.pick(&[[a, b], [a, b], [b, a]]);
                scope.push(self.k.binary(op, a, b));
            }
            4 => {
                let (op, count) = (self.pick(&[Shl, Shr]), self.operand(scope, U32));
                scope.push(self.k.binary(op, a, count));
            }
            5 => {
                let to = self.pick(&INTEGERS);
                scope.push(self.k.cast(a, to));
            }
            6 => {
                let op = self.pick(&[UnaryOp::Neg, UnaryOp::Not]);
                scope.push(self.k.unary(op, a));
            }
            7 => {
                let (condition, no) = (self.condition(a, b), self.operand(scope, ty));
                scope.push(self.k.select(condition, a, no));
            }
            8 => {
                let op = self.pick(&[Add, Add, Xor]);
                self.k.update(a, op, b);
            }
            9 => {
                let (ty, at) = self.own(array, row);
                scope.push(self.k.load_number(ty, at));
            }
            10 => {
                let (ty, at) = self.own(array, row);
                let mut value = self.k.cast(a, ty);
                if self.rng.random() {
                    let old = self.k.load_number(ty, at);
                    value = self.k.binary(Add, old, value);
                }
                self.k.store_number(at, value);
            }
            11 => {
                let (wide, stride) = (self.k.cast(a, U32), self.pick(&[4, 8, 12]));
                let index = self.k.binary(And, wide, int(255));
                let at = Address { array: self.table, index, stride, offset: 0 };
                scope.push(self.k.load_number(U32, at));
            }
            12 => {
                let (ok, values) = (self.condition(a, b), [a, b].map(|it| self.k.cast(it, U64)));
                self.k.emit(Op::Check { ok, kind: CheckKind::Index, values });
            }
            13 if depth == 0 => self.k.emit(Op::BlockBarrier),
            14 if depth == 0 => {
                let (mask, holds) = (int(!0), self.condition(a, b));
                let [value, lane] = [a, b].map(|it| self.k.cast(it, U32));
                let mode = self.pick(&[VoteMode::Any, VoteMode::All]);
                let condition =
                    self.k.compute(Bool, |dst| Op::Vote { dst, mode, mask, value: holds });
                let mode = ShuffleMode::Up;
                let below = self.k.compute(U32, |dst| Op::Shuffle { dst, mode, mask, value, lane });
                scope.push(self.k.select(condition, below, value));
            }
            13 | 14 => {
                let (ty, at) = self.own(DATA, 0);
                let value = self.k.cast(a, ty);
                scope.push(self.k.atomic(AtomicOp::Add, at, value));
            }
            15 | 16 => {
                let condition = self.condition(a, b);
                let (before, yes) = (self.k.next_block(), self.k.block);
                self.statements(scope.clone(), depth + 1);
                let (last, no) = (self.k.next_block(), self.k.block);
                let mut join = no;
                if self.rng.random() {
                    self.statements(scope.clone(), depth + 1);
                    self.k.next_block();
                    join = self.k.block;
                }
                let [yes, no] = self.pick(&[[yes, no], [no, yes]]);
                self.k.end(before, Terminator::Branch { condition, yes, no });
                self.k.end(last, Terminator::Jump(join));
            }
            _ => {
                let count = self.k.cast(b, U32);
                let left = self.k.binary(And, count, int(3));
                let (before, yes) = (self.k.next_block(), self.k.block);
                self.statements(scope.clone(), depth + 1);
                self.k.update(left, Sub, int(1));
                let condition = self.k.compare(Lt, left, int(4));
                let (last, no) = (self.k.next_block(), self.k.block);
                self.k.end(before, Terminator::Jump(yes));
                self.k.end(last, Terminator::Branch { condition, yes, no });
            }
        }
    }

    fn statements(&mut self, mut scope: Vec<Operand>, depth: u32) {
        for _ in 0..self.rng.random_range(1..if depth == 0 { 10 } else { 4 }) {
            self.statement(&mut scope, depth);
        }
        if depth > 0 && self.rng.random() {
            let (dst, src) = (self.pick(&scope), self.pick(&scope));
            self.k.emit(Op::Cast { dst: dst.reg().unwrap(), src });
        }
        if depth == 0 {
            for (row, &value) in (0..4).zip(scope.iter().rev()) {
                let (ty, at) = self.own(self.shared, 1);
                let at = Address { array: DATA, offset: at.offset * i64::from(ROWS + row), ..at };
                let value = self.k.cast(value, ty);
                self.k.store_number(at, value);
            }
        }
    }

    fn kernel(&mut self) {
        for row in 0..ROWS {
            let (ty, at) = self.own(self.shared, row);
            self.k.store_number(at, Operand::constant(ty, row.into()));
        }
        let ty = self.pick(&INTEGERS[..4]);
        let (place, start) = (self.k.cast(self.thread, ty), self.argument(ty));
        let step = Operand::constant(ty, self.pick(&[1, 1, 1, 3, !0]));
        let ahead = self.k.binary(Mul, place, step);
        let scope = vec![start, self.k.copy(place), self.k.binary(Add, start, ahead)];
        self.statements(scope, 0);
    }

    /// Arguments a little way from where their types wrap.
    fn scalars(&mut self) -> [u64; INTEGERS.len()] {
        INTEGERS.map(|ty| {
            let edge: u64 = self.pick(&[0, 0, 1 << 7, 1 << 15, 1 << 31, 1 << 32, 1 << 63]);
            edge.wrapping_add_signed(self.rng.random_range(-70..70)) & ty.mask()
        })
    }
}

fn has_groups(program: &CpuProgram) -> bool {
    program.code.pieces.iter().any(|piece| piece.groups.is_some())
}

#[test]
fn random_kernels_give_the_results_and_faults_of_single_threads() {
    let (seeds, mut grouped, mut faults) = (1500, 0, 0);
    for seed in 0..seeds {
        let mut writer = Writer::new(seed);
        writer.kernel();
        let program = writer.k.compile(Processor::of_seed(seed));
        grouped += u64::from(has_groups(&program));
        let words = ((ROWS + 4) * writer.k.kernel.threads()) as usize;
        let arguments = [(); 12].map(|()| writer.scalars());
        let run = |program: &CpuProgram| {
            arguments.map(|it| launch(program, [1; 3], &it, words).map_err(|it| it.to_string()))
        };
        let together = run(&program);
        let isa = codegen::native_isa().unwrap();
        let mut plain = CpuProgram::compile(program.kernel, isa).unwrap();
        plain.code.pieces.iter_mut().for_each(|piece| piece.groups = None);
        assert_eq!(together, run(&plain), "seed {seed}:\n{}", writer.k.kernel);
        faults += u64::from(together.iter().any(Result::is_err));
    }
    assert!(grouped > seeds / 2 && faults > seeds / 10, "{grouped} grouped, {faults} faulted");
}

/// Each thread adds 1 to its word, of which it has one in `spread`. Before or after, those from 21 on
/// do what makes a group give up.
fn increment(spread: u64, gives_up_first: bool) -> Builder {
    let mut k = builder([50, 1, 1]);
    let thread = k.thread();
    let (at, one) =
        (Address { stride: 8 * spread, ..word(DATA, thread) }, Operand::constant(U64, 1));
    let part = |k: &mut Builder| {
        let high = k.compare(Ge, thread, int(21));
        k.when(high, |k| k.emit(Op::Rare));
    };
    if gives_up_first {
        part(&mut k);
    }
    let old = k.load_number(U64, at);
    let new = k.binary(Add, old, one);
    k.store_number(at, new);
    if !gives_up_first {
        part(&mut k);
    }
    k.favour_groups();
    k
}

#[test]
fn no_group_gives_up_after_an_update_in_place() {
    for (spread, gives_up_first) in [(1, true), (1, false), (2, true), (2, false)] {
        let k = increment(spread, gives_up_first);
        let (program, is_cut) = (k.compile(Native), spread == 1 && !gives_up_first);
        assert_eq!(program.cuts.len(), 1 + usize::from(is_cut));
        assert_eq!(has_groups(&program), gives_up_first || is_cut);
        let words = k.run(1, 50 * spread as usize).unwrap();
        assert!(words.into_iter().step_by(spread as usize).eq([1; 50]));
    }
}

#[test]
fn lanes_that_part_do_not_give_up() {
    let mut k = builder([64, 1, 1]);
    let thread = k.thread();
    let (left, sum) = (k.binary(Xor, thread, int(5)), k.copy(int(0)));
    k.repeat(|k| {
        let low = k.binary(And, left, int(1));
        let is_odd = k.compare(Ne, low, int(0));
        k.when(is_odd, |k| k.update(sum, Add, int(1)));
        k.update(left, Shr, int(1));
        k.compare(Ne, left, int(0))
    });
    k.store_number(word(DATA, thread), sum);
    let mut program = k.compile(Native);
    extern "C" fn stop(
        _: &crate::abi::Launch<'_>,
        _: *mut crate::abi::Frame,
        _: u64,
        _: u64,
    ) -> u64 {
        0
    }
    program.code.pieces[0].entry = stop;
    let expected = Vec::from_iter((0..64u64).map(|thread| (thread ^ 5).count_ones().into()));
    assert_eq!(launch(&program, [1; 3], &[], 64).unwrap(), expected);
}

/// Each thread loads an element of several numbers, and stores them turned by one place.
#[test]
fn the_fields_of_adjacent_elements_keep_their_lanes() {
    let shapes = [U8, I16, F32, F64].into_iter().flat_map(|ty| [(ty, 2), (ty, 4)]);
    for ((ty, count), threads) in
        shapes.flat_map(|shape| [4, 8, 16].map(|threads| (shape, threads)))
    {
        let (size, mut k) = (ty.size() as usize, builder([threads as u32, 1, 1]));
        let bytes = Vec::from_iter((0..threads * count * size).map(|byte| (byte * 37 % 251) as u8));
        let (array, index) = (k.words(Storage::Constant(bytes.clone().into())), k.thread());
        let at = Address { array, index, stride: (count * size) as u64, offset: 0 };
        let dsts = Vec::from_iter((0..count).map(|_| k.register(ty)));
        k.emit(Op::Load { dsts: dsts[..].into(), at });
        let values = (1..=count).map(|field| dsts[field % count].into()).collect();
        k.emit(Op::Store { at: Address { array: DATA, ..at }, values });
        k.favour_groups();
        let mut expected = bytes;
        expected.chunks_mut(count * size).for_each(|element| element.rotate_left(size));
        for processor in PROCESSORS {
            let program = k.compile(processor);
            let fills = threads * size >= 16;
            assert!(has_groups(&program) && (!fills || vector_accesses(&program) > 0));
            let words = launch(&program, [1; 3], &[], expected.len() / 8).unwrap();
            let found = Vec::from_iter(words.into_iter().flat_map(u64::to_le_bytes));
            assert_eq!(found, expected, "{threads} of {count} {ty:?} on {processor:?}");
        }
    }
}
