//! The features of CUDA that the simulator lacks, by the words that show them in PTX.

use crate::syntax::{Instruction, Term};

/// Each with the starts of its opcodes, modifiers, special registers and functions.
const LACKING: [(&str, &str); 8] = [
    ("the older kind of grid synchronisation", "cudaCG"),
    (
        "Blackwell's tensor cores or cluster launch control",
        "tcgen05 clusterlaunchcontrol block_scale cta_group",
    ),
    ("sparse products", "sp::"),
    ("tensor maps that are not tiled", "im2col tile::"),
    ("mipmaps, cubemaps or gathers of textures", "cube acube level grad tld4 2dms"),
    ("dynamic parallelism", "cudaLaunch cudaGetParameterBuffer __cudaCDP"),
    ("floats of fewer than 8 bits", "e2m1 e2m3 e3m2 ue8m0"),
    ("128-bit registers", "b128"),
];

/// The feature that an instruction belongs to, if it is one that we lack.
pub(super) fn lacking(instruction: &Instruction<'_>) -> Option<&'static str> {
    let operands = instruction.operands.iter().flatten().filter_map(|term| match *term {
        Term::Name(name) if instruction.opcode == "call" || name.starts_with('%') => Some(name),
        _ => None,
    });
    let words = instruction.modifiers.iter().copied().chain([instruction.opcode]).chain(operands);
    let words = words.map(|word| if word == "sp" { "sp::" } else { word });
    let shows = |start: &str| words.clone().any(|word| word.starts_with(start));
    LACKING.iter().find(|(_, starts)| starts.split(' ').any(shows)).map(|feature| feature.0)
}

pub(super) fn lacks(feature: &str) -> String {
    format!("it uses {feature}, which the simulator lacks")
}
