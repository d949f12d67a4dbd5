//! The host's own accesses. The library in the program shows those that a table asks for.
//!
//! A word that is copied to the host before anything has written it arrives as *poison*, which says
//! where it came from. So it is known wherever the host moves it, until the host overwrites it.
//! Pinned and managed memory starts as poison too.

use std::{ops::Range, sync::Arc, time::Duration};

use warpsafe_core::{Finding, FindingKind};
use warpsafe_simulator::direct::ByteSet;

use crate::{
    call::{Call, help},
    errors::{Outcome, Stop},
    history::{Access, Agent, Effect, Sharing},
    link::{self, bytes_of},
    memory::CHUNK,
    stacks::Stack,
};

/// The most ranges of the table, and how many words come before them.
const RANGES: usize = 128;
const HEAD: usize = 5;

// What a hook says of an access: a store, or a load of up to eight bytes that starts as poison does.
const IS_WRITE: u64 = 1;
const IS_POISON: u64 = 2;

/// The upper three bytes of poison, with which it is a NaN and a negative integer.
const POISON: u32 = 0xff_f7d3;

/// How long a callback may take. It may be waiting for the very thread that runs it.
const CALLBACK: Duration = Duration::from_secs(60);

/// The lowest byte of the first poison, which a program is unlikely to store over it.
const FIRST: u8 = 0xa5;

/// A copy or an allocation that has brought poison. The poison's lowest byte tells its index.
struct Source {
    stack: Arc<Stack>,
    /// What it copied, if anything, and where to, when it last did.
    origin: Option<String>,
    target: Range<u64>,
}

#[derive(Default)]
pub(crate) struct Watch {
    /// Whether the table is out of date.
    pub(crate) is_stale: bool,
    generation: u64,
    sources: Vec<Source>,
}

impl Watch {
    /// The poison for a call.
    pub(crate) fn poison(
        &mut self,
        stack: &Arc<Stack>,
        origin: impl FnOnce() -> Option<String>,
        target: Range<u64>,
    ) -> [u8; 4] {
        let known = self.sources.iter().position(|it| Arc::ptr_eq(&it.stack, stack));
        let index = known.unwrap_or(self.sources.len().min(u8::MAX.into()));
        if index == self.sources.len() {
            self.sources.push(Source { stack: stack.clone(), origin: origin(), target: 0..0 });
        }
        (self.sources[index].target, self.is_stale) = (target, true);
        (POISON << 8 | u32::from(index as u8 ^ FIRST)).to_le_bytes()
    }
}

