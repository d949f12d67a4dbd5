//! A module on a device.

use std::{
    collections::{BTreeMap, HashMap},
    fmt,
};

use super::{
    Arg, Buffer, Module, PtxBackend, Variable,
    image::{Call, Image, Private, Reachable},
    parameters,
};
use crate::{
    __foreign::{CheckedGrid, Memory, bytes_of, elements_of},
    Device, Element, Error, Grid, Result,
};

/// A [`Module`] on a device, with its variables, which keep their values from launch to launch.
///
/// ```
/// # #[cfg(feature = "simulator")] {
/// use warpsafe::{Device, Simulator, ptx::Module};
///
/// // `__constant__ int weights[3] = {1, 2, 1}; __device__ float* rows[2];`
/// let module = Module::parse("variables.ptx", "
///     .version 8.0
///     .target sm_80
///     .address_size 64
///     .const .u32 weights[3] = {1, 2, 1};
///     .global .u64 rows[2];")?;
/// let device = Device::new(Simulator::default());
/// let mut loaded = module.load(&device)?;
/// loaded.set("weights", &[5])?;
/// assert_eq!(loaded.get::<i32>("weights")?, [5, 2, 1]);
///
/// let image = device.zeros::<f32>(64)?;
/// let top = loaded.address_of("image", image.slice(..32))?;
/// let bottom = loaded.address_of("image", image.slice(32..))?;
/// assert_eq!(bottom - top, 32 * 4);
/// loaded.set("rows", &[top, bottom])?;
/// # }
/// # Ok::<(), warpsafe::Error>(())
/// ```
pub struct Loaded<B> {
    image: Box<dyn Image>,
    /// The buffers whose addresses the user has.
    held: Vec<Reachable>,
    /// Their positions, by their vector's key and by each address that the user has.
    by_vector: HashMap<usize, usize>,
    by_address: BTreeMap<u64, usize>,
    cluster_size: Option<[u32; 3]>,
    module: Module,
    device: Device<B>,
}

/// Adds some memory to the buffer of its vector, or as a new one, and gives that buffer's index.
fn reach(buffers: &mut Vec<Reachable>, memory: &Memory, name: impl FnOnce() -> String) -> usize {
    buffers.iter_mut().position(|known| known.memory.absorb(memory)).unwrap_or_else(|| {
        buffers.push(Reachable { name: name(), memory: memory.clone() });
        buffers.len() - 1
    })
}

fn misfit(variable: &Variable, message: String) -> Error {
    let message = format!("variable `{}` {message}", variable.name);
    Error::WrongArguments { message, signature: variable.to_string() }
}

impl<B: PtxBackend> Loaded<B> {
    pub(super) fn new(module: &Module, device: &Device<B>) -> Result<Self> {
        let image = B::open(module, device, Private)?;
        let (held, by_vector, by_address) = Default::default();
        Ok(Self {
            image,
            held,
            by_vector,
            by_address,
            cluster_size: None,
            module: module.clone(),
            device: device.clone(),
        })
    }

    /// The module that was loaded.
    pub fn module(&self) -> &Module {
        &self.module
    }

    /// The device that it is on, where its buffers have to live.
    pub fn device(&self) -> &Device<B> {
        &self.device
    }

    /// Overwrites the start of a [variable](Module::variable), like `cudaMemcpyToSymbol`.
    ///
    /// # Errors
    ///
    /// [`Error::WrongArguments`] if the values do not fit in it, or as for [`Module::variable`].
    pub fn set<T: Element>(&mut self, variable: &str, values: &[T]) -> Result<()> {
        let index = self.module.variable_index(variable)?;
        let (variable, bytes) = (&self.module.variables()[index], values.len() * T::DEVICE_SIZE);
        if bytes > variable.size {
            return Err(misfit(variable, format!("has no room for {bytes} bytes")));
        }
        self.image.write(index, &bytes_of(values))
    }

    /// Downloads a [variable](Module::variable), like `cudaMemcpyFromSymbol`.
    ///
    /// # Errors
    ///
    /// [`Error::WrongArguments`] if it is no whole number of elements, or the fault of a launch in
    /// the simulator that may have written it, or as for [`Module::variable`].
    pub fn get<T: Element>(&self, variable: &str) -> Result<Vec<T>> {
        let index = self.module.variable_index(variable)?;
        let (variable, size) = (&self.module.variables()[index], T::DEVICE_SIZE);
        if !variable.size.is_multiple_of(size) {
            return Err(misfit(variable, format!("is not made of elements of {size} bytes")));
        }
        self.image.read(index).map(elements_of)
    }

    /// Makes the variables usable after a fault, with whatever the kernel left in them. On CUDA
    /// it does nothing, since a kernel that crashes there loses the device.
    pub fn clear_faults(&mut self) {
        self.image.clear_faults();
    }

