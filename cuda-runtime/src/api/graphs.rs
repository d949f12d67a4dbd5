//! Graphs, whether they are captured or built node by node.

use std::mem::discriminant;

use super::{
    Handled, int,
    kernels::{CLUSTERS, COOPERATIVE, packed_shape},
};
use crate::{
    call::Call,
    errors::{Code, Outcome, fail, lacks, require, unknown},
    graph::{Graph, Node, node_handle},
    link::bytes_of,
    transfer::{Side, Transfer},
    work::Task,
};

/// The words of an allocation node's parameters up to its size, which its address follows.
const ALLOCATION_WORDS: usize = 14;

/// The flag with which a launch first frees what the last one has left.
const AUTO_FREE: u64 = 1;

impl Call<'_> {
    /// The task of a node, whose kind is in the name of the call, from its parameters.
    fn task(&mut self, [a, b, c, d]: [u64; 4]) -> Outcome<Task> {
        let has = |part| self.name.contains(part);
        let transfer = if has("Kernel") {
            let [function, x, y, z, shared_bytes, pointers, extra] = self.link.words(a)?;
            return self
                .prepare(function, packed_shape([x, y, z], int(shared_bytes)), [pointers, extra])
                .map(Task::Launch);
        } else if has("Host") {
            let [function, data] = self.link.words(a)?;
            return Ok(Task::Callback(function, [data, 0, 0]));
        } else if has("MemAlloc") {
            let [.., bytes] = self.link.words::<ALLOCATION_WORDS>(a)?;
            let start = self.reserve(bytes)?;
            self.link.put(a + 8 * ALLOCATION_WORDS as u64, start)?;
            return Ok(Task::Allocate(start));
        } else if has("MemFree") {
            return self.free_node(a);
        } else if has("Memset") {
            let [start, pitch, value, width, height] = self.link.words(a)?;
            require(matches!(value >> 32, 1 | 2 | 4), Code::INVALID_VALUE, || {
                "an element has 1, 2 or 4 bytes".into()
            })?;
            Transfer::fill(
                Side::rows(start, pitch),
                value,
                (value >> 32) as usize,
                [width, height, 1],
            )
        } else if has("1D") {
            self.directed(Transfer::copy(a, b, c), d)?
        } else if has("Memcpy") {
            self.copy_3d(a)?
        } else {
            return Ok(Task::Nothing);
        };
        match transfer.extent.contains(&0) {
            true => Ok(Task::Nothing),
            false => self.places(&transfer).map(|_| Task::Transfer(transfer)),
        }
    }

    /// Gives a list of nodes as CUDA does: its length alone, or as much as there is room for.
    fn put_nodes(&self, graph: u64, nodes: &[usize], list: u64, len: u64) -> Outcome {
        let room = if list == 0 { nodes.len() } else { self.link.words::<1>(len)?[0] as usize };
        let handles = Vec::from_iter(nodes.iter().take(room).map(|&it| node_handle(graph, it)));
        if list != 0 {
            self.link.write(list, &bytes_of(&handles))?;
        }
        self.link.put(len, handles.len() as u64)
    }

    /// Gives an instance the work of a graph of the same form, and says whether that is one.
    fn update(&mut self, instance: u64, graph: u64) -> Outcome<bool> {
        let (new, old) = (self.graph(graph)?.clone(), &mut self.instance(instance)?.graph);
        let form = |graph: &Graph| {
            Vec::from_iter(graph.0.iter().map(|it| (discriminant(&it.work.task), it.after.clone())))
        };
        let fits = form(old) == form(&new);
        if fits {
            *old = new;
        }
        Ok(fits)
    }

    pub(super) fn graph_call(&mut self) -> Handled {
        let [a, b, c, d, e, f, g, h, ..] = self.request.arguments;
        match self.name.trim_start_matches("cuda").trim_start_matches("cu") {
            "StreamBeginCapture" => self.begin_capture(a, int(b))?,
            "StreamEndCapture" => {
                self.link.put(b, 0)?;
                self.end_capture(a).and_then(|graph| self.link.put(b, graph))?;
            }
            name @ ("StreamIsCapturing" | "StreamGetCaptureInfo") => {
                let stream = self.stream(a)?;
                let frontier = self.frontier(stream).clone();
                let status = frontier
                    .as_ref()
                    .map_or(0, |it| 1 + u64::from(self.device.captures[&it.graph].is_spoiled));
                self.link.put_int(b, status)?;
                if let (Some(it), "StreamGetCaptureInfo") = (frontier, name) {
                    if !self.in_driver() && e != 0 {
                        return lacks("asking a capture for its dependencies");
                    }
                    self.link.offer(c, it.graph)?;
                    self.link.offer(
                        if self.in_driver() && !self.suffix.starts_with('v') { 0 } else { d },
                        it.graph,
                    )?;
                }
            }
            "ThreadExchangeStreamCaptureMode" => {
                let new = self.link.read(a, 4)?[0].into();
                self.link.put_int(a, std::mem::replace(&mut self.thread.capture_mode, new))?;
            }
            name @ ("GraphCreate" | "GraphClone") => {
                let graph =
                    if name == "GraphClone" { self.graph(b)?.clone() } else { Graph::default() };
                let handle = self.add_graph(graph);
                self.link.put(a, handle)?;
            }
            "GraphDestroy" => {
                self.graph(a)?;
                self.device.graphs.remove(&a);
            }
            "GraphAddKernelNode"
            | "GraphAddMemcpyNode"
            | "GraphAddMemcpyNode1D"
            | "GraphAddMemsetNode"
            | "GraphAddHostNode"
            | "GraphAddMemAllocNode"
            | "GraphAddMemFreeNode"
            | "GraphAddEmptyNode" => {
                let (after, task) = (self.nodes(b, c, d)?, self.task([e, f, g, h])?);
                let (work, Graph(nodes)) = (self.work(task), self.graph(b)?);
                nodes.push(Node { work, after, overlaps: Vec::new() });
                let handle = node_handle(b, nodes.len() - 1);
                self.link.put(a, handle)?;
            }
            "GraphAddDependencies" => {
                // The driver's first version takes no data of edges.
                let (data, len) =
                    if self.in_driver() && self.suffix.is_empty() { (0, d) } else { (d, e) };
                let edges = self.link.list(data, if data == 0 { 0 } else { len })?;
                let pairs = self.nodes(a, b, len)?.into_iter().zip(self.nodes(a, c, len)?);
                for (number, (from, to)) in pairs.enumerate() {
                    // The third byte of an edge's data is 1 if it is programmatic.
                    let overlaps = edges.get(number).is_some_and(|it| it.to_le_bytes()[2] == 1);
                    let (is_hopper, node) = (self.device.is_hopper(), &mut self.graph(a)?.0[to]);
                    node.after.push(from);
                    node.overlaps.extend((overlaps && is_hopper).then_some(from));
                }
            }
            "GraphKernelNodeSetParams"
            | "GraphMemcpyNodeSetParams"
            | "GraphMemcpyNodeSetParams1D"
            | "GraphMemsetNodeSetParams"
            | "GraphHostNodeSetParams" => {
                let ((graph, index), task) = (self.node(a)?, self.task([b, c, d, e])?);
                self.graph(graph)?.0[index].work = self.work(task);
            }
            "GraphExecKernelNodeSetParams"
            | "GraphExecMemcpyNodeSetParams"
            | "GraphExecMemcpyNodeSetParams1D"
            | "GraphExecMemsetNodeSetParams"
            | "GraphExecHostNodeSetParams" => {
                let ((_, index), task) = (self.node(b)?, self.task([c, d, e, f])?);
                let work = self.work(task);
                self.instance(a)?.graph.0.get_mut(index).ok_or_else(|| unknown("node"))?.work =
                    work;
            }
            name @ ("GraphGetNodes" | "GraphGetRootNodes") => {
                let nodes = self
                    .graph(a)?
                    .0
                    .iter()
                    .enumerate()
                    .filter(|it| name == "GraphGetNodes" || it.1.after.is_empty());
                let nodes = Vec::from_iter(nodes.map(|it| it.0));
                self.put_nodes(a, &nodes, b, c)?;
            }
            "GraphKernelNodeSetAttribute" => {
                let ((graph, index), is_on) = (self.node(a)?, self.link.read(c, 4)? != [0; 4]);
                match (&mut self.graph(graph)?.0[index].work.task, int(b)) {
                    (Task::Launch(launch), COOPERATIVE) => launch.is_cooperative = is_on,
                    (Task::Launch(_), CLUSTERS) => {
                        return lacks("a change of a graph's clusters");
                    }
                    (Task::Launch(_), _) => {}
                    _ => return fail(Code::INVALID_VALUE, "the node is no kernel's"),
                }
            }
            "GraphNodeGetType" => {
                let (graph, index) = self.node(a)?;
                let kind = match &self.graph(graph)?.0[index].work.task {
                    Task::Launch(_) => 0,
                    Task::Transfer(transfer) => 1 + u64::from(transfer.source().is_none()),
                    Task::Callback(..) => 3,
                    Task::Nothing => 5,
                    Task::Allocate(_) => 10,
                    Task::Free(_) => 11,
                };
                self.link.put_int(b, kind)?;
            }
            "GraphInstantiate" | "GraphInstantiateWithFlags" => self
                .instantiate(b, c & AUTO_FREE != 0)
                .and_then(|handle| self.link.put(a, handle))?,
            "GraphExecUpdate" if !self.in_driver() || self.suffix == "v2" => {
                let fits = self.update(a, b)?;
                // The second result says that the topology has changed.
                self.link.write(c, &bytes_of(&[if fits { 0 } else { 2 }, 0, 0]))?;
                if !fits {
                    return fail(Code::UPDATE_FAILED, "");
                }
            }
            "GraphUpload" => _ = self.instance(a)?,
            "GraphLaunch" => self.launch_graph(a, b)?,
            "GraphExecDestroy" => {
                _ = self.device.instances.remove(&a).ok_or_else(|| unknown("executable graph"))?
            }
            _ => return Ok(None),
        }
        Ok(Some(()))
    }
}
