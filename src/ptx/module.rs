//! A file of PTX, before it is on any device.

use std::{fmt, fs::File, io::Read, path::Path, sync::Arc};

use warpsafe_ptx_reader::Setup;

use super::{Entry, Loaded, PtxBackend, Variable, names::Names};
use crate::{Device, Error, Result};

/// The kernels and variables of a file of PTX. Cloning it is cheap.
///
/// ```
/// use warpsafe::{Error, ptx::Module};
///
/// // `__constant__ float gain; namespace dsp { __global__ void scale(float* x, int n) {} }`
/// let module = Module::parse("dsp.ptx", "
///     .version 8.0
///     .target sm_80
///     .address_size 64
///     .const .f32 gain;
///     .entry _ZN3dsp5scaleEPfi(.param .u64 x, .param .u32 n) { ret; }")?;
///
/// assert_eq!(module.kernel("scale")?.to_string(), "dsp::scale(float*, int): u64, u32");
/// assert_eq!(module.variable("gain")?.size, 4);
/// assert!(matches!(module.kernel("shift"), Err(Error::NameNotFound { .. })));
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone)]
pub struct Module {
    pub(super) name: Arc<str>,
    pub(super) ptx: Arc<warpsafe_ptx_reader::Module>,
    names: Arc<[Names; 2]>,
}

impl Module {
    /// The size of the largest file that can be parsed. A later version may raise it.
    pub const MAX_BYTES: usize = warpsafe_ptx_reader::Module::MAX_BYTES;

    /// Parses PTX. Errors call it `name`, and so do reports if it has no line information.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidPtx`]. What is wrong inside a kernel is an error only of its launch.
    pub fn parse(name: &str, text: impl AsRef<[u8]>) -> Result<Self> {
        let ptx = Arc::new(warpsafe_ptx_reader::Module::parse(name, text.as_ref())?);
        let kernels = ptx.entries().iter().map(|it| [&it.symbol, &it.signature, &it.name]);
        let variables = ptx.variables().iter().map(|it| [&it.symbol, &it.name, &it.name]);
        let names = Arc::new([Names::new("kernel", kernels), Names::new("variable", variables)]);
        Ok(Self { name: name.into(), ptx, names })
    }

    /// Reads and parses a file.
    ///
    /// # Errors
    ///
    /// [`Error::Unreadable`], or as for [`parse`](Self::parse).
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let (name, mut text) = (path.as_ref().display().to_string(), Vec::new());
        let unreadable = |message| Error::Unreadable { path: name.clone(), message };
        let file = File::open(path).map_err(|error| unreadable(error.to_string()))?;
        let most = Self::MAX_BYTES as u64;
        if file.metadata().is_ok_and(|metadata| metadata.len() > most) {
            return Err(unreadable(format!("it has more than {} MiB", most >> 20)));
        }
        // A pipe has no length, so the parser gets one byte too many and refuses it.
        file.take(most + 1)
            .read_to_end(&mut text)
            .map_err(|error| unreadable(error.to_string()))?;
        Self::parse(&name, text)
    }

    /// The PTX, with U+FFFD for any bytes that were not UTF-8.
    pub fn text(&self) -> &str {
        self.ptx.text()
    }

    /// The kernels, in the order of the file.
    pub fn kernels(&self) -> &[Entry] {
        self.ptx.entries()
    }

    /// The `__device__` and `__constant__` variables, and those that the compiler made.
    pub fn variables(&self) -> &[Variable] {
        self.ptx.variables()
    }

    /// Finds a kernel by its symbol, its signature or its name, such as `reduce<float, 64>`.
    ///
    /// Whitespace does not matter. Namespaces and template arguments may be left out if that
    /// leaves one kernel.
    ///
    /// # Errors
    ///
    /// [`Error::NameNotFound`] or [`Error::AmbiguousName`], which list the candidates.
    pub fn kernel(&self, name: &str) -> Result<&Entry> {
        Ok(&self.kernels()[self.kernel_index(name)?])
    }

    /// Finds a variable, as [`kernel`](Self::kernel) finds a kernel.
    ///
    /// # Errors
    ///
    /// As for [`kernel`](Self::kernel).
    pub fn variable(&self, name: &str) -> Result<&Variable> {
        Ok(&self.variables()[self.variable_index(name)?])
    }

    /// Puts the module on a device, with variables of its own that hold their initial values.
    ///
    /// # Errors
    ///
    /// [`Error::OutOfMemory`], or [`Error::Compile`] if CUDA's driver refuses the PTX.
    pub fn load<B: PtxBackend>(&self, device: &Device<B>) -> Result<Loaded<B>> {
        Loaded::new(self, device)
    }

    /// Checks that the simulator has all that a [kernel](Self::kernel) uses, without a launch.
    ///
    /// # Errors
    ///
    /// [`Error::Unsupported`] or [`Error::InvalidPtx`] as a launch would give it, or as for
    /// [`kernel`](Self::kernel).
    pub fn check_support(&self, kernel: &str) -> Result<()> {
        self.ptx.lower(self.kernel_index(kernel)?, &Setup::new([1; 3])).map(drop)
    }

    pub(super) fn kernel_index(&self, name: &str) -> Result<usize> {
        self.names[0].find(name)
    }

    pub(super) fn variable_index(&self, name: &str) -> Result<usize> {
        self.names[1].find(name)
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Module").field(&self.name).finish()
    }
}
