//! Advice on speed: what a warp's accesses cost an NVIDIA GPU, and what they would at best.

use std::{cmp::Reverse, collections::BTreeMap};

use smallvec::SmallVec;
use warpsafe_core::{
    Finding, FindingKind, Help, Remedy, Report, Severity, SourceSite,
    ir::{Space, Storage},
};

use crate::{
    code::Code,
    findings::place,
    lanes::{self, WARP},
};

/// Shared memory has so many banks of four bytes, and global memory comes in sectors of so many bytes.
const BANKS: usize = 32;
const SECTOR: usize = 32;

/// The accesses of warps, and the wavefronts or the sectors that they take and that they need.
#[derive(Clone, Copy, Default)]
pub(crate) struct Traffic {
    requests: u64,
    taken: u64,
    needed: u64,
}

/// The different units of some size in which the accesses of some lanes start, in ascending order.
fn distinct(active: u32, bytes: &[usize; WARP], size: usize) -> SmallVec<[usize; WARP]> {
    let mut all =
        SmallVec::<[_; WARP]>::from_iter(lanes::each(active).map(|lane| bytes[lane] / size));
    all.sort_unstable();
    all.dedup();
    all
}

impl Traffic {
    pub(crate) fn of_global(active: u32, bytes: &[usize; WARP], size: usize) -> Self {
        let needed = (distinct(active, bytes, size).len() * size).div_ceil(SECTOR) as u64;
        Self { requests: 1, taken: distinct(active, bytes, SECTOR).len() as u64, needed }
    }

    /// A wide access goes in halves or quarters of a warp, or in twice those if lanes read in pairs.
    pub(crate) fn of_shared(active: u32, bytes: &[usize; WARP], size: usize, writes: bool) -> Self {
        let size = size.max(4);
        let in_pairs = |by: usize| {
            lanes::each(active)
                .all(|it| active >> (it ^ by) & 1 == 0 || bytes[it] == bytes[it ^ by])
        };
        let width =
            (4 * BANKS / size) << u32::from(size > 4 && !writes && (in_pairs(1) || in_pairs(2)));
        let mut traffic = Self { requests: 1, ..Self::default() };
        for first in (0..WARP).step_by(width) {
            let mut banks = [0; BANKS];
            let units = distinct(active & (u32::MAX >> (WARP - width) << first), bytes, size);
            units.iter().for_each(|unit| banks[unit * size / 4 % BANKS] += 1);
            traffic.taken += banks.into_iter().max().unwrap_or(0);
            traffic.needed += u64::from(!units.is_empty());
        }
        traffic
    }

    pub(crate) fn add(&mut self, other: Self) {
        self.requests += other.requests;
        self.taken += other.taken;
        self.needed += other.needed;
    }

    fn excess(self) -> u64 {
        self.taken - self.needed
    }
}

/// That of one kernel, over all its launches.
#[derive(Default)]
struct Advised {
    /// By place, by array, and by whether that is shared and whether it is written.
    lines: BTreeMap<(SourceSite, String, [bool; 2]), Traffic>,
    report: Option<Report>,
}

/// By a kernel's name.
#[derive(Default)]
pub(crate) struct Speed(BTreeMap<String, Advised>);

impl Speed {
    pub(crate) fn add(&mut self, code: &Code, traffic: &[Traffic]) {
        let (kernel, advised) =
            (&code.kernel, self.0.entry(code.kernel.name.to_string()).or_default());
        for (point, &traffic) in code.points.iter().zip(traffic).filter(|it| it.1.requests > 0) {
            let array = kernel.array(point.array);
            // Constants have a cache of their own.
            if !(code.is_cuda() && matches!(array.storage, Storage::Global { read_only: true, .. }))
            {
                let how = [array.storage.space() == Space::Shared, point.writes()];
                advised
                    .lines
                    .entry((place(kernel, point.site), array.name.to_string(), how))
                    .or_default()
                    .add(traffic);
            }
        }
        advised.renew_report(&kernel.name);
    }

    pub(crate) fn reports(&self) -> Vec<Report> {
        let mut all = Vec::from_iter(self.0.values());
        all.sort_by_key(|it| Reverse(it.lines.values().map(|it| it.excess()).max()));
        all.into_iter().filter_map(|it| it.report.clone()).collect()
    }
}

impl Advised {
    fn renew_report(&mut self, kernel: &str) {
        // Reading it keeps it from being printed.
        self.report.take().inspect(|outdated| _ = outdated.findings());
        let mut lines = Vec::from_iter(self.lines.iter().filter(|it| it.1.excess() > 0));
        lines.sort_by_key(|it| Reverse(it.1.excess()));
        let findings = lines.into_iter().map(|((site, array, [is_shared, writes]), traffic)| {
            let (kind, unit, help) = match is_shared {
                true => (FindingKind::BankConflict, "wavefronts", "give the lanes of a warp different banks, as by padding each row with one element"),
                false => (FindingKind::Uncoalesced, "sectors", "let neighbouring lanes touch neighbouring elements, from a multiple of 32 bytes"),
            };
            let (Traffic { requests, taken, needed }, what) = (traffic, if *writes { "writes" } else { "reads" });
            let message = format!("{what} of `{array}` take {taken} {unit} where {needed} would do");
            let mut finding = Finding::new(kind, message, vec![site.clone()]);
            (finding.severity, finding.count) = (Severity::Warning, *requests);
            finding.labels.push(format!("{:.1} {unit} for each access of a warp", *taken as f64 / *requests as f64));
            finding.help.push(Help::new(Remedy::Other, help, None));
            finding
        });
        let findings = Some(Vec::from_iter(findings)).filter(|it| !it.is_empty());
        self.report = findings.map(|it| Report::new(kernel, it).completed().printed_if_ignored(""));
    }
}
