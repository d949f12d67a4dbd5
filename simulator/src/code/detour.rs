//! Branches that only choose values, as those inside `sinf` do. One on an undefined value is no use
//! of it: it makes those values undefined, as a select would.

use warpsafe_core::ir::{Space, Type};

use super::{Action, Code, Foreign, Pc, Register, Step};

/// The most steps between such a branch and the place where its sides meet.
const LONGEST: Pc = 4096;

/// The sides of a branch.
pub(crate) struct Detour {
    /// Where they meet.
    pub(crate) end: Pc,
    /// What either may write.
    pub(crate) results: Vec<(Register, Type)>,
}

impl Code {
    /// The sides of the branch at `start`, if they have no effect but on registers.
    pub(crate) fn detour(&self, start: Pc) -> Option<Detour> {
        let (mut end, mut results, mut pc) = (start + 1, Vec::new(), start);
        // The toolkit reduces a large angle in a local array, by a table of its own.
        let (mut stores, mut reads_table) = (false, false);
        while pc < end {
            let targets = match &self.steps[pc as usize] {
                &Step::Jump(to) => [to; 2],
                &Step::Branch { yes, no, .. } => [yes, no],
                step => {
                    match step {
                        Step::Compute(it) => results.push((it.dst, it.ty)),
                        &Step::Argument { dst, .. } => results.push((dst, Type::U64)),
                        &Step::Special { dst, .. } => results.push((dst, Type::U32)),
                        Step::Foreign(it) => match **it {
                            Foreign::Compute { dst, ty, .. }
                            | Foreign::Quotient { dst, ty, .. } => results.push((dst, ty)),
                            _ => return None,
                        },
                        Step::Access(it) => {
                            let array = self.kernel.array(self.points[it.point as usize].array);
                            reads_table |= array.name.starts_with("__cudart_");
                            match &it.action {
                                Action::Load(dsts) => {
                                    results.extend(dsts.iter().map(|&dst| (dst, it.ty)))
                                }
                                Action::Store(..) if array.storage.space() == Space::Local => {
                                    stores = true
                                }
                                _ => return None,
                            }
                        }
                        _ => return None,
                    }
                    [end; 2]
                }
            };
            (end, pc) = (end.max(targets[0]).max(targets[1]), pc + 1);
            if targets.iter().any(|&to| to <= start) || end - start > LONGEST {
                return None;
            }
        }
        results.sort_unstable_by_key(|&(register, ty)| (register, !ty.mask()));
        results.dedup_by_key(|it| it.0);
        (reads_table || !stores).then_some(Detour { end, results })
    }
}
