//! Streams, events and callbacks.

use super::{Handled, contexts::PRIMARY, int};
use crate::{
    call::Call,
    errors::{Code, Outcome, fail, lacks, require, unknown},
    order::{Event, Stream},
    work::Task,
};

impl Call<'_> {
    fn create_stream(&mut self, result: u64, flags: u64, priority: u64) -> Outcome {
        require(int(flags) <= 1, Code::INVALID_VALUE, || {
            format!("a stream has no flags {:#x}", int(flags))
        })?;
        let (handle, mut stream) = (self.device.handle(), Stream::default());
        (stream.is_non_blocking, stream.priority) =
            (int(flags) == 1, (priority as i32).clamp(-5, 0));
        stream.context = self.thread.contexts.last().copied();
        self.link.put(result, handle)?;
        self.device.order.streams.insert(handle, stream);
        Ok(())
    }

    fn stream_of(&mut self, given: u64) -> Outcome<&Stream> {
        let handle = self.stream(given)?;
        Ok(&self.device.order.streams[&handle])
    }

    pub(super) fn stream_call(&mut self) -> Handled {
        let [a, b, c, ..] = self.request.arguments;
        // The driver's names are the runtime's here.
        match self.name.trim_start_matches("cuda").trim_start_matches("cu") {
            "DeviceSynchronize" | "CtxSynchronize" => {
                self.refuse_during_capture(true)?;
                self.wait(None)?;
            }
            "StreamCreate" if !self.in_driver() => self.create_stream(a, 0, 0)?,
            "StreamCreate" | "StreamCreateWithFlags" => self.create_stream(a, b, 0)?,
            "StreamCreateWithPriority" => self.create_stream(a, b, c)?,
            "StreamDestroy" => {
                _ = self.device.order.streams.remove(&a).ok_or_else(|| unknown("stream"))?
            }
            // All work has run, so a query finds that it has ended, and the host may rely on that.
            "StreamSynchronize" | "StreamQuery" => {
                self.stream(a).and_then(|stream| self.synchronise(stream))?
            }
            "StreamGetFlags" | "StreamGetPriority" | "StreamGetDevice" => {
                let (name, stream) = (self.name, self.stream_of(a)?);
                let value = if name.ends_with("Flags") {
                    stream.is_non_blocking.into()
                } else {
                    stream.priority
                };
                self.link.put_int(b, if name.ends_with("Device") { 0 } else { value as u64 })?;
            }
            "StreamGetId" => self.stream(a).and_then(|stream| self.link.put(b, stream))?,
            "StreamGetCtx" => {
                let context = self.stream_of(a)?.context.or(self.thread.contexts.last().copied());
                self.link.put(b, context.unwrap_or(PRIMARY))?;
                self.link.offer(if self.suffix.starts_with("v2") { c } else { 0 }, 0)?;
            }
            // Its attributes concern only speed.
            "StreamSetAttribute" | "StreamCopyAttributes" => _ = self.stream(a)?,
            "StreamWaitEvent" | "EventRecordWithFlags" if int(c) != 0 => {
                return lacks("an external event of a graph");
            }
            "StreamWaitEvent" => self.wait_for_event(a, b)?,
            "LaunchHostFunc" => self.enqueue(Task::Callback(b, [c, 0, 0]), a)?,
            "StreamAddCallback" => {
                self.stream(a).and_then(|stream| self.refuse_captured(stream))?;
                self.enqueue(Task::Callback(b, [a, 0, c]), a)?;
            }
            "EventCreate" | "EventCreateWithFlags" => {
                let (handle, is_untimed) =
                    (self.device.handle(), self.name != "cudaEventCreate" && b & 2 != 0);
                self.link.put(a, handle)?;
                self.device.order.events.insert(handle, Event { is_untimed, ..Event::default() });
            }
            "EventDestroy" => {
                _ = self.device.order.events.remove(&a).ok_or_else(|| unknown("event"))?
            }
            "EventRecord" | "EventRecordWithFlags" => self.record(a, b)?,
            "EventSynchronize" | "EventQuery" => {
                self.recorded(a).and_then(|clock| self.wait(Some(&clock)))?
            }
            "EventElapsedTime" => {
                let [start, end] = [b, c]
                    .map(|it| self.event(it).map(|it| it.recorded.filter(|_| !it.is_untimed)));
                let (Some(start), Some(end)) = (start?, end?) else {
                    return fail(
                        Code::INVALID_HANDLE,
                        "an event has not been recorded, or keeps no time",
                    );
                };
                let seconds = (end - start).as_secs_f32() - (start - end).as_secs_f32();
                self.link.write(a, &(1000.0 * seconds).to_le_bytes())?;
            }
            _ => return Ok(None),
        }
        Ok(Some(()))
    }
}
