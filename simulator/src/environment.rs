//! Options as environment variables: reading them, and writing them for a replay.

use std::{
    env,
    num::{NonZeroU32, NonZeroU64},
    sync::{Arc, LazyLock},
};

use parking_lot::Mutex;
use warpsafe_core::{Error, Result};

use crate::{
    Simulator,
    coverage::Coverage,
    options::{DEFAULT_STEP_LIMIT, Options},
    policy::ALLOWABLE,
};

const PREFIX: &str = "WARPSAFE_SIM_";
const SEED: &str = "WARPSAFE_SIM_SEED";
const SCHEDULES: &str = "WARPSAFE_SIM_SCHEDULES";
const RESIDENT_BLOCKS: &str = "WARPSAFE_SIM_RESIDENT_BLOCKS";
const STEP_LIMIT: &str = "WARPSAFE_SIM_STEP_LIMIT";
const WARP_SIZE: &str = "WARPSAFE_SIM_WARP_SIZE";
const STARVE_BLOCKS: &str = "WARPSAFE_SIM_STARVE_BLOCKS";

const COUNT: &str = "a whole number from 1 to 4294967295";
const SWITCH: &str = "`0` or `1`";

/// Applies a variable's value, unless it makes no sense.
type Setter = fn(Simulator, &str) -> Option<Simulator>;

/// Each variable, what its value must be, and its effect.
const VARIABLES: [(&str, &str, Setter); 11] = [
    (SEED, "a whole number that fits 64 bits", |sim, value| Some(sim.seed(value.parse().ok()?))),
    (SCHEDULES, COUNT, |sim, value| Some(sim.schedules(count(value)?))),
    (RESIDENT_BLOCKS, COUNT, |sim, value| Some(sim.resident_blocks(count(value)?))),
    (STEP_LIMIT, "a positive whole number that fits 64 bits", |sim, value| {
        Some(sim.step_limit(value.parse::<NonZeroU64>().ok()?.get()))
    }),
    (WARP_SIZE, "4, 8, 16, 32 or 64", |sim, value| {
        Some(sim.warp_size(count(value).filter(|it| matches!(it, 4 | 8 | 16 | 32 | 64))?))
    }),
    (STARVE_BLOCKS, SWITCH, |sim, value| Some(sim.starve_blocks(switch(value)?))),
    ("WARPSAFE_SIM_DENY_WARNINGS", SWITCH, |sim, value| Some(sim.deny_warnings(switch(value)?))),
    ("WARPSAFE_SIM_TRY_FIXES", SWITCH, |sim, value| Some(sim.try_fixes(switch(value)?))),
    ("WARPSAFE_SIM_SPEED_ADVICE", SWITCH, |sim, value| Some(sim.speed_advice(switch(value)?))),
    ("WARPSAFE_SIM_COVERAGE", SWITCH, |mut sim, value| {
        // Each test has a device of its own, and a line is covered if any of them reaches it.
        static PROCESS: LazyLock<Arc<Mutex<Coverage>>> = LazyLock::new(Arc::default);
        sim.coverage = PROCESS.clone();
        Some(sim.coverage(switch(value)?))
    }),
    (
        "WARPSAFE_SIM_ALLOW",
        "`kind:kernel:line:reason` or `kind:kernel:file:line:reason`, with `;` between entries \
         and a kind of `shared-race`, `global-race` or `uninit-read`",
        |sim, value| value.split(';').filter(|entry| !entry.trim().is_empty()).try_fold(sim, allow),
    ),
];

fn count(value: &str) -> Option<u32> {
    value.parse().ok().map(NonZeroU32::get)
}

fn switch(value: &str) -> Option<bool> {
    match value {
        "0" | "false" => Some(false),
        "1" | "true" => Some(true),
        _ => None,
    }
}

fn allow(simulator: Simulator, entry: &str) -> Option<Simulator> {
    let parts = Vec::from_iter(entry.split(':'));
    let kind = ALLOWABLE.into_iter().find(|known| known.name() == parts[0].trim())?;
    // Both a C++ name and the reason may have colons of their own.
    let (at, line) = (2..parts.len()).find_map(|at| Some((at, count(parts[at].trim())?)))?;
    let (place, reason) = (parts[1..at].join(":"), parts[at + 1..].join(":"));
    // The kernel's name ends at the first colon that stands alone.
    let (kernel, file) = match place.replace("::", "__").find(':') {
        Some(end) => (&place[..end], Some(place[end + 1..].trim().into())),
        None => (&*place, None),
    };
    simulator.add_allowance(kind, kernel.trim(), (file, line), &reason).ok()
}

