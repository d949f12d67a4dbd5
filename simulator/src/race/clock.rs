//! Vector clocks that share their structure.
//!
//! Along a chain of releases, each block knows of all the blocks before it. Flat clocks would make
//! that quadratic. These are persistent Patricia trees: a copy is free, and a join skips the parts
//! that both sides share.

use std::{cell::Cell, rc::Rc};

use warpsafe_core::ir::{Proxy, Restriction};

thread_local! {
    static JOINED: Cell<u64> = const { Cell::new(0) };
}

/// How many pairs of nodes this host thread has joined since it last asked. That can far outweigh
/// the steps that caused it.
pub(crate) fn take_joined() -> u64 {
    JOINED.take()
}

/// A block's count of its synchronising steps.
pub(crate) type Time = u32;

/// Some threads of one block.
#[derive(Clone, Copy)]
pub(super) enum Who {
    Block,
    Warp(usize),
    Thread(usize),
    /// In place of threads: the clock of what a proxy can see.
    Proxy(Proxy),
    /// The same of what is known only with a restriction.
    Restricted(Restriction),
}

const PROXIES: [Proxy; 4] = [Proxy::Shared, Proxy::Global, Proxy::TensorMap, Proxy::ReleasedMap];
const RESTRICTIONS: [Restriction; 3] =
    [Restriction::Barriers, Restriction::OwnShared, Restriction::Shared];

pub(super) fn key(block: u32, who: Who) -> u64 {
    let threads = match who {
        Who::Block => 0,
        Who::Proxy(proxy) => 1 << 29 | proxy as u64,
        Who::Restricted(restriction) => 1 << 28 | restriction as u64,
        Who::Warp(warp) => 1 << 30 | warp as u64,
        Who::Thread(thread) => 1 << 31 | thread as u64,
    };
    u64::from(block) << 32 | threads
}

/// For some threads, a time before which all their accesses are known to have happened.
#[derive(Clone, Default)]
pub(crate) struct Clock(Option<Rc<Node>>);

struct Node {
    /// The bits that all keys below have in common; the others are 0.
    prefix: u64,
    /// The highest bit in which they differ, or 0 in a leaf.
    bit: u64,
    body: Body,
}

enum Body {
    Leaf(Time),
    /// The leaf of a [`Who::Proxy`] or a [`Who::Restricted`].
    Nested(Rc<Node>),
    Fork([Rc<Node>; 2]),
}

/// The bits of `key` above `bit`.
fn above(key: u64, bit: u64) -> u64 {
    key & !(bit | (bit - 1))
}

/// Gives one of its arguments whenever that holds the whole result, which keeps trees shared.
fn join(a: &Rc<Node>, b: &Rc<Node>) -> Rc<Node> {
    if Rc::ptr_eq(a, b) {
        return a.clone();
    }
    if a.bit < b.bit {
        return join(b, a);
    }
    JOINED.set(JOINED.get() + 1);
    let children = match (&a.body, &b.body) {
        (Body::Leaf(x), Body::Leaf(y)) if a.prefix == b.prefix => {
            return if x > y { a } else { b }.clone();
        }
        (Body::Fork(x), Body::Fork(y)) if (a.prefix, a.bit) == (b.prefix, b.bit) => {
            [join(&x[0], &y[0]), join(&x[1], &y[1])]
        }
        (Body::Fork(children), _) if above(b.prefix, a.bit) == a.prefix => {
            let (mut children, side) = (children.clone(), usize::from(b.prefix & a.bit != 0));
            children[side] = join(&children[side], b);
            children
        }
        (Body::Nested(x), Body::Nested(y)) if a.prefix == b.prefix => {
            let all = join(x, y);
            let same = [(b, y), (a, x)].into_iter().find(|it| Rc::ptr_eq(it.1, &all));
            let new = || Rc::new(Node { body: Body::Nested(all), ..**a });
            return same.map_or_else(new, |it| it.0.clone());
        }
        _ => {
            let bit = 1 << (a.prefix ^ b.prefix).ilog2();
            let children = if a.prefix & bit == 0 { [a, b] } else { [b, a] }.map(Rc::clone);
            return Rc::new(Node { prefix: above(a.prefix, bit), bit, body: Body::Fork(children) });
        }
    };
    let unchanged = [b, a].into_iter().find(|node| match &node.body {
        Body::Fork(old) => old.iter().zip(&children).all(|(x, y)| Rc::ptr_eq(x, y)),
        _ => false,
    });
    unchanged.cloned().unwrap_or_else(|| {
        Rc::new(Node { prefix: a.prefix, bit: a.bit, body: Body::Fork(children) })
    })
}

/// A tree without the leaf of a key.
fn without(node: &Rc<Node>, key: u64) -> Option<Rc<Node>> {
    let Body::Fork(children) = &node.body else {
        return (node.prefix != key).then(|| node.clone());
    };
    let (mut children, side) = (children.clone(), usize::from(key & node.bit != 0));
    match without(&children[side], key) {
        None => return Some(children[1 - side].clone()),
        Some(rest) if Rc::ptr_eq(&rest, &children[side]) => return Some(node.clone()),
        Some(rest) => children[side] = rest,
    }
    Some(Rc::new(Node { body: Body::Fork(children), ..**node }))
}

