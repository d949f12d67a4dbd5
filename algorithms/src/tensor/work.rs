//! The ways to scatter, and the memory that they need.

use warpsafe::{DeviceSlice, DeviceSliceMut, Result, Summable, prelude::*};

use super::{
    Reduction, Scatter,
    arithmetic::{
        WideSum, combine, combine_alone, identity, result, same_bits, wide_add, wide_mean,
        wide_term,
    },
    geometry::{Geometry, is_bucket},
    in_turn,
    order::{Carried, Order},
};
use crate::{
    kernels::{
        atomic_scatter::{Update, atomic_scatter},
        binned_scatter::{Bins, Spread},
        bucket_trees::Trees,
        private_scatter::Tables,
        run_tree::{Partials, Runs, reduce_runs},
        transfer::transfer,
    },
    prelude::*,
    tensor::{Layout, Storage},
    tuning::{DENSITY_TO_SKIP_ZEROS, LEAST_TO_SKIP_ZEROS, LEAST_TO_SORT_ROWS, LONG_ROW},
    view::{Reading, checked_reader, input, reader},
};

pub(super) type Source<'a, T, B> = Tensor<DeviceSlice<'a, T, B>>;
pub(super) type Target<'a, T, B> = Tensor<DeviceSliceMut<'a, T, B>>;

/// A scatter whose index is not empty.
pub(super) struct Work<T: Summable, B> {
    geometry: Geometry,
    options: Scatter,
    /// Counts the entries that are no buckets.
    refused: DeviceVec<usize, B>,
    /// Counts the elements of the target that are not −0, and those that are.
    signed_zeros: DeviceVec<usize, B>,
    /// For a mean by atomics, the values that each element of the target gets, in row-major order.
    counts: DeviceVec<u32, B>,
    way: Way<T, B>,
}

#[allow(clippy::large_enum_variant, reason = "a plan has just one")]
enum Way<T: Summable, B> {
    /// Atomics, unless it pays to gather the values first. The tables are for a mean's counts.
    Unordered(Option<Gathering<T::Total, B>>, Option<Tables<u32, B>>),
    Sorted(Order<T, B>, Totals<T::Total, B>),
    /// With the key of each entry, if the index is kept.
    InTurn(Trees<T::Total, B>, DeviceVec<u32, B>),
}

#[allow(clippy::large_enum_variant, reason = "a plan has just one")]
enum Gathering<N, B> {
    Bins(Bins<N, B>),
    Tables(Tables<N, B>),
}

impl<N: Number, B: Backend> Gathering<N, B> {
    fn new(device: &Device<B>, len: usize, places: usize) -> Result<Option<Self>> {
        Ok(match Tables::new(device, len, places)? {
            Some(tables) => Some(Self::Tables(tables)),
            None => Bins::new(device, len, places)?.map(Self::Bins),
        })
    }

    /// Its places, and its bytes.
    fn size(&self) -> (usize, usize) {
        match self {
            Self::Bins(bins) => (bins.places(), bins.bytes()),
            Self::Tables(tables) => (tables.places(), tables.bytes()),
        }
    }
}

enum Totals<N, B> {
    Plain(Partials<N, B>),
    Wide(Partials<WideSum, B>),
}

