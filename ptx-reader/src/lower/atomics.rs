//! Atomic updates and fences.

use half::{bf16, f16};
use warpsafe_core::ir::{
    AtomicOp, BinaryOp, Combine, Foreign, HostFunction, InstBuilder, MemoryOrder, Op, Proxy,
    Restriction, Scope, Signal, Type, eval,
};

use super::{
    Form, Lowering, Outcome,
    builder::truth,
    elements,
    form::unsupported,
    memory::{element, take_cache_hints, take_vector},
    refuse,
};
use crate::syntax::Space;

pub(super) fn take_scope(form: &mut Form<'_, '_>) -> Option<Scope> {
    form.take_with(|name| match name {
        "cta" => Some(Scope::Block),
        "cluster" => Some(Scope::Cluster),
        "gpu" | "gl" => Some(Scope::Device),
        "sys" => Some(Scope::System),
        _ => None,
    })
}

/// Takes an ordering, if there is one, and a scope, which is the device's by default.
pub(super) fn take_order(form: &mut Form<'_, '_>) -> (Option<MemoryOrder>, Scope) {
    let order = form.take_with(|name| match name {
        "relaxed" => Some(MemoryOrder::Relaxed),
        "acquire" => Some(MemoryOrder::Acquire),
        "release" => Some(MemoryOrder::Release),
        "acq_rel" => Some(MemoryOrder::AcqRel),
        "sc" => Some(MemoryOrder::SeqCst),
        _ => None,
    });
    (order, take_scope(form).unwrap_or(Scope::Device))
}

/// `function` takes the old value and the operand.
fn by_host(name: &str, function: impl Fn(u64, u64) -> u64 + Send + Sync + 'static) -> Combine {
    Combine::Function(HostFunction::new(name, move |bits| function(bits[0], bits[1])))
}

/// Combines each 16-bit half. A sum in `f32` is so wide that rounding it again is harmless.
fn on_halves(name: &str, op: BinaryOp) -> Combine {
    let is_brain = name.starts_with("bf");
    let single = move |a: f32, b: f32| {
        f32::from_bits(eval::binary(op, Type::F32, a.to_bits().into(), b.to_bits().into()) as u32)
    };
    let add = move |a, b| match is_brain {
        true => {
            bf16::from_f32(single(bf16::from_bits(a).into(), bf16::from_bits(b).into())).to_bits()
        }
        false => {
            f16::from_f32(single(f16::from_bits(a).into(), f16::from_bits(b).into())).to_bits()
        }
    };
    by_host(name, move |a, b| {
        [0, 16]
            .map(|shift| u64::from(add((a >> shift) as u16, (b >> shift) as u16)) << shift)
            .iter()
            .sum()
    })
}

pub(super) fn combine(operation: &str, name: &str, ty: Type) -> Outcome<Combine> {
    Ok(Combine::Op(match operation {
        "add" if name.contains("f16") => return Ok(on_halves(name, BinaryOp::Add)),
        "min" if name.contains("f16") => return Ok(on_halves(name, BinaryOp::Min)),
        "max" if name.contains("f16") => return Ok(on_halves(name, BinaryOp::Max)),
        _ if name.contains("f16") || ty == Type::Bool => return unsupported(),
        "add" => AtomicOp::Add,
        "exch" => AtomicOp::Swap,
        _ if ty.is_float() => return unsupported(),
        "inc" => return Ok(by_host("inc", |old, most| if old >= most { 0 } else { old + 1 })),
        "dec" => return Ok(by_host("dec", |old, most| old.wrapping_sub(1).min(most))),
        "min" => AtomicOp::Min,
        "max" => AtomicOp::Max,
        "and" => AtomicOp::And,
        "or" => AtomicOp::Or,
        _ => AtomicOp::Xor,
    }))
}

