//! The steps that only imported PTX has.

use warpsafe_core::{
    Actor, Error, FindingKind, Severity,
    ir::{Queue, Signal},
};

use super::{registers::Origin, turn::Turn, undefined::Use, warp::Path};
use crate::{
    code::{Foreign, Form},
    findings::Sighting,
    lanes::{self, WARP},
    memory::Value,
};

impl Turn<'_, '_> {
    /// Gives the lanes that go straight on.
    #[inline(never)]
    pub(super) fn foreign(&mut self, step: &Foreign, here: Path) -> u32 {
        let mut active = here.lanes;
        match *step {
            Foreign::Compute { dst, ty, ref function, operands, count } => {
                let function = |bits: [u64; 3]| function.call(&bits[..count]);
                self.warp.registers.call(dst, ty, operands, here, function);
            }
            Foreign::Quotient { dst, ty, operands } => {
                let (registers, divisor) = (&mut self.warp.registers, operands[1]);
                let zeros = lanes::filter(active & !registers.tainted(divisor), |lane| {
                    registers.bits(divisor, lane) == 0
                });
                registers.call(dst, ty, operands, here, |bits| bits[0]);
                let origin = Origin { form: Form::Outside, ..Origin::at(here.pc) };
                let none = Value { bits: 0, undefined: ty.mask() };
                lanes::each(zeros).for_each(|lane| registers.set(dst, lane, none, origin));
            }
            Foreign::Barrier(ref barrier) => {
                self.launch.tally.reach(self.launch.code, here.pc);
                self.take_tickets(barrier, here);
                return 0;
            }
            Foreign::ActiveMask { dst } => {
                let mut sets: [u32; WARP] =
                    std::array::from_fn(|lane| active & self.warp.converged_with(lane));
                if active != self.warp.lanes && sets[lanes::first(active)] == active {
                    // Nor need the lanes that take one side of a branch take it together.
                    let middle =
                        lanes::each(active).nth(active.count_ones() as usize / 2).unwrap_or(0);
                    sets = std::array::from_fn(|lane| {
                        active
                            & if lane < middle { !(u32::MAX << middle) } else { u32::MAX << middle }
                    });
                }
                if sets[lanes::first(active)] != active {
                    self.machine.split.get_or_insert(here.pc);
                }
                let weak = self.machine.schedule.weak;
                self.warp
                    .registers
                    .set_each(dst, active, |lane| if weak { sets[lane] } else { active }.into());
            }
            Foreign::Forget { array, offset, bytes } => {
                let array = &self.launch.arrays[array];
                for lane in lanes::each(active) {
                    let per_thread = if array.is_global() { 0 } else { self.launch.local_bytes };
                    let own = array.start + self.warp.thread(lane) * per_thread;
                    let first = self.warp.registers.bits(offset, lane) as usize;
                    let [start, end] =
                        [0, bytes].map(|it| first.saturating_add(it).min(array.bytes));
                    let unwritten = Value { bits: 0, undefined: u8::MAX.into() };
                    for byte in own + start..own + end {
                        if array.is_global() {
                            self.machine.copy_on_write[array.buffer].before_write(byte);
                            self.launch.buffers[array.buffer].store(byte, 1, unwritten);
                        } else {
                            self.block.local.store(byte, 1, unwritten);
                        }
                    }
                }
            }
            Foreign::Warpwide(ref step) => return self.warpwide(step, here),
            Foreign::Signal(signal) => return self.signal(signal, here),
            Foreign::AcquireMap(address) => self.acquire_map(address, active),
            Foreign::AwaitPrimary => self.block.is_early = false,
            Foreign::AsyncCommit => self.commit_copies(active),
            Foreign::AsyncWait { pending } => self.finish_copies(active, pending),
            Foreign::Print { ref format, ref values } => {
                for &value in values {
                    active =
                        self.require_defined(value, Path { lanes: active, ..here }, Use::Print);
                }
                for lane in lanes::each(active) {
                    self.machine.steps += 1;
                    let bits = values.iter().map(|&value| self.warp.registers.bits(value, lane));
                    let text = || format.call(&bits.collect::<Vec<_>>());
                    self.machine.output.add(self.block.index, text);
                }
            }
            Foreign::UnsetRead { ref message } => self.unset_read(message, here),
            Foreign::Refuse(ref message) => {
                let site = self.launch.code.source(self.launch.code.site(here.pc));
                self.machine.failure = Some(Error::Unsupported { message: message.clone(), site });
                self.kill(active);
                return 0;
            }
        }
        active
    }

    /// Gives the lanes that go straight on.
    fn signal(&mut self, signal: Signal, here: Path) -> u32 {
        self.launch.tally.reach(self.launch.code, here.pc);
        match signal {
            Signal::ProductFence
            | Signal::Commit(Queue::Products)
            | Signal::Wait(Queue::Products, _) => {
                return self.signal_products(signal, here);
            }
            Signal::Commit(_) => {
                lanes::each(here.lanes).for_each(|lane| self.copies(lane).bulk_groups += 1)
            }
            Signal::Wait(queue, latest) => self.finish_bulk(here.lanes, queue, latest),
            Signal::ProxyFence(proxy) => {
                drop(self.block.order.proxy_fence((self.warp.index, here.lanes), proxy))
            }
            Signal::RestrictedFence(order, to) => lanes::each(here.lanes).for_each(|lane| {
                self.block.order.restricted_fence(self.warp.thread(lane), order, to)
            }),
            Signal::ClusterArrive { releases } => return self.arrive_in_cluster(releases, here),
            Signal::ClusterWait => return self.wait_in_cluster(here),
        }
        here.lanes
    }

    #[cold]
    fn unset_read(&mut self, message: &str, here: Path) {
        let (sites, count) = ([self.launch.code.site(here.pc); 2], here.lanes.count_ones());
        let sighting = Sighting {
            severity: Severity::Warning,
            ..Sighting::error(FindingKind::UninitRead, sites, count)
        };
        let thread = self.thread_id(lanes::first(here.lanes));
        self.machine.report(sighting, self.block.index, |finding| {
            finding.message = message.into();
            finding.sites.truncate(1);
            finding.labels = vec![format!("{thread} reads it here")];
            finding.actors = vec![Actor::new(thread, None)];
        });
    }
}