impl<T: Summable, B: Backend> Work<T, B> {
    /// `keeps` says that one sorting of the index will serve
    /// all runs.
    pub(super) fn new(
        device: &Device<B>,
        geometry: Geometry,
        target: &Layout,
        options: Scatter,
        keeps: bool,
    ) -> Result<Self> {
        let (is_float, places) = (<T::Total>::IS_FLOAT, target.extent());
        let (len, lanes) = (geometry.entry_count(), geometry.lane_count());
        let has_room_to_count = lanes == 1 && target.len() <= len && u32::try_from(len).is_ok();
        // Atomics combine in the element's own type. A product would retry for long on a hot bucket.
        let atomics_serve = size_of::<T>() == size_of::<T::Total>()
            && match options.reduction {
                Reduction::Replace => !options.deterministic,
                Reduction::Max | Reduction::Min => true,
                Reduction::Sum => !(options.deterministic && is_float),
                Reduction::Mean => is_float && !options.deterministic && has_room_to_count,
                Reduction::Product => false,
            };

        let has_long_rows = lanes >= LONG_ROW
            && options.reduction != Reduction::Replace
            && (len * lanes >= LEAST_TO_SORT_ROWS || !device.capabilities().queues);
        let is_wide = options.reduction == Reduction::Mean && !is_float;
        let way = if (keeps || !atomics_serve)
            && !(is_wide || lanes > 1)
            && let Some(trees) = Trees::new(device, len, geometry.keys().len())?
        {
            Way::InTurn(trees, device.scratch(if keeps { len } else { 0 })?)
        } else if keeps || !atomics_serve || has_long_rows {
            let totals = match is_wide {
                true => Totals::Wide(Partials::new(device, len, lanes)?),
                false => Totals::Plain(Partials::new(device, len, lanes)?),
            };
            Way::Sorted(Order::new(device, &geometry, keeps)?, totals)
        } else if lanes > 1 || options.reduction == Reduction::Replace {
            // The atomics of neighbouring lanes are cheap, and a table has no identity for a store.
            Way::Unordered(None, None)
        } else {
            let counted = if options.reduction == Reduction::Mean { target.len() } else { 0 };
            Way::Unordered(Gathering::new(device, len, places)?, Tables::new(device, len, counted)?)
        };
        let is_counted = options.reduction == Reduction::Mean && matches!(way, Way::Unordered(..));
        Ok(Self {
            counts: device.scratch(if is_counted { target.len() } else { 0 })?,
            refused: device.scratch(1)?,
            signed_zeros: device.scratch(2)?,
            way,
            geometry,
            options,
        })
    }

    pub(super) fn bytes(&self) -> usize {
        (self.refused.len() + self.signed_zeros.len()) * size_of::<usize>()
            + self.counts.len() * size_of::<u32>()
            + match &self.way {
                Way::Unordered(gathering, counters) => {
                    gathering.as_ref().map_or(0, |it| it.size().1)
                        + counters.as_ref().map_or(0, Tables::bytes)
                }
                Way::InTurn(trees, keys) => trees.bytes() + keys.len() * size_of::<u32>(),
                Way::Sorted(order, Totals::Plain(partials)) => order.bytes() + partials.bytes(),
                Way::Sorted(order, Totals::Wide(partials)) => order.bytes() + partials.bytes(),
            }
    }

    /// Checks and sorts the index, if that is the way. If it is `kept`, no later one will be.
    pub(super) fn sort_index<I: Storage<Item: Integer, Backend = B>>(
        &mut self,
        index: &Tensor<I>,
        src: &Source<'_, T, B>,
        kept: bool,
    ) -> Result<()> {
        let Self { geometry, refused, way, .. } = self;
        if let Way::InTurn(_, keys) = way {
            geometry.check_entries(index, refused, &op!(|_, _| {}))?;
            return keys.assign(in_turn::keys(geometry, index).map(|key| key.cast()));
        }
        let Way::Sorted(order, _) = way else { return Ok(()) };
        let values = src.corner(&geometry.entries);
        order.sort((geometry, index), refused, &checked_reader(&values)?, kept)
    }

    /// Checks the index, and scatters.
    pub(super) fn scatter<I: Storage<Item: Integer, Backend = B>>(
        &mut self,
        mut target: Target<'_, T, B>,
        index: &Tensor<I>,
        src: &Source<'_, T, B>,
    ) -> Result<()> {
        if let Self { geometry, options, refused, way: Way::InTurn(trees, _), .. } = self {
            let check = &mut |trees: &Trees<_, _>| match trees.met_outsider()? {
                true => geometry.check_entries(index, refused, &op!(|_, _| {})),
                false => Ok(()),
            };
            let keys = in_turn::keys(geometry, index);
            return in_turn::scatter((geometry, trees), (target, src), keys, *options, check);
        }
        let layout = target.layout().clone();
        let (
            Self {
                geometry,
                options,
                refused,
                signed_zeros,
                counts,
                way: Way::Unordered(gathering, counters),
            },
            Some(mut out),
        ) = (&mut *self, T::as_totals(target.span_mut()))
        else {
            self.sort_index(index, src, false)?;
            return self.scatter_sorted(target, src);
        };
        let (buckets, size) = (index.corner(&geometry.all), geometry.buckets);
        // SAFETY: it is called with the numbers of a view of the same length.
        let bucket = unsafe { reader(&buckets) };
        let inside = |number, bucket| geometry.place_in(&layout, &geometry.all, number, bucket);
        let place = op!(|number: usize| {
            let bucket = (bucket)(number);
            let place = (inside)(number, bucket.cast::<usize>());
            place | (!is_bucket(bucket, size) as usize).wrapping_neg()
        });
        let check = &mut || geometry.check_entries(index, refused, &op!(|_, _| {}));
        // A plan may be run on a target with other strides.
        let mut gathering = gathering.as_mut().filter(|it| it.size().0 == layout.extent());
        let values = src.corner(&geometry.all);
        let workspace = (gathering.as_deref_mut(), &mut *signed_zeros);
        let is_gathered = scatter_atomically::<T, B>(
            out.slice_mut(..),
            &place,
            values,
            workspace,
            check,
            *options,
        )?;
        if options.reduction != Reduction::Mean {
            return Ok(());
        }
        let numbering = Layout::contiguous(&layout.shape);
        counts.fill(0)?;
        match gathering {
            Some(Gathering::Bins(bins)) if is_gathered && layout.strides == numbering.strides => {
                bins.count(counts.slice_mut(..))?
            }
            _ => {
                let numbers = (&buckets)
                    .enumerate()
                    .map(op!(|(number, bucket)| (number, bucket.cast::<usize>())));
                let number_of =
                    |number, bucket| geometry.place_in(&numbering, &geometry.all, number, bucket);
                let ones = numbers.map(op!(|(number, bucket)| ((number_of)(number, bucket), 1u32)));
                let (counts, none) = (counts.slice_mut(..), signed_zeros.slice(..0));
                match counters {
                    Some(tables) => {
                        tables.fill(input!(&ones), 0, &Sum)?;
                        tables.scatter(counts, 0, &Sum)?;
                    }
                    None => atomic_scatter(input!(&ones), counts, Update::Add, 0, &Sum, none)?,
                }
            }
        }
        divide(out, &layout, counts, options.include_self)
    }

