//! Moves parts of vectors between ranks. Every element that changes its rank goes through here.

use std::{ops::Range, slice};

use mpi::{point_to_point::send_receive_into, traits::*};
use warpsafe::{DeviceSliceMut, Result, backend::AddressSpace, bytes_of, decoded, prelude::*};

use crate::{
    link::{Call, Traffic},
    shards::{overlap, part, starts_of},
};

/// MPI counts in 32 bits, and a copy on the host should be small, so a message has at most about this.
const PIECE_BYTES: usize = 32 << 20;

impl Call<'_> {
    /// A new vector of the range that this rank `wants` of the shards with these `starts`.
    pub(crate) fn fetch<T: Element>(
        &self,
        shard: &DeviceVec<T>,
        starts: &[usize],
        wants: impl Fn(usize) -> Range<usize>,
    ) -> Result<DeviceVec<T>> {
        let (own, ranks) = (self.link.rank, 0..self.link.size);
        let within = |holder, rank| overlap(part(starts, holder), wants(rank));
        let sends = Vec::from_iter(ranks.clone().map(|rank| within(own, rank)));
        self.exchange(shard, &sends, &starts_of(ranks.map(|rank| within(rank, own).len())))
    }

    /// Where the part from each rank starts, if this one sends them parts that start at `cuts`.
    pub(crate) fn arrivals(&self, cuts: &[usize]) -> Result<Vec<usize>> {
        Ok(starts_of(self.transpose(&Vec::from_iter(cuts.windows(2).map(|it| it[1] - it[0])))?))
    }

    /// Sends each rank its range of `source`, and gives a new vector of what they send, with these
    /// `starts`.
    pub(crate) fn exchange<T: Element>(
        &self,
        source: &DeviceVec<T>,
        sends: &[Range<usize>],
        starts: &[usize],
    ) -> Result<DeviceVec<T>> {
        let (link, device) = (self.link, source.device());
        let mut target = device.scratch::<T>(starts[link.size])?;
        source.slice(..).check()?;
        if T::DEVICE_SIZE == 0 {
            return Ok(target);
        }
        sends.iter().try_for_each(|it| source.slice(it.clone()).checked_len().map(drop))?;
        target
            .slice_mut(part(starts, link.rank))
            .copy_from(source.slice(sends[link.rank].clone()))?;
        // Each rank sends to one and receives from another at a time, so that none is crowded.
        let steps = Vec::from_iter((1..link.size).map(|shift| {
            let (to, from) =
                ((link.rank + shift) % link.size, (link.rank + link.size - shift) % link.size);
            Step { to, sent: sends[to].clone(), from, received: part(starts, from) }
        }));
        let has_nccl = link.nccl.borrow().is_some();
        let pointers =
            match has_nccl || device.backend().address_space() == Some(AddressSpace::Host) {
                true => Some((source.as_ptr()?.cast::<u8>(), target.as_mut_ptr()?.cast::<u8>())),
                false => None,
            };
        self.agree()?;
        let sent = steps.iter().map(|it| (it.sent.len() * T::DEVICE_SIZE) as u64).sum::<u64>();
        link.traffic.update(|it| Traffic { vector_bytes: it.vector_bytes + sent, ..it });
        let pieces = steps.iter().flat_map(|it| it.pieces(PIECE_BYTES.div_ceil(T::DEVICE_SIZE)));
        let Some((from, to)) = pointers else {
            // A rank that fails goes on to the end, for the sake of the others.
            let outcomes = pieces.map(|it| self.through_host(it, source, target.slice_mut(..)));
            return outcomes
                .collect::<Vec<_>>()
                .into_iter()
                .collect::<Result<()>>()
                .map(|()| target);
        };
        let pieces = pieces.map(|it| it.in_bytes(T::DEVICE_SIZE));
        if has_nccl {
            // SAFETY: the ranges lie in the two vectors, which are of NCCL's device and not in use.
            return unsafe { self.through_nccl(pieces, from, to) }.map(|()| target);
        }
        for piece in pieces {
            // SAFETY: the ranges lie in two vectors in the host's memory, on which no work is queued.
            let (sent, received) = unsafe {
                (
                    slice::from_raw_parts(from.add(piece.sent.start), piece.sent.len()),
                    slice::from_raw_parts_mut(to.add(piece.received.start), piece.received.len()),
                )
            };
            self.swap(&piece, sent, received);
        }
        Ok(target)
    }

    fn through_host<T: Element>(
        &self,
        piece: Step,
        source: &DeviceVec<T>,
        mut target: DeviceSliceMut<'_, T>,
    ) -> Result<()> {
        let values = source.slice(piece.sent.clone()).to_vec();
        let zeros = |len| vec![0; len * T::DEVICE_SIZE];
        let sent = values.as_deref().map_or_else(|_| zeros(piece.sent.len()).into(), bytes_of);
        let mut received = zeros(piece.received.len());
        self.swap(&piece, &sent, &mut received);
        values?;
        let values = Vec::from_iter(decoded(&received, piece.received.len()));
        target.slice_mut(piece.received).copy_from_host(&values)
    }

    fn swap(&self, piece: &Step, sent: &[u8], received: &mut [u8]) {
        let [to, from] =
            [piece.to, piece.from].map(|it| self.link.communicator.process_at_rank(it as i32));
        match (sent.is_empty(), received.is_empty()) {
            (_, true) => to.send(sent),
            (true, false) => _ = from.receive_into(received),
            (false, false) => _ = send_receive_into(sent, &to, received, &from),
        }
    }
}

/// A range that goes to one rank, and one that comes from another meanwhile.
pub(crate) struct Step {
    pub(crate) to: usize,
    pub(crate) sent: Range<usize>,
    pub(crate) from: usize,
    pub(crate) received: Range<usize>,
}

impl Step {
    /// Steps of at most `len` each way. In none are both ranges empty.
    fn pieces(&self, len: usize) -> impl Iterator<Item = Self> {
        (0..self.sent.len().max(self.received.len())).step_by(len).map(move |at| {
            let cut =
                |it: &Range<usize>| it.end.min(it.start + at)..it.end.min(it.start + at + len);
            Self { sent: cut(&self.sent), received: cut(&self.received), ..*self }
        })
    }

    fn in_bytes(self, size: usize) -> Self {
        let scale = |it: Range<usize>| it.start * size..it.end * size;
        Self { sent: scale(self.sent), received: scale(self.received), ..self }
    }
}
