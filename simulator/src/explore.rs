//! Runs a launch under each of its schedules.

use rustc_hash::FxHashSet;
use warpsafe_core::{Finding, FindingKind, Help, Remedy, Result, ir::ArrayId};

use crate::{
    code::Pc,
    findings::{Findings, Sighting},
    launch::Launch,
    memory::Snapshot,
    run::{Run, run},
    schedule::Schedule,
};

/// A launch of more steps gets a weak run only for its first schedule, and none for loads that only
/// wait, unless the user has asked for a number of schedules.
const SMALL: u64 = 1 << 18;

/// By default a user's kernel also gets random schedules, until it has taken so many steps.
const TINY: u64 = 1 << 16;

/// If its atomics have only a few outcomes, it gets more, up to this many steps: until the last new
/// outcome lies in the first of so many parts of its schedules.
const LITMUS: (u64, u32) = (1 << 22, 32);

/// Runs at least some `schedules` from the memory `before`, unless their findings are `enough`, and
/// leaves the result of the one to keep.
pub(crate) fn explore(
    launch: &Launch<'_>,
    before: &Snapshot<'_>,
    schedules: u32,
    enough: impl Fn(&Findings) -> bool,
) -> Result<Run> {
    let options = launch.options;
    let schedule = |number, weak| Schedule::new(number, weak, options.seed, launch.clusters());
    let mut all = run(launch, schedule(0, false), before)?;
    if !launch.is_checked {
        return Ok(all);
    }
    let is_thorough = options.schedules.is_some() || all.steps < SMALL;
    let has_weak = options.schedules.is_some() || !launch.code.kernel.of_library;
    let does_more = all.split.is_some() || launch.code.has_unpolled_lags;
    let (mut after, mut may_be_weaker) = (None, all.may_be_weaker);
    let may_add = options.schedules.is_none() && schedules > 1;
    let (mut outcomes, mut last_new) = (FxHashSet::from_iter([all.outcome]), 0);
    for (number, weak) in (0..u32::MAX).flat_map(|it| [(it, false), (it, true)]).skip(1) {
        // A trial of a fix has no budget for that.
        let is_open = launch.budget == u64::MAX
            && outcomes.len() < number as usize / 2
            && all.steps < LITMUS.0
            && number < LITMUS.1 * last_new;
        let is_due = number < schedules
            || may_add && (all.steps < TINY || is_open) && !all.findings.has_error();
        if !is_due || !all.complete || all.cost > launch.budget || enough(&all.findings) {
            break;
        }
        if weak && !(has_weak && may_be_weaker && (number == 0 && does_more || is_thorough)) {
            continue;
        }
        let after = after.get_or_insert_with(|| launch.snapshot());
        before.restore();
        let mut next = run(launch, schedule(number, weak), before)?;
        if let Some(pc) = next.split.filter(|_| weak && !launch.code.schedule_dependent)
            && !all.findings.has_error()
            && !next.findings.has_error()
        {
            compare(launch, after, pc, &mut next.findings);
        }
        if (number, weak) == (options.kept_schedule, false) {
            (*after, all.output) = (launch.snapshot(), next.output);
        }
        if outcomes.insert(next.outcome) {
            last_new = number;
        }
        all.findings.add_new(next.findings);
        (all.complete, all.limit, may_be_weaker) = (next.complete, next.limit, next.may_be_weaker);
        (all.steps, all.cost) = (all.steps + next.steps, all.cost + next.cost);
        all.has_discards |= next.has_discards;
    }
    after.inspect(Snapshot::restore);
    Ok(all)
}

/// Reports a result that differs from the `first`, though only an `activemask` has.
fn compare(launch: &Launch<'_>, first: &Snapshot<'_>, activemask: Pc, findings: &mut Findings) {
    let arrays = (0..).map(ArrayId).zip(launch.arrays.iter().zip(&launch.code.usage));
    let mut arrays = arrays
        .filter(|(_, (array, usage))| array.is_global() && usage.written && !usage.order_dependent);
    let changed = arrays.find_map(|(id, (array, _))| {
        let byte = first.first_change(&launch.buffers[array.buffer], array.range())?;
        Some(launch.location(id, (byte - array.start) as u64))
    });
    let (Some(location), site) = (changed, launch.code.site(activemask)) else { return };
    findings.add(Sighting::error(FindingKind::WarpMask, [site; 2], 1), 0, || {
        let message = format!("{location} depends on which lanes `__activemask()` finds together");
        let mut finding =
            Finding::new(FindingKind::WarpMask, message, vec![launch.code.source(site)]);
        finding.labels.push("lanes that have diverged need not have met again here".into());
        let help =
            "name the lanes in a constant mask, or in one from `__ballot_sync` before they diverge";
        finding.help.push(Help::new(Remedy::Other, help, None));
        finding.location = Some(location);
        finding
    });
}
