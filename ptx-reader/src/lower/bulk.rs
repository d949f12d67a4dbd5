//! Bulk copies and reductions, with and without a tensor map, and the stores that an `mbarrier` completes.

use std::sync::Arc;

use warpsafe_core::ir::{
    Address, BinaryOp::*, Bulk, CheckKind, Combine, Comparison, Duration, Foreign, HostFunction,
    InstBuilder, Op, Operand, Phase, Proxy, Queue, Run, Shape, Signal, Type, Way,
};

use super::{
    Form, Lowering, Outcome,
    arithmetic::required,
    atomics::{combine, take_order},
    builder::{long, truth, word},
    elements,
    memory::{element, pending, take_cache_hints, take_vector},
    refuse,
};
use crate::{
    syntax::{Scalar, Space, Term},
    tensor_map::{FIELDS, RANKS, TYPES, TensorMap, element_bytes},
};

const OPERATIONS: [&str; 8] = ["add", "inc", "dec", "min", "max", "and", "or", "xor"];

/// The most bytes of one copy, which no block's shared memory has room for.
const MOST_BYTES: u64 = 1 << 20;

/// Gives the bytes at one end of a copy: from that end's address, and the copy's operands.
type Side = Arc<dyn Fn(u64, &[u64]) -> Result<Shape, String> + Send + Sync>;

/// A copy from its source to its target, but for how it completes.
struct Transfer {
    ends: [Address; 2],
    sides: [Side; 2],
    operands: Vec<Operand>,
    bytes: Operand,
    way: Way,
}

fn whole(stage: Vec<u8>, update: Option<(Combine, Type)>) -> Shape {
    Shape { runs: vec![Run { offset: 0, staged: 0, bytes: stage.len() }], stage, update }
}

/// What a load makes of a float. The NaN that fills a box stays.
fn to_tf32(bits: u32) -> u32 {
    match bits {
        0x7ff7_7ff7 => bits,
        _ if f32::from_bits(bits).is_nan() => 0x7fff_e000,
        _ => (bits + 0xfff + (bits >> 13 & 1)) & !0x1fff,
    }
}

fn update(operation: &str, name: &str) -> Outcome<(Combine, Type)> {
    let ty = required(Scalar::named(name), "a type")?.0;
    Ok((combine(operation, name, ty)?, ty))
}

impl<'a> Lowering<'a> {
    pub(super) fn bulk_copy(&mut self, form: &mut Form<'_, 'a>) -> Outcome {
        match form.take_any(&["commit_group", "wait_group", "prefetch"]) {
            Some("commit_group") => return self.signal(Signal::Commit(Queue::Bulk)),
            Some("wait_group") => {
                let (queue, [latest]) = (
                    if form.take("read") { Queue::BulkReads } else { Queue::Bulk },
                    form.operands()?,
                );
                let latest = self.immediate(latest)?;
                return self.signal(Signal::Wait(queue, latest));
            }
            Some(_) => return self.hint(form),
            None => {}
        }
        let ([to, from], hints) =
            ([(); 2].map(|()| form.take_with(Space::named)), take_cache_hints(form));
        let (operands, is_tensor) = (form.all_operands()?, form.take("tensor"));
        let operation = if form.take("reduce") {
            Some(required(form.take_any(&OPERATIONS), "an operation")?)
        } else {
            None
        };
        let (transfer, rest) = match (&operands[..operands.len().saturating_sub(hints)], [from, to])
        {
            (
                [Term::Indexed(map, corner), place, rest @ ..],
                [Some(Space::Shared), Some(Space::Global)],
            ) if is_tensor => {
                let mut store = self.boxed(form, (map, corner), place, (true, operation))?;
                store.ends.reverse();
                store.sides.reverse();
                (store, rest)
            }
            (
                [place, Term::Indexed(map, corner), rest @ ..],
                [Some(Space::Global), Some(Space::Shared)],
            ) if is_tensor && operation.is_none() => {
                (self.boxed(form, (map, corner), place, (false, None))?, rest)
            }
            (
                [target, source, bytes, rest @ ..],
                [Some(Space::Shared), Some(_)] | [Some(_), Some(Space::Shared)],
            ) => {
                let ends = [self.address(source, from)?, self.address(target, to)?];
                (self.linear(form, ends, bytes, operation)?, rest)
            }
            _ => return refuse("its operands do not fit its state spaces"),
        };
        let is_multicast = form.take("multicast::cluster");
        match (form.take_any(&["bulk_group", "mbarrier::complete_tx::bytes"]), rest) {
            (Some("bulk_group"), []) => self.transfer(&transfer, transfer.ends[1], None),
            (Some(_), [barrier]) if !is_multicast => {
                let barrier = self.barrier_at(barrier)?;
                self.transfer(&transfer, transfer.ends[1], Some(barrier))
            }
            (Some(_), [barrier, mask]) if is_multicast => {
                let (barrier, mask) = (self.barrier_at(barrier)?, self.read(mask, Type::U16)?);
                self.multicast(&transfer, barrier, mask)
            }
            _ => refuse("it does not say how it completes"),
        }
    }

