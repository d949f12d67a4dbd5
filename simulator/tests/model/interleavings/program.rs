//! Small seeded programs of plain accesses, atomics and fences.

use rand::{Rng, SeedableRng, rngs::SmallRng, seq::IndexedRandom};
use warpsafe_core::ir::MemoryOrder::{self, *};

/// The number of plain cells, and of atomic ones. All start as 0.
pub(super) const CELLS: usize = 2;

/// More than this in a program, and loom would take too long or forget stores.
const MOST_ATOMICS: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Atomic {
    Load,
    Store(u32),
    Swap(u32),
    Increment,
    Exchange { expected: u32, new: u32 },
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Step {
    Read(usize),
    Write(usize),
    Atomic(usize, Atomic, MemoryOrder),
    Fence(MemoryOrder),
    /// Ends the thread unless its last atomic read gave this value.
    Expect(u32),
}

/// The steps of each thread.
pub(super) type Program = Vec<Vec<Step>>;

struct Maker(SmallRng);

impl Maker {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        *choices.choose(&mut self.0).unwrap()
    }

    fn cell(&mut self) -> usize {
        self.pick(&[0, 0, 1])
    }

    fn plain(&mut self) -> Step {
        let cell = self.cell();
        self.pick(&[Step::Read(cell), Step::Write(cell), Step::Write(cell)])
    }

    fn atomic(&mut self, cell: usize, choices: &[Atomic]) -> Step {
        let atomic = self.pick(choices);
        let order = match atomic {
            Atomic::Load => self.pick(&[Relaxed, Acquire, Acquire]),
            Atomic::Store(_) => self.pick(&[Relaxed, Release, Release]),
            _ => self.pick(&[Relaxed, Acquire, Release, AcqRel, AcqRel]),
        };
        Step::Atomic(cell, atomic, order)
    }

    fn fence(&mut self) -> Step {
        Step::Fence(self.pick(&[Acquire, Release, AcqRel, AcqRel]))
    }

    fn write(&mut self, cell: usize, old: u32) -> Step {
        let new = old + 1;
        let exchange = Atomic::Exchange { expected: old, new };
        let store = Atomic::Store(new);
        self.atomic(cell, &[store, store, Atomic::Swap(new), Atomic::Increment, exchange])
    }

    /// Anything at all. A read mostly decides whether the thread goes on.
    fn noise(&mut self) -> Vec<Step> {
        let (cell, value) = (self.cell(), self.pick(&[0, 0, 1, 1, 2]));
        match self.0.random_range(0..8) {
            0 => vec![self.plain()],
            1 => vec![self.fence()],
            2 | 3 => vec![self.write(cell, value)],
            4 => vec![self.atomic(cell, &[Atomic::Load])],
            _ => vec![self.atomic(cell, &[Atomic::Load, Atomic::Increment]), Step::Expect(value)],
        }
    }

    /// Threads that hand a message on, with orders and fences that may or may not suffice.
    fn relay(&mut self, threads: usize) -> Program {
        let (mut values, mut flag) = ([0; CELLS], 0);
        let mut program = vec![Vec::new(); threads];
        for (thread, steps) in program.iter_mut().enumerate() {
            if thread > 0 {
                let exchange = Atomic::Exchange { expected: values[flag], new: values[flag] };
                steps.push(self.atomic(flag, &[Atomic::Load, Atomic::Load, exchange]));
                steps.extend(self.0.random_ratio(9, 10).then_some(Step::Expect(values[flag])));
                steps.extend(self.0.random_ratio(1, 3).then(|| self.fence()));
            }
            if thread == 0 || thread == threads - 1 || self.0.random() {
                steps.push(self.plain());
            }
            if thread < threads - 1 {
                flag = self.cell();
                steps.extend(self.0.random_ratio(1, 3).then(|| self.fence()));
                steps.push(self.write(flag, values[flag]));
                values[flag] += 1;
            }
        }
        program
    }

    /// Threads that each write, read, and then touch plain memory if they read what they expect.
    fn contest(&mut self, threads: usize) -> Program {
        let contender = |_| {
            let (cell, value) = (self.pick(&[0, 1]), self.pick(&[0, 0, 1]));
            let (write, read) = (self.write(cell, 0), self.atomic(1 - cell, &[Atomic::Load]));
            vec![write, read, Step::Expect(value), self.plain()]
        };
        (0..threads).map(contender).collect()
    }
}

pub(super) fn generate(seed: u64) -> Program {
    let mut maker = Maker(SmallRng::seed_from_u64(seed));
    let threads = maker.pick(&[2, 3]);
    loop {
        let (mut program, noise) = match seed % 8 {
            0 => ((0..threads).map(|_| vec![maker.plain()]).collect(), 3..9),
            1 => (maker.contest(2), 0..3),
            _ => (maker.relay(threads), 0..4),
        };
        for _ in 0..maker.0.random_range(noise) {
            let thread = maker.0.random_range(0..program.len());
            let place = maker.0.random_range(0..=program[thread].len());
            program[thread].splice(place..place, maker.noise());
        }
        // Otherwise a message would always travel in the direction of the first schedule.
        let first = maker.0.random_range(0..program.len());
        program.rotate_left(first);
        let atomics = program.iter().flatten().filter(|step| matches!(step, Step::Atomic(..)));
        if atomics.count() <= MOST_ATOMICS {
            return program;
        }
    }
}
