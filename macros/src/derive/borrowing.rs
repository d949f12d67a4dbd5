//! `#[derive(Borrowing)]`: the erased type of each field, and the struct that the host passes.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::{Data, DeriveInput, Fields, Ident, Result, Type, parse_quote};

use super::{common, forms};
use crate::{twin, types};

pub(crate) fn borrowing(item: &DeriveInput, derived: &[Ident]) -> Result<TokenStream> {
    let (name, (generics, arguments, bounds)) = (&item.ident, item.generics.split_for_impl());
    let mut members = TokenStream::new();
    for form in forms(item)? {
        for (field, member) in form.fields.iter().zip(form.fields.members()) {
            // Each use of a field gets a lifetime of its own: rustc has checked those of the original.
            let mut generics = item.generics.clone();
            generics.type_params_mut().for_each(|it| it.bounds.push(parse_quote!('__free)));
            generics.params.insert(0, parse_quote!('__free));
            let erased = types::with_lifetime(&types::erased(&field.ty), "'__free", |_| true);
            let [variant, key] = types::key(form.variant, &member);
            let variant = form.variant.map(|_| quote!(#variant)).unwrap_or_else(|| {
                generics.params.push(parse_quote!(const __ANY: u64));
                quote!(__ANY)
            });
            let (generics, ..) = generics.split_for_impl();
            members.extend(quote!(impl #generics __rt::Member<#variant, #key, #erased> for #name #arguments #bounds {}));
        }
    }
    let argument = match &item.data {
        Data::Struct(data) => argument(item, &data.fields),
        _ => None,
    };
    let (common, lints) = (common(item, derived)?, twin::allowed_lints());
    Ok(quote! {
        #common
        #argument

        #lints
        const _: () = {
            use ::warpsafe::__private as __rt;

            impl #generics __rt::Borrowing for #name #arguments #bounds {}
            #members
        };
    })
}

/// The struct for the host, if the host can give every field. Each field has a type parameter.
fn argument(item: &DeriveInput, fields: &Fields) -> Option<TokenStream> {
    let private = quote!(::warpsafe::__private);
    let (mut generics, mut own) = (item.generics.clone(), fields.clone());
    let (mut given, mut bound) = (Vec::new(), Vec::new());
    let parameters = Vec::from_iter((0..fields.len()).map(|i| format_ident!("Field{i}")));
    for ((field, member), parameter) in own.iter_mut().zip(fields.members()).zip(&parameters) {
        let (ty, name) = (
            std::mem::replace(&mut field.ty, parse_quote!(#parameter)),
            types::member_name(&member),
        );
        field.attrs.retain(|attribute| attribute.path().is_ident("doc"));
        let erased = types::erased(&ty);
        let is_reference = matches!(types::bare(&ty), Type::Reference(_));
        // The binders make a field that the host cannot give an error only where it tries.
        let (accepted, needed, call) = match types::slice_of(&ty) {
            Some((item, true)) => (
                Some(quote!(SliceMutArg<#item>)),
                quote!(#item: #private::Element),
                quote!(slice_mut::<#item>(#name, &self.#member)),
            ),
            Some((item, false)) => (
                Some(quote!(SliceArg<#item>)),
                quote!(#item: #private::Stored),
                quote!(slice::<#item>(#name, &self.#member)),
            ),
            None if types::has_lifetime(&ty) => (
                Some(quote!(StructArg<#erased>)),
                quote!(():),
                quote!(nested::<#erased>(#name, &self.#member, #is_reference)),
            ),
            None if ty.to_token_stream().to_string().contains('\'') => return None,
            None => {
                (None, quote!(#ty: #private::Element), quote!(value::<#ty>(#name, &self.#member)))
            }
        };
        generics.make_where_clause().predicates.push(parse_quote!(for<'__any> #needed));
        given.push(if accepted.is_some() { quote!(#parameter) } else { quote!(#ty) });
        if let Some(accepted) = accepted {
            generics.params.push(parse_quote!(#parameter: #private::#accepted));
        }
        bound.push(call);
    }
    let (vis, name, host) = (&item.vis, &item.ident, format_ident!("{}Arg", item.ident));
    let ((generics, _, bounds), arguments) =
        (generics.split_for_impl(), item.generics.split_for_impl().1);
    let doc =
        format!("What the host passes for a kernel's `{name}`, with device memory for the slices.");
    let (end, lints) =
        ((!matches!(fields, Fields::Named(_))).then(|| quote!(;)), twin::allowed_lints());
    // SAFETY (of the impl): each field is bound with its own type.
    Some(quote! {
        #[doc = #doc]
        #[derive(Clone, Copy, Debug)]
        #lints
        #vis struct #host<#(#parameters),*> #own #end

        #lints
        unsafe impl #generics #private::StructArg<#name #arguments> for #host<#(#given),*> #bounds {
            fn bind(&self, fields: &mut #private::Fields<'_>) -> #private::Result<()> {
                #(fields.#bound?;)*
                ::core::result::Result::Ok(())
            }
        }
    })
}