    pub(super) fn scatter_sorted(
        &mut self,
        mut target: Target<'_, T, B>,
        src: &Source<'_, T, B>,
    ) -> Result<()> {
        if let Self { geometry, options, way: Way::InTurn(trees, keys), .. } = self {
            let keys = (&*keys).map(|key| key.cast());
            return in_turn::scatter((geometry, trees), (target, src), keys, *options, &mut |_| {
                Ok(())
            });
        }
        let Self { geometry, options, way: Way::Sorted(order, totals), .. } = self else {
            return Ok(());
        };
        let (Scatter { reduction, include_self, .. }, device) = (*options, src.device());
        let sizes = [geometry.entry_count(), geometry.lane_count()];
        order.stage(src.corner(&geometry.entries))?;

        let (from, values, carried) = (src.layout().at_least_1d(), src.span(), order.carried());
        let row = &|position| match &carried {
            Carried::Values(_) => position,
            Carried::Numbers(number) => {
                from.over(&geometry.entries).place(number(position).min(sizes[0] - 1))
            }
        };
        // SAFETY: an entry's row and a lane's place add up to that of an element of `src`.
        let read = unsafe { reader(&values) };
        let value = |row, lane| {
            T::widen(match &carried {
                Carried::Values(value) => value(row),
                Carried::Numbers(_) => read(row + from.over(&geometry.lanes).place(lane)),
            })
        };

        let (to, out) = (target.layout().at_least_1d(), target.span_mut());
        let (olds, buckets) = (Reading(&out), geometry.keys());
        let place = |key: Val<usize>, lane| {
            let key = key.min(buckets.len() - 1);
            to.over(&buckets.shape).place(key) + to.over(&geometry.lanes).place(lane)
        };
        // SAFETY: a bucket's place and a lane's add up to that of an element of the target.
        let read_old = unsafe { reader(&olds) };
        let old = |key, lane| T::widen(read_old(place(key, lane)));
        // SAFETY: as above, and the target is borrowed exclusively.
        let store =
            |result, key, lane| unsafe { out.traced_store(place(key, lane), T::narrow(result)) };

        let (key, own) = (&*order.keys(), usize::from(include_self));
        let gathers = matches!(carried, Carried::Numbers(_));
        match totals {
            Totals::Plain(partials) => {
                let op = &|a, b| combine(reduction, a, b);
                let begin = &|first, key, lane| {
                    if include_self { op(old(key, lane), first) } else { first }
                };
                let put = &|total, count: Val<usize>, key, lane| {
                    store(result(reduction, total, count + own), key, lane)
                };
                reduce_runs(
                    device,
                    sizes,
                    partials,
                    Runs { key, row, gathers, value: &value, begin, op, put },
                )
            }
            Totals::Wide(partials) => {
                let (term, op) =
                    (op!(|item: T::Total| wide_term(item)), &op!(|a, b| wide_add(a, b)));
                let value = &|row, lane| term(value(row, lane));
                let begin = &|first, key, lane| {
                    if include_self { op(term(old(key, lane)), first) } else { first }
                };
                let mean =
                    op!(|sum: WideSum, count: usize| wide_mean::<T::Total>(sum, count + own));
                let put = &|sum, count, key, lane| store(mean(sum, count), key, lane);
                reduce_runs(
                    device,
                    sizes,
                    partials,
                    Runs { key, row, gathers, value, begin, op, put },
                )
            }
        }
    }
}

