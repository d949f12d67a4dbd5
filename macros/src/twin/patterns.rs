//! Patterns, as a sequence of tests and bindings.

use std::cmp::Ordering;

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::{
    Expr, ExprLit, Ident, Lit, Member, Pat, PatIdent, PatOr, PatRange, PatSlice, Path, RangeLimits,
    punctuated::Punctuated, spanned::Spanned, token::Comma, visit::Visit,
};

use super::{
    Local, Twin,
    expr::{optional, twin_operator},
    functions::coerced,
    generated, is_capitalized,
    records::{field, lifted, variant},
    refuse,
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
    /// Whether the values are references to their places, because some name is bound with `ref`.
    by_place: bool,
}

pub(super) fn has_ref(pattern: &Pat) -> bool {
    struct Find(bool);
    impl Visit<'_> for Find {
        fn visit_pat_ident(&mut self, binding: &PatIdent) {
            self.0 |= binding.by_ref.is_some();
            syn::visit::visit_pat_ident(self, binding);
        }
    }
    let mut found = Find(false);
    found.visit_pat(pattern);
    found.0
}

impl Twin {
    /// What a pattern is matched against.
    pub(super) fn scrutinee(&mut self, expr: &Expr, pattern: &Pat) -> TokenStream {
        if has_ref(pattern) { self.place(expr) } else { self.value(expr) }
    }

    /// The statements that bind an irrefutable pattern to a value.
    pub(super) fn bind(&mut self, pattern: &Pat, value: TokenStream) -> TokenStream {
        untested(&self.steps(pattern, value, false))
    }

    /// The steps that match a value against a pattern.
    pub(super) fn test(&mut self, pattern: &Pat, value: TokenStream) -> Vec<Step> {
        self.steps(pattern, value, true)
    }

