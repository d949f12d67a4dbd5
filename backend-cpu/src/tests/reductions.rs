//! A tree of one operation over adjacent loads gives what `eval` does, as vectors or not.

use rand::{Rng, SeedableRng, rngs::SmallRng};

use super::{arithmetic::NUMBERS, *};
use BinaryOp::*;

#[test]
fn trees_over_rows_agree_with_eval() {
    let mut rng = SmallRng::seed_from_u64(1);
    let integers = NUMBERS.into_iter().filter(|ty| ty.is_integer());
    for (ty, op) in integers.flat_map(|ty| [Add, Min, Max, And, Or, Xor].map(|op| (ty, op))) {
        let size = ty.size() as usize;
        // Whole vectors, and more from an odd address with numbers left over.
        for len in [32 / size, 64 / size - 1] {
            // Sparse or dense bits, so that each number counts in an `Or` or an `And`.
            let bytes: [u8; 64] = std::array::from_fn(|_| match (op, rng.random_range(0..64)) {
                (Or, bit) => 1u8.unbounded_shl(bit),
                (And, bit) => !1u8.unbounded_shl(bit),
                _ => rng.random(),
            });
            let mut k = builder([1; 3]);
            k.kernel.buffers = 2;
            let array = k.words(Storage::Global { argument: 1, align: ty.size(), read_only: true });
            let (index, stride) = (k.thread(), size as u64);
            let at = |place: usize| Address { array, index, stride, offset: (place * size) as i64 };
            let mut terms = Vec::from_iter((0..len).map(|place| k.load_number(ty, at(place))));
            while terms.len() > 1 {
                let [a, b] = [(); 2].map(|()| terms.swap_remove(rng.random_range(0..terms.len())));
                terms.push(k.binary(op, a, b));
            }
            k.store_number(word(DATA, int(0)), terms[0]);

            let number = |bytes: &[u8]| bytes.iter().rfold(0, |it, &low| it << 8 | u64::from(low));
            let numbers = bytes[64 - len * size..].chunks(size).map(number);
            let expected = numbers.reduce(|a, b| eval::binary(op, ty, a, b)).unwrap();
            let input = Fenced::repeating(&bytes, 64);
            for processor in PROCESSORS {
                let (program, region) = (k.compile(processor), input.last(len * size));
                let is_scalar = size == 8 && matches!(op, Min | Max);
                assert_eq!(vector_accesses(&program), if is_scalar { 0 } else { len * size / 16 });
                let found = launch_with(&program, [1; 3], &[], 1, &[region]).unwrap();
                assert_eq!(found, [expected], "{op:?} of {len} {ty:?} on {processor:?}");
            }
        }
    }
}

