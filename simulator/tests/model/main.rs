//! The simulator's memory model, held against the PTX ISA's rules and against other detectors,
//! and its own use of atomics.

mod barriers;
#[allow(dead_code, reason = "the engine's tests use the rest")]
#[path = "../engine/build.rs"]
mod build;
mod interleavings;
mod litmus;
mod lock_free;
mod loops;

/// How many seeded programs to try: `WARPSAFE_MODEL_PROGRAMS`, or a quick sample.
fn programs(sample: u64) -> u64 {
    std::env::var("WARPSAFE_MODEL_PROGRAMS")
        .map_or(sample, |count| count.parse().expect("WARPSAFE_MODEL_PROGRAMS is a number"))
}
