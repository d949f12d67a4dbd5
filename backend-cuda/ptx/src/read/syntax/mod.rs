//! PTX text as declarations and statements.
//!
//! A module's declarations are parsed at once, and a function's body only when a kernel needs it.
//! So what we cannot read refuses only the kernels that use it.

mod body;
mod declarations;
mod expression;
mod lexer;
mod module;

pub(super) use body::{Body, Instruction, Item, Statement, Term};
pub(super) use declarations::{Declaration, Scalar, Space};
pub(super) use expression::Literal;
pub(super) use module::{Data, Function, Global, Syntax};

/// What is wrong, and on which line of the PTX.
#[derive(Debug)]
pub(super) struct Mistake {
    pub(super) line: u32,
    pub(super) message: String,
}

type Parsed<T = ()> = Result<T, Mistake>;

/// How deep braces and parentheses may nest.
const MAX_NESTING: usize = 100;
