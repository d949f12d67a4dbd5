//! PTX text as declarations and statements.
//!
//! A module's declarations are parsed at once, and a function's body only when a kernel needs it.
//! So what we cannot read refuses only the kernels that use it.

mod body;
mod debug;
mod declarations;
mod expression;
mod lexer;
mod module;

pub(crate) use body::{Body, Instruction, Item, Statement, Term};
pub(crate) use debug::{DEPOT, depot_number};
pub(crate) use declarations::{Declaration, Scalar, Space};
pub(crate) use expression::Literal;
pub(crate) use module::{Data, Function, Global, HEAP, Syntax};

/// What is wrong, and on which line of the PTX.
#[derive(Debug)]
pub(crate) struct Mistake {
    pub(crate) line: u32,
    pub(crate) message: String,
}

type Parsed<T = ()> = Result<T, Mistake>;

/// How deep braces and parentheses may nest.
const MAX_NESTING: usize = 100;
