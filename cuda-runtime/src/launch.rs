//! A launch: its checks, the memory that it can reach, and what comes of it.

use std::{sync::Arc, time::Instant};

use warpsafe_core::{
    Fault, Finding, FindingKind, Report,
    backend::Dispatch,
    ir::{Scope, Storage},
};
use warpsafe_ptx_reader::{BufferInfo, Setup, addresses};
use warpsafe_simulator::direct::{Launched, Terms};

use crate::{
    call::Call,
    device::{BLOCK, GRID},
    errors::{Code, Outcome, lacks, require},
    history::{Access, Agent, Effect, Sharing},
    link::words,
    memory::Kind,
    modules::{Found, Program},
    races::{Turn, is_users, short},
    stacks::Stack,
};

/// What stands between `<<<` and `>>>`, but for the stream.
#[derive(Clone, Copy)]
pub(crate) struct Shape {
    pub(crate) grid: [u32; 3],
    pub(crate) block: [u32; 3],
    pub(crate) shared_bytes: u64,
    pub(crate) cluster: Option<[u32; 3]>,
    /// Whether it may overtake the kernel before it, up to its `griddepcontrol.wait`.
    pub(crate) is_dependent: bool,
}

#[derive(Clone)]
pub(crate) struct Launch {
    kernel: Found,
    shape: Shape,
    /// The bytes of the parameters.
    words: Vec<u64>,
    pub(crate) is_cooperative: bool,
}

/// The allocations of a launch: the module's variables, and then the buffers of the setup.
struct Reach {
    starts: Vec<u64>,
    setup: Setup,
}

impl Reach {
    /// The index in the setup of an allocation that is added if need be.
    fn add(&mut self, start: u64, name: impl FnOnce(usize) -> String) -> usize {
        let first = self.starts.len() - self.setup.buffers.len();
        self.starts[first..].iter().position(|&it| it == start).unwrap_or_else(|| {
            self.starts.push(start);
            self.setup.buffers.push(BufferInfo::new(
                name(self.setup.buffers.len()),
                0,
                BufferInfo::AT_LAUNCH,
            ));
            self.setup.buffers.len() - 1
        })
    }
}

/// The buffer arguments that a kernel has arrays for, each with its name.
fn arrays(program: &Program) -> impl Iterator<Item = (usize, &str)> {
    program.prepared.kernel().arrays.iter().filter_map(|array| match array.storage {
        Storage::Global { argument, .. } => Some((argument as usize, &*array.name)),
        _ => None,
    })
}