    /// Makes a copy for each block of a mask, to the same places there.
    fn multicast(&mut self, transfer: &Transfer, barrier: Address, mask: Operand) -> Outcome {
        let mask = self.cast(mask, Type::U32);
        let fits = self.compare(Comparison::Lt, mask, word(1 << self.ranks()));
        self.check(
            fits,
            CheckKind::Assertion("a multicast names a block that its cluster lacks".into()),
            long(0),
        );
        self.repeat(word(self.ranks()), |this, rank| {
            let bits = this.binary(Shr, mask, rank);
            let bit = this.binary(And, bits, word(1));
            let is_named = this.compare(Comparison::Ne, bit, word(0));
            this.when(is_named, |this| {
                let [target, barrier] = [transfer.ends[1], barrier]
                    .map(|at| Address { index: this.mapped(at.index, rank), ..at });
                this.transfer(transfer, target, Some(barrier))
            })
        })
    }

    fn transfer(
        &mut self,
        transfer: &Transfer,
        target: Address,
        barrier: Option<Address>,
    ) -> Outcome {
        if let Some(barrier) = barrier {
            self.phase(barrier, Phase::Attach, transfer.bytes);
        }
        // Lanes with the same operands make one store, but each its own reduction.
        let own = if transfer.way == Way::Update { self.lane() } else { word(0) };
        let queue = barrier.is_none().then_some(Queue::Bulk);
        for ((at, way), side) in [(transfer.ends[0], Way::Read), (target, transfer.way)]
            .into_iter()
            .zip(transfer.sides.clone())
        {
            let shape = HostFunction::new("copy", move |bits| {
                let shape = side(bits[0].wrapping_add(at.offset as u64), &bits[4..])?;
                Ok(if way == Way::Read { shape } else { Shape { stage: Vec::new(), ..shape } })
            });
            let operands =
                [&[at.index, transfer.ends[0].index, target.index, own], &transfer.operands[..]]
                    .concat();
            self.emit(
                Foreign::Bulk(Bulk { at, way, queue, is_proxied: true, shape, operands }).into(),
            );
        }
        Ok(())
    }

    fn linear(
        &mut self,
        form: &mut Form<'_, 'a>,
        ends: [Address; 2],
        bytes: &Term<'_>,
        operation: Option<&str>,
    ) -> Outcome<Transfer> {
        let (bytes, _) = (self.read(bytes, Type::U32)?, form.take("noftz"));
        let update = operation.map(|it| update(it, form.take_named_type()?.0)).transpose()?;
        ends.into_iter().for_each(|at| self.check_alignment(at, 16, truth(false)));
        let way = if update.is_some() { Way::Update } else { Way::Write };
        let side: Side = Arc::new(move |_, bits| match bits[0] {
            bytes if bytes % 16 == 0 && bytes < MOST_BYTES => {
                Ok(whole(vec![0; bytes as usize], update.clone()))
            }
            bytes => {
                Err(format!("a bulk copy has {bytes} bytes, which is no multiple of 16 below 2^20"))
            }
        });
        Ok(Transfer { ends, sides: [side.clone(), side], operands: vec![bytes], bytes, way })
    }

