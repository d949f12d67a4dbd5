//! Carries out a job in the simulator.

use std::{borrow::Cow, fs, path::Path};

use anyhow::{Context, Result, ensure};
use warpsafe::{
    __foreign::Memory,
    Device, DeviceVec, Error, Finding, FindingKind, Grid, Report, Simulator, SourceSite,
    ptx::{Arg, Loaded, Module},
};

use crate::{
    data::{Data, Pointer},
    flags::Settings,
    interrupt::Interrupts,
    job::{Allowance, Argument, Buffer, Job},
    npy,
    nvcc::Build,
    output::{Launched, Progress},
};

/// The bytes of a buffer that are uploaded at once.
const PART: usize = 1 << 20;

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
        with!(self, |vector: T| {
            for (start, part) in (0..).step_by(PART / size_of::<T>()).zip(bytes.chunks(PART)) {
                let part =
                    Vec::from_iter(part.as_chunks().0.iter().map(|&it| T::from_le_bytes(it)));
                vector.slice_mut(start..start + part.len()).copy_from_host(&part)?;
            }
        });
        Ok(())
    }

    fn save(&mut self, path: &Path, data: &Data) -> Result<()> {
        let memory = with!(self, |vector| {
            vector.clear_fault();
            Memory::of(vector.slice(..))
        });
        Ok(npy::write(path, data.dtype, &data.shape, &memory?.bytes()?)?)
    }
}

pub(crate) struct Run<'a> {
    job: &'a Job,
    loaded: Loaded<Simulator>,
    vectors: Vec<Vector>,
    /// For each launch: its kernel's symbol, and its arguments.
    calls: Vec<(&'a str, Vec<Arg>)>,
    progress: Progress,
    /// The lines with a constant index outside its array, until a thread makes an access there.
    overruns: Vec<SourceSite>,
}

fn simulator(
    job: &Job,
    settings: Settings,
    build: Build,
    progress: &Progress,
) -> Result<Simulator> {
    let it = match build {
        Build::Optimised => settings.simulator(),
        // The warnings of a debug build would only repeat the others, and its speed is of no interest.
        Build::Debug => Settings { deny_warnings: false, speed: false, ..settings }
            .simulator()
            .second_build(true),
    };
    let mut rules =
        job.allowances.iter().flat_map(|rule| rule.kernels.iter().map(move |it| (rule, it)));
    rules.try_fold(
        progress.watch(it),
        |it, (Allowance { origin, kind, file, line, reason, .. }, kernel)| {
            origin.blame(match file {
                Some(file) => it.allow_in(*kind, kernel, file, *line, reason),
                None => it.allow(*kind, kernel, *line, reason),
            })
        },
    )
}

impl<'a> Run<'a> {
    /// Fills the buffers and the variables, and checks the arguments of every launch.
    pub(crate) fn prepare(
        module: &'a Module,
        job: &'a Job,
        settings: Settings,
        build: Build,
        overruns: &[SourceSite],
    ) -> Result<Self> {
        let progress = Progress::new();
        let device =
            Device::new(simulator(job, settings, build, &progress)?.coverage(!overruns.is_empty()));
        let mut loaded = module.load(&device)?;
        let vectors = job.buffers.iter().map(|buffer| Vector::new(&device, &buffer.data));
        let mut vectors = vectors.collect::<Result<Vec<_>>>()?;

        let mut addresses = vec![0; vectors.len()];
        for (number, buffer) in job.buffers.iter().enumerate().filter(|it| it.1.is_global) {
            addresses[number] =
                with!(&vectors[number], |vector| loaded.address_of(&buffer.name, vector))?;
        }
        let bytes_of = |data: &'a Data| {
            let mut bytes = Cow::from(data.bytes.as_ref()?);
            for &(at, Pointer { buffer, element }) in &data.pointers {
                let address =
                    addresses[buffer] + (element * job.buffers[buffer].data.dtype.size()) as u64;
                bytes.to_mut()[at..][..8].copy_from_slice(&address.to_le_bytes());
            }
            Some(bytes)
        };
        for (buffer, vector) in job.buffers.iter().zip(&mut vectors) {
            bytes_of(&buffer.data).map_or(Ok(()), |bytes| vector.write(&bytes))?;
        }
        for it in &job.variables {
            let bytes = bytes_of(&it.data).context("a variable cannot be `uninit`");
            it.origin.blame(bytes.and_then(|bytes| Ok(loaded.set(&it.variable, &bytes)?)))?;
        }

