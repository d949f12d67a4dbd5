//! How ranks stay in step, whatever fails.
//!
//! A call is local work and *rounds*. In a round each rank tells all others which call it is in, and
//! either a few values or its error. A rank whose work fails goes straight to one more round, where
//! the others meet it, however far their call was to go. Any other communication follows directly on
//! a round, with nothing between that can fail. So no rank waits for one that is not coming.

use std::{
    cell::{Cell, RefCell},
    mem::ManuallyDrop,
    panic::{AssertUnwindSafe, catch_unwind},
};

use mpi::{datatype::PartitionMut, topology::SimpleCommunicator, traits::*};
use warpsafe::{Element, Error, Result, bytes_of, decoded};

use crate::{
    nccl::Nccl,
    process::{Turn, check_running, hash},
    wire,
};

/// The bytes that each rank has in a round's one collective. A longer message takes a second.
const SLOT: usize = 64;
const WORD: usize = size_of::<u64>();

/// A message is the call's hash, one of these, and the values or the error.
const GOES_ON: u8 = 0;
const FAILS: u8 = 1;
const LEAVES: u8 = 2;

/// What a rank has sent so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Traffic {
    /// The bytes of vectors that went to other ranks.
    pub vector_bytes: u64,
    /// The bytes that it put into the collectives around those: lengths, totals and samples.
    pub summary_bytes: u64,
    /// The number of those collectives.
    pub collectives: u64,
}

pub(crate) struct Link {
    pub(crate) nccl: RefCell<Option<Nccl>>,
    pub(crate) communicator: ManuallyDrop<SimpleCommunicator>,
    pub(crate) rank: usize,
    pub(crate) size: usize,
    pub(crate) traffic: Cell<Traffic>,
    /// How many vectors have been made, which is the same on every rank.
    pub(crate) vectors: Cell<u64>,
    is_in_call: Cell<bool>,
    /// The error of every call, once a rank has left.
    closed: RefCell<Option<Error>>,
    _turn: Turn,
}

/// A collective call in progress.
pub(crate) struct Call<'a> {
    pub(crate) link: &'a Link,
    what: &'a str,
    rounds: Cell<u64>,
    /// Whether a round has given every rank an error.
    has_failed: Cell<bool>,
}

/// Turns a panic into an error.
pub(crate) fn catching<R>(work: impl FnOnce() -> Result<R>) -> Result<R> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let message = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("?").into();
        Err(Error::Panicked { message })
    })
}

impl Link {
    /// Takes a communicator that nothing else uses.
    pub(crate) fn new(communicator: SimpleCommunicator, turn: Turn) -> Self {
        Self {
            nccl: RefCell::default(),
            rank: communicator.rank() as usize,
            size: communicator.size() as usize,
            communicator: ManuallyDrop::new(communicator),
            traffic: Cell::default(),
            vectors: Cell::default(),
            is_in_call: Cell::default(),
            closed: RefCell::default(),
            _turn: turn,
        }
    }

    /// Runs `body` as the call that `what` describes. It succeeds on every rank or on none.
    pub(crate) fn call<R>(&self, what: &str, body: impl FnOnce(&Call) -> Result<R>) -> Result<R> {
        Ok(self.ask::<R, ()>(what, |call| Ok((body(call)?, Vec::new())))?.0)
    }

    /// The same, and the last round shares some values of each rank.
    pub(crate) fn ask<R, T: Element>(
        &self,
        what: &str,
        body: impl FnOnce(&Call) -> Result<(R, Vec<T>)>,
    ) -> Result<(R, Vec<Vec<T>>)> {
        let call = self.begin(what)?;
        let outcome = catching(|| body(&call));
        self.is_in_call.set(false);
        match outcome {
            Ok((result, values)) => Ok((result, call.share(&values)?)),
            Err(error) if call.has_failed.get() => Err(error),
            Err(error) => call.round(FAILS, &wire::encode(&error)).and(Err(error)),
        }
    }

    fn begin<'a>(&'a self, what: &'a str) -> Result<Call<'a>> {
        check_running()?;
        self.closed.borrow().clone().map_or(Ok(()), Err)?;
        if self.is_in_call.replace(true) {
            let (name, expected) = ("a call inside a collective one", "local to its rank");
            return Err(Error::InvalidOption { name, value: what.into(), expected });
        }
        Ok(Call { link: self, what, rounds: Cell::default(), has_failed: Cell::default() })
    }

    fn count(&self, bytes: usize) {
        self.traffic.update(|it| Traffic {
            summary_bytes: it.summary_bytes + bytes as u64,
            collectives: it.collectives + 1,
            ..it
        });
    }