    /// The copy of a box from its tensor to shared memory, which turned round is a store.
    fn boxed(
        &mut self,
        form: &mut Form<'_, 'a>,
        (map, corner): (&Term<'_>, &Term<'_>),
        place: &Term<'_>,
        (is_store, operation): (bool, Option<&str>),
    ) -> Outcome<Transfer> {
        let (rank, _) = (elements(corner).len(), form.take("tile"));
        if !(1..=RANKS).contains(&rank) || !form.take(&format!("{rank}d")) {
            return refuse("its coordinates do not fit its dimensions");
        }
        let (map, shared) = (self.map_at(map)?, self.address(place, Some(Space::Shared))?);
        self.check_alignment(shared, 128, truth(false));
        let mut operands = Vec::new();
        for pair in 0..8 {
            let dsts = [(); 2].map(|()| self.register(Type::U64));
            let at = element(map, 2 * pair, Type::U64);
            self.emit(
                Foreign::Load { dsts: dsts[..].into(), at, constant: Duration::TensorMap }.into(),
            );
            operands.extend(dsts.map(Operand::from));
        }
        let bytes = self.box_bytes(&operands, rank)?;
        for term in elements(corner) {
            operands.push(self.read(term, Type::U32)?);
        }

        let updates = TYPES.map(|(name, _)| update(operation?, name).ok());
        let way = if operation.is_some() { Way::Update } else { Way::Write };
        let checked = move |bits: &[u64]| {
            let map = TensorMap::of(bits);
            map.check().map_err(|reason| format!("a tensor map cannot be used: {reason}"))?;
            match map.rank as usize == rank {
                true => Ok(map),
                false => Err(format!(
                    "a copy has {rank} coordinates, but its tensor map has {} dimensions",
                    map.rank
                )),
            }
        };
        let global: Side = Arc::new(move |_, bits| {
            let map = checked(bits)?;
            map.check_corner(&bits[16..], is_store)?;
            match updates[map.element as usize].clone() {
                None if way == Way::Update => {
                    Err("a reduction does not fit the type of its tensor map".into())
                }
                update => Ok(Shape { update, ..map.in_global(&bits[16..], is_store) }),
            }
        });
        let rounding =
            Combine::Function(HostFunction::new("tf32", |it| to_tf32(it[1] as u32).into()));
        let near: Side = Arc::new(move |start, bits| {
            let map = checked(bits)?;
            let update = (map.rounds() && !is_store).then(|| (rounding.clone(), Type::U32));
            Ok(Shape { update, ..map.in_shared(start) })
        });
        Ok(Transfer {
            ends: [pending(Some(Space::Global), operands[0], 0), shared],
            sides: [global, near],
            operands,
            bytes,
            way,
        })
    }

    /// The place of a tensor map, whose index is all of its address.
    pub(super) fn map_at(&mut self, term: &Term<'_>) -> Outcome<Address> {
        let at = self.address(term, None)?;
        let base = self.cast(at.index, Type::U64);
        Ok(pending(None, self.binary(Add, base, long(at.offset as u64)), 0))
    }

