//! The one queue, whose pieces of work run one after another.

use std::{
    collections::VecDeque,
    sync::Arc,
    time::{Duration, Instant},
};

use ash::vk;
use parking_lot::Mutex;
use warpsafe_core::Result;

use super::{
    context::{Context, failed},
    memory::Memory,
};

/// With more work than this under way, the host waits before it adds any.
const DEEPEST: u64 = 256;
/// The host looks for so long before it sleeps, since to wake up can take longer than a short launch.
const SPIN: Duration = Duration::from_millis(1);
/// A fill of up to so many bytes takes less time than to submit it, and mostly a launch follows.
const LARGEST_HELD: u64 = 1 << 20;

pub(super) struct Queue {
    context: Arc<Context>,
    /// Counts the work that has run.
    timeline: vk::Semaphore,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    queue: vk::Queue,
    pool: vk::CommandPool,
    submitted: u64,
    /// The latest work that may not have run, each with memory that only it uses.
    running: VecDeque<(vk::CommandBuffer, Option<Arc<Memory>>)>,
    spare: Vec<vk::CommandBuffer>,
    /// A fill that goes with the next work.
    held: Option<Fill>,
}

/// Whole words of a buffer, and their value.
#[derive(Clone, Copy)]
pub(super) struct Fill {
    pub(super) buffer: vk::Buffer,
    pub(super) offset: u64,
    pub(super) bytes: u64,
    pub(super) word: u32,
}

impl Fill {
    fn record(self, device: &ash::Device, commands: vk::CommandBuffer) {
        // SAFETY: the promise that `Queue::fill` was given.
        unsafe {
            device.cmd_fill_buffer(commands, self.buffer, self.offset, self.bytes, self.word)
        };
    }
}

impl Queue {
    pub(super) fn new(context: &Arc<Context>) -> Result<Self> {
        let (device, family) = (&context.device, context.adapter.family);
        let mut this = Self {
            context: context.clone(),
            timeline: Default::default(),
            state: Mutex::default(),
        };
        let mut kind =
            vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
        let timeline = vk::SemaphoreCreateInfo::default().push_next(&mut kind);
        let flags = vk::CommandPoolCreateFlags::TRANSIENT
            | vk::CommandPoolCreateFlags::RESET_COMMAND_BUFFER;
        let pool = vk::CommandPoolCreateInfo::default().flags(flags).queue_family_index(family);
        // SAFETY: the device was made with this queue, and with timelines.
        unsafe {
            this.timeline =
                device.create_semaphore(&timeline, None).map_err(failed("vkCreateSemaphore"))?;
            let state = this.state.get_mut();
            state.pool =
                device.create_command_pool(&pool, None).map_err(failed("vkCreateCommandPool"))?;
            state.queue = device.get_device_queue(family, 0);
        }
        Ok(this)
    }

