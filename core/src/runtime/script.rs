//! Runs recorded steps: as one graph where the backend makes one, and else one by one.
//!
//! Either way a replay is one launch to the rest of the device: no kernel runs after a fault, which
//! marks all that the replay may write.

use std::{
    iter,
    sync::{Arc, atomic::Ordering::Acquire},
};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::{
    Allocation, Runtime, Span,
    allocation::Health,
    order::Uses,
    recorder::{Operand, Step},
    transfer::Transfer,
};
use crate::{
    Error, Result,
    backend::{Graph, Outcome, Work},
};

pub(crate) struct Script {
    /// First, so that the programs and the memory outlive it.
    graph: Option<Box<dyn Graph>>,
    steps: Vec<Step>,
    /// Those that something else can reach, and their places by address.
    operands: Vec<Operand>,
    places: FxHashMap<usize, usize>,
    _workspace: Vec<Operand>,
    /// Stands for the workspace and the graph.
    uses: Uses,
    runtime: Arc<Runtime>,
}

fn address(allocation: &Arc<Allocation>) -> usize {
    Arc::as_ptr(allocation).addr()
}

impl Step {
    fn work(&self) -> Option<Work<'_>> {
        use Transfer::{Copy, Download, Fill, Upload};
        Some(match *self {
            Self::Launch { ref compiled, ref scalars, ref regions, extent } => {
                Work::Launch(&*compiled.program, extent.dispatch(scalars, regions))
            }
            Self::Transfer(Fill(to, byte)) => Work::Fill(to, byte),
            Self::Transfer(Copy(from, to) | Upload(from, to) | Download(from, to, _)) => {
                Work::Copy(from, to)
            }
            Self::Recycle(_) => return None,
        })
    }
}

impl Operand {
    fn refused(&self, problem: &str) -> Error {
        let (verb, (len, name)) = (if self.is_output { "writes" } else { "reads" }, self.label);
        let problem =
            format!("the recording {verb} a vector of {len} elements, as `{name}`, {problem}");
        Error::WrongOperands { problem }
    }
}

impl Script {
    pub(super) fn new(runtime: &Arc<Runtime>, steps: Vec<Step>, all: Vec<Operand>) -> Result<Self> {
        let (workspace, operands): (_, Vec<_>) =
            all.into_iter().partition(|it| it.is_new && Arc::strong_count(&it.allocation) == 1);
        let work = Vec::from_iter(steps.iter().filter_map(Step::work));
        let graph = match runtime.backend.streams() {
            Some(streams) if work.len() > 1 => {
                runtime.pool.making_room(&*runtime.backend, || streams.graph(&work))?
            }
            _ => None,
        };
        let places = operands.iter().map(|it| address(&it.allocation)).zip(0..).collect();
        let (uses, runtime) = (runtime.inherited_uses(runtime.stream()), runtime.clone());
        Ok(Self { graph, steps, operands, places, _workspace: workspace, uses, runtime })
    }

    pub(crate) fn len(&self) -> usize {
        self.steps.iter().filter_map(Step::work).count()
    }

    /// Runs the steps, given the vectors that the caller has borrowed, and whether exclusively.
    pub(crate) fn replay(&mut self, lent: &[(Span, bool)]) -> Result<()> {
        let Self { runtime, operands, .. } = &*self;
        runtime.refuse_in_recording("a replay")?;
        let mut rights = vec![None; operands.len()];
        for (at, (span, writes)) in lent.iter().enumerate() {
            match self.places.get(&address(&span.allocation)) {
                Some(&place) => rights[place] = Some(*writes),
                None if span.region.bytes == 0 => {}
                None => {
                    let problem = format!(
                        "the recording does not use operand {at}; if that vector has grown or \
                         been replaced, record again"
                    );
                    return Err(Error::WrongOperands { problem });
                }
            }
        }
        // What no vector owns any more may still be in other recordings.
        let (mut shared, mut exclusive) = (Vec::new(), Vec::new());
        for (operand, right) in operands.iter().zip(rights) {
            let allocation = &operand.allocation;
            shared.extend(allocation.hold()?);
            let busy = || operand.refused("that was dropped and that another replay is using");
            match (right, operand.is_output || operand.is_renewed) {
                (Some(true), _) | (Some(false), false) => {}
                (Some(false), true) => return Err(operand.refused("so pass it with `&mut`")),
                _ if allocation.is_owned.load(Acquire) => {
                    return Err(operand.refused("so pass it to `replay`"));
                }
                (None, true) => exclusive.push(allocation.claim.try_write().ok_or_else(busy)?),
                (None, false) => shared.push(allocation.claim.try_read().ok_or_else(busy)?),
            }
        }

        let (health, mut ledger) = (Arc::<Mutex<Health>>::default(), runtime.ledger.lock());
        for input in operands.iter().filter(|it| it.is_input) {
            let doubts = input.allocation.health.lock().clone();
            ledger.hand_on(&doubts, &health);
        }
        drop(ledger);
        let accesses = operands.iter().map(|it| it.allocation.uses.whole(it.is_output));
        let accesses = accesses.chain(iter::once(&self.uses).map(|uses| uses.whole(true)));
        // SAFETY: each operand is borrowed or claimed as the steps use it, and the stream is after
        // the uses that conflict.
        let (result, _) =
            runtime.ordered(runtime.stream(), accesses, || unsafe { self.run(&health) });

        let mut ledger = runtime.ledger.lock();
        let mut doubts = health.lock().clone();
        doubts.awaits_replay |= result.is_err();
        for Operand { allocation, is_renewed, is_output, .. } in operands {
            if *is_renewed {
                *allocation.health.lock() = Health::default();
            }
            if *is_output {
                ledger.hand_on(&doubts, &allocation.health);
            }
        }
        result
    }

    /// Runs the steps as if each read and wrote one buffer, with this health.
    ///
    /// # Safety
    ///
    /// Nothing else uses the operands in a way that conflicts.
    unsafe fn run(&self, health: &Arc<Mutex<Health>>) -> Result<()> {
        let (runtime, own) = (&self.runtime, || iter::once(health));
        if let Some(graph) = &self.graph {
            return runtime.submit(true, own(), own(), iter::empty(), |ticket| {
                // SAFETY: the caller's promise. This waits for the device before it drops anything.
                unsafe { graph.launch(ticket.stream, ticket.slot, ticket.upstream) }?;
                Ok(Outcome::Queued)
            });
        }
        health.lock().check()?;
        for step in &self.steps {
            match step {
                // As after a launch, whatever reads an output reports the fault.
                _ if health.lock().mark.is_some() => break,
                Step::Launch { compiled, scalars, regions, extent } => {
                    let dispatch = extent.dispatch(scalars, regions);
                    // SAFETY: each step was sound when it was recorded, its memory is still live, and
                    // the caller owes the rest.
                    let launch = |ticket| unsafe { runtime.launch(compiled, dispatch, ticket) };
                    runtime.submit(compiled.can_fault, own(), own(), iter::empty(), launch)?;
                }
                // SAFETY: as above.
                Step::Transfer(it) => unsafe { runtime.perform(runtime.stream(), *it) }?,
                // SAFETY: as above.
                Step::Recycle(buffer) => unsafe { runtime.backend.recycle(*buffer) },
            }
        }
        Ok(())
    }
}

impl Drop for Script {
    fn drop(&mut self) {
        // If this fails, the replays that are queued will never run.
        _ = self.runtime.wait();
    }
}