    /// The bytes of each rank.
    pub(crate) fn gather(&self, own: &[u8]) -> Result<Vec<Vec<u8>>> {
        if self.size == 1 {
            return Ok(vec![own.to_vec()]);
        }
        let (mut slot, mut slots) = ([0; SLOT], vec![0; SLOT * self.size]);
        slot.iter_mut()
            .zip(own.len().to_le_bytes().iter().chain(own))
            .for_each(|(to, it)| *to = *it);
        self.count(SLOT);
        self.communicator.all_gather_into(&slot[..], &mut slots[..]);
        let lens = Vec::from_iter(slots.chunks(SLOT).map(usize::read_from_device));
        if lens.iter().all(|len| WORD + len <= SLOT) {
            return Ok(slots
                .chunks(SLOT)
                .zip(lens)
                .map(|(it, len)| it[WORD..][..len].to_vec())
                .collect());
        }
        let total: usize = lens.iter().sum();
        if i32::try_from(total).is_err() {
            return Err(Error::OutOfMemory { bytes: total as u128, device: "a collective".into() });
        }
        let counts = Vec::from_iter(lens.iter().map(|&len| len as i32));
        let starts =
            Vec::from_iter(counts.iter().scan(0, |at, len| Some(std::mem::replace(at, *at + len))));
        let mut all = vec![0; total];
        self.count(own.len());
        let mut parts = PartitionMut::new(&mut all[..], counts, &starts[..]);
        self.communicator.all_gather_varcount_into(own, &mut parts);
        Ok(starts
            .iter()
            .zip(lens)
            .map(|(&start, len)| all[start as usize..][..len].to_vec())
            .collect())
    }
}

/// A rank that leaves says so in a round, which ends the call that the others are in or make next.
impl Drop for Link {
    fn drop(&mut self) {
        if let Ok(call) = self.begin("the end of its `Ranks`") {
            _ = call.round(LEAVES, &[]);
        }
        if check_running().is_ok() {
            // SAFETY: it is not used again.
            unsafe { ManuallyDrop::drop(&mut self.communicator) };
        }
    }
}

impl Call<'_> {
    pub(crate) fn is_alone(&self) -> bool {
        self.link.size == 1
    }

    /// Gives each rank's values, if all go on.
    fn round(&self, status: u8, values: &[u8]) -> Result<Vec<Vec<u8>>> {
        let signature = hash((self.what, self.rounds.replace(self.rounds.get() + 1)));
        self.has_failed.set(true);
        let mut all =
            self.link.gather(&[&signature.to_le_bytes()[..], &[status], values].concat())?;
        if let Some(rank) = all.iter().position(|it| it[..WORD] != all[0][..WORD]) {
            let calls = self.link.gather(self.what.as_bytes())?;
            let [found, expected] = [rank, 0].map(|at| String::from_utf8_lossy(&calls[at]).into());
            let error = Error::RanksDisagree { rank, found, expected };
            if all.iter().any(|it| it[WORD] == LEAVES) {
                self.link.closed.replace(Some(error.clone()));
            }
            return Err(error);
        }
        if let Some(rank) = all.iter().position(|it| it[WORD] == FAILS) {
            return Err(Error::OnRank { rank, error: wire::decode(&all[rank][WORD + 1..]).into() });
        }
        self.has_failed.set(false);
        all.iter_mut().for_each(|it| drop(it.drain(..=WORD)));
        Ok(all)
    }

    /// Returns once every rank has come this far.
    pub(crate) fn agree(&self) -> Result<()> {
        self.round(GOES_ON, &[]).map(drop)
    }

    /// The values of each rank.
    pub(crate) fn share<T: Element>(&self, own: &[T]) -> Result<Vec<Vec<T>>> {
        let all = self.round(GOES_ON, &[&own.len().to_le_bytes()[..], &bytes_of(own)].concat())?;
        Ok(all
            .iter()
            .map(|it| decoded(&it[WORD..], usize::read_from_device(it)).collect())
            .collect())
    }

    /// Hands each rank its part of `own`, and gives the parts that they hand this one. All parts are
    /// equally long.
    pub(crate) fn transpose<T: Element>(&self, own: &[T]) -> Result<Vec<T>> {
        let bytes = bytes_of(own);
        let mut received = vec![0; bytes.len()];
        self.agree()?;
        self.link.count(bytes.len());
        self.link.communicator.all_to_all_into(&bytes[..], &mut received[..]);
        Ok(decoded(&received, own.len()).collect())
    }
}
