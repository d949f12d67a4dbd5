//! A file of PTX, and what a launch tells of itself before its kernel is lowered.

use std::{collections::BTreeSet, fmt};

use warpsafe_core::{Error, Result};

use crate::{
    addresses,
    entry::{Entry, Variable},
    syntax::{Mistake, Syntax},
};

/// A file of PTX.
pub struct Module {
    pub(crate) file: String,
    text: String,
    pub(crate) syntax: Syntax,
    entries: Vec<Entry>,
    pub(crate) variables: Vec<Variable>,
}

/// A buffer that a lowered kernel can reach.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct BufferInfo {
    /// What reports call it.
    pub name: String,
    /// The size of an element, by which reports count.
    pub element_size: usize,
    /// The address of its first byte: a [`Module::buffer_address`], plus as many bytes as that byte
    /// lies past a multiple of 256.
    pub address: u64,
}

impl BufferInfo {
    /// In place of the address of each buffer, if they are known only at the launch. An access then
    /// has the whole address as its offset, and two more scalars for each buffer give the first and the
    /// number of the addresses that mean it.
    pub const AT_LAUNCH: u64 = 0;

    /// From its three fields.
    pub fn new(name: impl Into<String>, element_size: usize, address: u64) -> Self {
        Self { name: name.into(), element_size, address }
    }
}

/// What a kernel's IR depends on, beside its module.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Setup {
    /// The threads of a block along x, y and z.
    pub block_size: [u32; 3],
    /// The blocks of a cluster, if the launch says.
    pub cluster_size: Option<[u32; 3]>,
    /// Every buffer that a pointer may lead to, from a parameter or from memory.
    pub buffers: Vec<BufferInfo>,
    /// Where the parameters' bytes hold a pointer, and into which of `buffers`.
    pub pointers: Vec<(usize, usize)>,
    /// The [variables](Module::variables) that the host has written. Reading a constant that is
    /// not among them and has no initialiser is a warning.
    pub set_variables: BTreeSet<usize>,
    /// Whether one last scalar is the address of the 8 bytes at which a cooperative grid meets, or null.
    pub has_grid_barrier: bool,
    /// How many multiprocessors it sees, if not an H100's.
    pub multiprocessors: Option<u32>,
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
    /// [`Error::InvalidPtx`]. Only [`lower`](Self::lower) finds what is wrong inside a function.
    pub fn parse(file: &str, bytes: &[u8]) -> Result<Self> {
        Self::parse_after(file, bytes, 0)
    }

    /// The same for a module whose variables get addresses after those of so many `others`.
    ///
    /// The text may be several files, one after the other, which are then linked.
    ///
    /// # Errors
    ///
    /// As for [`parse`](Self::parse).
    pub fn parse_after(file: &str, bytes: &[u8], others: usize) -> Result<Self> {
        let invalid =
            |Mistake { line, message }| Error::InvalidPtx { file: file.into(), line, message };
        if bytes.len() > Self::MAX_BYTES {
            let message = format!("the file has more than {} MiB", Self::MAX_BYTES >> 20);
            return Err(invalid(Mistake { line: 1, message }));
        }
        let text = String::from_utf8_lossy(bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes));
        let syntax = Syntax::parse(&text, others).map_err(invalid)?;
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

    /// Whether any of it asks for the barrier of a cooperative grid.
    pub fn has_grid_barrier(&self) -> bool {
        self.text.contains("%envreg")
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

    /// The address that lowered kernels know a variable by.
    pub fn variable_address(&self, variable: usize) -> u64 {
        addresses::global(self.syntax.first_variable + variable)
    }

    /// The address that lowered kernels can know a buffer by. Any number below 2^20 serves, as long
    /// as a buffer keeps its own wherever memory holds a pointer to it.
    pub fn buffer_address(&self, number: usize) -> u64 {
        addresses::global(self.variables.len() + number % addresses::MAX_OF_KIND)
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Module").field("file", &self.file).finish_non_exhaustive()
    }
}
