//! Forward jumps. `if`, `match`, `break`, `continue` and `return` are all jumps to a label.

use super::{Node, Tracer, shapes::UNLIKE};
use crate::ir::{BlockId, InstBuilder, Op, Operand, Terminator};

/// Calls nest no deeper, so that recursion is an error and not a stack overflow.
const DEEPEST_CALL: usize = 48;

/// A point further on that threads jump to, each with a value.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LabelId(usize);

/// A block that waits to hear where its label is.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Edge {
    Jump(BlockId),
    /// The side of a branch that is taken when its condition fails. It carries no value.
    Otherwise(BlockId),
}

impl Edge {
    pub(super) fn block(self) -> BlockId {
        let (Self::Jump(block) | Self::Otherwise(block)) = self;
        block
    }
}

impl Tracer {
    pub(crate) fn label(&mut self) -> LabelId {
        self.labels.push(Default::default());
        LabelId(self.labels.len() - 1)
    }

    pub(crate) fn jump(&mut self, label: LabelId, value: Node) {
        if let Some(block) = self.close_block(Terminator::Exit) {
            self.wait(label, Edge::Jump(block), value);
        }
    }

    fn wait(&mut self, label: LabelId, edge: Edge, value: Node) {
        if let Some(edges) = self.labels.get_mut(label.0) {
            edges.push((edge, value));
        }
    }

    /// Jumps unless `condition` holds, and says whether any thread can stay.
    pub(crate) fn jump_unless(&mut self, label: LabelId, condition: Operand) -> bool {
        match condition {
            Operand::Const(constant) if constant.bits == 0 => self.jump(label, Node::unit()),
            Operand::Const(_) => {}
            Operand::Reg(reg) => {
                let next = BlockId(self.code.blocks.len() as u32);
                let branch = Terminator::Branch { condition, yes: next, no: next };
                if let Some(block) = self.close_block(branch) {
                    self.conditions.push(reg);
                    self.wait(label, Edge::Otherwise(block), Node::unit());
                    self.open_block();
                }
            }
        }
        self.alive()
    }

    /// `if condition { yes } else { no }`, with no value.
    pub(crate) fn either(
        &mut self,
        condition: Operand,
        yes: impl FnOnce(&mut Self),
        no: impl FnOnce(&mut Self),
    ) -> Node {
        let (otherwise, end) = (self.label(), self.label());
        self.jump_unless(otherwise, condition);
        yes(self);
        self.jump(end, Node::unit());
        self.arrive(otherwise);
        no(self);
        self.arrive(end)
    }

    /// Puts the label here and gives the value that threads bring. Those that are already here
    /// bring `()`. The label can then be used again.
    pub(crate) fn arrive(&mut self, label: LabelId) -> Node {
        if self.alive() {
            self.jump(label, Node::unit());
        }
        let Some(waiting) = self.labels.get_mut(label.0) else { return Node::Never };
        if waiting.is_empty() || self.error.is_some() {
            waiting.clear();
            return Node::Never;
        }
        // Straight-line code stays in one block, where its accesses can be merged.
        if let [(Edge::Jump(only), _)] = waiting[..]
            && only.0 as usize == self.code.blocks.len() - 1
        {
            self.current = Some(only);
            return waiting.pop().map_or(Node::Never, |(_, value)| value);
        }
        let (edges, mut values): (Vec<_>, Vec<_>) = waiting.drain(..).unzip();
        let agree = values.iter().all(|value| *value == values[0]);
        let blocks: Vec<_> = edges.iter().map(|edge| edge.block()).collect();
        let mut alike = None;
        for in_bytes in [false, true] {
            if agree || alike.is_some() {
                break;
            }
            for (block, value) in blocks.iter().zip(&mut values) {
                self.current = Some(*block);
                *value = self.canonical(value, in_bytes);
            }
            if self.error.is_some() {
                self.current = None;
                return Node::Never;
            }
            alike = self.alike(&values);
        }
        let here = self.open_block();
        for (edge, block) in edges.iter().zip(&blocks) {
            match (edge, &mut self.code.blocks[block.0 as usize].terminator) {
                (Edge::Otherwise(_), Terminator::Branch { no, .. }) => *no = here,
                (_, terminator) => *terminator = Terminator::Jump(here),
            }
        }
        if agree {
            return values.swap_remove(0);
        }
        let Some(values) = alike else { return self.refuse(UNLIKE) };
        self.merge(&values, |tracer, candidates| {
            let dst = tracer.register(tracer.type_of(candidates[0]));
            for (&block, &src) in blocks.iter().zip(candidates) {
                tracer.emit_in(block, Op::Move { dst, src });
            }
            let max = candidates.iter().map(|&candidate| tracer.max(candidate)).max();
            tracer.bounded(dst.into(), max)
        })
    }

    /// Starts a call at the current line.
    pub(crate) fn enter(&mut self) {
        if self.calls.len() >= DEEPEST_CALL {
            self.refuse("calls are inlined, so they cannot recurse; write a loop");
        }
        let caller = match self.loc {
            Some(_) if !self.pinned => Some(self.site()),
            _ => self.calls.last().and_then(|call| call.1),
        };
        self.calls.push((self.loc, caller));
    }

    /// Ends a call, back at the line that made it.
    pub(crate) fn leave(&mut self) {
        if let Some((loc, _)) = self.calls.pop() {
            self.loc = loc;
        }
    }
}