/// Each leaf is computed from two rows, and the tree folds them in half.
#[test]
fn trees_over_computed_leaves_agree_with_eval() {
    let mut rng = SmallRng::seed_from_u64(2);
    let tests = [Comparison::Lt, Comparison::Ge, Comparison::Eq, Comparison::Ne];
    for ty in NUMBERS {
        let (size, len) = (ty.size() as usize, 64 / ty.size() as usize);
        let special = [0, 1, 1 << (ty.bits() - 1), ty.mask(), ty.mask() >> 2, ty.mask() / 5];
        let shapes = [Add, Min, Max]
            .map(|op| (op, None))
            .into_iter()
            .chain([Or, And, Add].into_iter().flat_map(|op| tests.map(|test| (op, Some(test)))));
        for (op, test) in shapes {
            // A NaN in a sum would hide the rest.
            let choices = if op == Add && ty.is_float() { &special[4..] } else { &special[..] };
            let numbers =
                Vec::from_iter((0..2 * len).map(|_| choices[rng.random_range(0..choices.len())]));
            let total = match (test, op) {
                (None, _) => ty,
                (_, Add) => ty.unsigned(),
                _ => Type::Bool,
            };
            let mut k = builder([1; 3]);
            k.kernel.buffers = 2;
            let array = k.words(Storage::Global { argument: 1, align: ty.size(), read_only: true });
            let (index, stride) = (k.thread(), size as u64);
            let at = |place: usize| Address { array, index, stride, offset: (place * size) as i64 };
            let loaded = Vec::from_iter((0..2 * len).map(|place| k.load_number(ty, at(place))));
            let mut terms = Vec::from_iter((0..len).map(|i| {
                let (a, b) = (numbers[i], numbers[len + i]);
                let Some(test) = test else {
                    return (
                        k.binary(Max, loaded[i], loaded[len + i]),
                        eval::binary(Max, ty, a, b),
                    );
                };
                let holds = k.compare(test, loaded[i], loaded[len + i]);
                (k.cast(holds, total), u64::from(eval::compare(test, ty, a, b)))
            }));
            while terms.len() > 1 {
                let upper = terms.split_off(terms.len() / 2);
                for (a, b) in terms.iter_mut().zip(upper) {
                    *a = (k.binary(op, a.0, b.0), eval::binary(op, total, a.1, b.1));
                }
            }
            k.store_number(word(DATA, int(0)), terms[0].0);

            let bytes = Vec::from_iter(
                numbers.iter().flat_map(|number| number.to_le_bytes().into_iter().take(size)),
            );
            let input = Fenced::repeating(&bytes, bytes.len());
            for processor in PROCESSORS {
                let program = k.compile(processor);
                let is_scalar = size == 8 && ty.is_integer() && test.is_none();
                let what = format!("{op:?} of {test:?} of {ty:?} on {processor:?}");
                assert_eq!(vector_accesses(&program), if is_scalar { 0 } else { 8 }, "{what}");
                let found =
                    launch_with(&program, [1; 3], &[], 1, &[input.last(bytes.len())]).unwrap();
                assert_eq!(found, [terms[0].1], "{what}");
            }
        }
    }
}

#[test]
fn a_sum_of_many_checked_loads_is_computed_on_the_way() {
    let mut k = builder([1; 3]);
    let mut sum = Operand::constant(U64, 5);
    for turn in 0..1000 {
        let term = k.load_number(U64, word(DATA, int(turn % 2)));
        let ok = k.compare(Comparison::Eq, term, Operand::constant(U64, 0));
        k.emit(Op::Check { ok, kind: CheckKind::Index, values: [term; 2] });
        sum = k.binary(Add, sum, term);
    }
    k.store_number(word(DATA, int(0)), sum);
    let program = k.compile(Native);
    let function = program.code.functions.last().unwrap();
    let insts = function.layout.blocks().flat_map(|block| function.layout.block_insts(block));
    let unread = std::mem::offset_of!(crate::abi::Frame, unread) as i32;
    let anchors = insts.filter(|&it| function.dfg.insts[it].load_store_offset() >= Some(unread));
    assert!((10..20).contains(&anchors.count()));
    assert_eq!(launch(&program, [1; 3], &[], 2).unwrap(), [5, 0]);
}

/// The vector of a row that is read backwards would be loaded only after the first product is stored.
#[test]
fn a_tree_over_a_reversed_row_waits_for_its_loads() {
    let mut k = builder([1; 3]);
    let bytes = (1..=8).flat_map(|number| (number as f32).to_le_bytes()).collect();
    let (array, index) = (k.words(Storage::Constant(bytes)), k.argument(U64));
    let at = |place: i64| Address { array, index, stride: 4, offset: 4 * place };
    let row = [0, 1, 2, 3].map(|place| k.load_number(F32, at(place)));
    let products = [0, 1, 2, 3].map(|place: u32| {
        let factor = k.load_number(F32, at(7 - i64::from(place)));
        let product = k.binary(Mul, row[place as usize], factor);
        k.store_number(word(DATA, int(1 + place)), product);
        product
    });
    let halves = [0, 1].map(|side| k.binary(Add, products[side], products[side + 2]));
    let total = k.binary(Add, halves[0], halves[1]);
    k.store_number(word(DATA, int(0)), total);
    let expected = [60f32, 8.0, 14.0, 18.0, 20.0].map(|number| u64::from(number.to_bits()));
    assert_eq!(launch(&k.compile(Native), [1; 3], &[0], 5).unwrap(), expected);
}
