//! Seeded random kernels against the host.
//!
//! A program is a `Const` array that a device function interprets. Its loops are unrolled and its
//! choices are constants, so the tracer leaves only the program's own code, with real branches,
//! loops and arrays. The host calls the same function.

use std::ops::{AddAssign, Index};

use rand::{Rng, SeedableRng, rngs::SmallRng};
use warpsafe::{Result, prelude::*};

use crate::Subject;

const THREADS: usize = 40;
const NODES: usize = 8;
const STATEMENTS: usize = 5;
/// With this on top, an operation on floats meets no subnormal.
const NORMAL: u8 = 7 * 3;

/// An operation on two earlier values, each of which is cast to the type first.
#[derive(Clone, Copy, Debug, Element)]
struct Node {
    op: u8,
    ty: u8,
    from: [usize; 2],
    constant: u64,
}

/// Something to do with the result of an expression, on its own, under a branch or in a loop.
#[derive(Clone, Copy, Debug, Element)]
struct Statement {
    nodes: [Node; NODES],
    action: u8,
    control: u8,
    slot: usize,
}

#[derive(Clone, Copy, Debug, Element, PartialEq)]
struct State {
    variables: [u64; 4],
    words: [u32; 8],
    bytes: [i8; 16],
    held: Held,
}

#[derive(Clone, Copy, Debug, Default, Element, PartialEq, PartialOrd)]
enum Held {
    #[default]
    Nothing,
    Byte(Option<i8>),
    Words([u32; 2]),
    Wide {
        value: u64,
        is_odd: bool,
    },
}

#[device_fn]
impl AddAssign<u64> for Held {
    fn add_assign(&mut self, x: u64) {
        match self {
            Self::Byte(Some(byte)) if x % 4 < 3 => *byte ^= x as i8,
            Self::Words(words) if x % 4 > 1 => words[x as usize % 2] ^= x as u32,
            Self::Nothing | Self::Wide { is_odd: true, .. } => {
                *self = Self::Byte(i8::try_from(x).ok())
            }
            Self::Byte(_) => *self = Self::Words([x as u32, 5]),
            _ => *self = Self::Wide { value: x, is_odd: x % 2 == 1 },
        }
    }
}

#[device_fn]
impl Index<u64> for State {
    type Output = u64;

    fn index(&self, at: u64) -> &u64 {
        match &self.held {
            Held::Wide { value, .. } if at % 2 == 1 => value,
            _ => self.variables.get(at as usize % 6).unwrap_or(&77),
        }
    }
}

#[device_fn]
trait Digest {
    fn part(&self, x: u64) -> Option<u64>;

    fn digest(&self, x: u64) -> Option<u64> {
        self.part(x)?.checked_add(self.part(x / 3).unwrap_or(1))
    }
}

#[device_fn]
impl Digest for Held {
    fn part(&self, x: u64) -> Option<u64> {
        match *self {
            Self::Byte(byte) => byte?.try_into().ok(),
            Self::Words(words) => words.get(x as usize % 3).map(|&word| word.into()),
            held => (held > Self::Wide { value: x, is_odd: false }).then_some(x),
        }
    }
}

#[device_fn]
fn integer<T: Integer>(op: u8, x: u64, y: u64) -> u64 {
    let (a, b) = (x.cast::<T>(), y.cast::<T>());
    let divisor = if b == T::ZERO || T::IS_SIGNED && b == !T::ZERO { T::ONE } else { b };
    let result = match op {
        0 => a.wrapping_add(b),
        1 => a.wrapping_sub(b),
        2 => a.wrapping_mul(b),
        3 => a / divisor,
        4 => a % divisor,
        5 | 6 => a & b,
        7 => a | b,
        8 => a ^ b,
        9 => a.wrapping_shl(y as u32),
        10 => a.wrapping_shr(y as u32),
        11 => a.min(b),
        12 => a.max(b),
        13 => a.leading_zeros().cast(),
        14 => b.wrapping_sub(a),
        15 => a.saturating_add(b),
        16 => ((a < b) as u8 + 2 * (a == b) as u8 + 4 * (a <= b) as u8).cast(),
        17 => ((a > b) as u8 + 2 * (a != b) as u8 + 4 * (a >= b) as u8).cast(),
        18 if a > b => !a,
        _ => b,
    };
    result.cast()
}

