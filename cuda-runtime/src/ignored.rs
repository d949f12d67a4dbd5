//! Tells from the machine code after a call whether the caller drops its result.

use iced_x86::{Decoder, FlowControl, InstructionInfoFactory, OpAccess, Register};

use crate::link::Link;

/// How many instructions are followed, after which the result counts as used.
const REACH: usize = 256;

/// Whether every path from the first of these return addresses overwrites the result before it reads
/// it. A function that returns it leaves the matter to its own caller.
pub(crate) fn is_ignored(link: &Link, returns: &[u64]) -> bool {
    let (mut paths, mut seen) = (Vec::from_iter(returns.first().map(|&it| (it, 0))), Vec::new());
    let mut factory = InstructionInfoFactory::new();
    while let Some((address, depth)) = paths.pop() {
        if seen.contains(&address) {
            continue;
        }
        seen.push(address);
        let (Ok(bytes), true) = (link.read(address, 15), seen.len() < REACH) else { return false };
        let instruction = Decoder::with_ip(64, &bytes, address, 0).decode();
        let mut used = factory
            .info(&instruction)
            .used_registers()
            .iter()
            .filter(|it| it.register().full_register() == Register::RAX)
            .peekable();
        if used.peek().is_some() {
            match used.all(|it| it.access() == OpAccess::Write) {
                true => continue,
                false => return false,
            }
        }
        let (next, target) =
            ((instruction.next_ip(), depth), (instruction.near_branch_target(), depth));
        match instruction.flow_control() {
            FlowControl::Next => paths.push(next),
            FlowControl::UnconditionalBranch => paths.push(target),
            FlowControl::ConditionalBranch => paths.extend([next, target]),
            FlowControl::Return => paths.extend(returns.get(depth + 1).map(|&it| (it, depth + 1))),
            _ => {}
        }
    }
    !seen.is_empty()
}
