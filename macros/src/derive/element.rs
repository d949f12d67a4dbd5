//! `#[derive(Element)]`: the layout, and the conversion to and from it.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::{DeriveInput, Ident, Result, ext::IdentExt, parse_quote, spanned::Spanned};

use super::{Form, common, forms, representation};
use crate::{reject, twin, types::member_name};

pub(crate) fn element(item: &DeriveInput, derived: &[Ident]) -> Result<TokenStream> {
    if let Some(packed) = representation(item)?.iter().find(|it| it.path().is_ident("packed")) {
        return reject(
            packed,
            "a GPU cannot access misaligned fields; remove `packed`, or store them as `[u8; N]`",
        );
    }
    if let Some(lifetime) = item.generics.lifetimes().next() {
        return reject(
            lifetime,
            "an element holds no references; for a type that does, write `#[derive(Borrowing)]`",
        );
    }
    let (forms, own) = (forms(item)?, quote!(<Self as __rt::Element>::LAYOUT));
    let (mut layouts, mut writes, mut reads) = (Vec::new(), Vec::new(), Vec::new());
    for (position, Form { variant, fields }) in forms.iter().enumerate() {
        let members = Vec::from_iter(fields.members());
        let described = fields.iter().zip(&members).map(|(field, member)| {
            let (name, ty) = (member_name(member), &field.ty);
            let offset = if variant.is_some() {
                quote!(0)
            } else {
                quote!(::core::mem::offset_of!(Self, #member))
            };
            let layout =
                quote_spanned!(ty.span()=> <#ty as ::warpsafe::__private::Element>::LAYOUT);
            quote!(__rt::Field(#name, #offset, #layout))
        });
        let is_variant = variant.is_some();
        let placed = quote!(&__rt::Layout::placed([#(#described),*], #is_variant));
        let (path, record, layout, tag) = match variant {
            None => (
                quote!(Self),
                own.clone(),
                quote!(&__rt::Layout::record::<Self>(#placed)),
                quote!(),
            ),
            Some(variant) => {
                let name = variant.unraw().to_string();
                let layout = quote!(__rt::Field(#name, 0, &__rt::Layout::packed(#placed)));
                (
                    quote!(Self::#variant),
                    quote!(#own.fields()[#position].2),
                    layout,
                    quote!(bytes[const { #own.tag() }] = #position as u8;),
                )
            }
        };
        let names = Vec::from_iter((0..members.len()).map(|i| format_ident!("field{i}")));
        let starts =
            Vec::from_iter((0..members.len()).map(|i| quote!(const { #record.fields()[#i].1 }..)));
        let types = Vec::from_iter(fields.iter().map(|it| {
            let ty = &it.ty;
            quote_spanned!(ty.span()=> <#ty as ::warpsafe::__private::Element>)
        }));
        layouts.push(layout);
        writes.push(quote!(#path { #(#members: #names),* } => { #(#types::write_for_device(#names, &mut bytes[#starts]);)* #tag }));
        reads.push(quote!(#path { #(#members: #types::read_from_device(&bytes[#starts])),* }));
    }
    let (last, positions) = (reads.pop(), 0usize..);
    let (layout, read) = match forms[0].variant {
        None => (quote!(#(#layouts)*), quote!(#last)),
        Some(_) => (
            quote!(&__rt::Layout::enumeration(&[#(#layouts),*])),
            quote!(match bytes[const { #own.tag() }] as usize { #(#positions => #reads,)* _ => #last }),
        ),
    };

    let mut generics = item.generics.clone();
    generics.type_params_mut().for_each(|it| it.bounds.push(parse_quote!(__rt::Element)));
    let (name, (generics, arguments, bounds)) = (&item.ident, generics.split_for_impl());
    let (common, lints) = (common(item, derived)?, twin::allowed_lints());
    // SAFETY (of the impl): every field is an element, and is listed with its true offset unless
    // there is an enum, which is only ever converted.
    Ok(quote! {
        #common

        #lints
        const _: () = {
            use ::warpsafe::__private as __rt;

            #[automatically_derived]
            #[diagnostic::do_not_recommend]
            unsafe impl #generics __rt::Element for #name #arguments #bounds {
                const LAYOUT: &'static __rt::Layout = #layout;

                #[inline]
                fn write_for_device(&self, bytes: &mut [u8]) {
                    match self { #(#writes)* }
                }

                #[inline]
                fn read_from_device(bytes: &[u8]) -> Self { #read }
            }
        };
    })
}
