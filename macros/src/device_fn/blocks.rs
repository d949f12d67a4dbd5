//! `impl` blocks and traits. Twins go beside the originals under other names. A method also gets a
//! probe and a place in the block's mirror, through which a call finds the twin.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::{
    GenericParam, Generics, ImplItem, ImplItemFn, ItemImpl, ItemTrait, Lifetime, PathSegment,
    Result, Signature, TraitItem, Type, parse_quote, visit_mut::VisitMut,
};

use super::{Mode, Parts, Scope, conditions};
use crate::{
    bounds::{self, is_among},
    original::{self, StripUnroll},
    reject,
    twin::{self, associated_name, probe_name},
    types::{self, spell_out},
};

/// The traits of `std` for which a kernel needs no twin, and those for which it cannot have one.
const NEEDLESS: &str = "Copy Default Eq FusedIterator";
const REFUSED: &str = "AsMut AsRef Borrow Clone Debug Deref DerefMut Display DoubleEndedIterator Drop \
    ExactSizeIterator Extend FromIterator FromStr Hash Into IntoIterator RangeBounds TryFrom";

fn functions(block: &ItemImpl) -> impl Iterator<Item = &ImplItemFn> {
    block.items.iter().filter_map(|item| if let ImplItem::Fn(it) = item { Some(it) } else { None })
}

fn scope_of(block: &ItemImpl) -> Scope {
    Scope {
        generics: block.generics.clone(),
        own: Some((*block.self_ty).clone()),
        ..Scope::default()
    }
}

