//! `#[device_fn(std)]`: the twins of `std`'s items, written in the kernel language.
//!
//! They have no originals, and mark no lines: a fault in one belongs to the line that calls it.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{ImplItemFn, Item, ItemImpl, Result};

use super::{Parts, Scope};
use crate::{
    derive, reject,
    twin::{self, probe_name},
    types::spell_out,
};

pub(super) fn expand(item: Item) -> Result<TokenStream> {
    match item {
        Item::Enum(item) => {
            let item = item.into();
            derive::element(&item, &derive::listed_below(&item))
        }
        Item::Fn(function) => {
            let scope = Scope { is_std: true, ..Scope::default() };
            let parts = Parts::new(&function.sig, Some(&function.block), &scope)?;
            let (twin, lints) =
                (parts.function(&function.sig.ident, quote!(), &parts.body), twin::allowed_lints());
            Ok(quote!(#lints pub #twin))
        }
        Item::Impl(block) => methods(&block),
        _ => reject(item, "this has no twin"),
    }
}

/// The twins are methods of `Val` itself.
fn methods(block: &ItemImpl) -> Result<TokenStream> {
    let (own, this) = (&*block.self_ty, twin::this());
    let scope = Scope {
        generics: block.generics.clone(),
        own: Some(own.clone()),
        is_std: true,
        ..Scope::default()
    };
    let (mut twins, mut probes) = (TokenStream::new(), Vec::new());
    for item in &block.items {
        let function: ImplItemFn = syn::parse2(spell_out(item.to_token_stream(), None, own))?;
        let parts = Parts::new(&function.sig, Some(&function.block), &scope)?;
        let body = parts.body.to_token_stream();
        let body = quote!(::warpsafe::__private::mark(); let #this = self; #body);
        let twin = parts.function(&function.sig.ident, quote!(self,), &body);
        twins.extend(quote!(#[track_caller] pub #twin));
        probes.push(probe_name(&function.sig.ident));
    }
    let (generics, lints) = (&block.generics, twin::allowed_lints());
    Ok(quote! {
        #[doc(hidden)] #lints
        impl #generics ::warpsafe::__private::Val<#own> { #twins }

        #[doc(hidden)] #lints
        impl #generics ::warpsafe::__private::Probe<'_, #own> {#(
            pub fn #probes(&self) -> ::core::marker::PhantomData<::warpsafe::__private::Builtin> { ::core::marker::PhantomData }
        )*}
    })
}