    /// The bytes of a map's box. It refuses an interleaved one, which PTX does not define well enough.
    fn box_bytes(&mut self, map: &[Operand], rank: usize) -> Outcome<Operand> {
        let [boxes, steps, ty, interleave] = [3, 4, 6, 7].map(|field| FIELDS[field].1 / 4);
        let mut field = |number: usize| self.part(map[number / 2], number as u32 % 2, Type::U32);
        let sizes =
            Vec::from_iter((0..rank).map(|axis| [field(boxes + axis), field(steps + axis)]));
        let [ty, interleave] = [ty, interleave].map(field);
        let row =
            self.call_host("row", Type::U32, &[sizes[0][0], ty], |it| it[0] * element_bytes(it[1]));
        let is_odd =
            self.call_host("layout", Type::Bool, &[interleave], |it| matches!(it[0], 1 | 2).into());
        self.when(is_odd, |this| this.refuse_if_reached("an interleaved tensor map"))?;
        Ok(sizes[1..].iter().fold(row, |inner, &[size, step]| {
            self.call_host("box", Type::U32, &[inner, size, step], |it| {
                it[0] * it[1].div_ceil(it[2].max(1))
            })
        }))
    }

    /// `st.async` and `red.async`.
    pub(super) fn signalled_store(&mut self, form: &mut Form<'_, 'a>) -> Outcome {
        let ([place, values, barrier], (name, ty)) = (form.operands()?, form.take_named_type()?);
        let _ = (
            take_order(form),
            form.take("async"),
            form.take("weak"),
            form.take_with(Space::named),
            form.take("mbarrier::complete_tx::bytes"),
        );
        let update = form.take_any(&OPERATIONS).map(|it| update(it, name)).transpose()?;
        let operands = take_vector(form, values)?
            .iter()
            .map(|it| self.read(it, ty))
            .collect::<Outcome<Vec<_>>>()?;
        let (at, barrier, bytes) =
            (self.barrier_at(place)?, self.barrier_at(barrier)?, ty.size() * operands.len() as u32);
        self.check_alignment(at, bytes, truth(false));
        self.phase(barrier, Phase::Attach, word(bytes));
        let way = if update.is_some() { Way::Update } else { Way::Write };
        let shape = HostFunction::new("store", move |bits| {
            let bytes =
                bits.iter().flat_map(|it| it.to_le_bytes().into_iter().take(ty.size() as usize));
            Ok(whole(bytes.collect(), update.clone()))
        });
        self.emit(
            Foreign::Bulk(Bulk { at, way, queue: None, is_proxied: false, shape, operands }).into(),
        );
        Ok(())
    }

    /// The instructions that change a tensor map and that publish it.
    pub(super) fn tensor_map(&mut self, form: &mut Form<'_, 'a>) -> Outcome {
        let spaces = [(); 2].map(|()| form.take_with(Space::named));
        if form.take("cp_fenceproxy") {
            let ([to, from, _], _) = (
                form.operands()?,
                (
                    take_order(form),
                    ["tensormap::generic", "sync", "aligned"].map(|it| form.take(it)),
                ),
            );
            let (ends, lane, all) = (
                [self.address(to, spaces[0])?, self.address(from, spaces[1])?],
                self.lane(),
                word(u32::MAX),
            );
            let own = self.binary(Mul, lane, word(4));
            let [to, from] = ends.map(|at| {
                let own = self.cast(own, self.type_of(at.index));
                Address { index: self.binary(Add, at.index, own), ..at }
            });
            let value = self.load_number(Type::U32, from);
            self.store_number(to, value);
            self.emit(Op::WarpBarrier { mask: all });
            return self.signal(Signal::ProxyFence(Proxy::ReleasedMap));
        }
        let (ty, _) = (form.take_type()?, ["replace", "tile", "b1024"].map(|it| form.take(it)));
        let first = required(
            form.take_with(|name| FIELDS.iter().find(|it| it.0 == name)),
            "a field that is supported",
        )?
        .1;
        let (place, number, value) = match form.all_operands()? {
            [place, value] => (place, 0, value),
            [place, number, value] => (place, self.immediate(number)?, value),
            _ => return refuse("it has the wrong number of operands"),
        };
        let (at, value) = (self.address(place, spaces[0])?, self.read(value, ty)?);
        // No tensor has a stride for a sixth dimension.
        if number < RANKS as u32 - u32::from(ty.size() == 8) {
            self.store_number(element(at, first / ty.size() as usize + number as usize, ty), value);
        }
        Ok(())
    }
}
