//! Builds IR while the traced twin of a kernel runs on the host.
//!
//! This layer is dynamically typed: rustc has already checked the user's original function, and
//! [`Val`](crate::Val) carries the types that literals and casts need. Nothing here panics or
//! returns an error. The first error is kept, the trace goes dead as it does after a `return`,
//! and every later step gives [`Node::Never`].

mod arith;
mod atomic;
mod code;
mod copies;
mod enums;
mod finish;
mod flow;
mod fragment;
mod fuse;
mod grid;
mod iter;
mod kept;
mod loops;
mod memory;
mod node;
mod outline;
mod padding;
mod place;
mod prefetch;
mod print;
mod shapes;
mod signature;
mod sites;
mod tracer;
mod variables;
mod words;

pub(crate) use atomic::Access;
pub(crate) use flow::LabelId;
pub(crate) use fragment::Fragment;
pub(crate) use iter::Iter;
pub(crate) use kept::Kept;
pub(crate) use loops::{Turns, Unroll};
pub(crate) use node::{Node, Place, Run};
pub(crate) use outline::{Fact, Mode, Words};
pub(crate) use prefetch::Detour;
pub(crate) use signature::{Bound, BoundSlice, Hints, Part, Signature};
pub use sites::Loc;
pub(crate) use tracer::{Recording, Target, Tracer, with, with_notes};
