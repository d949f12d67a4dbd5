//! The two ways to scatter, and the memory that they need.

use warpsafe::{DeviceSlice, DeviceSliceMut, Result, Summable, prelude::*};

use super::{
    Reduction, Scatter,
    arithmetic::{WideSum, combine, identity, one_nan, wide_add, wide_mean, wide_term},
    geometry::Geometry,
    order::{Carried, Order},
};
use crate::{
    kernels::{
        atomic_scatter::{Update, atomic_scatter},
        run_tree::{Partials, Runs, reduce_runs},
    },
    prelude::*,
    tensor::Storage,
    view::{Reading, checked_reader, reader},
};

type Source<'a, T, B> = Tensor<DeviceSlice<'a, T, B>>;
type Target<'a, T, B> = Tensor<DeviceSliceMut<'a, T, B>>;

/// A scatter whose index is not empty.
pub(super) struct Work<T: Summable, B> {
    geometry: Geometry,
    options: Scatter,
    /// Counts the entries that are no slots.
    refused: DeviceVec<usize, B>,
    /// It is `None` if atomics serve.
    sorted: Option<(Order<T, B>, Totals<T::Total, B>)>,
}

enum Totals<N, B> {
    Plain(Partials<N, B>),
    Wide(Partials<WideSum, B>),
}

impl<T: Summable, B: Backend> Work<T, B> {
    /// `keeps` says that one sorting of the index will serve all runs.
    pub(super) fn new(
        device: &Device<B>,
        geometry: Geometry,
        options: Scatter,
        keeps: bool,
    ) -> Result<Self> {
        let is_float = <T::Total>::IS_FLOAT;
        // Atomics combine in the element's own type. A product would retry for long on a hot slot.
        let atomics_serve = size_of::<T>() == size_of::<T::Total>()
            && match options.reduction {
                Reduction::Replace => !options.deterministic,
                Reduction::Sum | Reduction::Max | Reduction::Min => {
                    !(options.deterministic && is_float)
                }
                Reduction::Prod | Reduction::Mean => false,
            };
        let mut work = Self { refused: device.scratch(1)?, sorted: None, geometry, options };
        if keeps || !atomics_serve {
            let (len, lanes) = (work.geometry.entry_count(), work.geometry.lane_count());
            let totals = match options.reduction {
                Reduction::Mean if !is_float => Totals::Wide(Partials::new(device, len, lanes)?),
                _ => Totals::Plain(Partials::new(device, len, lanes)?),
            };
            work.sorted = Some((Order::new(device, &work.geometry, keeps)?, totals));
        }
        Ok(work)
    }

    pub(super) fn bytes(&self) -> usize {
        size_of::<usize>()
            + match &self.sorted {
                None => 0,
                Some((order, Totals::Plain(partials))) => order.bytes() + partials.bytes(),
                Some((order, Totals::Wide(partials))) => order.bytes() + partials.bytes(),
            }
    }

    /// Checks the index, and sorts it if that is the way.
    pub(super) fn read_index<I: Storage<Item: Integer, Backend = B>>(
        &mut self,
        index: &Tensor<I>,
        src: &Source<'_, T, B>,
    ) -> Result<()> {
        let Self { geometry, refused, sorted, .. } = self;
        let values = src.corner(&geometry.entries);
        match sorted {
            Some((order, _)) => order.sort(geometry, index, refused, &checked_reader(&values)?),
            None => geometry.check_entries(index, refused, &op!(|_, _| {})),
        }
    }

    pub(super) fn shrink(&mut self) {
        self.sorted.iter_mut().for_each(|(order, _)| order.shrink());
    }

    /// Scatters by the index that was read. It is needed again only if it was not sorted.
    pub(super) fn scatter<I: Storage<Item: Integer, Backend = B>>(
        &mut self,
        mut target: Target<'_, T, B>,
        index: &Tensor<I>,
        src: &Source<'_, T, B>,
    ) -> Result<()> {
        let (geometry, layout) = (&self.geometry, target.layout().clone());
        let out = match T::as_totals(target.span_mut()) {
            Some(out) if self.sorted.is_none() => out,
            _ => return self.scatter_sorted(target, src),
        };
        let slots = index.corner(&geometry.all);
        // SAFETY: the view below has the same length.
        let slot = unsafe { reader(&slots) };
        let place = |number| geometry.place_in(&layout, &geometry.all, number, slot(number).cast());
        scatter_atomically::<T, B>(out, &place, src.corner(&geometry.all), self.options)
    }

