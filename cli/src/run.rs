//! Carries out a job in the simulator.

use std::path::Path;

use anyhow::{Context, Result};
use warpsafe::{
    Device, DeviceVec, Error, Grid, Simulator,
    ptx::{Arg, Loaded, Module},
};

use crate::{
    data::{Data, Pointer},
    flags::Settings,
    job::{Argument, Buffer, Job},
    npy,
    output::{Findings, Progress},
};

/// A buffer on the device. Its type has the size of its elements, by which reports count.
enum Vector {
    One(DeviceVec<u8, Simulator>),
    Two(DeviceVec<u16, Simulator>),
    Four(DeviceVec<u32, Simulator>),
    Eight(DeviceVec<u64, Simulator>),
}

/// Evaluates `$body` for the `DeviceVec` in a [`Vector`], whose elements are `$T`.
macro_rules! with {
    ($vector:expr, |$it:ident $(: $T:ident)?| $body:expr) => {
        match $vector {
            Vector::One($it) => { $(type $T = u8;)? $body }
            Vector::Two($it) => { $(type $T = u16;)? $body }
            Vector::Four($it) => { $(type $T = u32;)? $body }
            Vector::Eight($it) => { $(type $T = u64;)? $body }
        }
    };
}

impl Vector {
    /// Memory that nothing has written.
    fn new(device: &Device<Simulator>, data: &Data) -> Result<Self> {
        Ok(match data.dtype.size() {
            1 => Self::One(device.scratch(data.elements())?),
            2 => Self::Two(device.scratch(data.elements())?),
            4 => Self::Four(device.scratch(data.elements())?),
            _ => Self::Eight(device.scratch(data.elements())?),
        })
    }

    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        Ok(with!(self, |vector: T| {
            let elements = bytes.as_chunks().0.iter().map(|&bytes| T::from_le_bytes(bytes));
            vector.copy_from_host(&Vec::from_iter(elements))
        })?)
    }

    #[expect(clippy::useless_conversion, reason = "one of the four types is `u64` already")]
    fn save(&mut self, path: &Path, data: &Data) -> Result<()> {
        with!(self, |vector| {
            vector.clear_fault();
            let mut bits = vector.to_vec()?.into_iter().map(Into::into);
            npy::write(path, data.dtype, &data.shape, &mut bits)
        })
    }
}

pub(crate) struct Run {
    job: Job,
    loaded: Loaded<Simulator>,
    vectors: Vec<Vector>,
    /// For each launch.
    arguments: Vec<Vec<Arg>>,
    progress: Progress,
}

fn simulator(job: &Job, settings: Settings, progress: &Progress) -> Result<Simulator> {
    let Settings { resident_blocks, schedules, seed, step_limit, deny_warnings } = settings;
    // The command has a limit of its own on memory.
    let mut it = Simulator::default().buffer_limit(u64::MAX).deny_warnings(deny_warnings);
    it = seed.into_iter().fold(it, Simulator::seed);
    it = resident_blocks.map(u32::from).into_iter().fold(it, Simulator::resident_blocks);
    it = schedules.map(u32::from).into_iter().fold(it, Simulator::schedules);
    it = step_limit.map(u64::from).into_iter().fold(it, Simulator::step_limit);
    job.allowances.iter().try_fold(progress.watch(it), |it, rule| {
        rule.origin.blame(it.allow(rule.kind, &rule.kernel, rule.line, &rule.reason))
    })
}

impl Run {
    /// Fills the buffers and the variables, and checks the arguments of every launch.
    pub(crate) fn prepare(module: &Module, mut job: Job, settings: Settings) -> Result<Self> {
        let progress = Progress::new();
        let device = Device::new(simulator(&job, settings, &progress)?);
        let mut loaded = module.load(&device)?;
        let vectors = job.buffers.iter().map(|buffer| Vector::new(&device, &buffer.data));
        let mut vectors = vectors.collect::<Result<Vec<_>>>()?;

        // Global buffers come first, and only they can be pointed to from memory.
        let mut addresses = Vec::new();
        for (buffer, vector) in job.buffers.iter().zip(&vectors).filter(|it| it.0.is_global) {
            let start = with!(vector, |vector| loaded.address_of(&buffer.name, vector))?;
            addresses.push((start, buffer.data.dtype.size()));
        }
        let take_bytes = |data: &mut Data| {
            let mut bytes = data.bytes.take()?;
            for &(at, Pointer { buffer, element }) in &data.pointers {
                let (start, size) = addresses[buffer];
                bytes[at..][..8].copy_from_slice(&(start + (element * size) as u64).to_le_bytes());
            }
            Some(bytes)
        };
        for (buffer, vector) in job.buffers.iter_mut().zip(&mut vectors) {
            take_bytes(&mut buffer.data).map_or(Ok(()), |bytes| vector.write(&bytes))?;
        }
        for it in &mut job.variables {
            let bytes = take_bytes(&mut it.data).context("a variable cannot be `uninit`");
            it.origin.blame(bytes.and_then(|bytes| Ok(loaded.set(&it.variable, &bytes)?)))?;
        }

        let mut arguments = Vec::new();
        for launch in &mut job.launches {
            let list = Vec::from_iter(launch.arguments.iter_mut().map(|argument| match argument {
                Argument::Null => Arg::null(),
                Argument::Scalar(dtype, bits) => dtype.argument(*bits),
                Argument::Pointer(to) => {
                    with!(&vectors[to.buffer], |vector| Arg::buffer(vector.slice(to.element..)))
                }
                Argument::Struct(data) => Arg::bytes(take_bytes(data).unwrap_or_default()),
            }));
            // An empty grid runs nothing.
            launch.origin.blame(loaded.launch(&launch.kernel, Grid::new(0, 0), &list))?;
            arguments.push(list);
        }
        Ok(Self { job, loaded, vectors, arguments, progress })
    }

    /// Runs the launches in order, until one leaves threads unfinished.
    pub(crate) fn launch_all(&mut self, findings: &mut Findings) -> Result<()> {
        let device = self.loaded.device().clone();
        let simulator = device.backend();
        let launches = self.job.launches.iter().zip(&self.arguments);
        let mut launches = launches.flat_map(|it| std::iter::repeat_n(it, it.0.repeat as usize));
        for (launch, arguments) in launches.by_ref() {
            let name = self.loaded.module().kernel(&launch.kernel)?.name.clone();
            let run = || self.loaded.launch(&launch.kernel, launch.grid, arguments);
            let result = self.progress.during(&name, run);
            findings.printed(&simulator.take_output())?;
            let failure = match result {
                Err(Error::Kernel(report)) => Some(report),
                other => launch.origin.blame(other).map(|()| None)?,
            };
            let reports = Vec::from_iter(failure.iter().cloned().chain(simulator.take_warnings()));
            findings.launched(&name, &reports, &simulator.take_allowed())?;
            if failure.is_some_and(|report| !report.is_complete()) {
                break;
            }
        }
        findings.skipped(launches.count());
        Ok(())
    }

    /// Writes every buffer, with whatever the kernels left in it.
    pub(crate) fn save(&mut self, folder: &Path) -> Result<()> {
        self.job.buffers.iter().zip(&mut self.vectors).try_for_each(|(buffer, vector)| {
            let Buffer { name, data, .. } = buffer;
            let path = folder.join(format!("{name}.npy"));
            vector.save(&path, data).with_context(|| format!("cannot write {}", path.display()))
        })
    }
}
