//! Looks for a change that removes a race, by making it in the IR and running the launch again.

mod barrier;
mod layout;
mod ordering;
mod trial;
mod waits;

use barrier::Barrier;
use layout::Layout;
use ordering::Strengthening;
use rustc_hash::FxHashSet;
use trial::{Outcome, Trials};
use warpsafe_core::{Finding, FindingKind, Help, Severity, SourceSite, ThreadId, ir::WARP_SIZE};

use crate::{
    exec::Missing,
    findings::{Identity, STALE, identity, is_race},
    launch::Launch,
    memory::{Buffers, Snapshot},
    run::Run,
};

/// An ordering can hold by the luck of one schedule, so it has to hold under at least this many.
const ORDERING_SCHEDULES: u32 = 4;

const CUT_SHORT: &str = "the search for a fix was cut short; a smaller launch gets a longer one";

/// Steps that remove a race, and the findings that remain after them.
struct Fix {
    help: Vec<Help>,
    remaining: FxHashSet<Identity>,
}

/// Gives the races a fix where one is found, and drops the uninitialised reads that it removes too.
/// Memory is left as it is.
pub(crate) fn search(
    launch: &Launch<'_>,
    before: &Snapshot<'_>,
    buffers: &Buffers,
    (schedules, run): (u32, &Run),
    findings: &mut Vec<Finding>,
) {
    let is_open = |finding: &Finding| {
        let is_early =
            finding.sites.len() == 2 && Missing::of(finding) == Some(Missing::ProductWait);
        (is_race(finding.kind) || is_early)
            && finding.severity == Severity::Error
            && !finding.help[0].tried
    };
    if !findings.iter().any(is_open) {
        return;
    }
    let after = launch.snapshot();
    let layout = Layout::new(&launch.code.kernel);
    let mut trials = Trials::new(launch, before, buffers, run, findings);
    let patient = schedules.max(ORDERING_SCHEDULES);
    let [width, height, _] = layout.kernel.block_size;
    let warp = |ThreadId { thread: [x, y, z], .. }| ((z * height + y) * width + x) / WARP_SIZE;
    let identities = Vec::from_iter(findings.iter().map(identity));
    let mut effects = vec![false; findings.len()];
    for position in 0..findings.len() {
        let race = &findings[position];
        if !is_open(race) {
            continue;
        }
        if !trials.spend(1) {
            findings[position].notes.push(CUT_SHORT.into());
            continue;
        }
        let [one, other] = [0, 1].map(|n| race.actors[n].thread);
        let (near, far) = match one.block == other.block {
            true => (barrier::within_block(&layout, race, warp(one) == warp(other)), Vec::new()),
            false => (Vec::new(), barrier::around_atomics(&layout, race)),
        };
        let fix = with_waits(&layout, &mut trials, race, schedules)
            .or_else(|| with_barriers(&layout, &mut trials, race, schedules, near))
            .or_else(|| with_orderings(&layout, &mut trials, race, patient))
            .or_else(|| with_barriers(&layout, &mut trials, race, patient, far));
        let Some(Fix { mut help, remaining }) = fix else {
            if trials.ran_out() {
                findings[position].notes.push(CUT_SHORT.into());
            }
            continue;
        };
        help.iter_mut().for_each(|step| step.tried = true);
        let mut lines = Vec::new();
        for (n, finding) in
            findings.iter_mut().enumerate().filter(|it| !remaining.contains(&identities[it.0]))
        {
            // One change that removes two races is better than one for each.
            let superseded =
                is_race(finding.kind) && finding.help[0].tried && finding.help.len() >= help.len();
            if is_open(finding) || superseded {
                finding.help = help.clone();
            } else if finding.kind == FindingKind::UninitRead
                && !finding.help.iter().any(|it| it.tried)
                && !std::mem::replace(&mut effects[n], true)
            {
                lines.push(name_line(&finding.sites[finding.sites.len() - 1], finding));
            }
        }
        if let Some(line) = lines.first() {
            let note = format!("so a value is used before it is written, as on {line}");
            findings[position].notes.push(note);
        }
    }
    let mut effects = effects.into_iter();
    findings.retain(|_| effects.next() == Some(false));
    after.restore();
}

fn with_waits(
    layout: &Layout<'_>,
    trials: &mut Trials<'_>,
    race: &Finding,
    schedules: u32,
) -> Option<Fix> {
    waits::candidates(layout.kernel, race).into_iter().find_map(|addition| {
        let Outcome { remaining, .. } =
            trials.run(race, schedules, || addition.apply(layout.kernel))?;
        Some(Fix { help: vec![addition.help(race)], remaining })
    })
}

fn with_barriers(
    layout: &Layout<'_>,
    trials: &mut Trials<'_>,
    race: &Finding,
    schedules: u32,
    candidates: Vec<Vec<Barrier>>,
) -> Option<Fix> {
    let mut second_best = None;
    for barriers in candidates {
        let outcome = trials.run(race, schedules, || Barrier::insert(layout, &barriers));
        let Some(Outcome { remaining, exits_early }) = outcome else { continue };
        let mut fix = Fix { help: Barrier::help(layout, &barriers, race), remaining };
        if !exits_early {
            return Some(fix);
        }
        if let Some(last) = fix.help.last_mut() {
            last.message += "\nsome threads exit before it; better to let them skip only the work";
        }
        second_best.get_or_insert(fix);
    }
    second_best
}

/// Strengthens every atomic and fence, and then takes back each step that is not needed.
fn with_orderings(
    layout: &Layout<'_>,
    trials: &mut Trials<'_>,
    race: &Finding,
    schedules: u32,
) -> Option<Fix> {
    let kernel = layout.kernel;
    let mut attempt = |steps: &[Strengthening]| match steps {
        [] => None,
        _ => trials
            .run(race, schedules, || Strengthening::apply(kernel, steps))
            .map(|it| it.remaining),
    };
    let mut steps =
        Strengthening::all(kernel, race.notes.iter().any(|note| note.starts_with(STALE)));
    let mut remaining = attempt(&steps)?;
    for position in (0..steps.len()).rev() {
        let step = steps.remove(position);
        match attempt(&steps) {
            Some(findings) => remaining = findings,
            None => steps.insert(position, step),
        }
    }
    // A list that was not pared down to the end would blame atomics that are right.
    (!trials.ran_out()).then(|| Fix { help: Strengthening::help(kernel, &steps, race), remaining })
}

/// A line as a report about `race` names it.
fn name_line(site: &SourceSite, race: &Finding) -> String {
    match race.sites.iter().all(|own| own.file == site.file) {
        true => format!("line {}", site.line),
        false => format!("line {} of {}", site.line, site.file),
    }
}

/// The end of the message of step `n` of a fix with this many `steps`.
fn verdict(n: usize, steps: usize) -> &'static str {
    match (steps, n + 1 == steps) {
        (1, _) => "removes this race",
        (_, false) => "is one part of the fix",
        (_, true) => "completes the fix, which removes this race",
    }
}
