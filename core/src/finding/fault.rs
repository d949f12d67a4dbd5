//! Failed checks.

use serde::Serialize;

use super::FindingKind;
use crate::{error::shown_index, ir::CheckKind};

/// Why a thread stopped, with the numbers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, thiserror::Error)]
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
    #[error("{message}")]
    Assertion { message: String },
}

/// No memory lies at a small address, which is an offset from a null pointer.
fn null_note(address: u64) -> &'static str {
    if address < 1 << 20 { ": it comes from a null pointer" } else { "" }
}

impl Fault {
    /// The meaning of a failed [`Check`](crate::ir::Op::Check).
    pub fn of_check(kind: &CheckKind, [first, second]: [u64; 2]) -> Self {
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
            Self::OutsideMask { .. } => FindingKind::WarpMask,
            _ => FindingKind::Fault,
        }
    }
}
