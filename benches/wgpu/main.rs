//! Lampshade's sum, scan and sort on wgpu. It answers requests as `../peer/mod.rs` describes, with the
//! inputs and checksums of `../common/ours.rs`.

use std::{
    error::Error,
    io,
    time::{Duration, Instant},
};

use lampshade::{Context, Reducer, Scanner, Sorter, U32Reduction};
use wgpu::{Buffer, BufferUsages as Usages, CommandEncoder, MapMode, PollType};

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

fn key(i: u32) -> u32 {
    let z = (u64::from(i) + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let z = (z ^ (z >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    let z = (z ^ (z >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    (z ^ (z >> 31)) as u32
}

/// The buffers and the workspace for one length.
struct Peer<'a> {
    context: &'a Context,
    len: u32,
    input: Buffer,
    output: Buffer,
    /// Where the host reads a sum, and a whole output.
    on_host: [Buffer; 2],
    reducer: Reducer,
    scanner: Scanner,
    sorter: Sorter,
}

impl<'a> Peer<'a> {
    fn new(context: &'a Context, len: u32) -> Self {
        let buffer = |len: u32, usage: Usages| {
            context.device.create_buffer(&wgpu::BufferDescriptor {
                label: None,
                size: 4 * u64::from(len),
                usage: usage | Usages::COPY_DST,
                mapped_at_creation: false,
            })
        };
        let [input, output] = [len; 2].map(|len| buffer(len, Usages::STORAGE | Usages::COPY_SRC));
        let keys = Vec::from_iter((0..len).map(key));
        context.queue.write_buffer(&input, 0, bytemuck::cast_slice(&keys));
        Self {
            context,
            len,
            input,
            output,
            on_host: [1, len].map(|len| buffer(len, Usages::MAP_READ)),
            reducer: Reducer::from_context(context),
            scanner: Scanner::from_context(context),
            sorter: Sorter::from_context(context),
        }
    }

    fn encoder(&self) -> CommandEncoder {
        self.context.device.create_command_encoder(&Default::default())
    }

    /// Runs the commands, and gives the checksum of as much of the output as fits `on_host`.
    fn finish(&self, mut commands: CommandEncoder, on_host: Option<&Buffer>) -> Result<u64> {
        if let Some(to) = on_host {
            commands.copy_buffer_to_buffer(&self.output, 0, to, 0, to.size());
            commands.map_buffer_on_submit(to, MapMode::Read, .., |mapped| mapped.expect("a map"));
        }
        self.context.queue.submit([commands.finish()]);
        self.context.device.poll(PollType::wait_indefinitely())?;
        let Some(buffer) = on_host else { return Ok(0) };
        let checksum = (bytemuck::cast_slice(&buffer.get_mapped_range(..)?).iter().zip(1..))
            .fold(0u64, |sum, (&it, place): (&u32, u64)| sum.wrapping_add(u64::from(it) * place));
        buffer.unmap();
        Ok(checksum)
    }

    /// One call, until the device is done with it. A sum comes to the host.
    fn call(&mut self, work: &str) -> Result<Duration> {
        let (start, mut commands) = (Instant::now(), self.encoder());
        let Self { len, input, output, reducer, scanner, sorter, .. } = self;
        match work {
            "sum" => {
                reducer.record_reduce(&mut commands, input, output, *len, U32Reduction::Sum)?
            }
            "scan" => scanner.record_scan(&mut commands, input, output, *len)?,
            "sort" => sorter.record_sort(&mut commands, input, output, *len)?,
            _ => return Err(format!("there is no work `{work}`").into()),
        }
        self.finish(commands, (work == "sum").then_some(&self.on_host[0]))?;
        Ok(start.elapsed())
    }
}

fn main() -> Result {
    let (context, mut last) = (pollster::block_on(Context::init())?, None::<Peer>);
    eprintln!("wgpu runs on {} ({})", context.adapter_info.name, context.adapter_info.backend);
    for line in io::stdin().lines() {
        let line = line?;
        let [work, len, iterations] = *Vec::from_iter(line.split(' ')) else {
            return Err(format!("`{line}` is no request").into());
        };
        let (len, iterations): (u32, u64) = (len.parse()?, iterations.parse()?);
        last.take_if(|peer| peer.len != len);
        let peer = last.get_or_insert_with(|| Peer::new(&context, len));
        peer.call(work)?;
        let time: Duration = (0..iterations).map(|_| peer.call(work)).sum::<Result<_>>()?;
        let checksum =
            peer.finish(peer.encoder(), Some(&peer.on_host[usize::from(work != "sum")]))?;
        println!("{} {checksum}", time.as_nanos());
    }
    Ok(())
}