    pub(super) fn scatter_sorted(
        &mut self,
        mut target: Target<'_, T, B>,
        src: &Source<'_, T, B>,
    ) -> Result<()> {
        let Self { geometry, options, sorted: Some((order, totals)), .. } = self else {
            return Ok(());
        };
        let (Scatter { reduction, include_self, .. }, device) = (*options, src.device());
        let sizes = [geometry.entry_count(), geometry.lane_count()];

        let (from, values, carried) = (src.layout().at_least_1d(), src.span(), order.carried());
        let read = checked_reader(&values)?;
        let value = |position, lane| {
            T::widen(match &carried {
                Carried::Values(value) => value(position),
                Carried::Numbers(number) => read(
                    from.over(&geometry.entries).place(number(position))
                        + from.over(&geometry.lanes).place(lane),
                ),
            })
        };

        let (to, out) = (target.layout().at_least_1d(), target.span_mut());
        let (olds, slots, room) = (Reading(&out), geometry.keys().shape, to.extent());
        let place = |key, lane| to.over(&slots).place(key) + to.over(&geometry.lanes).place(lane);
        let read_old = checked_reader(&olds)?;
        let old = |key, lane| T::widen(read_old(place(key, lane)));
        // SAFETY: the index is checked, and the target is borrowed exclusively.
        let store = |result, key, lane| unsafe {
            out.traced_store(place(key, lane).checked_index(room), T::narrow(result))
        };

        let (key, own) = (&*order.keys(), usize::from(include_self));
        match totals {
            Totals::Plain(partials) => {
                let op = &|a, b| combine(reduction, a, b);
                let begin = &|first, key, lane| {
                    if include_self { op(old(key, lane), first) } else { first }
                };
                let put = &|total: Val<T::Total>, count: Val<usize>, key, lane| {
                    let result = match reduction {
                        Reduction::Replace | Reduction::Max | Reduction::Min => total,
                        Reduction::Sum | Reduction::Prod => one_nan(total),
                        Reduction::Mean => one_nan(total / (count + own).cast::<T::Total>()),
                    };
                    store(result, key, lane)
                };
                reduce_runs(device, sizes, partials, Runs { key, value: &value, begin, op, put })
            }
            Totals::Wide(partials) => {
                let (term, op) =
                    (op!(|item: T::Total| wide_term(item)), &op!(|a, b| wide_add(a, b)));
                let value = &|position, lane| term(value(position, lane));
                let begin = &|first, key, lane| {
                    if include_self { op(term(old(key, lane)), first) } else { first }
                };
                let mean =
                    op!(|sum: WideSum, count: usize| wide_mean::<T::Total>(sum, count + own));
                let put = &|sum, count, key, lane| store(mean(sum, count), key, lane);
                reduce_runs(device, sizes, partials, Runs { key, value, begin, op, put })
            }
        }
    }
}

/// `place` is called only with the numbers of `values`.
fn scatter_atomically<T: Summable, B: Backend>(
    mut out: DeviceSliceMut<'_, T::Total, B>,
    place: &dyn Fn(Val<usize>) -> Val<usize>,
    values: impl View<Item = T, Backend = B>,
    Scatter { reduction, include_self, .. }: Scatter,
) -> Result<()> {
    let (device, len, start) =
        (values.device().clone(), values.checked_len()?, identity(reduction));
    let places = device.generate(len, place);
    let op = |a, b| combine::<T::Total>(reduction, a, b);
    if !include_self && reduction != Reduction::Replace {
        let starts = (&places).zip(device.constant(start, len));
        atomic_scatter(&starts, out.slice_mut(..), Update::STORE, start, op)?;
    }
    let update = match reduction {
        Reduction::Replace => Update::STORE,
        Reduction::Sum => Update::ADD,
        _ => Update::RETRY,
    };
    atomic_scatter(&places.zip(values.map(T::widen)), out, update, start, op)
}