#[device_fn]
fn float<T: Float>(op: u8, x: u64, y: u64) -> u64 {
    let (a, b) = ((x as i32).cast::<T>(), T::from_bits(y.cast()));
    let b = if op >= NORMAL && b.abs() < 1e-30.cast() { T::ZERO } else { b };
    let result = match op % 7 {
        0 => a + b,
        1 => a * b - a,
        2 => a / y.cast::<T>(),
        3 => a.mul_add(a, b),
        4 => a.sqrt(),
        5 => b.min(a).round(),
        _ => return (a * b).cast::<i16>() as u64,
    };
    if result.is_nan() { 1 } else { result.to_bits().cast() }
}

/// Evaluates the nodes from `at` on. Recursion keeps each value out of a variable, so that the
/// tracer still knows its bounds.
#[device_fn]
fn evaluate(nodes: [Node; NODES], at: usize, values: [u64; 8]) -> [u64; 8] {
    if at == NODES {
        return values;
    }
    let Node { op, ty, from, constant } = nodes[at];
    let (x, y) = (values[from[0]], if from[1] < 8 { values[from[1]] } else { constant });
    let value = match ty {
        0 => integer::<u8>(op, x, y),
        1 => integer::<i8>(op, x, y),
        2 => integer::<u16>(op, x, y),
        3 => integer::<i16>(op, x, y),
        4 | 5 => integer::<u32>(op, x, y),
        6 => integer::<i32>(op, x, y),
        7 => integer::<i64>(op, x, y),
        8 => float::<f32>(op, x, y),
        9 => float::<f64>(op, x, y),
        _ => integer::<u64>(op, x, y),
    };
    evaluate(nodes, at + 1, std::array::from_fn(|i| if i == 0 { value } else { values[i - 1] }))
}

/// Gives a value for the statement's branch or loop to test.
#[device_fn]
fn act(statement: Statement, state: &mut State, own: &mut [u16], thread: u64, turn: u64) -> u64 {
    let (slot, [a, b, c, d]) = (statement.slot, state.variables);
    let inputs = [thread, turn, a, state.words[slot] as u64, b, own[slot] as u64, c, d];
    let [x, y, z, ..] = evaluate(statement.nodes, 0, inputs);
    let at = y as usize % 13;
    match statement.action {
        0 => state.variables[slot % 4] = x,
        1 => state.variables.swap(slot % 4, 0),
        2 => state.words[slot] = x as u32,
        3 => state.words[at % 8] ^= x as u32,
        4 => state.bytes[at..at + 3].fill(x as i8),
        5 => state.variables[slot % 4] ^= state.bytes[15 - at] as u64,
        6 => own[at + 1] = own[at].wrapping_add(x as u16),
        7 => own.store_vector(slot % 4, [x as u16, y as u16, z as u16, own[slot]]),
        8 | 9 => state.held += x,
        10 => state.variables[slot % 4] = state.held.digest(x).unwrap_or(state[y]),
        11 => {
            let (mut last, mut held) = (None, Held::default());
            let kept = own.iter_mut().skip(at).filter(|word| **word % 3 != x as u16 % 3);
            for (i, word) in kept.enumerate().take_while(|it| it.0 < slot) {
                held += i as u64 ^ last.replace(word).map_or(z, |word| *word as u64);
            }
            *last.unwrap_or(&mut 0) ^= held.digest(y).is_some() as u16;
            state.held = if held < state.held { held } else { std::mem::take(&mut state.held) };
        }
        12 => {
            let words =
                state.words.iter_mut().zip(own.iter()).filter(|it| *it.1 as u64 > x % 60_000);
            let least = words.min_by_key(|it| *it.1 as u32 ^ y as u32).map(|it| it.0);
            let other =
                if let Held::Words([_, word]) = &mut state.held { Some(word) } else { None };
            if let Some(word) = other.filter(|_| z % 2 == 0).or(least) {
                *word ^= x as u32;
            }
        }
        _ => {
            let half = own.load_vector::<8>(at % 2);
            own[slot..].store_vector(0, half);
        }
    }
    state.variables[3] = state.variables[3].rotate_left(9) ^ x.wrapping_add(y) ^ z;
    x
}