    /// A pointer to a buffer, to put in another buffer, a variable or a struct.
    ///
    /// Every later launch can reach the buffer, and reports call it `name`. Its memory stays
    /// allocated until this is dropped.
    ///
    /// # Errors
    ///
    /// [`Error::DeviceMismatch`] for a buffer of another device, or [`Error::RangeOutOfBounds`] for
    /// a slice that lies outside its vector.
    pub fn address_of(&mut self, name: &str, buffer: impl Buffer) -> Result<u64> {
        let memory = buffer.memory(Private)?;
        memory.check_home(&self.device)?;
        let position = *self.by_vector.entry(memory.identity().key()).or_insert(self.held.len());
        match self.held.get_mut(position) {
            Some(known) => _ = known.memory.absorb(&memory),
            None => self.held.push(Reachable { name: name.into(), memory: memory.clone() }),
        }
        let address = self.image.address(&memory);
        self.by_address.insert(address, position);
        Ok(address)
    }

    /// Runs a [kernel](Module::kernel) to its end, on any backend. An empty grid does nothing.
    ///
    /// # Errors
    ///
    /// [`Error::WrongArguments`] or [`Error::LimitExceeded`], and nothing runs. In the simulator,
    /// [`Error::Kernel`] with the findings, or [`Error::Unsupported`] for an instruction that it
    /// lacks. On CUDA, [`Error::DeviceLost`] if the kernel crashes.
    ///
    /// # Safety
    ///
    /// In the simulator this is always safe. On CUDA nothing checks the kernel, so:
    ///
    /// - it touches only its own memory, the module's variables, and the buffers that it gets as
    ///   arguments or through [`address_of`](Self::address_of);
    /// - no other thread uses a buffer that it writes.
    pub unsafe fn launch_unchecked(
        &mut self,
        kernel: &str,
        grid: Grid,
        arguments: &[Arg],
    ) -> Result<()> {
        let kernel = self.module.kernel_index(kernel)?;
        let entry = &self.module.kernels()[kernel];
        parameters::check_arguments(entry, arguments)?;

        let mut bytes = vec![0; entry.parameter_bytes().next_multiple_of(8)];
        let (mut buffers, mut pointers) = (Vec::new(), Vec::new());
        for (position, (argument, place)) in arguments.iter().zip(&entry.parameters).enumerate() {
            bytes[place.offset..][..place.size].copy_from_slice(&argument.bytes);
            for (offset, memory) in &argument.pointers {
                let memory = memory.as_ref().map_err(Error::clone)?;
                memory.check_home(&self.device)?;
                let name = || match place.size {
                    8 => format!("arg{position}"),
                    _ => format!("arg{position}@{offset}"),
                };
                let at = place.offset + offset;
                if let Some(&held) = self.by_vector.get(&memory.identity().key()) {
                    reach(&mut buffers, &self.held[held].memory, || self.held[held].name.clone());
                }
                pointers.retain(|&(known, _): &(usize, _)| known.abs_diff(at) >= 8);
                pointers.push((at, reach(&mut buffers, memory, name)));
                bytes[at..][..8].copy_from_slice(&self.image.address(memory).to_le_bytes());
            }
        }
        let words: Vec<u64> = elements_of(bytes);
        // A pointer from `address_of` is a plain number by now.
        for (at, &word) in (0..).step_by(8).zip(&words) {
            let Some((_, &held)) = self.by_address.range(..=word).next_back() else { continue };
            let Reachable { name, memory } = &self.held[held];
            if word <= self.image.address(memory) + memory.region().bytes as u64 {
                pointers.push((at, reach(&mut buffers, memory, || name.clone())));
            }
        }
        pointers.sort_unstable();
        pointers.dedup();

        let limits = &self.device.capabilities().limits;
        let Some(grid) = CheckedGrid::new(&entry.name, limits, grid)? else { return Ok(()) };
        parameters::check_block(entry, grid.block_size())?;
        // SAFETY: the call was checked above, and the caller vouches for the kernel.
        unsafe {
            self.image.launch(Call {
                kernel,
                grid,
                cluster_size: self.cluster_size,
                words,
                buffers,
                held: &self.held,
                pointers,
            })
        }
    }
}

#[cfg(feature = "simulator")]
impl Loaded<crate::Simulator> {
    /// Runs a [kernel](Module::kernel) and checks it, as the simulator checks any launch.
    /// The page of [`ptx`](super) has an example.
    ///
    /// # Errors
    ///
    /// As for [`launch_unchecked`](Self::launch_unchecked).
    pub fn launch(&mut self, kernel: &str, grid: Grid, arguments: &[Arg]) -> Result<()> {
        // SAFETY: this is the simulator.
        unsafe { self.launch_unchecked(kernel, grid, arguments) }
    }

    /// Sets the blocks of a cluster for later launches. With `None`, as at first, a kernel has
    /// those of its `__cluster_dims__`, or no clusters.
    pub fn set_cluster_size(&mut self, blocks: Option<[u32; 3]>) {
        self.cluster_size = blocks;
    }
}

impl<B> fmt::Debug for Loaded<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} on {:?}", self.module, self.device)
    }
}
