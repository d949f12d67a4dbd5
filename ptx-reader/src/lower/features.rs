//! The features of CUDA that the simulator lacks, by the words that show them in PTX.

use crate::syntax::{Instruction, Term};

pub(super) const GRID_SYNCHRONISATION: &str = "grid synchronisation";

pub(super) const LARGE_TILES: &str = "tiles of more than 32 threads";

/// Each with the starts of its opcodes, modifiers, special registers and functions.
const LACKING: [(&str, &str); 12] = [
    (GRID_SYNCHRONISATION, "%envreg cudaCG"),
    (
        "thread block clusters",
        "cluster shared::cluster mapa getctarank %cluster %ncluster %is_explicit_cluster",
    ),
    (LARGE_TILES, "%reserved_smem"),
    ("bulk copies", "bulk tensormap proxy"),
    ("asynchronous barriers", "mbarrier"),
    ("tensor cores", "mma wmma wgmma tcgen05 ldmatrix stmatrix movmatrix"),
    ("textures or surfaces", "tex tld4 txq suld sust sured suq"),
    ("dynamic parallelism", "cudaLaunch cudaGetParameterBuffer __cudaCDP"),
    ("the device's heap", "malloc free"),
    ("`alloca`", "alloca stacksave stackrestore"),
    ("floats of 8 bits or fewer", "e4m3 e5m2 e2m1 e2m3 e3m2 ue8m0"),
    ("128-bit registers", "b128"),
];

/// The feature that an instruction belongs to, if it is one that we lack.
pub(super) fn lacking(instruction: &Instruction<'_>) -> Option<&'static str> {
    let operands = instruction.operands.iter().flatten().filter_map(|term| match *term {
        Term::Name(name) if instruction.opcode == "call" || name.starts_with('%') => Some(name),
        _ => None,
    });
    let words = instruction.modifiers.iter().copied().chain([instruction.opcode]).chain(operands);
    let shows = |start: &str| words.clone().any(|word| word.starts_with(start));
    LACKING.iter().find(|(_, starts)| starts.split(' ').any(shows)).map(|feature| feature.0)
}

pub(super) fn lacks(feature: &str) -> String {
    format!("it uses {feature}, which the simulator lacks")
}
