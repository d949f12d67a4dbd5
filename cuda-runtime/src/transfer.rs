//! Copies and memsets, in up to three dimensions.

use std::{ops::Range, sync::Arc};

use warpsafe_ptx_reader::addresses;
use warpsafe_simulator::direct::ByteSet;

use crate::{
    call::Call,
    errors::{Code, Outcome, fail, require},
    history::{Access, Agent, Effect},
    memory::{CHUNK, Kind},
    races::Turn,
    stacks::Stack,
};

/// One end of a transfer: its first byte, and the bytes from row to row and from layer to layer.
#[derive(Clone, Copy)]
pub(crate) struct Side {
    pub(crate) start: u64,
    pub(crate) pitches: [u64; 2],
}

#[derive(Clone, Copy)]
pub(crate) enum Source {
    Memory(Side),
    /// A number with so many bytes.
    Value(u32, usize),
}

#[derive(Clone, Copy)]
pub(crate) struct Transfer {
    pub(crate) to: Side,
    pub(crate) from: Source,
    /// The bytes of a row, the rows and the layers.
    pub(crate) extent: [u64; 3],
}

impl Side {
    pub(crate) fn rows(start: u64, pitch: u64) -> Self {
        Self { start, pitches: [pitch, 0] }
    }

    /// From its first byte to its last.
    fn span(self, [width, height, depth]: [u64; 3]) -> Range<u64> {
        let steps = self.pitches.into_iter().zip([height - 1, depth - 1]);
        self.start..steps.fold(self.start.saturating_add(width), |end, (pitch, n)| {
            end.saturating_add(pitch.saturating_mul(n))
        })
    }

    /// Where each row starts.
    fn starts(self, [_, height, depth]: [u64; 3]) -> impl Iterator<Item = u64> {
        (0..depth).flat_map(move |z| {
            (0..height).map(move |y| self.start + y * self.pitches[0] + z * self.pitches[1])
        })
    }
}

impl Transfer {
    pub(crate) fn copy(to: u64, from: u64, bytes: u64) -> Self {
        Self {
            to: Side::rows(to, bytes),
            from: Source::Memory(Side::rows(from, bytes)),
            extent: [bytes, 1, 1],
        }
    }

    pub(crate) fn fill(
        to: Side,
        value: u64,
        size: usize,
        [width, height, depth]: [u64; 3],
    ) -> Self {
        Self {
            to,
            from: Source::Value(value as u32, size),
            extent: [width.saturating_mul(size as u64), height, depth],
        }
    }

    pub(crate) fn source(&self) -> Option<Side> {
        if let Source::Memory(side) = self.from { Some(side) } else { None }
    }

    /// The first address that it both reads and writes, unless it copies each byte onto itself.
    fn overlap(&self) -> Option<u64> {
        let sides = [self.to, self.source()?];
        let [to, from] = sides.map(|it| it.starts(self.extent));
        if to.eq(from) {
            return None;
        }
        let [mut to, mut from] = sides.map(|it| it.starts(self.extent).peekable());
        while let (Some(&written), Some(&read)) = (to.peek(), from.peek()) {
            if written.abs_diff(read) < self.extent[0] {
                return Some(written.max(read));
            }
            if written < read { &mut to } else { &mut from }.next();
        }
        None
    }
}

/// The allocation that an end lies in, or `None` for pageable memory.
pub(crate) type Place = Option<(u64, Kind)>;

