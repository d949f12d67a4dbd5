//! Patterns, as a sequence of tests and bindings.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::{
    Ident, Member, Pat, PatIdent, PatOr, PatRange, PatSlice, RangeLimits, punctuated::Punctuated,
    spanned::Spanned, token::Comma,
};

use super::{
    Local, NO_ENUMS, Twin,
    expr::{field, lifted},
    functions::coerced,
    generated, is_capitalized, is_variant, refuse,
};
use crate::types;

pub(super) enum Step {
    /// Statements.
    Bind(TokenStream),
    /// A `Val<bool>` that must hold.
    Test(TokenStream),
}

/// Traces `then` for the threads that pass every test, and sends the others to `otherwise`.
pub(super) fn guarded(steps: &[Step], otherwise: &Ident, then: TokenStream) -> TokenStream {
    let nested = steps.iter().rev().fold(then, |rest, step| match step {
        Step::Bind(statements) => quote!(#statements #rest),
        Step::Test(test) => {
            quote_spanned!(otherwise.span()=> if #otherwise.unless(#test) { #rest })
        }
    });
    quote!({ #nested })
}

/// The bindings of a pattern that is known to match.
pub(super) fn untested(steps: &[Step]) -> TokenStream {
    let bindings = steps.iter().filter_map(|step| match step {
        Step::Bind(statements) => Some(statements),
        Step::Test(_) => None,
    });
    quote!(#(#bindings)*)
}

/// The steps of one pattern so far.
struct Matcher<'a> {
    twin: &'a mut Twin,
    steps: Vec<Step>,
    /// Whether a name may be a constant.
    refutable: bool,
}

impl Twin {
    /// The statements that bind an irrefutable pattern to a value.
    pub(super) fn bind(&mut self, pattern: &Pat, value: TokenStream) -> TokenStream {
        let mut matcher = Matcher { twin: self, steps: Vec::new(), refutable: false };
        matcher.pattern(pattern, value);
        untested(&matcher.steps)
    }

    /// The steps that match a value against a pattern.
    pub(super) fn test(&mut self, pattern: &Pat, value: TokenStream) -> Vec<Step> {
        let mut matcher = Matcher { twin: self, steps: Vec::new(), refutable: true };
        matcher.pattern(pattern, value);
        matcher.steps
    }

    /// `let x;`
    pub(super) fn declare_unset(&mut self, pattern: &Pat) -> TokenStream {
        match pattern {
            Pat::Ident(PatIdent { ident, .. }) => {
                self.locals.push((ident.clone(), Local::Variable));
                quote!(let #ident = __rt::unset();)
            }
            Pat::Type(typed) if matches!(*typed.pat, Pat::Ident(_)) => {
                let (declared, ty) = (self.declare_unset(&typed.pat), types::traced(&typed.ty));
                let name = self.locals.last().map(|local| &local.0);
                quote!(#declared let _: #ty = #name;)
            }
            Pat::Tuple(tuple) => tuple.elems.iter().map(|part| self.declare_unset(part)).collect(),
            _ => {
                let error = refuse(pattern, "declare each variable with a `let` of its own");
                quote!(#error;)
            }
        }
    }
}

impl Matcher<'_> {
    fn refuse(&mut self, what: impl ToTokens, advice: &str) {
        let error = refuse(what, advice);
        self.steps.push(Step::Bind(quote!(#error;)));
    }

    /// Refuses a variant but binds its names, so that their uses give no more errors.
    fn variant<'a>(&mut self, name: &syn::Path, parts: impl Iterator<Item = &'a Pat>) {
        self.refuse(name, NO_ENUMS);
        for part in parts.filter(|part| matches!(part, Pat::Ident(_))) {
            self.pattern(part, refuse(name, NO_ENUMS));
        }
    }

    fn pattern(&mut self, pattern: &Pat, value: TokenStream) {
        if let Pat::Ident(binding) = pattern
            && !(self.refutable && is_capitalized(&binding.ident))
        {
            return self.binding(binding, value);
        }
        let span = generated(pattern.span());
        let whole = self.twin.temporary("matched", span);
        self.steps.push(Step::Bind(quote!(let #whole = #value;)));
        let equals =
            |constant: TokenStream| Step::Test(quote_spanned!(span=> __rt::eq(#whole, #constant)));
        match pattern {
            Pat::Wild(_) => {}
            Pat::Ident(name) if name.ident == "None" => self.refuse(name, NO_ENUMS),
            Pat::Path(path) => self.steps.push(equals(lifted(path))),
            Pat::Ident(_) | Pat::Const(_) => {
                self.steps.push(equals(quote_spanned!(span=> __rt::Path(#pattern).lift())));
            }
            Pat::Lit(_) => self.steps.push(equals(quote_spanned!(span=> __rt::lit(#pattern)))),
            Pat::Range(range) => self.range(range, &whole),
            Pat::Or(alternatives) => self.alternatives(alternatives, &whole),
            Pat::Paren(inner) => self.pattern(&inner.pat, whole.into_token_stream()),
            Pat::Type(typed) => {
                let ty = types::traced(&typed.ty);
                self.steps.push(Step::Bind(quote!(let _: #ty = #whole;)));
                let value = coerced(&self.twin.coercion(&typed.ty), whole.into_token_stream());
                self.pattern(&typed.pat, value);
            }
            Pat::Reference(inner) => {
                self.pattern(&inner.pat, quote_spanned!(span=> __rt::read(__rt::deref(#whole))))
            }
            Pat::Tuple(tuple) => {
                if !tuple.elems.iter().any(|part| matches!(part, Pat::Rest(_))) {
                    let holes = tuple.elems.iter().map(|_| quote!(_));
                    self.steps.push(Step::Bind(
                        quote_spanned!(span=> let _: __rt::Val<(#(#holes,)*)> = #whole;),
                    ));
                }
                self.positions(&tuple.elems, &whole);
            }
            Pat::TupleStruct(tuple) if is_variant(&tuple.path) => {
                self.variant(&tuple.path, tuple.elems.iter())
            }
            Pat::TupleStruct(tuple) => self.positions(&tuple.elems, &whole),
            Pat::Struct(record) if is_variant(&record.path) => {
                self.variant(&record.path, record.fields.iter().map(|field| &*field.pat))
            }
            Pat::Struct(record) => {
                record.fields.iter().for_each(|part| self.member(&part.pat, &whole, &part.member))
            }
            Pat::Slice(items) => self.items(items, &whole),
            _ => self.refuse(
                pattern,
                "a kernel cannot match this pattern; bind the whole value, and index it",
            ),
        }
    }

    fn binding(&mut self, binding: &PatIdent, value: TokenStream) {
        let PatIdent { by_ref, mutability, ident, subpat, .. } = binding;
        if by_ref.is_some() {
            self.refuse(
                by_ref,
                "a kernel has no `ref` patterns; match on `&value` or `&mut value`",
            );
        }
        let (value, kind) = match (mutability, ident.to_string()) {
            (Some(_), name) => (
                quote_spanned!(generated(ident.span())=> __rt::declare(#value, #name)),
                Local::Variable,
            ),
            (None, _) => (value, Local::Value),
        };
        self.steps.push(Step::Bind(quote!(let #ident = #value;)));
        self.twin.locals.push((ident.clone(), kind));
        if let Some((_, inner)) = subpat {
            self.pattern(inner, quote!(__rt::read(#ident)));
        }
    }

    fn member(&mut self, pattern: &Pat, whole: &Ident, member: &Member) {
        let part = field(whole.to_token_stream(), member);
        self.pattern(pattern, quote_spanned!(whole.span()=> __rt::destructured(#whole, #part)));
    }

    fn positions(&mut self, parts: &Punctuated<Pat, Comma>, whole: &Ident) {
        for (position, part) in parts.iter().enumerate() {
            match part {
                Pat::Rest(_) if position + 1 == parts.len() => {}
                Pat::Rest(_) => self.refuse(
                    part,
                    "in a kernel `..` must end a tuple pattern; write `_` for each field",
                ),
                _ => {
                    let index = syn::Index { index: position as u32, span: part.span() };
                    self.member(part, whole, &index.into());
                }
            }
        }
    }

    fn items(&mut self, items: &PatSlice, whole: &Ident) {
        let (span, count) = (whole.span(), items.elems.len());
        let rest = items.elems.iter().position(|item| matches!(item, Pat::Rest(_)));
        self.steps.push(Step::Test(match rest {
            Some(_) => quote_spanned!(span=> __rt::ge(#whole.len(), __rt::lit(#count - 1))),
            None => quote_spanned!(span=> __rt::eq(#whole.len(), __rt::lit(#count))),
        }));
        for (position, item) in items.elems.iter().enumerate().filter(|item| Some(item.0) != rest) {
            let index = match rest.is_some_and(|rest| position > rest) {
                true => quote!(__rt::sub(#whole.len(), __rt::lit(#count - #position))),
                false => quote!(__rt::lit(#position)),
            };
            let part = quote_spanned!(span=> __rt::index(#whole, #index));
            self.pattern(item, quote_spanned!(span=> __rt::destructured(#whole, #part)));
        }
    }

    fn range(&mut self, range: &PatRange, whole: &Ident) {
        let below = if matches!(range.limits, RangeLimits::Closed(_)) { "le" } else { "lt" };
        for (bound, test) in [(&range.start, "ge"), (&range.end, below)] {
            let (span, test) = (whole.span(), Ident::new(test, whole.span()));
            let test = |bound| quote_spanned!(span=> __rt::#test(#whole, __rt::lit(#bound)));
            self.steps.extend(bound.as_ref().map(test).map(Step::Test));
        }
    }

    fn alternatives(&mut self, alternatives: &PatOr, whole: &Ident) {
        let (mut any, outer) = (quote!(__rt::lit(false)), self.twin.locals.len());
        for alternative in alternatives.cases.iter().rev() {
            let steps = self.twin.test(alternative, whole.to_token_stream());
            any = self.twin.choose(alternative.span(), &steps, quote!(__rt::lit(true)), any);
        }
        if self.twin.locals.len() > outer {
            self.refuse(
                alternatives,
                "in a kernel, alternatives cannot bind names; write an arm for each",
            );
        }
        self.steps.push(Step::Test(any));
    }
}
