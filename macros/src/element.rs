//! `#[derive(Element)]`.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::{
    Data, DeriveInput, Error, Meta, Result, Token, parse_quote, punctuated::Punctuated,
    spanned::Spanned,
};

use crate::{reject, types::member_name};

pub(crate) fn expand(mut item: DeriveInput) -> Result<TokenStream> {
    let Data::Struct(data) = &item.data else {
        return Err(Error::new(
            item.ident.span(),
            "only a struct can be an `Element`, because any bytes must be a valid value; \
             store an integer and name its values with constants",
        ));
    };
    for repr in item.attrs.iter().filter(|attribute| attribute.path().is_ident("repr")) {
        let options = repr.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated)?;
        if let Some(packed) = options.iter().find(|option| option.path().is_ident("packed")) {
            return reject(
                packed,
                "a GPU cannot access misaligned fields; remove `packed`, or store them as `[u8; N]`",
            );
        }
    }
    for parameter in item.generics.type_params_mut() {
        parameter.bounds.push(parse_quote!(::warpsafe::__private::Element));
    }
    let fields = data.fields.iter().zip(data.fields.members()).map(|(field, member)| {
        let (name, ty) = (member_name(&member), &field.ty);
        let layout = quote_spanned!(ty.span()=> <#ty as ::warpsafe::__private::Element>::LAYOUT);
        quote!(::warpsafe::__private::Field(#name, ::core::mem::offset_of!(Self, #member), #layout))
    });
    let (name, (generics, arguments, bounds)) = (&item.ident, item.generics.split_for_impl());
    // SAFETY (of the impl): every field is an element, and is listed with its true offset.
    Ok(quote! {
        #[automatically_derived]
        unsafe impl #generics ::warpsafe::__private::Element for #name #arguments #bounds {
            const LAYOUT: &'static ::warpsafe::__private::Layout =
                &::warpsafe::__private::Layout::record::<Self>(&[#(#fields),*]);
        }
    })
}
