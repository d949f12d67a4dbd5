//! Bulk copies, and the reads of products. They move their bytes at once, but as an agent's
//! accesses, which race with all that no wait has put after them.

use warpsafe_core::ir::{Queue, Run, Shape, Space, Way};

use super::{
    access::Target, atomic::update, cluster::Role, turn::Turn, undefined::Use, warp::Path,
};
use crate::{
    code::{Access, Bulk, Pc, Source},
    lanes,
    memory::Memory,
    race::Agent,
};

/// The bytes that a read has brought, and its step.
pub(super) type Stage = (Memory, Pc);

impl<'a> Turn<'_, 'a> {
    #[inline(never)]
    pub(super) fn bulk(&mut self, access: &'a Access, bulk: &Bulk, mut here: Path) {
        for &operand in &bulk.operands {
            here.lanes = self.require_defined(operand, here, Use::Address);
        }
        let point = &self.launch.code.points[access.point as usize];
        let array = &self.launch.arrays[point.array.0 as usize];
        let is_product = bulk.queue == Some(Queue::Products);
        // CUTLASS has all lanes of a warp start one store. The last stands for them, since a wait of
        // one lane alone is mostly the first's.
        let registers = &self.warp.registers;
        let repeats = |lane: usize| {
            let next = here.lanes & !1 << lane;
            let is_alike = |&it| registers.bits(it, lane) == registers.bits(it, lanes::first(next));
            bulk.queue == Some(Queue::Bulk) && next != 0 && bulk.operands.iter().all(is_alike)
        };
        let actors = lanes::filter(here.lanes, |lane| !repeats(lane));
        for lane in lanes::each(actors).take(if is_product { 1 } else { lanes::WARP }) {
            let own = if is_product { here } else { Path { lanes: 1 << lane, ..here } };
            let bits =
                Vec::from_iter(bulk.operands.iter().map(|&it| self.warp.registers.bits(it, lane)));
            match bulk.shape.call(&bits) {
                Ok(shape) => {
                    self.block.order.acting = Some(self.agent_of(bulk, lane));
                    let target = Target { access, point, array, lane, lanes: own.lanes, byte: 0 };
                    if let Err(error) = self.move_runs(bulk.way, &shape, target, here.pc) {
                        self.machine.failure = Some(error);
                    }
                    self.block.order.acting = None;
                }
                Err(message) => self.misuse(message, own),
            }
        }
    }

    fn agent_of(&mut self, bulk: &Bulk, lane: usize) -> Agent {
        let (thread, warp) = (self.warp.thread(lane), self.warp.index);
        let (role, time) = match (bulk.queue, bulk.way) {
            (None, _) => return self.copies(lane).attached,
            (Some(Queue::Products), _) => (Role::Products(warp / 4), self.block.products[warp]),
            (_, Way::Read) => (Role::BulkReads(thread), self.copies(lane).bulk_groups),
            _ => (Role::BulkWrites(thread), self.copies(lane).bulk_groups),
        };
        Agent { id: self.agent(role), time }
    }

    fn move_runs(
        &mut self,
        way: Way,
        shape: &Shape,
        any: Target<'a>,
        pc: Pc,
    ) -> warpsafe_core::Result<()> {
        let Target { access, point, array, lane, .. } = any;
        let start = self.warp.registers.bits(access.index, lane).wrapping_add(access.offset);
        let (rank, start) = self.rank_of(array, start.wrapping_sub(array.base));
        let earlier =
            (way != Way::Read && shape.stage.is_empty()).then(|| self.copies(lane).stages.pop());
        let stage =
            earlier.flatten().map_or_else(|| Memory::new(shape.stage.len()), |it| Ok(it.0))?;
        stage.write(0, &shape.stage)?;
        if array.space == Space::Shared && !self.visit(any, rank, pc) {
            return Ok(());
        }
        for &Run { offset, staged, bytes } in
            shape.runs.iter().filter(|it| it.staged + it.bytes <= stage.len())
        {
            let offset = start.wrapping_add(offset);
            if offset.saturating_add(bytes as u64) > array.bytes as u64 {
                self.bad_address(
                    point,
                    lane,
                    (point.array, offset.max(array.bytes as u64)),
                    any.lanes,
                );
                return Ok(());
            }
            let target = Target { byte: array.start + rank * array.pitch + offset as usize, ..any };
            self.machine.steps += 1 + bytes as u64 / 16;
            self.watch_run(target, bytes);
            if let Some(touched) = self
                .machine
                .trace
                .bytes
                .get_mut(access.point as usize)
                .filter(|_| array.is_global())
            {
                touched[usize::from(self.block.is_early)].insert(target.byte..target.byte + bytes);
                if let Some(&Some(id)) = self.launch.host_ids.get(array.buffer) {
                    let record = self.block.order.record(access.point, self.warp.thread(any.lane));
                    self.machine.trace.flags.note(id, target.byte..target.byte + bytes, record);
                }
            }
            if way == Way::Read {
                stage.copy(
                    staged,
                    target.memory(self.launch, self.block),
                    target.byte..target.byte + bytes,
                )?;
                continue;
            }
            let whole = 1 << (target.byte | staged | bytes | 4).trailing_zeros();
            let size = shape.update.as_ref().map_or(whole, |it| it.1.size() as usize);
            for done in (0..bytes / size).map(|it| it * size) {
                let (byte, memory) = (target.byte + done, target.memory(self.launch, self.block));
                let mut value = stage.load(staged + done, size);
                if let Some((with, ty)) = &shape.update {
                    let old = if way == Way::Update { memory.load(byte, size) } else { value };
                    value = update(with, *ty, old, value);
                }
                if array.is_global() {
                    self.machine.copy_on_write[array.buffer].before_write(byte);
                }
                memory.store(byte, size, value);
            }
            self.machine.note_progress();
        }
        if way == Way::Read {
            self.copies(lane).stages.push((stage, pc));
        }
        Ok(())
    }

    pub(super) fn acquire_map(&mut self, address: Source, active: u32) {
        if self.launch.code.is_pipelined {
            let before = self.block.order.acquire_map((self.warp.index, active));
            for lane in lanes::each(active) {
                let key = (self.block.rank, self.warp.registers.bits(address, lane));
                self.block.joint.maps.entry(key).or_default().join(&before);
            }
        }
    }

    /// Tells the detector which fences count for a load of a tensor map.
    pub(super) fn turn_to_map(&mut self, Target { access, lane, .. }: Target<'_>) {
        let key = (self.block.rank, self.warp.registers.bits(access.index, lane));
        self.block.order.map = self.block.joint.maps.get(&key).cloned().unwrap_or_default();
    }

    /// Completes the groups of some lanes' bulk copies, or only their reads, but for the `latest`.
    pub(super) fn finish_bulk(&mut self, active: u32, queue: Queue, latest: u32) {
        for lane in lanes::each(active) {
            let (thread, time) =
                (self.warp.thread(lane), self.copies(lane).bulk_groups.saturating_sub(latest));
            let writes = (queue == Queue::Bulk).then_some(Role::BulkWrites(thread));
            for role in writes.into_iter().chain([Role::BulkReads(thread)]) {
                if let Some(id) = self.known_agent(role) {
                    self.await_agent(1 << lane, Agent { id, time });
                }
            }
        }
    }
}