impl Simulator {
    /// The default simulator, with the options that the environment sets. This is the one that
    /// `default_device` opens.
    ///
    /// | `WARPSAFE_SIM_` and | Sets |
    /// |---|---|
    /// | `SEED` | [`seed`](Self::seed) |
    /// | `SCHEDULES` | [`schedules`](Self::schedules) |
    /// | `RESIDENT_BLOCKS` | [`resident_blocks`](Self::resident_blocks) |
    /// | `STEP_LIMIT` | [`step_limit`](Self::step_limit) |
    /// | `WARP_SIZE` | [`warp_size`](Self::warp_size) |
    /// | `STARVE_BLOCKS`, `0` or `1` | [`starve_blocks`](Self::starve_blocks) |
    /// | `DENY_WARNINGS`, `0` or `1` | [`deny_warnings`](Self::deny_warnings) |
    /// | `TRY_FIXES`, `0` or `1` | [`try_fixes`](Self::try_fixes) |
    /// | `COVERAGE`, `0` or `1` | [`coverage`](Self::coverage), summed over the process |
    /// | `SPEED_ADVICE`, `0` or `1` | [`speed_advice`](Self::speed_advice) |
    /// | `ALLOW`, `kind:kernel:line:reason;…` | [`allow`](Self::allow), or with `file:line` [`allow_in`](Self::allow_in) |
    ///
    /// # Errors
    ///
    /// [`Error::InvalidOption`] for a value that makes no sense, or an unknown name with that
    /// prefix. An empty variable counts as unset.
    pub fn from_env() -> Result<Self> {
        env::vars_os().try_fold(Self::default(), |simulator, (name, value)| {
            let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
            if !name.starts_with(PREFIX) || value.is_empty() {
                return Ok(simulator);
            }
            let Some(&(name, expected, set)) = VARIABLES.iter().find(|known| known.0 == name)
            else {
                return Err(Error::InvalidOption {
                    name: "the name of a simulator option",
                    value: name.into(),
                    expected: "`WARPSAFE_SIM_` and one of `SEED`, `SCHEDULES`, `RESIDENT_BLOCKS`, \
                               `STEP_LIMIT`, `DENY_WARNINGS`, `TRY_FIXES`, `COVERAGE`, \
                               `SPEED_ADVICE` and `ALLOW`",
                });
            };
            set(simulator, value.trim()).ok_or_else(|| Error::InvalidOption {
                name,
                value: value.into(),
                expected,
            })
        })
    }
}

/// The settings under which a launch with this many `schedules` runs as it did: as variables, or
/// `in_words` that fit any front end.
pub(crate) fn replay(options: Options, schedules: u32, in_words: bool) -> Vec<(String, String)> {
    let mut settings = vec![
        (SEED, options.seed),
        (SCHEDULES, schedules.into()),
        (RESIDENT_BLOCKS, options.resident_blocks.into()),
    ];
    if options.step_limit != DEFAULT_STEP_LIMIT {
        settings.push((STEP_LIMIT, options.step_limit));
    }
    if options.warp_size != Options::default().warp_size {
        settings.push((WARP_SIZE, options.warp_size.into()));
    }
    settings.extend(options.starves_blocks.then_some((STARVE_BLOCKS, 1)));
    let name = |variable: &str| match in_words {
        true => variable[PREFIX.len()..].to_lowercase().replace('_', " "),
        false => variable.into(),
    };
    let backend = (!in_words).then(|| ("WARPSAFE_BACKEND".into(), "sim".into()));
    let settings =
        settings.into_iter().map(|(variable, value)| (name(variable), value.to_string()));
    backend.into_iter().chain(settings).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_allowance_may_have_colons_in_its_kernel_and_its_reason() {
        let parsed = allow(Simulator::default(), "global-race:dsp::scale:12:see 3:4").unwrap();
        let direct = Simulator::default()
            .allow(warpsafe_core::FindingKind::GlobalRace, "dsp::scale", 12, "see 3:4")
            .unwrap();
        assert_eq!(format!("{parsed:?}"), format!("{direct:?}"));
    }
}
