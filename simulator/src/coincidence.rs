//! Tells writes that agree by design from those that agree only because an input is filled with one
//! value, by running the launch again with other values there.

use std::sync::Arc;

use warpsafe_core::{Result, ir::ArrayId};

use crate::{
    code::inputs_of_writes,
    explore::explore,
    findings::Findings,
    launch::Launch,
    memory::{Memory, Snapshot, Value},
};

/// How many inputs are varied, each by itself.
const MOST_INPUTS: usize = 8;

/// What takes the place of the element with an index, a size and some bits. It cannot be known
/// whether they are a count, an index, a flag or a float.
const PATTERNS: [fn(usize, usize, u64) -> u64; 3] = [
    |index, _, bits| bits.wrapping_add(index as u64 + 1),
    |index, _, bits| if index % 2 == 1 { bits } else { u64::from(bits == 0) },
    |index, size, _| {
        let number = (index + 1) as f64 * if index % 2 == 1 { -1.25 } else { 1.25 };
        if size == 8 {
            number.to_bits()
        } else {
            u64::from((number as f32).to_bits()) >> (32 - 8 * size)
        }
    },
];

/// Makes errors of the warnings of equal writes that other inputs turn into different writes.
pub(crate) fn expose(
    launch: &Launch<'_>,
    before: &Snapshot<'_>,
    (schedules, steps): (u32, u64),
    findings: &mut Findings,
) -> Result<()> {
    let sites = findings.sites_of_equal_writes();
    if sites.is_empty() {
        return Ok(());
    }
    let (kernel, after) = (&launch.code.kernel, launch.snapshot());
    before.restore();
    let inputs = (0..).map(ArrayId).zip(&launch.arrays).zip(inputs_of_writes(kernel, &sites));
    let uniform = inputs.filter(|&((id, array), is_input)| {
        let period = kernel.array(id).element_size.max(1) as usize;
        is_input
            && array.is_global()
            && !launch.code.usage[id.0 as usize].order_dependent
            && launch.buffers[array.buffer].repeats(array.range(), period)
    });
    for ((id, array), _) in Vec::from_iter(uniform.take(MOST_INPUTS)) {
        let size = 1 << (kernel.array(id).element_size | array.start as u64 | 8).trailing_zeros();
        for pattern in PATTERNS {
            if findings.sites_of_equal_writes().is_empty() {
                break;
            }
            before.restore();
            // Other launches may be reading the buffer.
            let (original, mut varied) = (&launch.buffers[array.buffer], launch.within(steps));
            let copy = Memory::new(original.len())?;
            copy.copy(0, original, 0..original.len())?;
            for (index, byte) in array.range().step_by(size).enumerate() {
                let bits = pattern(index, size, copy.load(byte, size).bits);
                copy.store(byte, size, Value::defined(bits));
            }
            varied.buffers[array.buffer] = Arc::new(copy);
            let found = explore(&varied, &varied.snapshot(), schedules, |_| false)?.findings;
            findings.confirm(&found, &kernel.array(id).name);
        }
    }
    after.restore();
    Ok(())
}
