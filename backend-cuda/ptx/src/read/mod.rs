//! Reads the PTX that nvcc emits into the IR. The `README.md` of this crate says how.

mod addresses;
mod format;
mod lower;
mod names;
mod syntax;

use std::fmt;

use warpsafe_core::{
    Error, Result,
    ir::{Kernel, Type},
};

use self::syntax::{Declaration, Function, Mistake, Space, Syntax};

/// A file of PTX.
pub struct Module {
    file: String,
    text: String,
    syntax: Syntax,
    entries: Vec<Entry>,
    variables: Vec<Variable>,
}

/// A kernel of a [`Module`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Entry {
    /// Its name in the PTX.
    pub symbol: String,
    /// Its name in C++, such as `reduce<float, 64>`.
    pub name: String,
    /// That with the types of its parameters, unless it is `extern "C"`.
    pub signature: String,
    /// Its parameters.
    pub parameters: Vec<Parameter>,
    /// Whether a header of CUDA's defines it, as CUB's kernels are.
    pub from_toolkit: bool,
    /// The most threads of a block, from `__launch_bounds__`.
    pub max_threads: Option<u64>,
    /// The one size of block that it takes, if it says so.
    pub required_block: Option<[u32; 3]>,
    function: usize,
}

/// A parameter of an [`Entry`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Parameter {
    /// Where it starts among the bytes of all parameters.
    pub offset: usize,
    /// Its bytes.
    pub size: usize,
    /// Its type in the PTX, or `None` for a struct and for untyped bits. A pointer is a `U64`.
    pub ty: Option<Type>,
}

/// A `__device__` or `__constant__` variable of a [`Module`], or one that the compiler made.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Variable {
    /// Its name in the PTX.
    pub symbol: String,
    /// Its name in C++.
    pub name: String,
    /// Its bytes.
    pub size: usize,
    /// Whether it is in constant memory.
    pub is_constant: bool,
}

/// A buffer that a lowered kernel can reach.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct BufferInfo {
    /// What reports call it.
    pub name: String,
    /// The size of an element, by which reports count.
    pub element_size: usize,
    /// The address of its first byte: a [`Module::buffer_address`], plus as many bytes as that byte
    /// lies past a multiple of 256.
    pub address: u64,
}

/// What a kernel's IR depends on, beside its module.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Setup {
    /// The threads of a block along x, y and z.
    pub block_size: [u32; 3],
    /// Every buffer that a pointer may lead to, from a parameter or from memory.
    pub buffers: Vec<BufferInfo>,
    /// Where the parameters' bytes hold a pointer, and into which of `buffers`.
    pub pointers: Vec<(usize, usize)>,
    /// The [variables](Module::variables) that the host has written. Reading a constant that is
    /// not among them and has no initialiser is a warning.
    pub set_variables: Vec<usize>,
}

impl Setup {
    /// With no buffers.
    pub fn new(block_size: [u32; 3]) -> Self {
        Self { block_size, ..Self::default() }
    }
}

impl Module {
    /// The size of the largest file.
    pub const MAX_BYTES: usize = 256 << 20;

    /// Reads the declarations of a module. Errors and reports call it `file`.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidPtx`]. What is wrong inside a function is found only by [`lower`](Self::lower).
    pub fn parse(file: &str, bytes: &[u8]) -> Result<Self> {
        let invalid =
            |Mistake { line, message }| Error::InvalidPtx { file: file.into(), line, message };
        if bytes.len() > Self::MAX_BYTES {
            let message = format!("the file has more than {} MiB", Self::MAX_BYTES >> 20);
            return Err(invalid(Mistake { line: 1, message }));
        }
        let text = String::from_utf8_lossy(bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes));
        let syntax = Syntax::parse(&text).map_err(invalid)?;
        let kernels =
            syntax.functions.iter().enumerate().filter(|(_, it)| it.is_entry && it.body.is_some());
        let entries =
            kernels.map(|(index, function)| Entry::new(&syntax, index, function)).collect();
        let variables = syntax.data.iter().map(|data| Variable::new(&data.declaration)).collect();
        Ok(Self { file: file.into(), text: text.into_owned(), syntax, entries, variables })
    }

    /// The text, as the driver can compile it.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The kernels.
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// The variables in global and constant memory.
    pub fn variables(&self) -> &[Variable] {
        &self.variables
    }

    /// The first bytes of the variable with this index, before any launch. The rest are zero.
    pub fn initial_bytes(&self, variable: usize) -> &[u8] {
        self.syntax.data.get(variable).and_then(|data| data.initial.as_deref()).unwrap_or_default()
    }

    /// The address that lowered kernels can know a buffer by. Any number below 2^20 serves, as long
    /// as a buffer keeps its own wherever memory holds a pointer to it.
    pub fn buffer_address(&self, number: usize) -> u64 {
        addresses::global(self.variables.len() + number % addresses::MAX_OF_KIND)
    }

    /// The IR of the kernel with this index in [`entries`](Self::entries), for the simulator.
    ///
    /// Its scalars are the bytes of the parameters, as `U64` words. Its buffers are all the
    /// [`variables`](Self::variables), and then those of the setup. A variable that it cannot reach
    /// is no array of the IR.
    ///
    /// # Errors
    ///
    /// [`Error::Unsupported`], with the name and the line of an instruction that we lack, or
    /// [`Error::InvalidPtx`].
    pub fn lower(&self, entry: usize, setup: &Setup) -> Result<Kernel> {
        let len = self.entries.len();
        lower::lower(
            self,
            self.entries.get(entry).ok_or(Error::IndexOutOfBounds { index: entry, len })?,
            setup,
        )
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Module").field("file", &self.file).finish_non_exhaustive()
    }
}

impl Entry {
    fn new(syntax: &Syntax, index: usize, function: &Function) -> Self {
        let mut end: usize = 0;
        let parameters = function.parameters.iter().map(|it| {
            let (offset, size) = (end.next_multiple_of(it.align as usize), it.bytes as usize);
            end = offset + size;
            Parameter { offset, size, ty: (!it.is_array && !it.is_bits).then_some(it.ty) }
        });
        let sizes = |name: &str| {
            let (_, sizes) = function.directives.iter().find(|directive| directive.0 == name)?;
            Some([0, 1, 2].map(|axis| sizes.get(axis).copied().unwrap_or(1)))
        };
        let name = names::name(&function.symbol);
        let from_toolkit = match function.file.and_then(|file| syntax.files.get(&file)) {
            Some(path) => names::is_toolkit(path),
            None => ["cub::", "thrust::", "cuda::"].iter().any(|space| name.starts_with(space)),
        };
        Self {
            symbol: function.symbol.clone(),
            signature: names::signature(&function.symbol),
            parameters: parameters.collect(),
            max_threads: sizes("maxntid")
                .map(|it| it.iter().fold(1, |all: u64, &n| all.saturating_mul(n.into()))),
            required_block: sizes("reqntid"),
            function: index,
            name,
            from_toolkit,
        }
    }

    /// The bytes of all parameters.
    pub fn parameter_bytes(&self) -> usize {
        self.parameters.last().map_or(0, |last| last.offset + last.size)
    }
}

impl Variable {
    fn new(declaration: &Declaration) -> Self {
        Self {
            symbol: declaration.name.clone(),
            name: names::name(&declaration.name),
            size: declaration.bytes as usize,
            is_constant: declaration.space == Space::Constant,
        }
    }
}
