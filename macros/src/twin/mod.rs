//! Rewrites Rust into the calls that trace it.
//!
//! Every expression becomes one of type `Val<T>`, except closures, which stay closures, and
//! iterators, which become a `Chain`. What the
//! language lacks becomes a `compile_error!` in place, so one mistake gives one error.
//!
//! Syntax alone cannot tell a constant from a binding in a pattern, a constant from a function
//! among arguments, or a type from a module in a call. There Rust's naming convention picks the
//! code, which does not compile if it was wrong.

mod calls;
mod expr;
mod flow;
mod functions;

mod macros;
mod patterns;
mod preamble;
mod print;
mod records;

use std::collections::{HashMap, HashSet};

pub(crate) use calls::{associated_name, probe_name};
pub(crate) use functions::{check_signature, this};
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::{Expr, Generics, Ident, Macro, Type, ext::IdentExt};

use crate::types;

/// The state of rewriting one function or `op!`.
#[derive(Default)]
pub(crate) struct Twin {
    /// Innermost last.
    locals: Vec<(Ident, Local)>,
    /// The open loops and labelled blocks of the innermost function, innermost last.
    targets: Vec<flow::Target>,
    returns: functions::Returns,
    generics: Vec<Ident>,
    /// Whether `Self` is a number.
    is_of_number: bool,
    /// Whether it is a twin of `std`'s, which marks no lines.
    pub(crate) is_quiet: bool,
    /// Whether a closure here may outlive the variables around it.
    pub(crate) outlives: bool,
    /// The locals that may hold an iterator, which each use clones.
    iterators: Vec<Ident>,
    /// Present in an `op!`.
    captures: Option<Captures>,
    /// The code of each capture so far.
    pub(crate) captured: Vec<TokenStream>,
    /// The name of each call of one of the host's closures so far, and that closure.
    pub(crate) host_calls: Vec<(Ident, TokenStream)>,
    called: preamble::Called,
    /// The name at the root of each place that may have been written so far.
    changed: Vec<Ident>,
    temporaries: usize,
}

/// What the names in an `op!` turned out to mean, by the address of their syntax.
#[derive(Clone, Default)]
pub(crate) struct Captures {
    /// The expressions that name something of the host's.
    pub(crate) values: HashSet<*const Expr>,
    /// The closure's own variables in each macro call.
    pub(crate) in_macros: HashMap<*const Macro, Vec<Ident>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Local {
    Value,
    /// It has storage, and is read at each use.
    Variable,
    Closure,
}

impl Twin {
    pub(crate) fn new(generics: &[&Generics], own: Option<&Type>) -> Self {
        let generics = generics.iter().flat_map(|it| types::parameter_names(it)).cloned().collect();
        let is_of_number = own.and_then(types::name_of).is_some_and(types::is_number);
        Self { generics, is_of_number, ..Self::default() }
    }

    pub(crate) fn capturing() -> Self {
        Self { captures: Some(Captures::default()), ..Self::default() }
    }

    pub(crate) fn into_captures(self) -> Captures {
        self.captures.unwrap_or_default()
    }

    fn temporary(&mut self, role: &str, span: Span) -> Ident {
        self.temporaries += 1;
        format_ident!("{role}{}", self.temporaries, span = generated(span))
    }

    fn local(&self, name: &Ident) -> Option<Local> {
        let mut same = self.locals.iter().rev().filter(|local| local.0.unraw() == name.unraw());
        Some(match same.next()?.1 {
            // Under `macro_rules!` hygiene the name may mean the outer one; reading a value is harmless.
            Local::Value if same.any(|local| local.1 == Local::Variable) => Local::Variable,
            kind => kind,
        })
    }

    fn note_change(&mut self, place: &Expr) {
        self.changed.extend(name_of(root_of(place)).cloned());
    }

    fn scoped<R>(&mut self, rewrite: impl FnOnce(&mut Self) -> R) -> R {
        let outer = self.locals.len();
        let result = rewrite(self);
        self.locals.truncate(outer);
        result
    }
}

/// The original gets the lints.
pub(crate) fn allowed_lints() -> TokenStream {
    quote! {
        #[allow(
            unused, nonstandard_style, unreachable_pub, missing_docs, non_local_definitions,
            unsafe_op_in_unsafe_fn, overflowing_literals, private_interfaces, private_bounds,
            missing_debug_implementations, irrefutable_let_patterns, mismatched_lifetime_syntaxes,
            unused_lifetimes, unused_qualifications, trivial_numeric_casts, clippy::all,
            clippy::pedantic, clippy::nursery, clippy::restriction
        )]
    }
}

/// The span of generated code: hygienic, but reported at the user's token.
pub(crate) fn generated(user: Span) -> Span {
    Span::mixed_site().located_at(user)
}

/// The file, line and column of a token. They come from the span, because `line!()` would give
/// the invocation of any `macro_rules!` around the kernel.
fn location(span: Span) -> TokenStream {
    let start = span.unwrap();
    let (file, line, column) =
        (start.file(), start.line().max(1) as u32, start.column().max(1) as u32);
    quote!(__rt::Loc(#file, #line, #column))
}

/// A statement that moves the trace to a token.
fn at(span: Span) -> TokenStream {
    let location = location(span);
    quote!(__rt::at(#location);)
}

/// Evaluates `value`, and then moves the trace to a token.
fn then_at(value: TokenStream, span: Span) -> TokenStream {
    let location = location(span);
    quote_spanned!(generated(span)=> __rt::then_at(#value, #location))
}

/// `()`, or any type where no thread gets.
fn nothing(span: Span) -> TokenStream {
    quote_spanned!(generated(span)=> __rt::nothing(|| loop {}))
}

fn refuse(what: impl ToTokens, advice: &str) -> TokenStream {
    syn::Error::new_spanned(what, advice).into_compile_error()
}

fn is_capitalized(name: &Ident) -> bool {
    name.unraw().to_string().starts_with(char::is_uppercase)
}

/// Whether a path is spelled as a variant or a struct, and not as a constant.
fn is_camel_case(path: &syn::Path) -> bool {
    path.segments.last().is_some_and(|last| {
        is_capitalized(&last.ident) && last.ident.unraw().to_string().contains(char::is_lowercase)
    })
}

/// Whether a constructor or a pattern is spelled as an enum's variant.
fn is_variant(path: &syn::Path) -> bool {
    let mut names = path.segments.iter().rev().map(|segment| &segment.ident);
    let is_std = |name: &Ident| ["Some", "None", "Ok", "Err"].iter().any(|known| name == known);
    names.next().is_some_and(is_std) || names.next().is_some_and(is_capitalized)
}

/// An expression without its parentheses, and the invisible ones of `macro_rules!`.
fn bare(expr: &Expr) -> &Expr {
    match expr {
        Expr::Paren(inner) => bare(&inner.expr),
        Expr::Group(inner) => bare(&inner.expr),
        _ => expr,
    }
}

/// The name that is all of this expression.
fn name_of(expr: &Expr) -> Option<&Ident> {
    let Expr::Path(path) = bare(expr) else { return None };
    path.path.get_ident().filter(|_| path.qself.is_none())
}

/// What a place is a part of.
fn root_of(place: &Expr) -> &Expr {
    match bare(place) {
        Expr::Index(index) => root_of(&index.expr),
        Expr::Field(access) => root_of(&access.base),
        Expr::Unary(unary) if matches!(unary.op, syn::UnOp::Deref(_)) => root_of(&unary.expr),
        root => root,
    }
}
