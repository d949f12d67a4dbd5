//! Cuts change nothing that a thread computes by itself.

use rand::{Rng, SeedableRng, rngs::SmallRng, seq::IndexedRandom};

use super::*;
use BinaryOp::*;

/// Random nested branches and loops over the variables in scope, with cuts that need no other lane.
fn statements(k: &mut Builder, rng: &mut SmallRng, mut scope: Vec<Operand>, depth: u32) {
    for _ in 0..rng.random_range(2..8) {
        let [a, b] = [(); 2].map(|()| *scope.choose(rng).unwrap());
        match rng.random_range(0..if depth < 3 { 8 } else { 6 }) {
            0 => scope.push(k.binary(Add, a, b)),
            1 | 2 => k.update(a, *[Add, Sub, Xor, Mul].choose(rng).unwrap(), b),
            3 | 4 => {
                let (t, mode) = (k.thread(), ShuffleMode::Index);
                let mask = k.binary(Shl, int(1), t);
                k.emit(Op::Shuffle { dst: a.reg().unwrap(), mode, mask, value: b, lane: t });
                k.update(a, Add, t);
            }
            5 => {
                let t = k.thread();
                let old = k.atomic(AtomicOp::Add, word(DATA, t), a);
                k.update(b, Add, old);
            }
            6 => {
                let taken = k.compare(Comparison::Lt, a, b);
                k.when(taken, |k| statements(k, rng, scope.clone(), depth + 1));
            }
            _ => {
                let left = k.binary(And, a, int(if depth == 0 { 63 } else { 3 }));
                k.repeat(|k| {
                    statements(k, rng, scope.clone(), depth + 1);
                    k.update(left, Sub, int(1));
                    k.compare(Comparison::Lt, left, int(64))
                });
            }
        }
    }
    let t = k.thread();
    k.atomic(AtomicOp::Add, word(DATA, t), *scope.choose(rng).unwrap());
}

#[test]
fn a_cut_block_computes_what_blocks_of_one_thread_do() {
    for seed in 0..150 {
        let mut k = builder([40, 1, 1]);
        let t = k.thread();
        let scope = [0x9e37_79b9, 0x85eb_ca6b, 7].map(|factor| k.binary(Mul, t, int(factor)));
        statements(&mut k, &mut SmallRng::seed_from_u64(seed), scope.into(), 0);
        let together = k.run(1, 40).unwrap();

        k.kernel.block_size = [1; 3];
        for inst in k.kernel.blocks.iter_mut().flat_map(|block| &mut block.insts) {
            match &mut inst.op {
                Op::Special { which, .. } => *which = Special::BlockIndex(Axis::X),
                &mut Op::Shuffle { dst, value, .. } => inst.op = Op::Move { dst, src: value },
                _ => {}
            }
        }
        assert_eq!(together, k.run(40, 40).unwrap(), "seed {seed}");
    }
}
