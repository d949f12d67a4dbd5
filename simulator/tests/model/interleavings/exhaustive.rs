//! Tries every interleaving of a program, with plain vector clocks.
//!
//! It tells why loom and the simulator differ: by following the rules of either, it shows whether
//! the rules alone account for a difference.

use super::program::{Atomic, CELLS, Program, Step};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Rules {
    /// A releasing atomic also heads its thread's later writes of that cell, and an acquiring one
    /// also completes its thread's earlier reads of that cell.
    Ptx,
    /// Neither holds, but an acquiring fence also completes the reads of other threads that happen
    /// before it.
    Loom,
}

type Clock = [u32; 3];

#[derive(Clone, Copy, Default)]
struct Knowledge {
    clock: Clock,
    /// What the reads that happen before have seen, by [`Rules::Loom`].
    seen: Clock,
}

impl Knowledge {
    fn join(&mut self, other: Self) {
        self.clock = std::array::from_fn(|n| self.clock[n].max(other.clock[n]));
        self.seen = std::array::from_fn(|n| self.seen[n].max(other.seen[n]));
    }
}

#[derive(Clone, Copy, Default)]
struct Thread {
    next: usize,
    last_read: u32,
    known: Knowledge,
    /// What a write of each cell would publish.
    released: [Knowledge; CELLS],
    /// What the reads of each cell have found.
    found: [Knowledge; CELLS],
}

#[derive(Clone, Copy, Default)]
struct State {
    threads: [Thread; 3],
    atomics: [(u32, Knowledge); CELLS],
    reads: [Clock; CELLS],
    writes: [Clock; CELLS],
}

impl State {
    /// Says whether the step races.
    fn step(&mut self, id: usize, step: Step, rules: Rules) -> bool {
        let own = &mut self.threads[id];
        own.next += 1;
        own.known.clock[id] += 1;
        let now = own.known.clock;
        let unordered = |accesses: Clock| accesses.iter().zip(now).any(|(&time, now)| time > now);
        match step {
            Step::Read(cell) => {
                self.reads[cell][id] = now[id];
                return unordered(self.writes[cell]);
            }
            Step::Write(cell) => {
                self.writes[cell][id] = now[id];
                return unordered(self.writes[cell]) || unordered(self.reads[cell]);
            }
            Step::Expect(value) if value != own.last_read => own.next = usize::MAX,
            Step::Expect(_) => {}
            Step::Fence(order) => {
                if order.acquires() {
                    own.found.into_iter().for_each(|found| own.known.join(found));
                    own.known.join(Knowledge { clock: own.known.seen, ..own.known });
                }
                if order.releases() {
                    own.released = [own.known; CELLS];
                }
            }
            Step::Atomic(cell, atomic, order) => {
                let (value, published) = &mut self.atomics[cell];
                if let Atomic::Store(_) = atomic {
                    *published = Knowledge::default();
                } else {
                    own.last_read = *value;
                    own.found[cell].join(*published);
                    if rules == Rules::Loom {
                        own.known.join(Knowledge { seen: published.clock, ..own.known });
                    }
                    if order.acquires() {
                        own.known.join(if rules == Rules::Ptx {
                            own.found[cell]
                        } else {
                            *published
                        });
                    }
                }
                *value = match atomic {
                    Atomic::Store(new) | Atomic::Swap(new) => new,
                    Atomic::Increment => *value + 1,
                    Atomic::Exchange { expected, new } if expected == *value => new,
                    Atomic::Exchange { .. } | Atomic::Load => return false,
                };
                if order.releases() {
                    published.join(own.known);
                    if rules == Rules::Ptx {
                        own.released[cell] = own.known;
                    }
                }
                published.join(own.released[cell]);
            }
        }
        false
    }

    fn races(mut self, program: &Program, rules: Rules) -> bool {
        // Only the order of atomics matters, so every other step runs as soon as it can.
        for (id, steps) in program.iter().enumerate() {
            while let Some(&step) = steps.get(self.threads[id].next)
                && !matches!(step, Step::Atomic(..))
            {
                if self.step(id, step, rules) {
                    return true;
                }
            }
        }
        program.iter().enumerate().any(|(id, steps)| {
            let mut state = self;
            let step = steps.get(state.threads[id].next);
            step.is_some_and(|&step| state.step(id, step, rules) || state.races(program, rules))
        })
    }
}

pub(super) fn races(program: &Program, rules: Rules) -> bool {
    State::default().races(program, rules)
}
