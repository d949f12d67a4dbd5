//! Failed checks.

use serde::{Deserialize, Serialize};

use super::FindingKind;
use crate::{error::shown_index, ir::CheckKind};

/// Why a thread stopped, with the numbers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
#[allow(missing_docs, reason = "the message of each variant describes it")]
pub enum Fault {
    #[error("index {} is outside 0..{len}", shown_index(*.index))]
    IndexOutOfBounds { index: u64, len: u64 },
    #[error("a range ends at {end}, outside 0..={len}")]
    RangeOutOfBounds { end: u64, len: u64 },
    #[error("range {start}..{end} runs backwards")]
    RangeBackwards { start: u64, end: u64 },
    #[error("address {address:#x} lies in no buffer or array{}", null_note(*.address))]
    WildAddress { address: u64 },
    #[error("{size} bytes that start {excess} past a multiple of {size} are not aligned")]
    Misaligned { excess: u64, size: u64 },
    #[error("division by zero")]
    DivisionByZero,
    #[error("division of the smallest integer by -1 overflows")]
    DivisionOverflow,
    #[error("lane {lane} is not in its own warp mask {mask:#010x}")]
    OutsideMask { lane: u32, mask: u32 },
    #[error(
        "a value is used that a shuffle read from a lane which has returned, does not exist or is outside the mask"
    )]
    AbsentLane,
    #[error("only {arrived} of a block's {threads} threads make a call that needs them all")]
    MissingThreads { arrived: u64, threads: u64 },
    #[error("only the lanes {mask:#010x} make a call that needs all 32 of a warp together")]
    MissingLanes { mask: u32 },
    #[error("{message}")]
    Assertion { message: String },
}

/// No memory lies at a small address, which is an offset from a null pointer.
fn null_note(address: u64) -> &'static str {
    if address < 1 << 20 { ": it comes from a null pointer" } else { "" }
}

impl Fault {
    /// The meaning of a failed [`Check`](crate::ir::Op::Check), given the bits of what it
    /// [reports](CheckKind::reported).
    pub fn of_check(kind: &CheckKind, values: impl AsRef<[u64]>) -> Self {
        let values = values.as_ref();
        let [first, second] = [0, 1].map(|at| values.get(at).copied().unwrap_or(0));
        match kind {
            CheckKind::Index => Self::IndexOutOfBounds { index: first, len: second },
            CheckKind::RangeEnd => Self::RangeOutOfBounds { end: first, len: second },
            CheckKind::RangeOrder => Self::RangeBackwards { start: first, end: second },
            CheckKind::DivisionByZero => Self::DivisionByZero,
            CheckKind::DivisionOverflow => Self::DivisionOverflow,
            CheckKind::WarpMask => Self::OutsideMask { lane: first as u32, mask: second as u32 },
            CheckKind::Address => Self::WildAddress { address: first },
            CheckKind::Alignment => {
                Self::Misaligned { excess: first % second.max(1), size: second }
            }
            CheckKind::Assertion(message) => Self::Assertion { message: message.to_string() },
            CheckKind::Formatted { written, text, values: wanted } => {
                let message = values.get(..wanted.len()).map(|values| text.call(values));
                Self::Assertion { message: message.unwrap_or_else(|| written.to_string()) }
            }
            CheckKind::AbsentLane => Self::AbsentLane,
            CheckKind::WholeBlock => Self::MissingThreads { arrived: first, threads: second },
            CheckKind::WholeWarp => Self::MissingLanes { mask: first as u32 },
            _ => Self::Assertion { message: format!("a check of kind {kind:?} failed") },
        }
    }

    /// The kind of finding that this is.
    pub fn kind(&self) -> FindingKind {
        match self {
            Self::IndexOutOfBounds { .. }
            | Self::RangeOutOfBounds { .. }
            | Self::WildAddress { .. }
            | Self::RangeBackwards { .. } => FindingKind::OutOfBounds,
            Self::Misaligned { .. } => FindingKind::Misaligned,
            Self::OutsideMask { .. } | Self::MissingLanes { .. } => FindingKind::WarpMask,
            Self::AbsentLane => FindingKind::UninitRead,
            Self::MissingThreads { .. } => FindingKind::BarrierDivergence,
            _ => FindingKind::Fault,
        }
    }
}
