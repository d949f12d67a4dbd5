//! Allocations that begin and end as work of a stream or a graph. Both count as writing all the bytes.
//!
//! A graph's allocation gets its address with its node. It is freed memory until the graph is launched,
//! and each launch makes it anew there.

use std::sync::Arc;

use crate::{
    call::Call,
    errors::{Code, Outcome, require},
    history::{Access, Agent, Effect},
    memory::Kind,
    races::Turn,
    stacks::Stack,
    work::Task,
};

impl Call<'_> {
    /// Gives the address of an allocation node.
    pub(crate) fn reserve(&mut self, bytes: u64) -> Outcome<u64> {
        require(bytes > 0, Code::INVALID_VALUE, || "it asks for no bytes".into())?;
        let start = self.allocate(bytes, Kind::Graph)?;
        self.release(start).map(|()| start)
    }

    /// The task of a node that frees.
    pub(crate) fn free_node(&self, start: u64) -> Outcome<Task> {
        let is_own = self.device.memory.all.get(&start).is_some_and(|it| it.kind == Kind::Graph);
        require(is_own, Code::INVALID_VALUE, || {
            "a graph can free only what a graph allocates".into()
        })?;
        Ok(Task::Free(start))
    }

    fn write_all(&mut self, start: u64, (name, stack): (&'static str, &Arc<Stack>), turn: &Turn) {
        let access =
            Access { effect: Effect::WRITE, agent: Agent::Call(name), stack: stack.clone() };
        let bytes = self.device.memory.get(start).all_bytes();
        self.touch(start, &access, &bytes, turn);
    }

    pub(crate) fn begin_life(
        &mut self,
        start: u64,
        call: (&'static str, &Arc<Stack>),
        turn: &Turn,
    ) -> Outcome {
        let it = self.device.memory.get(start);
        if let (Kind::Graph, bytes) = (it.kind, it.bytes) {
            self.check_room(bytes, Kind::Graph)?;
            let history = std::mem::take(&mut self.device.memory.get(start).history);
            self.adopt(start, bytes, Kind::Graph)?;
            let it = self.device.memory.get(start);
            (it.made, it.history) = (call.1.clone(), history);
        }
        self.write_all(start, call, turn);
        Ok(())
    }

    pub(crate) fn end_life(
        &mut self,
        start: u64,
        call: (&'static str, &Arc<Stack>),
        turn: &Turn,
    ) -> Outcome {
        self.freeable(start, &[Kind::Device, Kind::Pooled, Kind::Graph])?;
        self.write_all(start, call, turn);
        self.release(start)?;
        self.device.memory.get(start).freed = Some(call.1.clone());
        Ok(())
    }

    /// Deals with what a graph has allocated in its last launch, and nothing has freed.
    pub(crate) fn free_leftovers(&mut self, instance: u64, stream: u64) -> Outcome {
        let instance = &self.device.instances[&instance];
        let starts = instance.graph.0.iter().filter_map(|it| match it.work.task {
            Task::Allocate(start) => self.device.memory.holding(start).map(|_| start),
            _ => None,
        });
        let starts = Vec::from_iter(starts);
        require(starts.is_empty() || instance.frees_on_launch, Code::INVALID_VALUE, || {
            "what the graph has allocated in its last launch is not yet freed".into()
        })?;
        starts.into_iter().try_for_each(|start| self.enqueue(Task::Free(start), stream))
    }
}