    /// Queues the commands that `record` adds, and gives their number on the timeline. What they write
    /// is visible to later work, and to a host that has waited for them.
    pub(super) fn submit(
        &self,
        kept: Option<Arc<Memory>>,
        record: impl FnOnce(&ash::Device, vk::CommandBuffer),
    ) -> Result<u64> {
        use vk::{AccessFlags as Access, PipelineStageFlags as Stage};
        let (device, state) = (&self.context.device, &mut *self.state.lock());
        if state.running.len() as u64 >= DEEPEST {
            self.wait(state.submitted - DEEPEST / 2)?;
        }
        self.retire(state)?;
        if state.spare.is_empty() {
            let info = vk::CommandBufferAllocateInfo::default()
                .command_pool(state.pool)
                .command_buffer_count(1);
            // SAFETY: the lock guards the pool.
            state.spare = unsafe { device.allocate_command_buffers(&info) }
                .map_err(failed("vkAllocateCommandBuffers"))?;
        }
        let (commands, number) = ([state.spare[state.spare.len() - 1]], [state.submitted + 1]);
        let begin = vk::CommandBufferBeginInfo::default()
            .flags(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT);
        let stages = Stage::COMPUTE_SHADER | Stage::TRANSFER;
        let barrier = [vk::MemoryBarrier::default()
            .src_access_mask(Access::MEMORY_WRITE)
            .dst_access_mask(Access::MEMORY_READ | Access::MEMORY_WRITE)];
        let (mut values, timeline) = (
            vk::TimelineSemaphoreSubmitInfo::default().signal_semaphore_values(&number),
            [self.timeline],
        );
        let work = vk::SubmitInfo::default()
            .command_buffers(&commands)
            .signal_semaphores(&timeline)
            .push_next(&mut values);
        // SAFETY: the lock guards the pool and the queue, and the buffer's last work has run.
        unsafe {
            device
                .begin_command_buffer(commands[0], &begin)
                .map_err(failed("vkBeginCommandBuffer"))?;
            let order_before = |later| {
                let flags = Default::default();
                device.cmd_pipeline_barrier(commands[0], stages, later, flags, &barrier, &[], &[]);
            };
            if let Some(fill) = state.held {
                fill.record(device, commands[0]);
                order_before(stages);
            }
            record(device, commands[0]);
            order_before(stages | Stage::HOST);
            device.end_command_buffer(commands[0]).map_err(failed("vkEndCommandBuffer"))?;
            device
                .queue_submit(state.queue, &[work], vk::Fence::null())
                .map_err(failed("vkQueueSubmit"))?;
        }
        state.spare.pop();
        state.held = None;
        state.running.push_back((commands[0], kept));
        state.submitted += 1;
        Ok(state.submitted)
    }

    /// Queues a fill.
    ///
    /// # Safety
    ///
    /// It lies in its buffer, which is freed only after a [`finish`](Self::finish).
    pub(super) unsafe fn fill(&self, fill: Fill) -> Result<()> {
        if let (held @ None, ..=LARGEST_HELD) = (&mut self.state.lock().held, fill.bytes) {
            *held = Some(fill);
            return Ok(());
        }
        self.submit(None, |device, commands| fill.record(device, commands)).map(drop)
    }

    fn retire(&self, state: &mut State) -> Result<()> {
        let done = state.running.len().saturating_sub((state.submitted - self.done()?) as usize);
        state.spare.extend(state.running.drain(..done).map(|work| work.0));
        Ok(())
    }

    /// The number of the latest work, all of which is then under way.
    pub(super) fn latest(&self) -> Result<u64> {
        if let State { held: None, submitted, .. } = *self.state.lock() {
            return Ok(submitted);
        }
        self.submit(None, |_, _| ())
    }

    /// That of the latest that has run.
    pub(super) fn done(&self) -> Result<u64> {
        // SAFETY: it is a live timeline.
        let done = unsafe { self.context.device.get_semaphore_counter_value(self.timeline) };
        // That of a lost device may be anything.
        match done.map_err(failed("vkGetSemaphoreCounterValue"))? {
            u64::MAX => Err(failed("vkGetSemaphoreCounterValue")(vk::Result::ERROR_DEVICE_LOST)),
            done => Ok(done),
        }
    }

    pub(super) fn wait(&self, number: u64) -> Result<()> {
        let start = Instant::now();
        while !self.context.adapter.is_software && start.elapsed() < SPIN {
            if self.done()? >= number {
                return Ok(());
            }
        }
        let (timeline, number) = ([self.timeline], [number]);
        let info = vk::SemaphoreWaitInfo::default().semaphores(&timeline).values(&number);
        // SAFETY: it is a live timeline.
        unsafe { self.context.device.wait_semaphores(&info, u64::MAX) }
            .map_err(failed("vkWaitSemaphores"))?;
        self.done().map(drop)
    }

    /// Waits for all work so far.
    pub(super) fn finish(&self) -> Result<()> {
        self.wait(self.latest()?)?;
        self.retire(&mut self.state.lock())
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        let device = &self.context.device;
        // SAFETY: nothing else uses the queue. If the wait fails, the work will never run.
        unsafe {
            _ = device.device_wait_idle();
            device.destroy_command_pool(self.state.get_mut().pool, None);
            device.destroy_semaphore(self.timeline, None);
        }
    }
}
