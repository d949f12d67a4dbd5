//! `#[device_fn]`, on a function, an `impl` block or a trait.
//!
//! A function's twin is `name::twin`: a struct of the same name lives in the type namespace, so
//! every `use` of the function brings the twin along.

mod blocks;
mod parts;
mod standard;

use parts::{Parts, Scope};
use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::{
    Attribute, Error, Ident, Item, ItemFn, Result,
    parse::{Parse, ParseStream},
    visit_mut::VisitMut,
};

use crate::{
    groups::Ungroup,
    original::{self, StripUnroll},
    reject, twin,
};

/// The options, which are the library's own.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mode {
    Plain,
    /// Whatever happens inside the function is reported at the line that calls it.
    Builtin,
    /// The item is one of `std`'s, so it gets only a twin.
    Std,
}

impl Parse for Mode {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let span = input.span();
        match input.parse::<Option<Ident>>()? {
            None if input.is_empty() => Ok(Self::Plain),
            Some(name) if name == "builtin" => Ok(Self::Builtin),
            Some(name) if name == "std" => Ok(Self::Std),
            _ => Err(crate::no_options(span)),
        }
    }
}

pub(crate) fn expand(mode: Mode, mut item: Item) -> Result<TokenStream> {
    Ungroup.visit_item_mut(&mut item);
    match item {
        _ if mode == Mode::Std => standard::expand(item),
        Item::Fn(function) => free_function(function, mode),
        Item::Impl(block) if block.trait_.is_none() => blocks::inherent(block, mode),
        Item::Impl(block) => blocks::trait_impl(block),
        Item::Trait(block) => blocks::definition(block),
        _ => Err(Error::new(
            Span::call_site(),
            "`#[device_fn]` goes on a function, an `impl` block or a trait; a type takes `#[derive(Element)]`, or `#[derive(Borrowing)]` if it holds references",
        )),
    }
}

fn conditions(attributes: &[Attribute]) -> TokenStream {
    let conditions = attributes.iter().filter(|attribute| attribute.path().is_ident("cfg"));
    quote!(#(#conditions)*)
}

fn free_function(mut function: ItemFn, mode: Mode) -> Result<TokenStream> {
    if let Some(receiver) = function.sig.receiver() {
        return reject(receiver, "for methods, put `#[device_fn]` on the whole `impl` block");
    }
    let scope = Scope { is_builtin: mode == Mode::Builtin, ..Scope::default() };
    let parts = Parts::new(&function.sig, Some(&function.block), &scope)?;
    StripUnroll.visit_block_mut(&mut function.block);
    let (vis, name) = (&function.vis, &function.sig.ident);
    let (original_lints, twin_lints) = (original::allowed_lints(), twin::allowed_lints());
    let twin = parts.function(&Ident::new("twin", Span::call_site()), quote!(), &parts.body);
    let (closure, conditions) = (parts.closure(), conditions(&function.attrs));
    Ok(quote! {
        #original_lints
        #function

        #conditions
        #[doc(hidden)]
        #twin_lints
        #vis struct #name {}

        #conditions
        #twin_lints
        impl #name {
            #vis #twin

            #[inline]
            #vis #closure
        }
    })
}
