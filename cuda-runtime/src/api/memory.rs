//! Allocations, and questions about them.

use super::{Handled, contexts::PRIMARY, devices::check_device, int};
use crate::{
    call::Call,
    errors::{Code, Outcome, Stop, fail, lacks, require},
    history::{Access, Agent, Effect},
    link::bytes_of,
    memory::{Allocation, Kind},
    work::Task,
};

/// What the pitch of rows is a multiple of.
const PITCH: u64 = 512;

/// The handle of the default pool. Pools differ only in their settings.
const POOL: u64 = 0x0b00_0000;

impl Call<'_> {
    fn allocate_into(&mut self, result: u64, bytes: u64, kind: Kind) -> Outcome<u64> {
        if kind != Kind::Pooled {
            self.refuse_during_capture(false)?;
        }
        self.link.put(result, 0)?;
        let start = self.allocate(bytes, kind)?;
        if start != 0 && kind.is_on_host() {
            self.fill_with_poison(start)?;
        }
        self.link.put(result, start).map(|()| start)
    }

    fn free(&mut self, start: u64, kinds: &[Kind]) -> Outcome {
        if start == 0 {
            return Ok(());
        }
        self.refuse_during_capture(false)?;
        if matches!(self.freeable(start, kinds)?, Kind::Pooled | Kind::Graph) {
            // Such memory is freed at once, whatever still uses it.
            let access = Access {
                effect: Effect::WRITE,
                agent: Agent::Call(self.name),
                stack: self.stack(),
            };
            let (it, waited) = (self.device.memory.get(start), &self.device.order.waited);
            let races = it.history.races(Effect::WRITE, &it.all_bytes(), |it| waited.excuses(it));
            races
                .iter()
                .for_each(|(earlier, byte)| self.report_race(start, [earlier, &access], *byte));
        } else {
            self.wait(None)?;
        }
        self.release(start)
    }

    fn holding(&self, address: u64, fits: fn(Kind) -> bool) -> Outcome<&Allocation> {
        let found = self.device.memory.holding(address).filter(|it| fits(it.kind));
        found.ok_or_else(|| {
            Stop::Error(
                Code::INVALID_VALUE,
                format!("{address:#x} lies in no memory that the call takes"),
            )
        })
    }

    /// The driver's attribute of a pointer: its bytes, and how many it has.
    fn pointer_attribute(&self, attribute: u64, address: u64) -> Outcome<(u64, usize)> {
        let it = self.holding(address, |_| true)?;
        Ok(match int(attribute) {
            1 => (it.context.unwrap_or(PRIMARY), 8),
            2 => (if it.kind.is_pinned() { 1 } else { 2 }, 4),
            3 => (address, 8),
            4 => (self.holding(address, Kind::is_on_host).map(|_| address)?, 8),
            7 | 11 => (it.start, 8),
            8 => ((it.kind == Kind::Managed).into(), 4),
            9 => (0, 4),
            12 => (it.bytes, 8),
            13 => (1, 4),
            other => return lacks(&format!("attribute {other} of a pointer")),
        })
    }

    pub(super) fn memory_call(&mut self) -> Handled {
        let ([a, b, c, d, _, _, g, h, i, ..], total) =
            (self.request.arguments, self.session.options.memory_bytes);
        let pitch = |width: u64| width.checked_next_multiple_of(PITCH).unwrap_or(u64::MAX);
        match self.name {
            "cuMemAlloc" | "cuMemAllocManaged" if b == 0 => {
                return fail(Code::INVALID_VALUE, "it asks for no bytes");
            }
            "cudaMalloc" | "cuMemAlloc" => _ = self.allocate_into(a, b, Kind::Device)?,
            "cudaMallocManaged" | "cuMemAllocManaged" => {
                _ = self.allocate_into(a, b, Kind::Managed)?
            }
            "cudaMallocHost" | "cuMemAllocHost" | "cudaHostAlloc" | "cuMemHostAlloc" => {
                let (start, has_flags) =
                    (self.allocate_into(a, b, Kind::Pinned)?, self.name.ends_with("Alloc"));
                self.device
                    .memory
                    .all
                    .entry(start)
                    .and_modify(|it| it.flags = if has_flags { int(c) } else { 0 });
            }
            "cudaMallocPitch" | "cuMemAllocPitch" => {
                self.allocate_into(a, pitch(c).saturating_mul(d), Kind::Device)?;
                self.link.put(b, pitch(c))?;
            }
            "cudaMalloc3D" => {
                self.allocate_into(a, pitch(g).saturating_mul(h).saturating_mul(i), Kind::Device)?;
                self.link.write(a + 8, &bytes_of(&[pitch(g), g, h]))?;
            }
            "cudaMallocAsync"
            | "cuMemAllocAsync"
            | "cudaMallocFromPoolAsync"
            | "cuMemAllocFromPoolAsync" => {
                let stream = self.stream(if self.name.contains("Pool") { d } else { c })?;
                let start = match b > 0 && self.is_capturing(stream)? {
                    true => self.reserve(b).and_then(|it| self.link.put(a, it).map(|()| it))?,
                    false => self.allocate_into(a, b, Kind::Pooled)?,
                };
                if start != 0 {
                    self.enqueue(Task::Allocate(start), stream)?;
                }
            }
            "cudaFree" | "cuMemFree" => {
                self.free(a, &[Kind::Device, Kind::Pooled, Kind::Graph, Kind::Managed])?
            }
            "cudaFreeHost" | "cuMemFreeHost" => self.free(a, &[Kind::Pinned])?,
            "cudaFreeAsync" | "cuMemFreeAsync" if a == 0 => {}
            "cudaFreeAsync" | "cuMemFreeAsync" => {
                let stream = self.stream(b)?;
                let task =
                    if self.is_capturing(stream)? { self.free_node(a)? } else { Task::Free(a) };
                self.enqueue(task, stream)?;
            }
            "cudaHostRegister" | "cuMemHostRegister" => {
                require(a != 0 && b != 0, Code::INVALID_VALUE, || "it is given no memory".into())?;
                let last = self.device.memory.all.range(..a.saturating_add(b)).next_back();
                require(last.is_none_or(|it| it.1.end() <= a), Code::ALREADY_REGISTERED, || {
                    "CUDA knows some of these bytes already".into()
                })?;
                [a, a.saturating_add(b - 1)]
                    .into_iter()
                    .try_for_each(|at| self.link.read(at, 1).map(drop))?;
                self.adopt(a, b, Kind::Registered)?;
                self.device.memory.get(a).flags = int(c);
            }
            "cudaHostUnregister" | "cuMemHostUnregister" => {
                let is_registered =
                    self.device.memory.all.get(&a).is_some_and(|it| it.kind == Kind::Registered);
                require(is_registered, Code::NOT_REGISTERED, || {
                    "no registered memory starts there".into()
                })?;
                self.free(a, &[Kind::Registered])?;
            }
            "cudaHostGetDevicePointer" | "cuMemHostGetDevicePointer" => {
                self.holding(b, Kind::is_on_host).and_then(|_| self.link.put(a, b))?
            }
            "cudaHostGetFlags" | "cuMemHostGetFlags" => {
                self.link.put_int(a, self.holding(b, Kind::is_pinned)?.flags)?
            }
            "cudaMemGetInfo" | "cuMemGetInfo" => {
                self.link.offer(a, total.saturating_sub(self.device.memory.used))?;
                self.link.offer(b, total)?;
            }
            "cudaPointerGetAttributes" => {
                let words = match self.device.memory.holding(b).map(|it| it.kind) {
                    None => [(-2_i64 << 32) as u64, 0, b],
                    Some(Kind::Managed) => [3, b, b],
                    Some(kind) if kind.is_pinned() => [1, b, b],
                    Some(_) => [2, b, 0],
                };
                self.link.write(a, &bytes_of(&words))?;
            }
            "cuPointerGetAttribute" => {
                let (value, size) = self.pointer_attribute(b, c)?;
                self.link.write(a, &value.to_le_bytes()[..size])?;
            }
            "cuMemGetAddressRange" => {
                let it = self.holding(c, |_| true)?;
                self.link.offer(a, it.start)?;
                self.link.offer(b, it.bytes)?;
            }
            // Where managed memory lies changes only how fast it is.
            "cudaMemPrefetchAsync" | "cuMemPrefetchAsync" | "cudaMemAdvise" | "cuMemAdvise" => {
                self.refuse_freed(a)?;
                let it = self.holding(a, |kind| kind == Kind::Managed)?;
                require(b <= it.end() - a, Code::INVALID_VALUE, || {
                    format!("its {b} bytes pass the end of {}", it.describe())
                })?;
            }
            "cudaStreamAttachMemAsync" | "cuStreamAttachMemAsync" => {
                _ = (self.stream(a)?, self.holding(b, |kind| kind == Kind::Managed)?)
            }
            "cudaDeviceGetDefaultMemPool"
            | "cudaDeviceGetMemPool"
            | "cuDeviceGetDefaultMemPool"
            | "cuDeviceGetMemPool" => check_device(b).and_then(|()| self.link.put(a, POOL))?,
            "cudaMemPoolCreate" | "cuMemPoolCreate" => self.link.put(a, self.device.handle())?,
            "cudaMemPoolSetAttribute" | "cuMemPoolSetAttribute" if int(b) == 4 => {
                self.set("threshold", a, self.link.words::<1>(c)?[0])
            }
            "cudaMemPoolGetAttribute" | "cuMemPoolGetAttribute" if int(b) == 4 => {
                self.link.put(c, self.setting("threshold", a))?
            }
            // The bytes that are in use, and those that are reserved.
            "cudaDeviceGetGraphMemAttribute" | "cuDeviceGetGraphMemAttribute"
                if matches!(int(b), 0 | 2) =>
            {
                let live = self
                    .device
                    .memory
                    .all
                    .values()
                    .filter(|it| it.kind == Kind::Graph && it.freed.is_none());
                check_device(a).and_then(|()| self.link.put(c, live.map(|it| it.bytes).sum()))?
            }
            // A pool keeps nothing that has been freed.
            "cudaMemPoolSetAttribute"
            | "cuMemPoolSetAttribute"
            | "cudaMemPoolTrimTo"
            | "cuMemPoolTrimTo"
            | "cudaMemPoolDestroy"
            | "cuMemPoolDestroy"
            | "cudaDeviceGraphMemTrim"
            | "cuDeviceGraphMemTrim"
            | "cudaDeviceSetMemPool" => {}
            _ => return Ok(None),
        }
        Ok(Some(()))
    }
}
