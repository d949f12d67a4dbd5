//! The options that decide how a launch runs.

use warpsafe_core::ir::WARP_SIZE;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Options {
    pub(crate) resident_blocks: u32,
    pub(crate) warp_size: u32,
    pub(crate) starves_blocks: bool,
    pub(crate) seed: u64,
    pub(crate) schedules: Option<u32>,
    pub(crate) kept_schedule: u32,
    pub(crate) step_limit: u64,
    pub(crate) coverage: bool,
    pub(crate) speed_advice: bool,
    pub(crate) buffer_limit: u64,
    pub(crate) is_second_build: bool,
}

pub(crate) const DEFAULT_STEP_LIMIT: u64 = 1_000_000_000;

impl Default for Options {
    fn default() -> Self {
        Self {
            resident_blocks: 64,
            warp_size: WARP_SIZE,
            starves_blocks: false,
            seed: 0,
            schedules: None,
            kept_schedule: 0,
            step_limit: DEFAULT_STEP_LIMIT,
            coverage: false,
            speed_advice: false,
            buffer_limit: 16 << 30,
            is_second_build: false,
        }
    }
}
