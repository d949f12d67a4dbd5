//! Tuples, structs and variants: making them, and naming their fields.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::{Expr, ExprPath, Ident, Member, Path, ext::IdentExt, spanned::Spanned};

use super::{Twin, expr::optional, generated, is_camel_case, is_variant};
use crate::types::{self, member_name};

fn key(constructor: Option<&Path>, member: &Member) -> TokenStream {
    let [variant, field] =
        types::key(constructor.and_then(|it| Some(&it.segments.last()?.ident)), member);
    quote!(__rt::Key::<#variant, #field>)
}

/// A field of a record, as a place. In a pattern the record has a `constructor`.
pub(super) fn field(
    record: TokenStream,
    constructor: Option<&Path>,
    member: &Member,
) -> TokenStream {
    let (span, name, key) =
        (generated(member.span()), member_name(member), key(constructor, member));
    let declared = match constructor {
        Some(path) => {
            quote_spanned!(span=> match whole { #path { #member: field, .. } => field, _ => loop {} })
        }
        None => quote_spanned!(span=> &whole.#member),
    };
    quote_spanned!(span=> __rt::Of(#record).field(#key, #name, |whole| #declared))
}

/// The variant that a constructor names in the type of `whole`, which may also be a struct.
pub(super) fn variant(constructor: &Path, whole: &Ident) -> TokenStream {
    let span = generated(constructor.span());
    let name = constructor.segments.last().map(|last| last.ident.unraw().to_string());
    match is_variant(constructor) {
        true => quote_spanned!(span=> __rt::Enum::named(#whole, #name)),
        false => quote_spanned!(span=> __rt::Of(#whole).variant(#name)),
    }
}

/// The twin of `Some`, `Ok` or `Err`.
pub(super) fn std_constructor(path: &Path) -> Option<TokenStream> {
    let name = path.get_ident().filter(|name| ["Some", "Ok", "Err"].iter().any(|it| name == it))?;
    let name = Ident::new(&name.to_string().to_lowercase(), generated(name.span()));
    Some(quote_spanned!(name.span()=> __rt::#name))
}

/// What a path names. Only the wrapper lets through what is no constant, such as an operator.
pub(super) fn lifted(path: &ExprPath) -> TokenStream {
    lifted_from(path, quote!(#path))
}

/// The same, given the expression that evaluates the path.
pub(super) fn lifted_from(path: &ExprPath, value: TokenStream) -> TokenStream {
    let span = generated(path.span());
    let variant = is_camel_case(&path.path).then(|| quote_spanned!(span=> .variant()));
    match is_variant(&path.path) {
        true => quote_spanned!(span=> __rt::Lift::lift(&__rt::Path(#value) #variant .0)),
        false => quote_spanned!(span=> __rt::Path(#value) #variant .lift()),
    }
}

impl Twin {
    /// A tuple, or with a `name` a struct or a variant. The literals never run: they give the type.
    pub(super) fn record(
        &mut self,
        span: Span,
        name: Option<&Path>,
        fields: Vec<(Member, &Expr)>,
        base: Option<&Expr>,
    ) -> TokenStream {
        let members: Vec<_> = fields.iter().map(|field| &field.0).collect();
        let texts = members.iter().map(|member| member_name(member));
        let names: Vec<_> =
            fields.iter().map(|field| self.temporary("field", field.1.span())).collect();
        let values: Vec<_> = fields.iter().map(|field| self.value(field.1)).collect();
        let base = base.map(|base| (self.temporary("base", span), self.value(base)));
        let bound = base.as_ref().map(|(name, value)| quote!(let #name = #value;));
        let rest = base.as_ref().map(|(name, _)| quote!(..__rt::ghost(#name)));
        let (base, whole) =
            (optional(base.map(|it| it.0.into_token_stream())), self.temporary("whole", span));
        let record = quote_spanned!(span=> __rt::record(#whole, &[#((#texts, __rt::erased(#names))),*], #base));
        let typed = match name {
            None => {
                quote_spanned!(span=> if false { __rt::same_type(#whole, (#(__rt::ghost(#names),)*)); } #record)
            }
            Some(name) => {
                let (keys, variant) =
                    (members.iter().map(|it| key(Some(name), it)), variant(name, &whole));
                quote_spanned! {span=>
                    if false { __rt::same_type(#whole, #name { #(#members: __rt::anything(),)* #rest }); }
                    #(let #names = __rt::Of(#whole).fit(#keys, #names);)*
                    if false { __rt::same_type(#whole, #name { #(#members: __rt::ghost(#names),)* #rest }); }
                    #variant.holding(#record)
                }
            }
        };
        quote_spanned!(span=> { #(let #names = #values;)* #bound let #whole = __rt::unset(); #typed })
    }
}