/// Turns the sum at each place that got values into their mean.
fn divide<N: Number, B: Backend>(
    sums: DeviceSliceMut<'_, N, B>,
    layout: &Layout,
    counts: &DeviceVec<u32, B>,
    include_self: bool,
) -> Result<()> {
    let (old, own) = (sums.slice(..), usize::from(include_self));
    let place = |number| layout.place(number);
    // SAFETY: the place has just been read with a check, and the target is borrowed exclusively.
    let store = |place, mean| unsafe { sums.traced_store(place, mean) };
    let put = op!(|number: usize, count: u32| {
        if count > 0 {
            let place = (place)(number);
            (store)(place, old[place] / (count as usize + own).cast::<N>());
        }
    });
    transfer(input!(&counts), &put, None)
}

/// `place` is called only with the numbers of `values`. Where it is out of bounds, `check` fails. A mean
/// is left as a sum. It says whether the gathering served.
fn scatter_atomically<T: Summable, B: Backend>(
    mut out: DeviceSliceMut<'_, T::Total, B>,
    place: &dyn Fn(Val<usize>) -> Val<usize>,
    values: impl View<Item = T, Backend = B>,
    (mut gathering, signed_zeros): (Option<&mut Gathering<T::Total, B>>, &mut DeviceVec<usize, B>),
    check: &mut dyn FnMut() -> Result<()>,
    Scatter { reduction, include_self, .. }: Scatter,
) -> Result<bool> {
    let (device, len, start) =
        (values.device().clone(), values.checked_len()?, identity::<T::Total>(reduction));
    let places = device.generate(len, place);
    let pairs = (&places).zip(values.map(T::widen));
    let op = &|a, b| combine(reduction, a, b);
    let spread = match &mut gathering {
        Some(Gathering::Bins(bins)) => Some(bins.fill(input!(&pairs))?),
        Some(Gathering::Tables(tables)) => {
            tables.fill(input!(&pairs), start, &|a, b| combine_alone(reduction, a, b))?;
            Some(tables.spread()?)
        }
        None => None,
    };
    // Adding a zero changes only −0. Counting those comes first, since the check waits for the device.
    let is_counted = device.capabilities().flushes_atomic_sums
        && <T::Total>::IS_FLOAT
        && size_of::<T>() == size_of::<f32>()
        && matches!((reduction, include_self), (Reduction::Sum | Reduction::Mean, true))
        && spread != Some(Spread::Even)
        && len
            >= LEAST_TO_SKIP_ZEROS
                .max(out.slice(..).checked_len()?.saturating_mul(DENSITY_TO_SKIP_ZEROS));
    signed_zeros.clear_fault();
    if is_counted {
        let is_start = op!(|x: T::Total| same_bits(x, start) as u8);
        out.slice(..).map(is_start).histogram_into(&mut *signed_zeros)?;
    }
    let negative_zeros = signed_zeros.slice(1..1 + usize::from(is_counted));
    if !matches!(spread, Some(Spread::Even | Spread::Crowded)) {
        check()?;
    }
    let gathering = gathering.filter(|_| spread == Some(Spread::Even));
    if !include_self && reduction != Reduction::Replace {
        let (out, starts) = (out.slice_mut(..), (&places).zip(device.constant(start, len)));
        match &gathering {
            Some(Gathering::Bins(bins)) => bins.scatter(out, Update::Store, start, op)?,
            _ => atomic_scatter(input!(&starts), out, Update::Store, start, op, negative_zeros)?,
        }
    }
    let update = match reduction {
        Reduction::Replace => Update::Store,
        Reduction::Sum | Reduction::Mean => Update::Add,
        _ => Update::Retry,
    };
    match gathering {
        Some(Gathering::Bins(bins)) => bins.scatter(out, update, start, op).map(|()| true),
        Some(Gathering::Tables(tables)) => tables.scatter(out, start, op).map(|()| true),
        None => {
            atomic_scatter(input!(&pairs), out, update, start, op, negative_zeros).map(|()| false)
        }
    }
}