impl Call<'_> {
    fn place(&mut self, side: Side, extent: [u64; 3], what: &str) -> Outcome<Place> {
        let span = side.span(extent);
        require(
            extent[1] == 1 || side.pitches[0] >= extent[0],
            if self.in_driver() { Code::INVALID_VALUE } else { Code::INVALID_PITCH },
            || {
                format!(
                    "the {what}'s pitch of {} bytes is less than a row of {}",
                    side.pitches[0], extent[0]
                )
            },
        )?;
        // A graph's memory has to be there only when the transfer runs.
        if self.device.memory.meant(side.start).is_some_and(|it| it.kind != Kind::Graph) {
            self.refuse_freed(side.start)?;
        }
        let Some(it) =
            self.device.memory.meant(side.start).filter(|it| it.window().contains(&side.start))
        else {
            require(
                side.start > 0 && span.end < addresses::DEVICE.start,
                Code::INVALID_VALUE,
                || format!("the {what} {:#x} points to no memory", side.start),
            )?;
            return Ok(None);
        };
        if span.start < it.start || span.end > it.end() {
            let [first, end] =
                [span.start, span.end].map(|address| i128::from(address) - i128::from(it.start));
            return fail(
                Code::INVALID_VALUE,
                format!("the {what} is bytes {first}..{end} of {}", it.describe()),
            );
        }
        Ok(Some((it.start, it.kind)))
    }

    /// Where the destination and the source lie, if the transfer is valid.
    pub(crate) fn places(&mut self, transfer: &Transfer) -> Outcome<[Place; 2]> {
        let to = self.place(transfer.to, transfer.extent, "destination")?;
        match transfer.from {
            Source::Memory(from) => Ok([to, self.place(from, transfer.extent, "source")?]),
            Source::Value(..) if to.is_none() => {
                fail(Code::INVALID_VALUE, "the destination is pageable memory of the host")
            }
            Source::Value(_, size) => {
                require(
                    transfer.to.start.is_multiple_of(size as u64),
                    Code::INVALID_VALUE,
                    || format!("the destination is not aligned to {size}"),
                )?;
                Ok([to, None])
            }
        }
    }

    pub(crate) fn transfer(
        &mut self,
        transfer: &Transfer,
        (name, stack): (&'static str, &Arc<Stack>),
        turn: &Turn,
    ) -> Outcome {
        let (places, extent @ [width, ..]) = (self.places(transfer)?, transfer.extent);
        places.iter().flatten().try_for_each(|it| self.refuse_freed(it.0))?;
        if let Some(address) = transfer.overlap() {
            self.report_overlap(name, stack, address - transfer.to.start);
        }
        for (side, place, effect) in [
            (transfer.source(), places[1], Effect::READ),
            (Some(transfer.to), places[0], Effect::WRITE),
        ] {
            let (Some(side), Some((start, _))) = (side, place) else { continue };
            let it = self.device.memory.get(start);
            let bytes = ByteSet::from_iter(
                side.starts(extent).map(|row| it.offset(row)..it.offset(row + width)),
            );
            if effect.writes {
                it.is_set = true;
                it.note_write(it.offset(side.start)..it.offset(side.span(extent).end));
            }
            self.touch(
                start,
                &Access { effect, agent: Agent::Call(name), stack: stack.clone() },
                &bytes,
                turn,
            );
        }

        let [target, source] = places.map(|it| it.filter(|it| !it.1.is_on_host()).map(|it| it.0));
        let mut buffer = vec![0; CHUNK.min(width as usize)];
        if let Source::Value(value, size) = transfer.from {
            buffer.chunks_mut(size).for_each(|it| it.copy_from_slice(&value.to_le_bytes()[..size]));
        }
        let rows =
            transfer.to.starts(extent).zip(transfer.source().unwrap_or(transfer.to).starts(extent));
        for (to, from) in rows {
            for done in (0..width).step_by(CHUNK) {
                let (to, from, all) = (to + done, from + done, &self.device.memory.all);
                let buffer = &mut buffer[..CHUNK.min((width - done) as usize)];
                match (target.map(|it| &all[&it]), source.map(|it| &all[&it])) {
                    (Some(target), Some(source)) => {
                        let first = source.offset(from);
                        target.held.copy(
                            target.offset(to),
                            &source.held,
                            first..first + buffer.len(),
                        )?;
                    }
                    (None, Some(source)) => {
                        let (first, lead) = (source.offset(from), to.wrapping_neg() as usize % 4);
                        source.held.read(first, buffer);
                        let words = buffer.get_mut(lead..).unwrap_or_default().as_chunks_mut().0;
                        let mut poison = None;
                        for word in source.held.unwritten_words(first + lead, words.len()) {
                            words[word] = *poison.get_or_insert_with(|| {
                                self.device.watch.poison(
                                    stack,
                                    || Some(source.describe()),
                                    transfer.to.span(extent),
                                )
                            });
                        }
                        self.link.write(to, buffer)?;
                    }
                    (target, None) => {
                        transfer.source().map_or(Ok(()), |_| self.link.read_into(from, buffer))?;
                        match target {
                            Some(target) => target.held.write(target.offset(to), buffer)?,
                            None => self.link.write(to, buffer)?,
                        }
                    }
                }
            }
        }
        Ok(())
    }

    /// Whether the call of a transfer returns only once that has ended, by CUDA's rules.
    pub(crate) fn is_awaited(&mut self, transfer: &Transfer, is_async: bool) -> Outcome<bool> {
        let [to, from] = self.places(transfer)?.map(|it| it.map(|it| it.1));
        let is_on_host = |kind: Option<Kind>| kind.is_none_or(Kind::is_on_host);
        Ok(match transfer.from {
            Source::Value(..) => !is_async && is_on_host(to),
            _ if is_async => {
                to.is_none() || from.is_none_or(Kind::is_pinned) && to.is_some_and(Kind::is_pinned)
            }
            // From pageable memory it returns once the bytes are staged.
            _ => is_on_host(to) || from.is_some_and(Kind::is_on_host),
        })
    }
}
