//! What to run, whether the flags or a plan said so.

use std::{collections::BTreeSet, path::PathBuf, str::FromStr};

use anyhow::{Context, Error, Result, ensure};
use rand::rngs::SmallRng;
use warpsafe::{
    FindingKind, Grid,
    ptx::{Entry, Module},
};

use crate::{
    data::{Data, Pointer},
    dtype::DType,
    limits::{Budget, LAUNCH_THREADS},
    spec::Spec,
};

#[derive(Default)]
pub(crate) struct Job {
    pub(crate) buffers: Vec<Buffer>,
    pub(crate) variables: Vec<Assignment>,
    pub(crate) launches: Vec<Launch>,
    pub(crate) allowances: Vec<Allowance>,
}

pub(crate) struct Buffer {
    /// For reports and `--save`.
    pub(crate) name: String,
    pub(crate) data: Data,
    /// Whether every launch can reach it, rather than those that take it as an argument.
    pub(crate) is_global: bool,
}

pub(crate) struct Assignment {
    pub(crate) origin: Origin,
    pub(crate) variable: String,
    pub(crate) data: Data,
}

pub(crate) struct Launch {
    pub(crate) origin: Origin,
    pub(crate) kernel: Entry,
    pub(crate) grid: Grid,
    pub(crate) cluster: Option<Extent>,
    pub(crate) arguments: Vec<Argument>,
    pub(crate) repeat: u32,
}

impl Launch {
    /// Its kernel in one of the builds. A symbol that is private to its file differs between them.
    pub(crate) fn kernel_in<'m>(&self, module: &'m Module) -> Result<&'m Entry> {
        Ok(module.kernel(&self.kernel.symbol).or_else(|_| module.kernel(&self.kernel.signature))?)
    }
}

pub(crate) enum Argument {
    Null,
    Scalar(DType, u64),
    Pointer(Pointer),
    Struct(Data),
}

pub(crate) struct Allowance {
    pub(crate) origin: Origin,
    pub(crate) kind: FindingKind,
    /// The kernels' names, as reports have them.
    pub(crate) kernels: BTreeSet<String>,
    pub(crate) file: Option<PathBuf>,
    pub(crate) line: u32,
    pub(crate) reason: String,
}

/// The file and line of a plan that something comes from, if it does.
#[derive(Clone, Default)]
pub(crate) struct Origin(pub(crate) Option<String>);

impl Origin {
    /// Puts the place before an error.
    pub(crate) fn blame<T>(&self, result: Result<T, impl Into<Error>>) -> Result<T> {
        result.map_err(|error| match &self.0 {
            Some(place) => error.into().context(place.clone()),
            None => error.into(),
        })
    }
}

impl Job {
    /// The arguments of a spec, which is mostly one. An array becomes a new buffer of this name.
    pub(crate) fn argument(
        &mut self,
        spec: &Spec,
        name: String,
        random: &mut SmallRng,
        budget: &mut Budget,
    ) -> Result<Vec<Argument>> {
        let mut buffer = |spec| -> Result<_> {
            self.buffers.push(Buffer {
                name: name.clone(),
                data: Data::of(spec, random, budget)?,
                is_global: false,
            });
            Ok(Pointer { buffer: self.buffers.len() - 1, element: 0 })
        };
        Ok(vec![match *spec {
            Spec::Null => Argument::Null,
            Spec::Scalar(dtype, bits) => Argument::Scalar(dtype, bits),
            Spec::Array { .. } | Spec::File(_) => Argument::Pointer(buffer(spec)?),
            Spec::Viewed(ref spec, ref view) => {
                return buffer(spec).and_then(|to| view.arguments(self, to));
            }
        }])
    }
}

/// The size of a grid or a block, which is not empty.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Extent(pub(crate) [u32; 3]);

impl Extent {
    pub(crate) fn new(sizes: &[u32]) -> Result<Self> {
        ensure!((1..=3).contains(&sizes.len()), "there must be one to three sizes");
        ensure!(!sizes.contains(&0), "a size of 0 would run nothing");
        Ok(Self([0, 1, 2].map(|axis| sizes.get(axis).copied().unwrap_or(1))))
    }

    /// A grid of this many blocks.
    pub(crate) fn of_blocks(self, block: Self, shared_bytes: usize) -> Result<Grid> {
        let sizes = self.0.into_iter().chain(block.0);
        let threads = sizes.map(u128::from).fold(1, u128::saturating_mul);
        ensure!(
            threads <= LAUNCH_THREADS,
            "the launch has {threads} threads, but the limit is {LAUNCH_THREADS}; check a smaller \
             grid"
        );
        Ok(Grid::new(self.0, block.0).shared_bytes(shared_bytes))
    }
}

impl FromStr for Extent {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let size = |size: &str| {
            size.trim()
                .parse()
                .ok()
                .with_context(|| format!("`{size}` is not a size from 1 to {}", u32::MAX))
        };
        Self::new(&text.split(',').map(size).collect::<Result<Vec<_>>>()?)
    }
}
