//! `#[derive(Element)]` and `#[derive(Borrowing)]`, and what both give a type.

mod borrowing;
mod element;
mod siblings;

pub(crate) use borrowing::borrowing;
pub(crate) use element::element;
use proc_macro2::TokenStream;
use quote::{format_ident, quote};
pub(crate) use siblings::{listed_below, listed_beside};
use syn::{
    Data, DataEnum, DeriveInput, Fields, Ident, Meta, Result, Token, ext::IdentExt, parse_quote,
    punctuated::Punctuated,
};

use crate::{bounds::is_among, reject, twin, types};

/// A struct, or a variant.
struct Form<'a> {
    variant: Option<&'a Ident>,
    fields: &'a Fields,
}

fn forms(item: &DeriveInput) -> Result<Vec<Form<'_>>> {
    match &item.data {
        Data::Struct(data) => Ok(vec![Form { variant: None, fields: &data.fields }]),
        Data::Enum(data) if (1..=256).contains(&data.variants.len()) => Ok(data
            .variants
            .iter()
            .map(|it| Form { variant: Some(&it.ident), fields: &it.fields })
            .collect()),
        Data::Enum(_) => reject(
            &item.ident,
            "an enum on a device has 1 to 256 variants; for more, use an integer",
        ),
        Data::Union(_) => reject(&item.ident, "a kernel has no unions; use an enum"),
    }
}

/// The options of `#[repr]`.
fn representation(item: &DeriveInput) -> Result<Vec<Meta>> {
    let mut all = Vec::new();
    for repr in item.attrs.iter().filter(|attribute| attribute.path().is_ident("repr")) {
        all.extend(repr.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated)?);
    }
    Ok(all)
}

/// The twins of the `derived` comparisons, of `From` for the type itself, and the variants of an enum.
fn common(item: &DeriveInput, derived: &[Ident]) -> Result<TokenStream> {
    let (name, (generics, arguments, bounds)) = (&item.ident, item.generics.split_for_impl());
    let (forms, lints) = (forms(item)?, twin::allowed_lints());
    let derived = derived.iter().filter(|it| is_among(it, "PartialEq PartialOrd Ord"));
    let comparisons = derived.map(|it| comparison(item, &forms, it));
    let variants = match &item.data {
        Data::Enum(data) => variants(item, data)?,
        _ => TokenStream::new(),
    };
    Ok(quote! {
        #lints
        const _: () = {
            use ::warpsafe::__private as __rt;

            #(#comparisons)*
            #variants

            #[diagnostic::do_not_recommend]
            impl #generics __rt::DeviceFrom<Self> for #name #arguments #bounds {
                #[inline]
                fn device_fn_from(value: __rt::Val<Self>) -> __rt::Val<Self> { value }
            }
        };
    })
}

fn variants(item: &DeriveInput, data: &DataEnum) -> Result<TokenStream> {
    let options = representation(item)?;
    let integer =
        options.iter().filter_map(|it| it.path().get_ident()).find(|it| types::is_primitive(it));
    let integer = integer.cloned().unwrap_or_else(|| format_ident!("isize"));
    let (mut base, mut offset) = (quote!(0), -1i128);
    let described = data.variants.iter().map(|variant| {
        (base, offset) = match &variant.discriminant {
            Some((_, given)) => (quote!(::core::convert::identity::<#integer>(#given) as i128), 0),
            None => (base.clone(), offset + 1),
        };
        let name = variant.ident.unraw().to_string();
        quote!((#name, #base + #offset))
    });
    let (names, positions) = (data.variants.iter().map(|it| &it.ident), 0usize..);
    let (name, (generics, arguments, bounds)) = (&item.ident, item.generics.split_for_impl());
    Ok(quote! {
        #[diagnostic::do_not_recommend]
        impl #generics __rt::Enum for #name #arguments #bounds {
            const VARIANTS: &'static [(&'static str, i128)] = &[#(#described),*];

            #[inline]
            fn variant(&self) -> usize {
                match self { #(Self::#names { .. } => #positions,)* }
            }
        }

        #[diagnostic::do_not_recommend]
        impl #generics __rt::Cast for #name #arguments #bounds {
            const DISCRIMINANTS: &'static [(&'static str, i128)] = <Self as __rt::Enum>::VARIANTS;
        }
    })
}

fn comparison(item: &DeriveInput, forms: &[Form<'_>], name: &Ident) -> TokenStream {
    let (relation, function, op) = match name.to_string().as_str() {
        "PartialEq" => (quote!(partial_eq), quote!(device_fn_eq), None),
        "PartialOrd" => (quote!(partial_ord), quote!(holds), Some(quote!(op: __rt::Comparison,))),
        _ => (quote!(ord), quote!(ranks), Some(quote!(op: __rt::Comparison,))),
    };
    let (twin, mut generics) = (format_ident!("Device{name}"), item.generics.clone());
    let mut fields = Vec::new();
    for form in forms {
        let types = Vec::from_iter(form.fields.iter().map(|field| types::erased(&field.ty)));
        // The binder makes a field that a kernel cannot compare an error only where one tries.
        let predicates = &mut generics.make_where_clause().predicates;
        types.iter().for_each(|ty| predicates.push(parse_quote!(for<'__any> #ty: __rt::#twin)));
        let names = form.fields.members().map(|member| types::member_name(&member));
        fields.push((quote!(&[#((#names, __rt::Relation::#relation::<#types>())),*]), types));
    }
    let given = if op.is_some() { quote!(op) } else { quote!(__rt::Comparison::Eq) };
    let (sides, lists) =
        (quote!(#given, [__rt::erased(a), __rt::erased(b)]), fields.iter().map(|it| &it.0));
    let (is_plain, body) = match (&item.data, &fields[0].1) {
        (Data::Enum(_), _) => (
            quote!(false),
            quote!(__rt::by_variants(#sides, <Self as __rt::Enum>::VARIANTS, &[#(#lists),*])),
        ),
        (_, types) => (
            quote!(true #(&& <#types as __rt::#twin>::IS_PLAIN)*),
            quote!(__rt::by_fields(#sides, #(#lists)*)),
        ),
    };
    let (name, (generics, arguments, bounds)) = (&item.ident, generics.split_for_impl());
    quote! {
        impl #generics __rt::#twin for #name #arguments #bounds {
            const IS_PLAIN: bool = #is_plain;

            #[inline]
            fn #function(#op a: __rt::Val<Self>, b: __rt::Val<Self>) -> __rt::Val<bool> { #body }
        }
    }
}
