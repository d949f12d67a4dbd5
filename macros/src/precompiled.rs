//! `#[kernel(precompiled)]`: a generic kernel whose twin is compiled in its own crate, and not again
//! in each that launches it.
//!
//! `precompiled(U = [u32, u64], N = [0, 1])` makes an instance for each choice from the lists. Every
//! other type parameter is erased: the twin learns its layout from the launch.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::{
    Expr, ExprArray, GenericParam, Generics, Ident, MetaNameValue, Result, Token,
    parse::{Parse, ParseStream},
    punctuated::Punctuated,
};

syn::custom_keyword!(precompiled);

pub(crate) struct Precompiled(Vec<(syn::Path, ExprArray)>);

impl Parse for Precompiled {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        input.parse::<precompiled>().map_err(|it| crate::no_options(it.span()))?;
        if input.is_empty() {
            return Ok(Self(Vec::new()));
        }
        let lists;
        syn::parenthesized!(lists in input);
        let list = |it: MetaNameValue| Ok((it.path, syn::parse2(it.value.into_token_stream())?));
        let lists = Punctuated::<MetaNameValue, Token![,]>::parse_terminated(&lists)?;
        lists.into_iter().map(list).collect::<Result<_>>().map(Self)
    }
}

impl Precompiled {
    fn choices(&self, name: &Ident) -> Option<&Punctuated<Expr, Token![,]>> {
        self.0.iter().find(|list| list.0.is_ident(name)).map(|list| &list.1.elems)
    }

    /// The instance for the host function's generic arguments, and the statement that binds those
    /// that are erased.
    pub(crate) fn entry(&self, generics: &Generics) -> (TokenStream, TokenStream) {
        let (private, site) = (quote!(::warpsafe::__private), Span::mixed_site());
        // The arguments of each instance, and the condition under which it serves.
        let (mut instances, mut erased) = (vec![(quote!(), quote!(true))], Vec::new());
        for parameter in &generics.params {
            let (name, is_type) = match parameter {
                GenericParam::Type(ty) => (&ty.ident, true),
                GenericParam::Const(constant) => (&constant.ident, false),
                GenericParam::Lifetime(_) => continue,
            };
            let number = |it: &dyn ToTokens| match is_type {
                // An `f16` has the register of a `u16`.
                true => {
                    quote!(<#it as ::warpsafe::Scalar>::TYPE as usize * 2 + <#it as #private::Element>::LAYOUT.has_floats as usize)
                }
                false => quote!(#it),
            };
            let choice = |it: &Expr| {
                let (asked, own) = (number(name), number(it));
                (quote!(#it), quote!(#asked == #own))
            };
            let choices: Vec<_> = match self.choices(name) {
                Some(list) => list.iter().map(choice).collect(),
                None => {
                    let position = erased.len();
                    erased.push(name);
                    vec![(quote!(#private::Erased<#position>), quote!(true))]
                }
            };
            let pairs =
                instances.iter().flat_map(|known| choices.iter().map(move |it| (known, it)));
            instances = (pairs.map(|((arguments, serves), (argument, fits))| {
                (quote!(#arguments #argument,), quote!(#serves && #fits))
            }))
            .collect();
        }
        let (arguments, serves): (Vec<_>, Vec<_>) = instances.into_iter().unzip();
        let entry = quote_spanned! {site=> const {
            #(if #serves {
                #[inline(never)]
                fn instance(arguments: &#private::Arguments<'_>) {
                    __twin::<#arguments>(arguments)
                }
                instance as fn(&#private::Arguments<'_>)
            } else)* {
                ::core::panic!("this kernel has no instance for these generic arguments")
            }
        }};
        (
            entry,
            quote_spanned!(site=> binder.types(&[#(<#erased as #private::Element>::LAYOUT),*]);),
        )
    }
}
