//! The entries of an index, sorted by the bucket that they name.

use warpsafe::{Result, prelude::*};

use super::{geometry::Geometry, in_turn, staging::Staging};
use crate::{
    kernels::radix::RadixSpace,
    prelude::*,
    size_of,
    tensor::{Storage, Tensor},
};

/// For each entry its bucket's key, and something that it carries.
pub(super) struct Pairs<K, V, B> {
    pub(super) keys: DeviceVec<K, B>,
    pub(super) carried: DeviceVec<V, B>,
    /// It is given back once a plan keeps its index.
    space: Option<RadixSpace<K, V, B>>,
}

impl<K: Integer, V: Element, B: Backend> Pairs<K, V, B> {
    fn new(device: &Device<B>, len: usize) -> Result<Self> {
        let (keys, carried) = (device.scratch(len)?, device.scratch(len)?);
        Ok(Self { keys, carried, space: Some(RadixSpace::new(device, len)?) })
    }

    fn bytes(&self) -> usize {
        self.keys.len() * (size_of::<K>() + size_of::<V>())
            + self.space.as_ref().map_or(0, RadixSpace::bytes)
    }

    /// Checks the index, and takes its entries, each with `carry` of its number.
    fn fill<I: Storage<Item: Integer, Backend = B>>(
        &mut self,
        geometry: &Geometry,
        index: &Tensor<I>,
        refused: &mut DeviceVec<usize, B>,
        carry: &dyn Fn(Val<usize>) -> Val<V>,
    ) -> Result<()> {
        self.keys.clear_fault();
        self.carried.clear_fault();
        let (buckets, keys, carried) =
            (geometry.keys(), self.keys.slice_mut(..), self.carried.slice_mut(..));
        geometry.check_entries(index, refused, &|number, entry| {
            let key = geometry.place_in(&buckets, &geometry.entries, number, entry);
            // SAFETY: each vector has an element for each entry, and is borrowed exclusively.
            unsafe {
                let _ = keys.traced_store(number, key.cast::<K>());
                carried.traced_store(number, carry(number))
            }
        })
    }

    fn sort(&mut self, buckets: usize, is_last: bool) -> Result<()> {
        if let Some(space) = &mut self.space {
            space.sort_below(&mut self.keys, &mut self.carried, buckets)?;
        }
        self.space.take_if(|_| is_last);
        Ok(())
    }
}

/// Sorted entries in the narrowest form that serves.
#[allow(clippy::large_enum_variant, reason = "a plan has just one")]
pub(super) enum Order<T, B> {
    /// With their values, which spares a gather.
    Values(Pairs<u32, T, B>),
    /// With their numbers, which serve every lane and any later values.
    /// A staging replaces them by its own.
    Numbers(Pairs<u32, u32, B>, Option<Staging<T, B>>),
    /// For 2^32 entries or buckets, or more.
    WideNumbers(Pairs<u64, u64, B>),
}

macro_rules! with_pairs {
    ($order:expr, $pairs:ident => $result:expr) => {
        match $order {
            Order::Values($pairs) => $result,
            Order::Numbers($pairs, _) => $result,
            Order::WideNumbers($pairs) => $result,
        }
    };
}

/// A closure of a position in the order.
type Column<'a, T> = Box<dyn Fn(Val<usize>) -> Val<T> + 'a>;

/// What the entries carry.
pub(super) enum Carried<'a, T> {
    Values(Column<'a, T>),
    Numbers(Column<'a, usize>),
}

impl<T: Element, B: Backend> Order<T, B> {
    /// `keeps` says that it will serve other values than the first.
    pub(super) fn new(device: &Device<B>, geometry: &Geometry, keeps: bool) -> Result<Self> {
        let len = geometry.entry_count();
        Ok(match u32::try_from(len.max(geometry.keys().len())) {
            Err(_) => Self::WideNumbers(Pairs::new(device, len)?),
            Ok(_) if keeps || geometry.lane_count() > 1 => {
                Self::Numbers(Pairs::new(device, len)?, None)
            }
            Ok(_) => Self::Values(Pairs::new(device, len)?),
        })
    }

    pub(super) fn bytes(&self) -> usize {
        let staged = if let Self::Numbers(_, Some(staging)) = self { staging.bytes() } else { 0 };
        staged + with_pairs!(self, pairs => pairs.bytes())
    }

    /// Takes the value of each entry, if it has a staging.
    pub(super) fn stage(&mut self, values: impl View<Item = T, Backend = B>) -> Result<()> {
        let Self::Numbers(pairs, Some(staging)) = self else { return Ok(()) };
        staging.fill(values, &pairs.carried)
    }

    /// Checks the index, and sorts its entries stably. `value` gives an entry's. If the order is `kept` for
    /// many runs, that is not called, and what only sorting needs is freed.
    pub(super) fn sort<I: Storage<Item: Integer, Backend = B>>(
        &mut self,
        (geometry, index): (&Geometry, &Tensor<I>),
        refused: &mut DeviceVec<usize, B>,
        value: &dyn Fn(Val<usize>) -> Val<T>,
        kept: bool,
    ) -> Result<()> {
        // They are counted first, so that the wait for the check serves both.
        let strays = match kept && geometry.lane_count() == 1 {
            true => Staging::<T, B>::strays(in_turn::keys(geometry, index))?,
            false => None,
        };
        match self {
            Self::Values(pairs) => pairs.fill(geometry, index, refused, value),
            Self::Numbers(pairs, _) => pairs.fill(geometry, index, refused, &|n| n.cast()),
            Self::WideNumbers(pairs) => pairs.fill(geometry, index, refused, &|n| n.cast()),
        }?;
        let strays = strays.map(|count| count.get(0)).transpose()?;
        with_pairs!(&mut *self, pairs => pairs.sort(geometry.keys().len(), kept))?;
        if let (Self::Numbers(pairs, staging), Some(strays)) = (self, strays) {
            *staging = Staging::new(&mut pairs.carried, strays)?;
        }
        Ok(())
    }

    pub(super) fn keys(&self) -> Column<'_, usize> {
        with_pairs!(self, pairs => numbers(&pairs.keys))
    }

    pub(super) fn carried(&self) -> Carried<'_, T> {
        match self {
            Self::Values(Pairs { carried, .. })
            | Self::Numbers(_, Some(Staging { values: carried, .. })) => {
                Carried::Values(Box::new(op!(move |i: usize| carried[i])))
            }
            Self::Numbers(pairs, None) => Carried::Numbers(numbers(&pairs.carried)),
            Self::WideNumbers(pairs) => Carried::Numbers(numbers(&pairs.carried)),
        }
    }
}

fn numbers<N: Integer, B: Backend>(vector: &DeviceVec<N, B>) -> Column<'_, usize> {
    Box::new(op!(move |i: usize| vector[i].cast::<usize>()))
}