fn twin_of(sig: &Signature, parts: &Parts) -> TokenStream {
    let this = twin::this();
    let receiver = sig.receiver().map(|_| quote!(#this: ::warpsafe::__private::Val<Self>,));
    parts.function(&associated_name(&sig.ident), receiver.unwrap_or_default(), &parts.body)
}

/// The block as plain Rust.
fn original(mut block: ItemImpl) -> TokenStream {
    StripUnroll.visit_item_impl_mut(&mut block);
    let lints = original::allowed_lints();
    quote!(#lints #block)
}

/// Makes a mirror, with these generics, of the values of a type.
fn mirror_impl(generics: &Generics, mirror: &TokenStream, own: &Type) -> TokenStream {
    let (generics, _, bounds) = generics.split_for_impl();
    quote! {
        impl #generics ::warpsafe::__private::Mirror<::warpsafe::__private::Val<#own>> for #mirror #bounds {
            type Methods = Self;

            #[inline(always)]
            fn of(_: ::core::marker::PhantomData<Self>, value: ::warpsafe::__private::Val<#own>) -> Self {
                Self(value, ::core::marker::PhantomData)
            }
        }
    }
}

/// Makes each `'_` a parameter, since a mirror has to name it.
struct NameLifetimes<'a>(&'a mut Generics);

impl VisitMut for NameLifetimes<'_> {
    fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
        if lifetime.ident == "_" {
            lifetime.ident = format_ident!("__{}", self.0.params.len());
            self.0.params.insert(0, parse_quote!(#lifetime));
        }
    }
}

pub(super) fn inherent(block: ItemImpl, mode: Mode) -> Result<TokenStream> {
    let mut named = ItemImpl { items: Vec::new(), ..block.clone() };
    NameLifetimes(&mut named.generics).visit_type_mut(&mut named.self_ty);
    let scope = Scope { is_builtin: mode == Mode::Builtin, ..scope_of(&named) };
    let (own, traced) = (&*named.self_ty, bounds::traced(&named.generics));
    let spelled: ItemImpl = syn::parse2(spell_out(quote!(impl #traced () {}), None, own))?;
    let mut of_mirror = spelled.generics;
    of_mirror.where_clause =
        syn::parse2(spell_out(traced.where_clause.to_token_stream(), None, own))?;
    let ((generics, arguments, bounds), lints) =
        (of_mirror.split_for_impl(), twin::allowed_lints());
    let mirror = quote!(__Twins #arguments);
    let (mut twins, mut mirrors) = (TokenStream::new(), TokenStream::new());
    for ImplItemFn { attrs, vis, sig, block, .. } in functions(&block) {
        let (parts, conditions) = (Parts::new(sig, Some(block), &scope)?, conditions(attrs));
        let (twin, name, probe) =
            (twin_of(sig, &parts), associated_name(&sig.ident), probe_name(&sig.ident));
        twins.extend(quote!(#conditions #vis #twin));
        if sig.receiver().is_some() {
            twins.extend(quote! {
                #conditions
                #vis fn #probe(&self) -> ::core::marker::PhantomData<#mirror> { ::core::marker::PhantomData }
            });
            let method = spell_out(parts.mirror(&sig.ident, quote!(Self::#name)), None, own);
            mirrors.extend(quote!(#conditions #vis #method));
        }
    }
    let (mirror_impl, conditions) =
        (mirror_impl(&of_mirror, &mirror, own), conditions(&block.attrs));
    let twins = quote! {
        #conditions
        #lints
        const _: () = {
            #[doc(hidden)]
            impl #generics #own #bounds { #twins }

            pub struct __Twins #generics (::warpsafe::__private::Val<#own>, ::core::marker::PhantomData<()>) #bounds;
            #mirror_impl
            impl #generics #mirror #bounds { #mirrors }
        };
    };
    Ok([original(block), twins].into_iter().collect())
}

pub(super) fn definition(mut block: ItemTrait) -> Result<TokenStream> {
    let (this, own): (Type, Type) = (parse_quote!(Self), parse_quote!(__Self));
    bounds::extend(Some(&this), &mut block.supertraits);
    bounds::extend_generics(&mut block.generics);
    let scope = Scope { generics: block.generics.clone(), own: Some(this), ..Scope::default() };
    let (name, mirror) = (block.ident.clone(), format_ident!("{}Twins", block.ident));
    let (_, arguments, _) = scope.generics.split_for_impl();
    let parameters = Vec::from_iter(scope.generics.params.iter().map(|it| match it {
        GenericParam::Lifetime(syn::LifetimeParam { lifetime, .. }) => {
            (quote!(#lifetime), quote!(), Some(quote!(&#lifetime ())))
        }
        GenericParam::Type(syn::TypeParam { ident, .. }) => {
            (quote!(#ident), quote!(), Some(quote!(*const #ident)))
        }
        GenericParam::Const(syn::ConstParam { ident, ty, .. }) => {
            (quote!(#ident), quote!(#ty), None)
        }
    }));
    let given = Vec::from_iter(parameters.iter().map(|it| &it.0));

    let (lints, mut added, mut mirrors) =
        (twin::allowed_lints(), TokenStream::new(), TokenStream::new());
    for item in &mut block.items {
        if let TraitItem::Type(ty) = item {
            let name = &ty.ident;
            bounds::extend(Some(&parse_quote!(Self::#name)), &mut ty.bounds);
        }
        let TraitItem::Fn(function) = item else { continue };
        let (sig, conditions) = (&function.sig, conditions(&function.attrs));
        let mut parts = Parts::new(sig, function.default.as_ref(), &scope)?;
        parts
            .generics
            .make_where_clause()
            .predicates
            .push(parse_quote!(Self: ::core::marker::Sized));
        let (twin, twin_name, probe) =
            (twin_of(sig, &parts), associated_name(&sig.ident), probe_name(&sig.ident));
        added.extend(quote!(#conditions #[doc(hidden)] #lints #twin));
        if sig.receiver().is_some() {
            added.extend(quote! {
                #conditions #[doc(hidden)] #lints
                fn #probe(&self) -> ::core::marker::PhantomData<#mirror<#(#given,)* Self>> where Self: ::core::marker::Sized {
                    ::core::marker::PhantomData
                }
            });
            let method = parts.mirror(&sig.ident, quote!(<Self as #name #arguments>::#twin_name));
            mirrors.extend(spell_out(quote!(#conditions pub #method), None, &own));
        }
    }
    StripUnroll.visit_item_trait_mut(&mut block);
    // Without this, an `impl` that lacks the attribute would get the twins of the default methods.
    block.items.push(TraitItem::Verbatim(quote! {
        #added
        #[doc(hidden)] #lints
        fn put_device_fn_on_this_impl() where Self: ::core::marker::Sized;
    }));

    let mut of_mirror = scope.generics.clone();
    of_mirror.params.push(parse_quote!(__Self: #name #arguments));
    let (generics, _, bounds) = of_mirror.split_for_impl();
    let ty = quote!(#mirror<#(#given,)* __Self>);
    let header = spell_out(quote!(impl #generics #ty #bounds), None, &own);
    let mut bare = Generics::default();
    for (name, ty, _) in &parameters {
        bare.params.push(if ty.is_empty() {
            parse_quote!(#name)
        } else {
            parse_quote!(const #name: #ty)
        });
    }
    bare.params.push(parse_quote!(__Self));
    let (unused, mirror_impl) =
        (parameters.iter().filter_map(|it| it.2.as_ref()), mirror_impl(&bare, &ty, &own));
    let (vis, conditions, original_lints) =
        (&block.vis, conditions(&block.attrs), original::allowed_lints());
    Ok(quote! {
        #original_lints
        #block

        #conditions #[doc(hidden)] #lints
        #vis struct #mirror #bare (::warpsafe::__private::Val<__Self>, ::core::marker::PhantomData<(#(#unused,)*)>);

        #conditions #lints
        const _: () = {
            #mirror_impl
            #header { #mirrors }
        };
    })
}

pub(super) fn trait_impl(mut block: ItemImpl) -> Result<TokenStream> {
    let Some(name) = block.trait_.as_ref().and_then(|it| it.1.segments.last()).cloned() else {
        return Ok(original(block));
    };
    let twins = match &name.ident {
        it if is_among(it, NEEDLESS) => Ok(TokenStream::new()),
        it if is_among(it, REFUSED) => reject(
            it,
            "a kernel cannot use this trait; remove `#[device_fn]`, and give the type a method of its own",
        ),
        it if bounds::has_twin(it) || it == "Iterator" => std_impl(&block, &name),
        _ if matches!(types::bare(&block.self_ty), Type::Reference(_) | Type::Slice(_)) => reject(
            &block.self_ty,
            "a kernel cannot use a trait of a reference or a slice; implement it for a struct, which may hold one",
        ),
        _ => add_twins(&mut block).map(|()| TokenStream::new()),
    };
    Ok([original(block), twins.unwrap_or_else(syn::Error::into_compile_error)]
        .into_iter()
        .collect())
}

/// The twins of a user's trait are among its own items.
fn add_twins(block: &mut ItemImpl) -> Result<()> {
    let (scope, lints) = (scope_of(block), twin::allowed_lints());
    let mut added = quote!(
        fn put_device_fn_on_this_impl() {}
    );
    for ImplItemFn { attrs, sig, block, .. } in functions(block) {
        let (twin, conditions) =
            (twin_of(sig, &Parts::new(sig, Some(block), &scope)?), conditions(attrs));
        added.extend(quote!(#conditions #lints #twin));
    }
    bounds::extend_generics(&mut block.generics);
    block.items.push(ImplItem::Verbatim(added));
    Ok(())
}

/// Those of a trait of `std` are in a twin of the trait.
fn std_impl(block: &ItemImpl, name: &PathSegment) -> Result<TokenStream> {
    let scope = Scope { is_operator: true, ..scope_of(block) };
    let declared =
        block.items.iter().find_map(|it| if let ImplItem::Type(ty) = it { Some(ty) } else { None });
    let index = bounds::twin_trait(&format_ident!("Index"), name, quote!());
    let output =
        declared.map_or_else(|| parse_quote!(<Self as #index>::Traced), |it| it.ty.clone());
    let associated = if name.ident == "Iterator" { "Item" } else { "Output" };
    let mut items = TokenStream::new();
    // An iterator's other methods can only do what `next` does faster.
    for function in functions(block).filter(|it| name.ident != "Iterator" || it.sig.ident == "next")
    {
        let ImplItemFn { attrs, sig, block, .. } =
            syn::parse2(spell_out(function.to_token_stream(), Some(associated), &output))?;
        items.extend([conditions(&attrs), twin_of(&sig, &Parts::new(&sig, Some(&block), &scope)?)]);
    }
    let traced = declared.map(|it| types::erased(&it.ty)).into_iter();
    let (generics, own) = (bounds::traced(&block.generics), types::erased(&block.self_ty));
    let (twin, bounds) = (bounds::twin_trait(&name.ident, name, quote!()), &generics.where_clause);
    let (conditions, lints) = (conditions(&block.attrs), twin::allowed_lints());
    Ok(quote! {
        #conditions #lints
        impl #generics #twin for #own #bounds { #(type Traced = #traced;)* #items }
    })
}