#[device_fn]
fn run(program: [Statement; STATEMENTS], state: &mut State, own: &mut [u16], thread: u64) {
    #[unroll]
    for i in 0..STATEMENTS {
        let (this, next) = (program[i], program[(i + 1) % STATEMENTS]);
        let first = act(this, state, own, thread, i as u64);
        match this.control {
            0 if first & 1 == 0 => _ = act(next, state, own, first, thread),
            1 if first % 5 == 2 => return,
            2 => {
                for turn in (thread & 3..first % 11).step_by(this.slot % 3 + 1) {
                    if act(next, state, own, thread, turn) % 7 == 3 {
                        break;
                    }
                }
            }
            3 =>
            {
                #[unroll(2)]
                for turn in (0..first as u8 >> 5).rev() {
                    if turn as u64 != thread % 4 {
                        act(next, state, own, first, turn as u64);
                    }
                }
            }
            4 => {
                let mut left = first as u16;
                while left > 9 {
                    left >>= 3 + act(next, state, own, left as u64, thread) % 4;
                }
            }
            _ => {}
        }
    }
}

#[kernel]
fn random_kernel(
    t: Thread,
    Const(program): Const<[Statement; STATEMENTS]>,
    states: &mut [State],
    memory: &mut [[u16; 16]],
) {
    let mut state = states[t.index()];
    run(program, &mut state, &mut memory[t.index()], t.index() as u64);
    states[t.index()] = state;
}

/// Mostly small numbers and those beside a power of two, where bounds and folding have edges.
fn number(rng: &mut SmallRng) -> u64 {
    match rng.random_range(0..5) {
        0 => rng.random_range(0..4),
        1 => rng.random_range(0..70),
        2 => rng.random(),
        3 => !rng.random_range(0..3),
        _ => {
            (1 << [3, 5, 7, 8, 15, 16, 31, 32, 63][rng.random_range(0..9)]) - rng.random_range(0..2)
        }
    }
}

fn statement(rng: &mut SmallRng) -> Statement {
    let nodes = [(); NODES].map(|()| Node {
        op: rng.random_range(0..19),
        ty: rng.random_range(0..13),
        from: [rng.random_range(0..8).min(rng.random_range(0..8)), rng.random_range(0..14)],
        constant: number(rng),
    });
    let (action, control) = (rng.random_range(0..14), rng.random_range(0..7));
    Statement { nodes, action, control, slot: rng.random_range(0..8) }
}

fn random_kernels_give_the_bits_of_the_host<B: Backend>(device: &Subject<B>) -> Result<()> {
    for seed in 0..100 {
        let rng = &mut SmallRng::seed_from_u64(seed);
        let mut program = std::array::from_fn(|_| statement(rng));
        for node in program.iter_mut().flat_map(|it| &mut it.nodes) {
            node.op += NORMAL * u8::from(matches!(node.ty, 8 | 9) && !device.keeps_subnormals());
        }
        let mut states = [(); THREADS].map(|()| State {
            variables: [(); 4].map(|()| number(rng)),
            words: [(); 8].map(|()| number(rng) as u32),
            bytes: rng.random(),
            held: [Held::Nothing, Held::Byte(Some(3)), Held::Words(rng.random())]
                [rng.random_range(0..3)],
        });
        let mut memory: [[u16; 16]; THREADS] = std::array::from_fn(|_| rng.random());
        let (mut found_states, mut found_memory) =
            (device.upload(&states)?, device.upload(&memory)?);
        random_kernel(Const(program), &mut found_states, &mut found_memory)
            .launch(device, Grid::new(1, THREADS))?;
        let found = found_states.to_vec()?.into_iter().zip(found_memory.to_vec()?);
        for (thread, found) in found.enumerate() {
            run(program, &mut states[thread], &mut memory[thread], thread as u64);
            assert_eq!(found, (states[thread], memory[thread]), "seed {seed}, thread {thread}");
        }
    }
    Ok(())
}

topic!(language::random: random_kernels_give_the_bits_of_the_host);