        let mut calls = Vec::new();
        for launch in &job.launches {
            let list = Vec::from_iter(launch.arguments.iter().map(|argument| match argument {
                Argument::Null => Arg::null(),
                Argument::Scalar(dtype, bits) => dtype.argument(*bits),
                Argument::Pointer(to) => {
                    with!(&vectors[to.buffer], |vector| Arg::buffer(vector.slice(to.element..)))
                }
                Argument::Struct(data) => Arg::bytes(bytes_of(data).unwrap_or_default()),
            }));
            let symbol = &*launch.kernel_in(module)?.symbol;
            // An empty grid runs nothing.
            launch.origin.blame(loaded.launch(symbol, Grid::new(0, 0), &list))?;
            calls.push((symbol, list));
        }
        Ok(Self { job, loaded, vectors, calls, progress, overruns: overruns.into() })
    }

    /// Runs the launches in order, until one leaves threads unfinished, and gives how many are left.
    pub(crate) fn launch_all(
        &mut self,
        mut visit: impl FnMut(Launched<'_>) -> Result<()>,
    ) -> Result<usize> {
        let device = self.loaded.device().clone();
        let simulator = device.backend();
        let launches = self.job.launches.iter().zip(&self.calls);
        let mut launches = launches.flat_map(|it| std::iter::repeat_n(it, it.0.repeat as usize));
        for (launch, (symbol, arguments)) in launches.by_ref() {
            let kernel = &*launch.kernel.name;
            self.loaded.set_cluster_size(launch.cluster.map(|it| it.0));
            let result =
                self.progress.during(kernel, || self.loaded.launch(symbol, launch.grid, arguments));
            let failure = match result {
                Err(Error::Kernel(report)) => Some(report),
                other => launch.origin.blame(other).map(|()| None)?,
            };
            let mut reports =
                Vec::from_iter(failure.iter().cloned().chain(simulator.take_warnings()));
            // Reading these keeps them from being printed.
            simulator.unreached().iter().for_each(|it| _ = it.findings());
            let reached = self.overruns.extract_if(.., |line| simulator.has_reached(line));
            reports.extend(reached.map(|line| {
                let finding = Finding::new(
                    FindingKind::OutOfBounds,
                    "a constant index lies outside its array",
                    vec![line],
                );
                Report::new(kernel, vec![finding])
            }));
            visit(Launched {
                kernel,
                printed: simulator.take_output(),
                reports,
                allowed: simulator.take_allowed(),
            })?;
            if failure.is_some_and(|report| !report.is_complete()) {
                break;
            }
        }
        Ok(launches.count())
    }

    pub(crate) fn slow_accesses(&self) -> Vec<Report> {
        self.loaded.device().backend().slow_accesses()
    }

    /// Writes every buffer, with whatever the kernels left in it.
    pub(crate) fn save(&mut self, folder: &Path) -> Result<()> {
        fs::create_dir_all(folder)
            .with_context(|| format!("cannot create {}", folder.display()))?;
        // To stop halfway through a file would leave a temporary one behind.
        let interrupts = Interrupts::catch();
        self.job.buffers.iter().zip(&mut self.vectors).try_for_each(|(buffer, vector)| {
            let Buffer { name, data, .. } = buffer;
            let path = folder.join(format!("{name}.npy"));
            vector.save(&path, data).with_context(|| format!("cannot write {}", path.display()))?;
            ensure!(interrupts.signal().is_none(), "interrupted after saving {}", path.display());
            Ok(())
        })
    }
}
