//! Modules, kernels and their launches.

use super::{Handled, int};
use crate::{
    call::Call,
    device::{BLOCK, RESIDENT_THREADS, SHARED_BYTES},
    errors::{Code, Outcome, Stop, fail, lacks, require, unknown},
    launch::Shape,
    link::bytes_of,
    work::Task,
};

/// The attribute of a kernel that limits its dynamic shared memory.
const SHARED_LIMIT: u64 = 8;
/// The one that allows it clusters of more than 8 blocks.
const LARGE_CLUSTERS: u64 = 14;
/// Some attributes of a launch.
pub(super) const COOPERATIVE: u64 = 2;
pub(super) const CLUSTERS: u64 = 4;
const DEPENDENT: u64 = 6;
/// What every kernel is said to use, since registers are ptxas's business.
const REGISTERS: u64 = 32;

/// A launch's shape from words that hold a `dim3` after another.
pub(super) fn packed_shape([a, b, c]: [u64; 3], shared_bytes: u64) -> Shape {
    let (grid, block) = ([a, a >> 32, b], [b >> 32, c, c >> 32]);
    Shape {
        grid: grid.map(|it| it as u32),
        block: block.map(|it| it as u32),
        shared_bytes,
        cluster: None,
        is_dependent: false,
    }
}

