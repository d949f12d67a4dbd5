//! `print!`, `println!` and the messages of assertions: the kernel computes the arguments, and the host formats them.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::{Expr, ExprLit, ExprPath, Ident, Lit};

use super::{Twin, bare, is_capitalized, name_of, then_at};

/// A format with its arguments.
pub(super) struct Formatted {
    /// Those that the kernel computes, as one value.
    pub(super) values: TokenStream,
    /// Takes that value apart on the host.
    pub(super) pattern: TokenStream,
    /// The host's `String`.
    pub(super) text: TokenStream,
}

impl Twin {
    pub(super) fn print(&mut self, span: Span, given: &[Expr], ending: &str) -> TokenStream {
        let Formatted { values, pattern, text } = self.formatted(span, given, |value| value);
        let values = then_at(values, span);
        quote_spanned!(span=> __rt::print(#values, |#pattern| #text + #ending))
    }

    /// `given` starts with the format. Each value that the kernel computes goes through `shown`.
    pub(super) fn formatted(
        &mut self,
        span: Span,
        given: &[Expr],
        shown: impl Fn(TokenStream) -> TokenStream,
    ) -> Formatted {
        let mut fields: Vec<_> = given.iter().skip(1).map(field).collect();
        let captured: Vec<_> =
            captured_names(given).into_iter().map(|name| (path(&name), name)).collect();
        fields.extend(captured.iter().map(|(value, name)| (Some(name), value)));

        let (mut computed, mut passed) = (Vec::new(), Vec::new());
        for (name, value) in fields {
            let name = name.map(|name| quote!(#name =));
            let is_constant =
                name_of(value).is_some_and(|it| is_capitalized(it) && self.local(it).is_none());
            if is_constant || matches!(bare(value), Expr::Lit(_)) {
                passed.push(quote!(#name #value));
            } else {
                let parameter = self.temporary("printed", span);
                passed.push(quote!(#name #parameter));
                computed.push((shown(self.value(value)), parameter));
            }
        }
        let (mut values, mut pattern) = (quote!(__rt::unit()), quote!(()));
        for (value, parameter) in computed.into_iter().rev() {
            values = quote_spanned!(span=> __rt::and(#value, #values));
            pattern = quote!((#parameter, #pattern));
        }
        let format = given.first().map_or(quote!(""), |format| quote!(#format));
        let text = quote_spanned!(span=> ::std::format!(#format, #(#passed),*));
        Formatted { values, pattern, text }
    }
}

/// An argument after the format, with its name if it has one.
fn field(argument: &Expr) -> (Option<&Ident>, &Expr) {
    match argument {
        Expr::Assign(named) => (name_of(&named.left), &named.right),
        _ => (None, argument),
    }
}

fn path(name: &Ident) -> Expr {
    Expr::Path(ExprPath { attrs: Vec::new(), qself: None, path: name.clone().into() })
}

/// The variables that only a macro's format string names, as in `{x:width$}`. Constants are left
/// out, because the host has them.
pub(super) fn captured_names(given: &[Expr]) -> Vec<Ident> {
    let Some(Expr::Lit(ExprLit { lit: Lit::Str(format), .. })) = given.first().map(bare) else {
        return Vec::new();
    };
    let mut names: Vec<Ident> = Vec::new();
    for word in names_in(&format.value()) {
        if word != "self" && syn::parse_str::<Ident>(word).is_err() || word.contains('#') {
            continue;
        }
        let name = Ident::new(word, format.span());
        let is_given = given.iter().any(|argument| field(argument).0 == Some(&name));
        if !is_given && !is_capitalized(&name) && !names.contains(&name) {
            names.push(name);
        }
    }
    names
}

/// What stands for an argument in a format string: names, positions and empty strings.
fn names_in(format: &str) -> Vec<&str> {
    let (mut names, mut rest) = (Vec::new(), format);
    while let Some((_, after)) = rest.split_once('{') {
        if let Some(escaped) = after.strip_prefix('{') {
            rest = escaped;
            continue;
        }
        let (field, after) = after.split_once('}').unwrap_or_default();
        let (name, options) = field.split_once(':').unwrap_or((field, ""));
        names.push(name.trim());
        for (end, _) in options.match_indices('$') {
            let word = options[..end].rsplit(|c: char| !c.is_alphanumeric() && c != '_').next();
            // The flag that pads with zeros stands right before a width.
            names.extend(word.map(|word| word.trim_start_matches('0')));
        }
        rest = after;
    }
    names
}
