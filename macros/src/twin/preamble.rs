//! The items that rewritten code needs in scope, for the methods and functions that it calls.

use std::collections::BTreeMap;

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote};
use syn::{Ident, ext::IdentExt};

use super::{Twin, allowed_lints, probe_name};

/// A name, with the number of generic arguments and of arguments in its first call.
type Calls = BTreeMap<String, (Ident, usize, usize)>;

#[derive(Default)]
pub(super) struct Called {
    pub(super) methods: Calls,
    /// The functions of numbers, whose twins belong to `Val`.
    pub(super) of_numbers: Calls,
    pub(super) of_types: Calls,
}

pub(super) fn note(calls: &mut Calls, name: &Ident, generics: usize, arguments: usize) {
    let mut own = name.clone();
    own.set_span(Span::call_site());
    calls.entry(name.unraw().to_string()).or_insert((own, generics, arguments));
}

/// A trait that is the last resort for each name, and fails with an error that says what to do.
fn missing(
    name: TokenStream,
    calls: &Calls,
    receiver: TokenStream,
    of: TokenStream,
    ghost: TokenStream,
) -> TokenStream {
    let functions = calls.values().map(|(name, generics, arguments)| {
        let generics = (0..*generics).map(|i| format_ident!("__G{i}"));
        let arguments = (0..*arguments).map(|_| quote!(_: impl ::core::marker::Sized));
        quote! {
            fn #name<#(#generics),*>(#receiver #(#arguments),*) -> <#ghost as __rt::KernelMethod>::Output
            where #ghost: __rt::KernelMethod { loop {} }
        }
    });
    let lints = allowed_lints();
    match calls.is_empty() {
        true => TokenStream::new(),
        false => {
            quote!(#lints trait #name: #of { #(#functions)* } #lints impl<__T: #of> #name for __T {})
        }
    }
}

impl Twin {
    pub(crate) fn preamble(&self) -> TokenStream {
        let (Called { methods, of_numbers, of_types }, lints) = (&self.called, allowed_lints());
        let runtime = if self.is_quiet { quote!(quiet) } else { quote!(self) };
        let mut all = quote!(#lints use ::warpsafe::__private::{#runtime as __rt, traits::*};);
        let (traced, ghost) = (quote!(__rt::Traced), quote!(Self::Ghost));
        all.extend(missing(
            quote!(__Methods),
            methods,
            quote!(&mut self,),
            traced.clone(),
            ghost.clone(),
        ));
        all.extend(missing(quote!(__Functions), of_numbers, quote!(), traced, ghost));
        let probes = Vec::from_iter(methods.values().map(|call| probe_name(&call.0)));
        if !probes.is_empty() {
            all.extend(quote! {
                #lints
                trait __Probes {#(
                    fn #probes(&self) -> ::core::marker::PhantomData<__rt::Builtin> { ::core::marker::PhantomData }
                )*}
                #lints
                impl<__T> __Probes for &__T {}
            });
        }
        // This one never applies, since it would be ambiguous beside a trait of the user's.
        let names = Vec::from_iter(of_types.values().map(|call| &call.0));
        if !names.is_empty() {
            all.extend(quote! {
                #lints
                trait __Missing { #(fn #names() {})* }
                #lints
                impl<__T: __rt::KernelMethod> __Missing for __T {}
            });
        }
        all
    }
}