impl Call<'_> {
    /// Checks a launch and reads its arguments: by a pointer to each, or else from the driver's `extra`.
    pub(crate) fn prepare(
        &mut self,
        function: u64,
        shape: Shape,
        [pointers, extra]: [u64; 2],
    ) -> Outcome<Launch> {
        let (kernel, Shape { grid, block, shared_bytes, cluster, .. }) =
            (self.function(function)?, shape);
        let (entry, threads) =
            (kernel.entry(), block.iter().fold(1, |all: u64, &n| all.saturating_mul(n.into())));
        let fits = |sizes: [u32; 3], most: [u64; 3]| {
            sizes.iter().zip(most).all(|(&n, most)| (1..=most).contains(&n.into()))
        };
        let (invalid, most) =
            (Code::INVALID_VALUE, entry.max_threads.unwrap_or(BLOCK[0]).min(BLOCK[0]));
        require(fits(grid, GRID), invalid, || {
            format!("its grid of {grid:?} blocks is empty, or beyond {GRID:?}")
        })?;
        require(threads <= most, invalid, || {
            format!("its blocks have {threads} threads, and the limit is {most}")
        })?;
        require(fits(block, BLOCK), invalid, || {
            format!("its block of {block:?} threads is empty, or beyond {BLOCK:?}")
        })?;
        require(entry.required_block.is_none_or(|it| it == block), invalid, || {
            format!("the kernel takes no block of {block:?} threads")
        })?;
        let size = cluster.or(entry.cluster_size).unwrap_or([1; 3]);
        let most = self.largest_cluster(function);
        let is_whole = grid.iter().zip(size).all(|(blocks, size)| blocks.is_multiple_of(size));
        require(
            is_whole && entry.cluster_size.is_none_or(|it| it == size),
            Code::INVALID_CLUSTER,
            || {
                format!(
                    "clusters of {size:?} blocks do not fit the kernel, or its grid of {grid:?}"
                )
            },
        )?;
        require(
            size.iter().map(|&it| u128::from(it)).product::<u128>() <= most.into(),
            Code::INVALID_CLUSTER,
            || format!("its clusters of {size:?} have more than {most} blocks"),
        )?;
        let limit = self.shared_limit(function)?;
        require(shared_bytes <= limit, invalid, || {
            format!(
                "it asks for {shared_bytes} bytes of dynamic shared memory, and the kernel's limit is {limit}"
            )
        })?;

        let mut bytes = vec![0; entry.parameter_bytes().next_multiple_of(8)];
        if pointers == 0 && extra != 0 {
            // Two pairs of a key and a value, where the key 1 has the bytes.
            let [key, first, _, second] = self.link.words(extra)?;
            self.link.read_into(
                if key == 1 { first } else { second },
                &mut bytes[..entry.parameter_bytes()],
            )?;
        } else {
            let places = entry.parameters.iter().map(|it| it.offset..it.offset + it.size);
            self.link.gather(pointers, places, &mut bytes)?;
        }
        Ok(Launch { words: words(&bytes).collect(), kernel, shape, is_cooperative: false })
    }

    /// The program for a launch, and all that it can reach, which is up to date in the simulator.
    fn reach(
        &mut self,
        Launch { kernel, shape, words, .. }: &Launch,
        barrier: u64,
    ) -> Outcome<(Arc<Program>, Reach)> {
        self.load(kernel.module)?;
        let (memory, starts) =
            (&self.device.memory, self.device.modules.all[&kernel.module].variables.clone());
        let mut setup = self.device.setup(shape.block);
        setup.cluster_size = shape.cluster;
        let constants = kernel.ptx.variables().iter().enumerate().filter(|it| it.1.is_constant);
        setup.set_variables =
            constants.map(|it| it.0).filter(|&it| memory.all[&starts[it]].is_set).collect();
        let mut reach = Reach { starts, setup };
        for (position, parameter) in kernel
            .entry()
            .parameters
            .iter()
            .enumerate()
            .filter(|it| it.1.ty.is_none_or(|ty| !ty.is_float()))
        {
            let inside = (parameter.offset.next_multiple_of(8)..parameter.offset + parameter.size)
                .step_by(8);
            for at in inside.filter(|at| at + 8 <= parameter.offset + parameter.size) {
                let Some(it) = memory.meant(words[at / 8]) else { continue };
                let buffer = reach.add(it.start, |_| match parameter.size {
                    8 => format!("arg{position}"),
                    _ => format!("arg{position}@{}", at - parameter.offset),
                });
                reach.setup.pointers.push((at, buffer));
            }
        }
        if barrier != 0 {
            reach.add(barrier, |_| "the grid's barrier".into());
        }
        let program = self.program(kernel, reach.setup.clone())?;
        let first = reach.starts.len() - reach.setup.buffers.len();
        let mut pending = Vec::from_iter(arrays(&program).map(|it| reach.starts[it.0]));
        let is_open = program.is_open;
        pending.extend(reach.starts[first..].iter().filter(|_| is_open));
        let (count, mut seen) = (reach.starts.len(), rustc_hash::FxHashSet::default());
        while let Some(start) = pending.pop() {
            if !seen.insert(start) {
                continue;
            }
            self.device.memory.get(start).fetch(self.link)?;
            for next in if is_open { self.device.memory.pointees(start) } else { Vec::new() } {
                reach.add(next, |number| format!("buffer{number}"));
                pending.push(next);
            }
        }
        let program = if reach.starts.len() == count {
            program
        } else {
            self.program(kernel, reach.setup.clone())?
        };
        Ok((program, reach))
    }

    /// The most blocks of a kernel's clusters.
    pub(crate) fn largest_cluster(&self, function: u64) -> u64 {
        if self.device.settings.get(&("large clusters", function)).is_some_and(|&it| it != 0) {
            16
        } else {
            8
        }
    }

    /// Counts a launch, and says whether it is one to check.
    fn count(&mut self, name: &Arc<str>) -> bool {
        let (options, count) =
            (&self.session.options, self.device.launches.entry(name.clone()).or_default());
        *count += 1;
        let is_chosen =
            options.kernels.is_empty() || options.kernels.iter().any(|it| name.contains(&**it));
        let is_checked = is_chosen && options.launches.is_none_or(|most| *count <= most);
        let mut status = self.session.status.lock();
        *if is_checked { &mut status.checked } else { &mut status.unchecked } += 1;
        status.running = Some((name.clone(), Instant::now()));
        is_checked
    }

    pub(crate) fn launch(&mut self, launch: &Launch, stack: &Arc<Stack>, turn: &Turn) -> Outcome {
        if !launch.is_cooperative {
            return self.run(launch, 0, stack, turn);
        }
        let barrier = self.allocate(8, Kind::Variable)?;
        self.device.memory.get(barrier).initialise(&[])?;
        self.run(launch, barrier, stack, turn)?;
        self.release(barrier)
    }

    /// `barrier` is the allocation at which the whole grid can meet, or null.
    fn run(&mut self, launch: &Launch, barrier: u64, stack: &Arc<Stack>, turn: &Turn) -> Outcome {
        let (program, Reach { starts, setup }) = self.reach(launch, barrier)?;
        let is_checked = self.count(&launch.kernel.name);
        let (all, first) = (&self.device.memory.all, starts.len() - setup.buffers.len());
        let regions = Vec::from_iter(starts.iter().map(|it| all[it].region()));
        let bases =
            Vec::from_iter((0..).zip(&starts).map(|(n, &start)| if n < first { 0 } else { start }));
        let windows = starts[first..]
            .iter()
            .map(|it| all[it].window())
            .flat_map(|it| [it.start, it.end - it.start]);
        let scalars = Vec::from_iter(launch.words.iter().copied().chain(windows).chain([barrier]));
        let mut dispatch = Dispatch::new(launch.shape.grid, &scalars, &regions);
        dispatch.dynamic_shared_bytes = launch.shape.shared_bytes as u32;

        let admit = |finding: &Finding| {
            // The user's only line in a library's kernel is that of its launch.
            let mut finding = finding.clone();
            let is_foreign = !finding.sites.iter().any(is_users);
            finding.sites.extend(is_foreign.then(|| stack.site()));
            self.session.reporter.admit_in(Some(&launch.kernel.name), &finding)
        };
        let is_dependent = launch.shape.is_dependent || !turn.overlaps.is_empty();
        let ids = starts.iter().map(|&it| all[&it].kind.is_on_host().then_some(it));
        let host_ids = &Vec::from_iter(ids.filter(|_| program.releases));
        let terms = Terms { bases: &bases, host_ids, is_checked, is_dependent, admit: &admit };
        let launched = program.prepared.launch(&dispatch, &terms);
        self.session.status.lock().running = None;
        let Launched { report, stopped_by, printed, touched, flags } = launched?;
        self.device.flags.add(flags, (&program, stack), turn);

        self.device.printed += &printed;
        // The host cannot answer while the launch runs.
        let is_written = |argument| touched.iter().any(|it| it.writes && it.argument == argument);
        let awaits_host = stopped_by == Some(FindingKind::Deadlock)
            && touched.iter().any(|it| {
                let kind = self.device.memory.all[&starts[it.argument]].kind;
                (it.writes, it.scope) == (false, Some(Scope::System))
                    && (kind.is_pinned() || kind == Kind::Managed && !is_written(it.argument))
            });
        self.device.sticky = stopped_by.map(|kind| match kind {
            FindingKind::OutOfBounds => Code::ILLEGAL_ADDRESS,
            FindingKind::Misaligned => Code::MISALIGNED,
            FindingKind::Fault => Code::ASSERT,
            FindingKind::Deadlock => Code::TIMEOUT,
            _ => Code::LAUNCH_FAILED,
        });
        if let Some(report) = report
            && let (findings, Some(replay)) = (report.findings(), report.replay())
        {
            let place = |it: &Finding| self.place_finding(it.clone(), (&program, &starts), stack);
            let sure =
                findings.iter().filter(|it| !awaits_host || it.kind != FindingKind::Deadlock);
            let report = Report::new(&short(report.kernel()), sure.map(place).collect());
            self.session.reporter.send(report.with_replay(replay.clone()));
        }
        if awaits_host {
            return lacks("a kernel that waits for the host");
        }
        for touch in touched {
            let sharing = match touch.scope {
                None => Sharing::Nobody,
                Some(Scope::System) => Sharing::Anybody,
                Some(_) => Sharing::Kernels,
            };
            let effect = Effect { writes: touch.writes, sharing };
            let (start, agent) = (
                starts[touch.argument],
                Agent::Kernel(program.prepared.kernel().clone(), touch.site),
            );
            if effect.writes {
                self.device.memory.get(start).flush(self.link, &touch.bytes)?;
            }
            let access = Access { effect, agent, stack: stack.clone() };
            if touch.is_early {
                self.overtake(start, &access, &touch.bytes, turn);
            }
            self.touch(start, &access, &touch.bytes, turn);
        }
        Ok(())
    }

    /// Adds what the host knows to a finding of the simulator's.
    fn place_finding(
        &self,
        mut finding: Finding,
        (program, starts): (&Program, &[u64]),
        stack: &Stack,
    ) -> Finding {
        let name = finding.location.as_ref().map(|it| it.array.clone());
        let array = arrays(program).find(|it| Some(it.1) == name.as_deref());
        if let Some((it, name)) =
            array.map(|(argument, name)| (&self.device.memory.all[&starts[argument]], name))
        {
            match &it.freed {
                Some(free) => {
                    finding = it.use_after(free, "a kernel", finding.sites.swap_remove(0))
                }
                None if it.is_variable => {}
                None => finding.notes.push(format!("`{name}` is {}", it.describe())),
            }
        }
        if let Some(Fault::WildAddress { address }) = finding.fault
            && (1 << 20..addresses::DEVICE.start).contains(&address)
        {
            finding.notes.push(
                "that is an address of the host's, in memory that is neither pinned nor managed"
                    .into(),
            );
        }
        finding.labels.resize(finding.sites.len(), String::new());
        let position = if finding.sites.iter().any(is_users) { finding.sites.len() } else { 0 };
        finding.sites.insert(position, stack.site());
        finding.labels.insert(position, "the kernel is launched here".into());
        finding.actors.truncate(position);
        finding
    }
}
