//! Tries every execution of a program, stale reads included, with plain vector clocks.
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
    /// For each atomic cell, the rank of the oldest version that coherence still allows.
    oldest: [u32; CELLS],
}

/// One write of an atomic cell.
#[derive(Clone, Copy, Default)]
struct Version {
    /// Its place in the cell's order of writes, with room for others in between.
    rank: u32,
    value: u32,
    published: Knowledge,
    /// Whether an update has read it, so that no write can come between the two.
    is_updated: bool,
}

impl Knowledge {
    fn join(&mut self, other: Self) {
        self.clock = std::array::from_fn(|n| self.clock[n].max(other.clock[n]));
        self.seen = std::array::from_fn(|n| self.seen[n].max(other.seen[n]));
        self.oldest = std::array::from_fn(|n| self.oldest[n].max(other.oldest[n]));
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

#[derive(Clone, Default)]
struct State {
    threads: [Thread; 3],
    atomics: [Vec<Version>; CELLS],
    reads: [Clock; CELLS],
    writes: [Clock; CELLS],
}

impl State {
    /// The versions that an atomic may read, or put its write after.
    fn choices(&self, id: usize, cell: usize, atomic: Atomic) -> impl Iterator<Item = usize> {
        let (versions, oldest) = (&self.atomics[cell], self.threads[id].known.oldest[cell]);
        (0..versions.len()).filter(move |&n| {
            versions[n].rank >= oldest
                && match atomic {
                    Atomic::Load => true,
                    Atomic::Store(_) => !versions[n].is_updated,
                    _ => n + 1 == versions.len(),
                }
        })
    }

    /// Says whether the step races. An atomic takes one of its `choices`.
    fn step(&mut self, id: usize, step: Step, rules: Rules, choice: usize) -> bool {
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
                let versions = &mut self.atomics[cell];
                let Version { rank, value, mut published, .. } = versions[choice];
                own.known.oldest[cell] = rank;
                if let Atomic::Store(_) = atomic {
                    published = Knowledge::default();
                } else {
                    own.last_read = value;
                    own.found[cell].join(published);
                    if rules == Rules::Loom {
                        own.known.join(Knowledge { seen: published.clock, ..own.known });
                    }
                    if order.acquires() {
                        own.known.join(if rules == Rules::Ptx {
                            own.found[cell]
                        } else {
                            published
                        });
                    }
                }
                let value = match atomic {
                    Atomic::Store(new) | Atomic::Swap(new) => new,
                    Atomic::Increment => value + 1,
                    Atomic::Exchange { expected, new } if expected == value => new,
                    Atomic::Exchange { .. } | Atomic::Load => return false,
                };
                let rank = rank.midpoint(versions.get(choice + 1).map_or(u32::MAX, |it| it.rank));
                own.known.oldest[cell] = rank;
                versions[choice].is_updated = !matches!(atomic, Atomic::Store(_));
                if order.releases() {
                    published.join(own.known);
                    if rules == Rules::Ptx {
                        own.released[cell] = own.known;
                    }
                }
                published.join(own.released[cell]);
                versions.insert(choice + 1, Version { rank, value, published, is_updated: false });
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
                if self.step(id, step, rules, 0) {
                    return true;
                }
            }
        }
        program.iter().enumerate().any(|(id, steps)| {
            let Some(&step @ Step::Atomic(cell, atomic, _)) = steps.get(self.threads[id].next)
            else {
                return false;
            };
            self.choices(id, cell, atomic).any(|choice| {
                let mut state = self.clone();
                state.step(id, step, rules, choice) || state.races(program, rules)
            })
        })
    }
}

pub(super) fn races(program: &Program, rules: Rules) -> bool {
    let atomics = [(); CELLS].map(|()| vec![Version::default()]);
    State { atomics, ..State::default() }.races(program, rules)
}
