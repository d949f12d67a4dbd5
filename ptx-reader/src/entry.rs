//! What a module tells its user of its kernels and variables.

use std::fmt;

use warpsafe_core::{Error, Result, ir::Type};

use super::{
    Setup, names,
    syntax::{Declaration, Function, Space, Syntax},
};

/// A kernel of a module.
///
/// It displays as its signature with its parameters as the PTX has them, such as
/// `scale(float*, float): u64, f32`.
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
    /// The blocks of its clusters, from `__cluster_dims__`.
    pub cluster_size: Option<[u32; 3]>,
    pub(crate) function: usize,
}

/// A parameter of an [`Entry`]. It displays as `f32` or `24 bytes`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Parameter {
    /// Where it starts among the bytes of all parameters.
    pub offset: usize,
    /// Its bytes.
    pub size: usize,
    /// Its type in the PTX, or `None` for a struct and for untyped bits. A pointer is a `U64`.
    pub ty: Option<Type>,
    /// The numbers that it points to, if the kernel's symbol or its debug information tells.
    #[doc(hidden)]
    pub pointee: Option<Pointee>,
}

/// A type of C++ that is a number, or a vector of floats.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pointee {
    /// An integer with so many bytes.
    Signed(usize),
    /// The same with no sign.
    Unsigned(usize),
    /// A float of IEEE's with so many bytes.
    Float(usize),
    /// `__nv_bfloat16`.
    Bfloat,
}

impl Pointee {
    fn named(name: &str) -> Option<Self> {
        let words = name.split(' ').filter(|word| !["const", "volatile", "signed"].contains(word));
        let (signs, words): (Vec<_>, Vec<_>) = words.partition(|&word| word == "unsigned");
        let integer = if signs.is_empty() { Self::Signed } else { Self::Unsigned };
        Some(match words[..] {
            ["short"] | ["short", "int"] => integer(2),
            ["int"] => integer(4),
            ["long"] | ["long", "long" | "int"] | ["long", "long", "int"] => integer(8),
            ["__half" | "__half2"] => Self::Float(2),
            ["float" | "float2" | "float3" | "float4"] => Self::Float(4),
            ["double" | "double2" | "double3" | "double4"] => Self::Float(8),
            ["__nv_bfloat16" | "__nv_bfloat162"] => Self::Bfloat,
            _ => return None,
        })
    }
}

/// What each parameter of a signature points to.
fn pointees(signature: &str) -> Vec<Option<String>> {
    let mut depth = 0;
    let pieces = signature.strip_suffix(')').unwrap_or_default().rsplit(|c| {
        depth += i32::from(matches!(c, '>' | ')')) - i32::from(matches!(c, '<' | '('));
        (c, depth) == (',', 0) || (c, depth) == ('(', -1)
    });
    let mut all = Vec::from_iter(pieces.map(|it| it.trim().strip_suffix('*').map(String::from)));
    all.pop();
    all.reverse();
    all
}

/// A `__device__` or `__constant__` variable of a module, or one that the compiler made.
///
/// It displays as `__constant__ weights: 12 bytes`.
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

impl Entry {
    pub(crate) fn new(syntax: &Syntax, index: usize, function: &Function) -> Self {
        let mut end: usize = 0;
        let signature = names::signature(&function.symbol);
        let pointees =
            [Some(pointees(&signature)), syntax.debug.pointees.get(&function.symbol).cloned()];
        let pointees =
            pointees.into_iter().flatten().find(|it| it.len() == function.parameters.len());
        let parameters = function.parameters.iter().enumerate().map(|(position, it)| {
            let pointee = pointees.as_ref().and_then(|all| Pointee::named(all[position].as_ref()?));
            let (offset, size) = (end.next_multiple_of(it.align as usize), it.bytes as usize);
            end = offset + size;
            Parameter { offset, size, ty: (!it.is_array && !it.is_bits).then_some(it.ty), pointee }
        });
        let sizes = |name: &str| {
            let (_, sizes) = function.directives.iter().find(|directive| directive.0 == name)?;
            Some([0, 1, 2].map(|axis| sizes.get(axis).copied().unwrap_or(1)))
        };
        let name = names::name(&function.symbol);
        let from_toolkit = match syntax.file_of(function) {
            Some(path) => names::is_toolkit(path),
            None => ["cub::", "thrust::", "cuda::"].iter().any(|space| name.starts_with(space)),
        };
        Self {
            symbol: function.symbol.clone(),
            signature,
            parameters: parameters.collect(),
            max_threads: sizes("maxntid")
                .map(|it| it.iter().fold(1, |all: u64, &n| all.saturating_mul(n.into()))),
            required_block: sizes("reqntid"),
            cluster_size: sizes("reqnctapercluster"),
            function: index,
            name,
            from_toolkit,
        }
    }

    /// The blocks of a cluster in a launch.
    pub(crate) fn cluster_for(&self, setup: &Setup) -> Result<[u32; 3]> {
        let size = setup.cluster_size.or(self.cluster_size).unwrap_or([1; 3]);
        let message = match self.cluster_size {
            Some(own) if own != size => {
                format!("takes only clusters of {own:?} blocks, but got {size:?}")
            }
            _ if !(1..=16)
                .contains(&size.iter().fold(1, |all: u32, &it| all.saturating_mul(it))) =>
            {
                format!("gets clusters of {size:?} blocks, but a cluster has 1 to 16")
            }
            _ => return Ok(size),
        };
        Err(Error::WrongArguments {
            message: format!("kernel `{}` {message}", self.name),
            signature: self.to_string(),
        })
    }

    /// The bytes of all parameters.
    #[doc(hidden)]
    pub fn parameter_bytes(&self) -> usize {
        self.parameters.last().map_or(0, |last| last.offset + last.size)
    }
}

impl Variable {
    pub(crate) fn new(declaration: &Declaration) -> Self {
        Self {
            symbol: declaration.name.clone(),
            name: names::name(&declaration.name),
            size: declaration.bytes as usize,
            is_constant: declaration.space == Space::Constant,
        }
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match Vec::from_iter(self.parameters.iter().map(Parameter::to_string)).join(", ") {
            types if types.is_empty() => write!(f, "{}: no parameters", self.signature),
            types => write!(f, "{}: {types}", self.signature),
        }
    }
}

impl fmt::Display for Parameter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.ty {
            Some(ty) => f.write_str(&format!("{ty:?}").to_lowercase()),
            None => write!(f, "{} bytes", self.size),
        }
    }
}

impl fmt::Display for Variable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let space = if self.is_constant { "__constant__" } else { "__device__" };
        write!(f, "{space} {}: {} bytes", self.name, self.size)
    }
}