/// An asynchronous operation. It counts as a block of its own, with a time that only a wait makes
/// known, so no barrier of its thread's orders it.
#[derive(Clone, Copy, Default)]
pub(crate) struct Agent {
    pub(crate) id: u32,
    pub(crate) time: Time,
}

impl Agent {
    /// The ids from this one up are agents'.
    pub(crate) const FIRST: u32 = 1 << 31;
}

impl Clock {
    /// Whether it is a copy of another.
    pub(super) fn is(&self, other: &Self) -> bool {
        self.0.as_ref().map(Rc::as_ptr) == other.0.as_ref().map(Rc::as_ptr)
    }

    /// Learns that all that an agent did before its time has happened.
    pub(crate) fn complete(&mut self, agent: Agent) {
        self.raise(agent.id, Who::Block, agent.time);
    }

    /// A clock that holds only this one, under a key.
    fn nested(self, who: Who) -> Self {
        Self(self.0.map(|it| Rc::new(Node { prefix: key(0, who), bit: 0, body: Body::Nested(it) })))
    }

    /// The clock that it holds under a key.
    pub(super) fn inner(&self, who: Who) -> Self {
        match self.leaf(key(0, who)) {
            Some(Body::Nested(inner)) => Self(Some(inner.clone())),
            _ => Self::default(),
        }
    }

    /// The clocks that it holds of what passes a restriction.
    pub(super) fn passing(&self, least: Restriction) -> impl Iterator<Item = Self> {
        RESTRICTIONS[least as usize..].iter().map(|&it| self.inner(Who::Restricted(it)))
    }

    /// All that passes a restriction, with no clocks inside.
    pub(super) fn flat(&self, least: Restriction) -> Self {
        let keys = PROXIES.map(Who::Proxy).into_iter().chain(RESTRICTIONS.map(Who::Restricted));
        let mut all = Self(keys.fold(self.0.clone(), |rest, who| without(&rest?, key(0, who))));
        self.passing(least).for_each(|it| all.join(&it));
        all
    }

    /// A clock that says only that a proxy can see all that this one covers.
    pub(super) fn through(&self, proxy: Proxy) -> Self {
        self.flat(Restriction::Barriers).nested(Who::Proxy(proxy))
    }

    /// What is left of it after a step with a restriction.
    pub(crate) fn restricted(&self, to: Restriction) -> Self {
        let (mut all, tighter) = (self.flat(to).nested(Who::Restricted(to)), 0..to as usize);
        for who in RESTRICTIONS[tighter]
            .iter()
            .map(|&it| Who::Restricted(it))
            .chain(PROXIES.map(Who::Proxy))
        {
            all.join(&self.inner(who).nested(who));
        }
        all
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    #[inline(always)]
    fn leaf(&self, key: u64) -> Option<&Body> {
        let mut node = self.0.as_ref()?;
        while let Body::Fork(children) = &node.body {
            node = &children[usize::from(key & node.bit != 0)];
        }
        (node.prefix == key).then_some(&node.body)
    }

    /// Visits each [`key`] that has a time.
    pub(super) fn each_time(&self, visit: &mut impl FnMut(u64, Time)) {
        let mut pending = Vec::from_iter(&self.0);
        while let Some(node) = pending.pop() {
            match &node.body {
                &Body::Leaf(time) => visit(node.prefix, time),
                Body::Fork(children) => pending.extend(children),
                Body::Nested(_) => {}
            }
        }
    }

    pub(super) fn get(&self, block: u32, who: Who) -> Time {
        if let Some(&Body::Leaf(time)) = self.leaf(key(block, who)) { time } else { 0 }
    }

    pub(super) fn raise(&mut self, block: u32, who: Who, time: Time) {
        if time > self.get(block, who) {
            let leaf = Node { prefix: key(block, who), bit: 0, body: Body::Leaf(time) };
            self.join(&Self(Some(Rc::new(leaf))));
        }
    }

    pub(crate) fn join(&mut self, other: &Self) {
        if let Some(other) = &other.0 {
            self.0 = Some(self.0.as_ref().map_or_else(|| other.clone(), |own| join(own, other)));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_flat_clocks() {
        const BLOCKS: [u32; 6] = [0, 1, 2, 7, 1000, u32::MAX];
        const WHO: [Who; 4] = [Who::Block, Who::Warp(0), Who::Thread(0), Who::Thread(1023)];
        let mut state = 1u64;
        let mut below = |bound: usize| {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (state >> 33) as usize % bound
        };
        for _ in 0..50 {
            let mut clocks = vec![(Clock::default(), [[0; WHO.len()]; BLOCKS.len()]); 5];
            for _ in 0..100 {
                let other = clocks[below(5)].clone();
                let (tree, flat) = &mut clocks[below(5)];
                if below(3) == 0 {
                    tree.join(&other.0);
                    let pairs = flat.as_flattened_mut().iter_mut().zip(other.1.as_flattened());
                    pairs.for_each(|(own, other)| *own = (*own).max(*other));
                } else {
                    let (block, who, time) = (below(6), below(4), below(100) as Time);
                    tree.raise(BLOCKS[block], WHO[who], time);
                    flat[block][who] = time.max(flat[block][who]);
                }
                assert_eq!(BLOCKS.map(|block| WHO.map(|who| tree.get(block, who))), *flat);
            }
        }
    }
}
