//! The steps that only imported PTX has.

use std::borrow::Cow;

use warpsafe_core::ir::{
    self, HostFunction, Inst, MemoryOrder, Operand, Queue, Scope, Shape, Signal, Type, Way,
};

use super::{
    Action, Function, Meeting, Register, Source, Spread, Step,
    decode::{Decoder, NOTHING, SWAP},
};

/// Those of [`ir::Foreign`] that are neither an access nor a warp operation.
pub(crate) enum Foreign {
    /// Only the first `count` operands are the function's.
    Compute {
        dst: Register,
        ty: Type,
        function: HostFunction<u64>,
        operands: [Source; 3],
        count: usize,
    },
    /// The operands are the result and the divisor.
    Quotient {
        dst: Register,
        ty: Type,
        operands: [Source; 3],
    },
    Barrier(Numbered),
    ActiveMask {
        dst: Register,
    },
    Warpwide(Warpwide),
    Signal(Signal),
    AcquireMap(Source),
    AwaitPrimary,
    AsyncCommit,
    AsyncWait {
        pending: u32,
    },
    Print {
        format: HostFunction<String>,
        values: Vec<Source>,
    },
    Forget {
        array: usize,
        offset: Source,
        bytes: usize,
    },
    UnsetRead {
        message: Cow<'static, str>,
    },
    Refuse(String),
}

/// An [`ir::Warpwide`].
pub(crate) struct Warpwide {
    pub(crate) dsts: Vec<(Register, Type)>,
    pub(crate) function: HostFunction<Vec<u64>>,
    pub(crate) operands: Vec<Source>,
    pub(crate) is_queued: bool,
}

/// An [`ir::Bulk`].
pub(crate) struct Bulk {
    pub(crate) way: Way,
    pub(crate) queue: Option<Queue>,
    pub(crate) shape: HostFunction<Result<Shape, String>>,
    pub(crate) operands: Vec<Source>,
}

/// An [`ir::Foreign::Barrier`].
pub(crate) struct Numbered {
    pub(crate) number: Source,
    pub(crate) threads: Option<Source>,
    pub(crate) aligned: bool,
    pub(crate) waits: bool,
    pub(crate) count: Option<(Register, Source)>,
}

impl Decoder<'_> {
    /// A plain block barrier, in the form in which it can meet the numbered ones.
    pub(super) fn barrier_zero(&mut self) -> Step {
        let number = self.source(Operand::constant(Type::U32, 0));
        let barrier = Numbered { number, threads: None, aligned: true, waits: true, count: None };
        Step::Foreign(Box::new(Foreign::Barrier(barrier)))
    }

    pub(super) fn foreign(&mut self, inst: &Inst, foreign: &ir::Foreign) -> Step {
        let kernel = self.kernel;
        let ty = |operand: Operand| kernel.type_of(operand);
        let (relaxed, system) = (MemoryOrder::Relaxed, Scope::System);
        Step::Foreign(Box::new(match *foreign {
            ir::Foreign::Update { dst, ref with, at, value, order, scope } => {
                let action = self.atomic(dst, Some((with.clone(), value)), None, order, scope);
                return self.access(inst, at, ty(value), action);
            }
            ir::Foreign::Load { ref dsts, at, .. } => return self.load(inst, at, dsts),
            ir::Foreign::VolatileLoad { dst, at } => {
                let action = self.atomic(Some(dst), None, None, relaxed, system);
                return self.access(inst, at, ty(dst.into()), action);
            }
            ir::Foreign::VolatileStore { at, value } => {
                let action = self.atomic(None, Some((SWAP, value)), None, relaxed, system);
                return self.access(inst, at, ty(value), action);
            }
            ir::Foreign::AsyncStore { at, ref values } => {
                let sources = values.iter().map(|&value| self.source(value)).collect();
                return self.access(inst, at, ty(values[0]), Action::AsyncStore(sources));
            }
            ir::Foreign::Bulk(ir::Bulk { at, way, queue, ref shape, ref operands, .. }) => {
                let operands = operands.iter().map(|&it| self.source(it)).collect();
                let bulk = Bulk { way, queue, shape: shape.clone(), operands };
                return self.access(inst, at, Type::U32, Action::Bulk(Box::new(bulk)));
            }
            ir::Foreign::Phase { dst, at, action, value } => {
                let action =
                    Action::Phase(action, dst.map(|it| self.register(it)), self.source(value));
                return self.access(inst, at, Type::U64, action);
            }
            ir::Foreign::AcquireMap { address } => Foreign::AcquireMap(self.source(address)),
            ir::Foreign::AwaitPrimary => Foreign::AwaitPrimary,
            ir::Foreign::Signal(signal) => Foreign::Signal(signal),
            ir::Foreign::Warpwide(ref it) => Foreign::Warpwide(Warpwide {
                dsts: it.dsts.iter().map(|&dst| (self.register(dst), ty(dst.into()))).collect(),
                function: it.function.clone(),
                operands: it.operands.iter().map(|&it| self.source(it)).collect(),
                is_queued: it.is_queued,
            }),
            ir::Foreign::WarpReduce { dst, op, mask, value } => {
                let kind = Meeting::Reduce(op, ty(value));
                return self.collective(kind, Some(dst), [mask, value, NOTHING]);
            }
            ir::Foreign::Trust { dst, src } => {
                return self.compute(dst, &[src], Function::copy(), Spread::Nowhere);
            }
            ir::Foreign::Cancel { dst, total, own } => {
                let subtract = Function::binary(ir::BinaryOp::Sub, ty(total));
                return self.compute(dst, &[total, own], subtract, Spread::Cancel);
            }
            ir::Foreign::Compute { dst, ref function, ref operands } => Foreign::Compute {
                dst: self.register(dst),
                ty: ty(dst.into()),
                function: function.clone(),
                operands: std::array::from_fn(|n| {
                    self.source(*operands.get(n).unwrap_or(&NOTHING))
                }),
                count: operands.len().min(3),
            },
            ir::Foreign::Barrier { number, threads, aligned, waits, count } => {
                Foreign::Barrier(Numbered {
                    number: self.source(number),
                    threads: threads.map(|threads| self.source(threads)),
                    aligned,
                    waits,
                    count: count.map(|(dst, holds)| (self.register(dst), self.source(holds))),
                })
            }
            ir::Foreign::Quotient { dst, src, divisor } => Foreign::Quotient {
                dst: self.register(dst),
                ty: ty(src),
                operands: [src, divisor, NOTHING].map(|it| self.source(it)),
            },
            ir::Foreign::ActiveMask { dst } => Foreign::ActiveMask { dst: self.register(dst) },
            ir::Foreign::Forget { array, offset, bytes } => Foreign::Forget {
                array: array.0 as usize,
                offset: self.source(offset),
                bytes: bytes as usize,
            },
            ir::Foreign::AsyncCommit => Foreign::AsyncCommit,
            ir::Foreign::AsyncWait { pending } => Foreign::AsyncWait { pending },
            ir::Foreign::Print { ref format, ref values } => Foreign::Print {
                format: format.clone(),
                values: values.iter().map(|&value| self.source(value)).collect(),
            },
            ir::Foreign::UnsetRead { ref message } => {
                Foreign::UnsetRead { message: message.clone() }
            }
            ir::Foreign::Refuse { ref message } => Foreign::Refuse(message.clone()),
            _ => return self.refuse(inst),
        }))
    }
}