impl Call<'_> {
    /// What nvcc's code calls before `main`.
    pub(super) fn registration(&mut self) -> Handled {
        let [a, b, _, d, ..] = self.request.arguments;
        match self.name {
            "cudaRegisterFatBinary" => {
                (self.device.modules.has_runtime, self.device.is_initialised) = (true, true);
                self.result = self.add_module(a)?;
            }
            "cudaRegisterFunction" => self.device.modules.add_function(b, a, self.link.name(d)?),
            "cudaRegisterVar" => _ = self.device.modules.symbols.insert(b, (a, self.link.name(d)?)),
            "cudaRegisterManagedVar" => {
                let symbol = self.link.name(d)?;
                let start = self.manage(a, &symbol)?;
                self.device.modules.symbols.insert(start, (a, symbol));
                self.link.put(b, start)?;
            }
            "cudaInitModule" => self.result = 1,
            // The PTX has been copied, so it does not matter that its library may go.
            "cudaRegisterFatBinaryEnd" | "cudaUnregisterFatBinary" | "cudaRegisterHostVar" => {}
            "cudaGetKernel" | "cudaGetFuncBySymbol" => self.link.put(a, b)?,
            _ => return Ok(None),
        }
        Ok(Some(()))
    }

    /// How many blocks of a kernel fit on a multiprocessor.
    fn occupancy(&mut self, function: u64, threads: u64, shared_bytes: u64) -> Outcome<u64> {
        let kernel = self.function(function)?;
        require(threads > 0, Code::INVALID_VALUE, || "a block has no threads".into())?;
        let fits = threads <= kernel.entry().max_threads.unwrap_or(BLOCK[0])
            && shared_bytes <= self.shared_limit(function)?;
        let by_memory = SHARED_BYTES[1] / kernel.shared_bytes.saturating_add(shared_bytes).max(1);
        Ok(if fits {
            let by_threads = RESIDENT_THREADS / threads.next_multiple_of(32);
            self.device.blocks_per_multiprocessor().min(by_threads).min(by_memory)
        } else {
            0
        })
    }

    fn start(
        &mut self,
        function: u64,
        shape: Shape,
        arguments: [u64; 2],
        (stream, is_cooperative): (u64, bool),
    ) -> Outcome {
        let mut launch = self.prepare(function, shape, arguments)?;
        launch.is_cooperative = is_cooperative;
        if is_cooperative {
            let [blocks, threads] =
                [shape.grid, shape.block].map(|it| it.map(u64::from).iter().product());
            let most = self.device.multiprocessors()
                * self.occupancy(function, threads, shape.shared_bytes)?;
            require(blocks <= most, Code::TOO_MANY_BLOCKS, || {
                format!("it has {blocks} blocks, and {most} can be resident")
            })?;
        }
        self.enqueue(Task::Launch(launch), stream)
    }

    /// The shape, the stream and whether it is cooperative, from a `cudaLaunchConfig_t` or a
    /// `CUlaunchConfig`, which lie alike.
    fn configuration(&mut self, configuration: u64) -> Outcome<(Shape, (u64, bool))> {
        const ATTRIBUTE_BYTES: u64 = 72;
        let [a, b, c, shared_bytes, stream, attributes, count] = self.link.words(configuration)?;
        let (mut shape, mut is_cooperative) = (packed_shape([a, b, c], int(shared_bytes)), false);
        for number in 0..int(count) {
            let [id, value, more] = self.link.words(attributes + number * ATTRIBUTE_BYTES)?;
            match int(id) {
                COOPERATIVE => is_cooperative = int(value) != 0,
                CLUSTERS => {
                    shape.cluster = Some([value, value >> 32, more].map(|it| it as u32))
                        .filter(|it| *it != [0; 3])
                }
                // An older device ignores it, and its kernels have no instruction to wait with.
                DEPENDENT => shape.is_dependent = int(value) != 0 && self.device.is_hopper(),
                7 | 12 => return lacks("a launch that records an event"),
                // The others concern speed.
                _ => {}
            }
        }
        Ok((shape, (stream, is_cooperative)))
    }

    /// The driver's attributes of a kernel, from number 0.
    fn attributes(&mut self, function: u64) -> Outcome<[u64; 10]> {
        let kernel = self.function(function)?;
        let constants =
            kernel.ptx.variables().iter().filter(|it| it.is_constant).map(|it| it.size as u64);
        let (threads, version) =
            (kernel.entry().max_threads.unwrap_or(BLOCK[0]), kernel.architecture.into());
        let (shared, local, limit) =
            (kernel.shared_bytes, kernel.local_bytes, self.shared_limit(function)?);
        Ok([
            threads,
            shared,
            constants.sum(),
            local,
            REGISTERS,
            version,
            version,
            0,
            limit,
            u32::MAX.into(),
        ])
    }

    fn load_image(&mut self, result: u64, image: u64) -> Outcome {
        let module = self.add_module(image)?;
        self.load(module).inspect_err(|_| _ = self.device.modules.all.remove(&module))?;
        self.link.put(result, module)
    }

    pub(super) fn kernel_call(&mut self) -> Handled {
        let [a, b, c, d, e, f, g, h, i, j, k, ..] = self.request.arguments;
        let is_cooperative = self.name.contains("Cooperative");
        match self.name {
            "cudaLaunchKernel" | "cudaLaunchCooperativeKernel" => {
                let shape = packed_shape([b, int(c) | d << 32, d >> 32 | e << 32], g);
                self.start(a, shape, [f, 0], (h, is_cooperative))?;
            }
            "cuLaunchKernel" | "cuLaunchCooperativeKernel" => {
                let [grid, block] = [[b, c, d], [e, f, g]].map(|it| it.map(|size| size as u32));
                self.start(
                    a,
                    Shape { grid, block, shared_bytes: int(h), cluster: None, is_dependent: false },
                    [j, if is_cooperative { 0 } else { k }],
                    (i, is_cooperative),
                )?;
            }
            "cudaLaunchKernelExC" | "cuLaunchKernelEx" => {
                let (shape, manner) = self.configuration(a)?;
                self.start(b, shape, [c, if self.in_driver() { d } else { 0 }], manner)?;
            }
            "cudaOccupancyMaxPotentialClusterSize" | "cuOccupancyMaxPotentialClusterSize" => {
                self.link.put_int(a, self.largest_cluster(b))?
            }
            "cudaOccupancyMaxActiveClusters" | "cuOccupancyMaxActiveClusters" => {
                let (Shape { block, shared_bytes, cluster, .. }, _) = self.configuration(c)?;
                let cluster = cluster.or(self.function(b)?.entry().cluster_size).unwrap_or([1; 3]);
                let [threads, size] = [block, cluster]
                    .map(|it| it.iter().fold(1, |all: u64, &n| all.saturating_mul(n.into())));
                let blocks =
                    self.device.multiprocessors() * self.occupancy(b, threads, shared_bytes)?;
                self.link.put_int(a, blocks.div_ceil(size.max(1)))?;
            }
            "cudaFuncSetAttribute" | "cuFuncSetAttribute" if int(b) == LARGE_CLUSTERS => {
                self.function(a)?;
                self.set("large clusters", a, int(c));
            }
            "cudaFuncGetAttributes" => {
                let [threads, shared, constant, local, registers, ptx, binary, _, limit, carveout] =
                    self.attributes(b)?;
                let mut words = vec![
                    shared,
                    constant,
                    local,
                    threads | registers << 32,
                    ptx | binary << 32,
                    limit << 32,
                    carveout,
                ];
                words.resize(18, 0);
                self.link.write(a, &bytes_of(&words))?;
            }
            "cuFuncGetAttribute" => {
                let value = self.attributes(c)?.get(int(b) as usize).copied();
                self.link.put_int(a, value.unwrap_or(0))?;
            }
            "cudaFuncSetAttribute" | "cuFuncSetAttribute" if int(b) == SHARED_LIMIT => {
                let most = SHARED_BYTES[1].saturating_sub(self.function(a)?.shared_bytes);
                require(int(c) <= most, Code::INVALID_VALUE, || {
                    format!("it asks for {} bytes of shared memory, and {most} are left", int(c))
                })?;
                self.device
                    .modules
                    .functions
                    .entry(a)
                    .and_modify(|it| it.shared_limit = Some(int(c)));
            }
            // These concern only speed.
            "cudaFuncSetAttribute"
            | "cuFuncSetAttribute"
            | "cudaFuncSetCacheConfig"
            | "cuFuncSetCacheConfig"
            | "cudaFuncSetSharedMemConfig"
            | "cuFuncSetSharedMemConfig" => _ = self.function(a)?,
            "cudaFuncGetName" | "cuFuncGetName" => {
                let kernel = self.function(b)?;
                let name = self.text(&kernel.entry().symbol)?;
                self.link.put(a, name)?;
            }
            "cudaOccupancyMaxActiveBlocksPerMultiprocessor"
            | "cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags"
            | "cuOccupancyMaxActiveBlocksPerMultiprocessor"
            | "cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags" => {
                let blocks = self.occupancy(b, int(c), d)?;
                self.link.put_int(a, blocks)?;
            }
            "cudaOccupancyAvailableDynamicSMemPerBlock"
            | "cuOccupancyAvailableDynamicSMemPerBlock" => {
                let share = (SHARED_BYTES[1] / int(c).max(1))
                    .saturating_sub(self.function(b)?.shared_bytes);
                let limit = self.shared_limit(b)?;
                self.link.put(a, share.min(limit))?;
            }
            "cuOccupancyMaxPotentialBlockSize" | "cuOccupancyMaxPotentialBlockSizeWithFlags" => {
                let (most, mut best) =
                    (if int(f) == 0 { BLOCK[0] } else { int(f).min(BLOCK[0]) }, (0, 0));
                for threads in (1..=most).filter(|it| it % 32 == 0 || *it == most) {
                    let shared_bytes = if d == 0 { e } else { self.call_back(d, [threads, 0, 0])? };
                    best = best.max((self.occupancy(c, threads, shared_bytes)? * threads, threads));
                }
                self.link.put_int(a, best.0 / best.1 * self.device.multiprocessors())?;
                self.link.put_int(b, best.1)?;
            }
            "cuModuleLoadData"
            | "cuModuleLoadDataEx"
            | "cuModuleLoadFatBinary"
            | "cuLibraryLoadData"
            | "cudaLibraryLoadData" => self.load_image(a, b)?,
            "cuModuleLoad" | "cuLibraryLoadFromFile" | "cudaLibraryLoadFromFile" => {
                let path = self.link.name(b)?;
                let file =
                    std::path::Path::new(&format!("/proc/{}/cwd", self.link.process)).join(&path);
                let mut bytes = std::fs::read(file).map_err(|error| {
                    Stop::Error(Code::FILE_NOT_FOUND, format!("{path}: {error}"))
                })?;
                bytes.extend([0; 4]);
                let image = self.link.place(&bytes)?;
                self.load_image(a, image)?;
            }
            "cuModuleUnload" | "cuLibraryUnload" | "cudaLibraryUnload" => self.remove_module(a)?,
            "cuModuleGetFunction" | "cuLibraryGetKernel" | "cudaLibraryGetKernel" => {
                let symbol = self.link.name(c)?;
                if !self.load(b)?.entries().iter().any(|it| it.symbol == symbol) {
                    return fail(Code::NOT_FOUND, format!("the module has no kernel `{symbol}`"));
                }
                let known = self
                    .device
                    .modules
                    .functions
                    .iter()
                    .find(|it| it.1.module == b && it.1.symbol == symbol);
                let handle = known.map(|it| *it.0).unwrap_or_else(|| {
                    let handle = self.device.handle();
                    self.device.modules.add_function(handle, b, symbol);
                    handle
                });
                self.link.put(a, handle)?;
            }
            "cuKernelGetFunction" | "cuLibraryGetModule" => {
                let modules = &self.device.modules;
                let is_known = modules.functions.contains_key(&b) || modules.all.contains_key(&b);
                self.link.put(a, is_known.then_some(b).ok_or_else(|| unknown("handle"))?)?;
            }
            "cuModuleGetGlobal" | "cuLibraryGetGlobal" | "cudaLibraryGetGlobal" => {
                let (_, start) = self.variable(c, &self.link.name(d)?)?;
                self.link.offer(a, start)?;
                self.link.offer(b, self.device.memory.get(start).bytes)?;
            }
            "cuModuleGetLoadingMode" => self.link.put_int(a, 2)?,
            "cudaGetSymbolAddress" | "cudaGetSymbolSize" => {
                let value = self.symbol(b)?[usize::from(self.name.ends_with("Size"))];
                self.link.put(a, value)?;
            }
            _ => return Ok(None),
        }
        Ok(Some(()))
    }
}