impl Call<'_> {
    /// Makes a new allocation on the host unwritten.
    pub(crate) fn fill_with_poison(&mut self, start: u64) -> Outcome {
        let (stack, it) = (self.stack(), self.device.memory.get(start));
        let all = start..it.end() / 4 * 4;
        let word = *it.poison.insert(self.device.watch.poison(&stack, || None, all.clone()));
        let chunk = word.repeat(CHUNK.min(it.bytes as usize) / 4);
        all.clone().step_by(CHUNK).try_for_each(|at| {
            self.link.write(at, &chunk[..chunk.len().min((all.end - at) as usize)])
        })
    }

    /// Brings the program's table up to date. Its ranges may hold too much, but not too little.
    pub(crate) fn publish(&mut self) -> Outcome {
        let (watch, memory) = (&mut self.device.watch, &self.device.memory);
        if !std::mem::take(&mut watch.is_stale) {
            return Ok(());
        }
        let watched = memory
            .busy
            .range(..1 << 47)
            .chain(&memory.freed[1])
            .filter_map(|it| memory.all.get(it));
        let mut ranges = Vec::from_iter(watched.map(|it| [it.start, it.end()]));
        ranges.sort_unstable();
        let ranges = ranges
            .chunks(ranges.len().div_ceil(RANGES).max(1))
            .map(|it| [it[0][0], it[it.len() - 1][1]]);
        let ranges = Vec::from_iter(ranges.flatten());
        watch.generation += 1;
        let poison = if watch.sources.is_empty() { 0 } else { POISON.into() };
        let [low, high] = [ranges.first(), ranges.last()].map(|it| it.copied().unwrap_or(0));
        let head: [u64; HEAD] = [watch.generation, poison, ranges.len() as u64 / 2, low, high];
        self.link.write(self.link.table, &bytes_of(&[&head[..], &ranges].concat()))
    }

    /// Checks an access, and gives the bytes for which its instruction need not ask again.
    pub(crate) fn host_access(&mut self) -> Outcome<[u64; 2]> {
        let [start, bytes, flags, ..] = self.request.arguments;
        let effect = Effect { writes: flags == IS_WRITE, sharing: Sharing::SystemAtomics };
        let access = Access { effect, agent: Agent::Host, stack: self.stack() };
        let Some(it) = self
            .device
            .memory
            .meant(start)
            .filter(|it| !it.kind.is_on_host() || (it.start..it.end()).contains(&start))
        else {
            return self.check_poison(&access);
        };
        let (own, whole, waited) = (it.start, [it.start, it.end()], &mut self.device.order.waited);
        if let Some(free) = &it.freed {
            self.session.reporter.report(it.use_after(free, "the host", access.stack.site()));
            return Ok(whole);
        } else if !it.kind.is_on_host() {
            let message = "the host follows a pointer to device memory";
            let mut finding =
                Finding::new(FindingKind::OutOfBounds, message, vec![access.stack.site()]);
            finding.notes.push(format!("it points into {}", it.describe()));
            help(&mut finding, "copy the data with `cudaMemcpy`, or use `cudaMallocManaged`");
            self.session.reporter.report(finding);
            return Ok(whole);
        }
        let touched = it.offset(start)..it.offset(start.saturating_add(bytes).min(it.end()));
        let flagged = &self.device.flags;
        let ordered = |moment| waited.excuses(moment) || flagged.has(moment);
        let mut races =
            it.history.races(effect, &ByteSet::from_iter(Some(touched.clone())), ordered);
        let mut gap = it.history.gap(effect, touched.start, ordered);
        races.extend(flagged.races((own, &touched), effect.writes, &mut gap));
        if !effect.writes {
            self.device.flags.read(own, &touched, waited)?;
        }
        if races.is_empty() {
            let first = own - it.skew() as u64;
            let gap =
                [gap.start, gap.end].map(|byte| (first + byte as u64).clamp(whole[0], whole[1]));
            return if flags == IS_POISON { self.check_poison(&access) } else { Ok(gap) };
        }
        races.iter().for_each(|(earlier, byte)| self.report_race(own, [earlier, &access], *byte));
        Ok(whole)
    }

    /// Reports a load of a number that is all poison.
    fn check_poison(&mut self, access: &Access) -> Outcome<[u64; 2]> {
        let [start, bytes, flags, ..] = self.request.arguments;
        let word = |at: u64| {
            self.link
                .read(at & !3, 4)
                .ok()
                .and_then(|it| Some(u32::from_le_bytes(*it.first_chunk()?)))
        };
        let Some(first) = word(start).filter(|it| flags == IS_POISON && it >> 8 == POISON) else {
            return Ok([0; 2]);
        };
        let Some(source) = self.device.watch.sources.get(usize::from(first as u8 ^ FIRST)) else {
            return Ok([0; 2]);
        };
        let is_same = |at| word(at) == Some(first);
        // Anywhere else, one word alone may be the same by chance.
        if !is_same(start + bytes - 1)
            || !(source.target.contains(&start) || is_same(start + 4) || is_same(start - 4))
        {
            return Ok([0; 2]);
        }
        let (memory, past) = match source.origin {
            Some(_) => ("device memory", "copied"),
            None => ("pinned or managed memory", "allocated"),
        };
        let message = format!("the host uses a value from {memory} that nothing wrote");
        let mut finding = Finding::new(
            FindingKind::UninitRead,
            message,
            vec![access.stack.site(), source.stack.site()],
        );
        finding.labels = vec!["it is read here".into(), format!("it was {past} here")];
        finding.notes.extend(source.origin.iter().map(|it| format!("it comes from {it}")));
        help(
            &mut finding,
            "CUDA does not clear new memory: have a kernel or `cudaMemset` write all that is read",
        );
        self.session.reporter.report(finding);
        Ok([start.saturating_sub(1 << 20), start + (1 << 20)])
    }

    /// Runs a function of the program's on the calling thread, and checks its accesses meanwhile.
    pub(crate) fn call_back(&mut self, function: u64, arguments: [u64; 3]) -> Outcome<u64> {
        self.device.watch.is_stale = true;
        self.publish()?;
        self.link.start(function, arguments)?;
        loop {
            let Some(request) = self.link.receive_within(CALLBACK)? else {
                self.session.reporter.refuse(format!(
                    "a callback has not returned in {CALLBACK:?}; it runs at once, so it cannot wait for the thread that enqueues it"
                ));
                // SAFETY: it only sends a signal, to the checked process whose link is still open.
                unsafe { libc::kill(self.link.process, libc::SIGKILL) };
                return Err(Stop::Gone);
            };
            let values = match request.number {
                link::RESULT => return Ok(request.arguments[0]),
                link::ACCESS => {
                    Call::new(self.session, self.device, self.link, self.thread, request)
                        .host_access()?
                }
                link::EXIT => [0; 2],
                _ => return crate::errors::lacks("a call of CUDA from a stream's callback"),
            };
            self.link.reply(values)?;
        }
    }
}