    fn steps(&mut self, pattern: &Pat, value: TokenStream, refutable: bool) -> Vec<Step> {
        let by_place = has_ref(pattern);
        let mut matcher = Matcher { twin: self, steps: Vec::new(), refutable, by_place };
        matcher.pattern(pattern, if by_place { quote!(__rt::borrow_mut(#value)) } else { value });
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
                let (declared, ty) = (self.declare_unset(&typed.pat), types::inferred(&typed.ty));
                let name = self.locals.last().map(|local| &local.0);
                quote!(#declared let _: __rt::Val<#ty> = #name;)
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

    /// Tests for the variant, if this names one, and gives a name to its fields.
    fn constructor(&mut self, path: &Path, whole: &Ident) -> Ident {
        let span = whole.span();
        let [known, fields] = ["variant", "fields"].map(|role| self.twin.temporary(role, span));
        let variant = variant(path, whole);
        self.steps.extend([
            Step::Bind(quote_spanned! {span=>
                if false { if let #path { .. } = __rt::ghost(#whole) {} }
                let #known = #variant;
            }),
            Step::Test(quote_spanned!(span=> #known.holds(#whole))),
            Step::Bind(quote_spanned!(span=> let #fields = #known.fields(#whole);)),
        ]);
        fields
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
        let is_like =
            |constant| Step::Test(quote_spanned!(span=> __rt::is_like(#whole, #constant)));
        match pattern {
            Pat::Wild(_) => {}
            Pat::Path(path) => self.steps.push(is_like(lifted(path))),
            Pat::Ident(name) => self.steps.push(is_like(lifted(&syn::parse_quote!(#name)))),
            Pat::Const(_) => {
                self.steps.push(is_like(quote_spanned!(span=> __rt::Path(#pattern).lift())))
            }
            Pat::Lit(ExprLit { lit: Lit::ByteStr(_), .. }) => {
                let equals = twin_operator("PartialEq", "eq", span);
                self.steps.push(Step::Test(
                    quote_spanned!(span=> #equals(#whole, __rt::Lift::lift(&#pattern))),
                ));
            }
            Pat::Lit(_) => self.steps.push(is_like(quote_spanned!(span=> __rt::lit(#pattern)))),
            Pat::Range(range) => self.range(range, &whole),
            Pat::Or(alternatives) => self.alternatives(alternatives, &whole),
            Pat::Paren(inner) => self.pattern(&inner.pat, whole.into_token_stream()),
            Pat::Type(typed) => {
                let ty = types::inferred(&typed.ty);
                self.steps.push(Step::Bind(quote!(let _: __rt::Val<#ty> = #whole;)));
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
                self.positions(&tuple.elems, &whole, None);
            }
            Pat::TupleStruct(tuple) => {
                let fields = self.constructor(&tuple.path, &whole);
                self.positions(&tuple.elems, &fields, Some(&tuple.path));
            }
            Pat::Struct(record) => {
                let fields = self.constructor(&record.path, &whole);
                for part in &record.fields {
                    self.member(&part.pat, &fields, Some(&record.path), &part.member);
                }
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
        if subpat.is_none() && !self.by_place {
            return self.declare(ident, value, mutability.is_some());
        }
        let (matched, span) = (self.twin.temporary("bound", ident.span()), generated(ident.span()));
        self.steps.push(Step::Bind(quote!(let #matched = #value;)));
        let value = match self.by_place && by_ref.is_none() {
            true => quote_spanned!(span=> __rt::read(__rt::deref(#matched))),
            false => quote!(#matched),
        };
        if let Some((_, inner)) = subpat.as_ref().filter(|it| !matches!(*it.1, Pat::Rest(_))) {
            self.pattern(inner, quote!(#matched));
        }
        self.declare(ident, value, mutability.is_some() && by_ref.is_none());
    }

    fn declare(&mut self, ident: &Ident, value: TokenStream, is_variable: bool) {
        let (value, kind) = match (is_variable, ident.to_string()) {
            (true, name) => (
                quote_spanned!(generated(ident.span())=> __rt::declare(#value, #name)),
                Local::Variable,
            ),
            (false, _) => (value, Local::Value),
        };
        self.steps.push(Step::Bind(quote!(let #ident = #value;)));
        self.twin.locals.push((ident.clone(), kind));
    }

    fn member(
        &mut self,
        pattern: &Pat,
        whole: &Ident,
        constructor: Option<&Path>,
        member: &Member,
    ) {
        let part = field(whole.to_token_stream(), constructor, member);
        self.pattern(pattern, quote_spanned!(whole.span()=> __rt::destructured(#whole, #part)));
    }

    fn positions(
        &mut self,
        parts: &Punctuated<Pat, Comma>,
        whole: &Ident,
        constructor: Option<&Path>,
    ) {
        for (position, part) in parts.iter().enumerate() {
            match part {
                Pat::Rest(_) if position + 1 == parts.len() => {}
                Pat::Rest(_) => self.refuse(
                    part,
                    "in a kernel `..` must end a tuple pattern; write `_` for each field",
                ),
                _ => {
                    let index = syn::Index { index: position as u32, span: part.span() };
                    self.member(part, whole, constructor, &index.into());
                }
            }
        }
    }

    fn items(&mut self, items: &PatSlice, whole: &Ident) {
        let (span, count) = (whole.span(), items.elems.len());
        let rest = items.elems.iter().position(|item| match item {
            Pat::Ident(PatIdent { subpat: Some((_, inner)), .. }) => {
                matches!(**inner, Pat::Rest(_))
            }
            _ => matches!(item, Pat::Rest(_)),
        });
        self.steps.push(Step::Test(match rest {
            Some(_) => quote_spanned!(span=> #whole.len().ge(__rt::lit(#count - 1))),
            None => quote_spanned!(span=> #whole.len().eq(__rt::lit(#count))),
        }));
        for (position, item) in items.elems.iter().enumerate() {
            let from_end = |at: usize| quote!(#whole.len() - __rt::lit(#count - #at));
            let (start, end) = (quote!(__rt::lit(#position)), from_end(position + 1));
            let part = match rest.map(|rest| position.cmp(&rest)) {
                _ if matches!(item, Pat::Rest(_)) => continue,
                Some(Ordering::Equal) => {
                    let [start, end] = [start, end].map(|it| optional(Some(it)));
                    quote_spanned!(span=> __rt::slice(#whole, #start, #end))
                }
                Some(Ordering::Greater) => {
                    let index = from_end(position);
                    quote_spanned!(span=> __rt::index(#whole, #index))
                }
                _ => quote_spanned!(span=> __rt::index(#whole, #start)),
            };
            self.pattern(item, quote_spanned!(span=> __rt::destructured(#whole, #part)));
        }
    }

    fn range(&mut self, range: &PatRange, whole: &Ident) {
        let below = if matches!(range.limits, RangeLimits::Closed(_)) { "le" } else { "lt" };
        for (bound, test) in [(&range.start, "ge"), (&range.end, below)] {
            let (span, test) = (whole.span(), twin_operator("PartialOrd", test, whole.span()));
            let test = |bound| quote_spanned!(span=> #test(#whole, __rt::lit(#bound)));
            self.steps.extend(bound.as_ref().map(test).map(Step::Test));
        }
    }

    /// The alternative that matches gives the values of the names, as `Some` of nested pairs.
    fn alternatives(&mut self, alternatives: &PatOr, whole: &Ident) {
        let (outer, span) = (self.twin.locals.len(), whole.span());
        let (mut any, mut names) = (quote!(__rt::none()), Vec::new());
        for alternative in alternatives.cases.iter().rev() {
            let mut own = Matcher {
                twin: self.twin,
                steps: Vec::new(),
                refutable: true,
                by_place: self.by_place,
            };
            own.pattern(alternative, whole.to_token_stream());
            let steps = own.steps;
            names = self.twin.locals.split_off(outer);
            names.sort_by_key(|name| name.0.to_string());
            let pair =
                |rest, (name, _): &(Ident, Local)| quote!(__rt::pair(__rt::read(#name), #rest));
            let values = names.iter().rfold(quote!(__rt::unit()), pair);
            any = self.twin.choose(alternative.span(), &steps, quote!(__rt::some(#values)), any);
        }
        let found = self.twin.temporary("found", span);
        self.steps.push(Step::Bind(quote!(let #found = #any;)));
        self.steps.push(Step::Test(quote!(#found.is_some())));
        let mut rest = quote!(__rt::Try::output(#found));
        for (name, kind) in names {
            self.declare(&name, field(rest.clone(), None, &0.into()), kind == Local::Variable);
            rest = field(rest, None, &1.into());
        }
    }
}
