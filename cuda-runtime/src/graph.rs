//! Graphs. A launch of one runs its nodes in some order, and orders only those that depend on others.

use crate::{
    call::Call,
    errors::{Code, Outcome, Stop, lacks, require, unknown},
    order::Clock,
    races::Turn,
    work::Work,
};

/// A node's handle has its index in these bits, and its graph's handle above them.
const INDEX_BITS: u32 = 24;

#[derive(Clone)]
pub(crate) struct Node {
    pub(crate) work: Work,
    pub(crate) after: Vec<usize>,
    /// Those of them whose edge is programmatic.
    pub(crate) overlaps: Vec<usize>,
}

#[derive(Clone, Default)]
pub(crate) struct Graph(pub(crate) Vec<Node>);

/// A graph that can be launched.
pub(crate) struct Instance {
    pub(crate) graph: Graph,
    /// The nodes, each after those that it depends on, and each with its lane.
    plan: Vec<(usize, u64)>,
    /// All that is before the end of its last launch, which the next one waits for.
    last: Clock,
    pub(crate) frees_on_launch: bool,
}

pub(crate) fn node_handle(graph: u64, index: usize) -> u64 {
    graph << INDEX_BITS | index as u64
}

impl Graph {
    /// The nodes that no other depends on.
    pub(crate) fn leaves(&self) -> impl Iterator<Item = usize> {
        let mut is_leaf = vec![true; self.0.len()];
        self.0.iter().flat_map(|node| &node.after).for_each(|&it| is_leaf[it] = false);
        (0..self.0.len()).filter(move |&it| is_leaf[it])
    }

    /// Kahn's sort, which leaves out the nodes of a cycle.
    fn sorted(&self) -> Vec<usize> {
        let mut waits = Vec::from_iter(self.0.iter().map(|node| node.after.len()));
        let mut followers = vec![Vec::new(); waits.len()];
        for (index, node) in self.0.iter().enumerate() {
            node.after.iter().for_each(|&it| followers[it].push(index));
        }
        let (mut order, mut done) =
            (Vec::from_iter((0..waits.len()).filter(|&it| waits[it] == 0)), 0);
        while let Some(&index) = order.get(done) {
            for &next in &followers[index] {
                waits[next] -= 1;
                order.extend((waits[next] == 0).then_some(next));
            }
            done += 1;
        }
        order
    }
}

impl Call<'_> {
    pub(crate) fn graph(&mut self, handle: u64) -> Outcome<&mut Graph> {
        let unknown = || {
            Stop::Error(
                Code::INVALID_VALUE,
                "the graph was never made, or has been destroyed".into(),
            )
        };
        self.device.graphs.get_mut(&handle).ok_or_else(unknown)
    }

    pub(crate) fn instance(&mut self, handle: u64) -> Outcome<&mut Instance> {
        self.device.instances.get_mut(&handle).ok_or_else(|| unknown("executable graph"))
    }

    pub(crate) fn add_graph(&mut self, graph: Graph) -> u64 {
        let handle = self.device.handle();
        self.device.graphs.insert(handle, graph);
        handle
    }

    /// A node's graph, and its index there.
    pub(crate) fn node(&mut self, handle: u64) -> Outcome<(u64, usize)> {
        let (graph, index) = (handle >> INDEX_BITS, handle as usize % (1 << INDEX_BITS));
        require(index < self.graph(graph)?.0.len(), Code::INVALID_VALUE, || {
            "the graph has no such node".into()
        })?;
        Ok((graph, index))
    }

    /// The indices of a list of a graph's nodes.
    pub(crate) fn nodes(&mut self, graph: u64, list: u64, len: u64) -> Outcome<Vec<usize>> {
        let handles = self.link.list(list, len)?;
        let index = |handle| {
            let (own, index) = self.node(handle)?;
            require(own == graph, Code::INVALID_VALUE, || "a node is another graph's".into())
                .map(|()| index)
        };
        handles.into_iter().map(index).collect()
    }

    pub(crate) fn instantiate(&mut self, handle: u64, frees_on_launch: bool) -> Outcome<u64> {
        let graph = self.graph(handle)?.clone();
        let order = graph.sorted();
        require(order.len() == graph.0.len(), Code::INVALID_VALUE, || {
            "the graph has a cycle".into()
        })?;
        // A node takes over the lane of one before it, which keeps clocks as small as the graph is wide.
        let (mut tails, mut plan) = (vec![None; order.len()], Vec::new());
        for index in order {
            let lane = graph.0[index].after.iter().find_map(|&it| tails[it].take());
            plan.push((index, *tails[index].insert(lane.unwrap_or_else(|| self.device.handle()))));
        }
        let handle = self.device.handle();
        self.device
            .instances
            .insert(handle, Instance { graph, plan, last: Clock::default(), frees_on_launch });
        Ok(handle)
    }

    pub(crate) fn launch_graph(&mut self, handle: u64, stream: u64) -> Outcome {
        let stream = self.stream(stream)?;
        if self.is_capturing(stream)? {
            return lacks("capturing the launch of a graph");
        }
        let mut clock = self.device.order.before(stream);
        clock.join(&self.instance(handle)?.last);
        self.device.order.advance(stream, clock);
        self.free_leftovers(handle, stream)?;
        let first = self.device.order.before(stream);
        let Instance { graph, plan, .. } = self.instance(handle)?;
        let (Graph(nodes), plan, mut last) = (graph.clone(), plan.clone(), first.clone());
        let mut clocks = vec![Clock::default(); nodes.len()];
        let mut times = vec![0; nodes.len()];
        for (index, lane) in plan {
            let (mut clock, after) = (first.clone(), &nodes[index].after);
            after.iter().for_each(|&it| clock.join(&clocks[it]));
            let previous = after.iter().map(|&it| times[it]).max();
            let overlaps = nodes[index].overlaps.iter().map(|&it| times[it]).collect();
            let turn =
                Turn { now: self.device.order.tick(lane, &mut clock), previous, overlaps, clock };
            times[index] = turn.now.time;
            self.perform(&nodes[index].work, &turn)?;
            last.join(&turn.clock);
            clocks[index] = turn.clock;
        }
        self.instance(handle)?.last = last.clone();
        self.device.order.advance(stream, last);
        Ok(())
    }
}