impl<'a> Lowering<'a> {
    pub(super) fn atomic(&mut self, form: &mut Form<'_, 'a>) -> Outcome {
        const OPERATIONS: [&str; 10] =
            ["add", "exch", "cas", "inc", "dec", "min", "max", "and", "or", "xor"];
        let Some(operation) = form.take_any(&OPERATIONS) else { return unsupported() };
        let ((order, scope), (name, ty)) = (take_order(form), form.take_named_type()?);
        let (order, space) = (order.unwrap_or(MemoryOrder::Relaxed), form.take_with(Space::named));
        let (all, _) = (form.all_operands()?, form.take("noftz"));
        let all = &all[..all.len().saturating_sub(take_cache_hints(form))];
        let (results, place, values) = match (form.opcode, operation, all) {
            ("atom", "cas", [result, place, expected, new]) if ty.is_integer() => {
                let (at, expected, new) =
                    (self.address(place, space)?, self.read(expected, ty)?, self.read(new, ty)?);
                let swap = |dst| Op::CompareExchange { dst, at, expected, new, order, scope };
                let old = self.compute(ty, swap);
                return self.write(result, old);
            }
            (_, "cas", _) => return unsupported(),
            ("atom", _, [result, place, value]) => (elements(result), place, value),
            ("red", _, [place, value]) => (&[][..], place, value),
            _ => return refuse("it has the wrong number of operands"),
        };

        let (start, with) = (self.address(place, space)?, combine(operation, name, ty)?);
        let (values, mut olds) = (take_vector(form, values)?, Vec::new());
        if values.len() > 1 {
            self.check_alignment(start, values.len() as u32 * ty.size(), truth(false));
        }
        for (number, value) in values.iter().enumerate() {
            let (at, value) = (element(start, number, ty), self.read(value, ty)?);
            let dst = (form.opcode == "atom").then(|| self.register(ty));
            match (dst, with.clone()) {
                (Some(dst), Combine::Op(op)) => {
                    self.emit(Op::AtomicUpdate { dst, op, at, value, order, scope })
                }
                (dst, with) => {
                    self.emit(Foreign::Update { dst, with, at, value, order, scope }.into())
                }
            }
            olds.extend(dst);
        }
        results.iter().zip(olds).try_for_each(|(result, old)| self.write(result, old.into()))
    }

    pub(super) fn fence(&mut self, form: &mut Form<'_, 'a>) -> Outcome {
        let (order, scope) = take_order(form);
        let restriction = form.take_with(|name| match name {
            "mbarrier_init" => Some(Restriction::Barriers),
            "sync_restrict::shared::cta" => Some(Restriction::OwnShared),
            "sync_restrict::shared::cluster" => Some(Restriction::Shared),
            _ => None,
        });
        if form.take("proxy") {
            let proxies: &[Proxy] = match (
                form.take_any(&["async", "async::generic", "tensormap::generic", "alias"]),
                form.take_with(Space::named),
            ) {
                (Some("tensormap::generic"), _) if order == Some(MemoryOrder::Acquire) => {
                    let address = self.map_at(&form.operands::<2>()?[0])?.index;
                    self.emit(Foreign::AcquireMap { address }.into());
                    &[]
                }
                (Some("tensormap::generic"), _) => &[Proxy::ReleasedMap],
                (Some("alias"), _) => &[],
                (Some("async"), None) => &[Proxy::Shared, Proxy::Global],
                (Some(_), Some(Space::Global)) => &[Proxy::Global],
                (Some(_), _) => &[Proxy::Shared],
                (None, _) => return unsupported(),
            };
            proxies.iter().try_for_each(|&it| self.signal(Signal::ProxyFence(it)))?;
            // The one that releases also orders as any such fence does.
            if order.is_none() || proxies != [Proxy::Shared] {
                return Ok(());
            }
        }
        form.finish()?;
        let [] = form.operands()?;
        let usual = if form.opcode == "membar" { MemoryOrder::SeqCst } else { MemoryOrder::AcqRel };
        let order = order.unwrap_or(usual);
        if let Some(restriction) = restriction.filter(|_| self.ranks() > 1) {
            return self.signal(Signal::RestrictedFence(order, restriction));
        }
        self.emit(Op::Fence { order, scope });
        Ok(())
    }
}
