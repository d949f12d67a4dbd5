//! `#[device_fn]`, on a function or an `impl` block.
//!
//! A function's twin is `name::twin`: a struct of the same name lives in the type namespace, so
//! every `use` of the function brings the twin along.

use proc_macro2::{Group, Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::{
    Attribute, Block, Error, FnArg, Generics, Ident, ImplItem, Item, ItemFn, ItemImpl, Result,
    ReturnType, Signature, Type, visit_mut::VisitMut,
};

use crate::{
    groups::Ungroup,
    original::{self, StripUnroll},
    reject,
    twin::{self, Twin},
    types::{self, TraceClosures},
};

syn::custom_keyword!(builtin);

/// Whatever happens inside a function that `is_builtin` is reported at the line that calls it.
pub(crate) fn expand(is_builtin: bool, mut item: Item) -> Result<TokenStream> {
    Ungroup.visit_item_mut(&mut item);
    match item {
        Item::Fn(function) => free_function(function, is_builtin),
        Item::Impl(block) => impl_block(block),
        _ => Err(Error::new(
            Span::call_site(),
            "`#[device_fn]` goes on a function or an `impl` block",
        )),
    }
}

/// The parts of a twin.
struct Parts {
    /// With the closures' bounds traced.
    generics: Generics,
    /// The parameters after any receiver.
    names: Vec<Ident>,
    types: Vec<TokenStream>,
    result: TokenStream,
    body: TokenStream,
}

fn parts(sig: &Signature, block: &Block, outer: &Generics) -> Result<Parts> {
    twin::check_signature(sig)?;
    if let ReturnType::Type(_, ty) = &sig.output
        && matches!(types::bare(ty), Type::ImplTrait(_))
    {
        return reject(
            ty,
            "a `#[device_fn]` must name the type that it returns, and cannot return a closure or an iterator",
        );
    }
    let mut twin =
        Twin::new(types::parameter_names(outer).chain(types::parameter_names(&sig.generics)));
    let (mut names, mut traced, mut prologue) = (Vec::new(), Vec::new(), TokenStream::new());
    for (position, input) in sig.inputs.iter().enumerate() {
        let input = match input {
            FnArg::Receiver(receiver) => {
                prologue.extend(twin.bind_receiver(receiver));
                continue;
            }
            FnArg::Typed(input) => input,
        };
        let name = format_ident!("argument{position}", span = Span::mixed_site());
        if types::closure_of(&input.ty, &sig.generics).is_some() {
            let mut ty = (*input.ty).clone();
            TraceClosures.visit_type_mut(&mut ty);
            traced.push(ty.into_token_stream());
            prologue.extend(twin.bind_closure(&input.pat, name.to_token_stream()));
        } else {
            traced.push(match types::slice_of(&input.ty) {
                Some((item, _)) => {
                    quote!(::warpsafe::__private::Val<impl ::warpsafe::__private::Sequence<Item = #item>>)
                }
                None => types::traced(&input.ty),
            });
            prologue.extend(twin.bind_typed(&input.pat, &input.ty, name.to_token_stream()));
        }
        names.push(name);
    }
    let mut generics = sig.generics.clone();
    TraceClosures.visit_generics_mut(&mut generics);
    let result = types::erased_result(&sig.output);
    let body = twin.function_body(sig, prologue, block);
    Ok(Parts {
        generics,
        names,
        types: traced,
        result: quote!(::warpsafe::__private::Val<#result>),
        body,
    })
}

fn conditions(attributes: &[Attribute]) -> TokenStream {
    let conditions = attributes.iter().filter(|attribute| attribute.path().is_ident("cfg"));
    quote!(#(#conditions)*)
}

fn free_function(mut function: ItemFn, is_builtin: bool) -> Result<TokenStream> {
    if let Some(receiver) = function.sig.receiver() {
        return reject(receiver, "for methods, put `#[device_fn]` on the whole `impl` block");
    }
    let Parts { generics, names, types, result, body } =
        parts(&function.sig, &function.block, &Generics::default())?;
    let body =
        if is_builtin { quote!(::warpsafe::__private::builtin(move || { #body })) } else { body };
    StripUnroll.visit_block_mut(&mut function.block);
    let (vis, name, unsafety) = (&function.vis, &function.sig.ident, &function.sig.unsafety);
    let (original_lints, twin_lints, bounds) =
        (original::allowed_lints(), twin::allowed_lints(), &generics.where_clause);
    let conditions = conditions(&function.attrs);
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
            #vis #unsafety fn twin #generics (#(#names: #types),*) -> #result #bounds { #body }
        }
    })
}

/// Twins go beside the originals under other names. `Val<Self>` dereferences to a mirror, whose
/// methods have the originals' names and pass on to the twins.
fn impl_block(mut block: ItemImpl) -> Result<TokenStream> {
    if let Some((_, name, _)) = &block.trait_ {
        return reject(
            name,
            "a kernel cannot call a trait's methods or operators; write them as the type's own methods",
        );
    }
    let (own, this) = (block.self_ty.clone(), twin::this());
    let (mut twins, mut mirrors) = (TokenStream::new(), TokenStream::new());
    for item in &mut block.items {
        let ImplItem::Fn(function) = item else { continue };
        let Parts { generics, names, types, result, body } =
            parts(&function.sig, &function.block, &block.generics)?;
        StripUnroll.visit_block_mut(&mut function.block);
        let (vis, name, unsafety) = (&function.vis, &function.sig.ident, &function.sig.unsafety);
        let (twin_name, bounds, conditions) =
            (twin::associated_name(name), &generics.where_clause, conditions(&function.attrs));
        let receiver =
            function.sig.receiver().map(|_| quote!(#this: ::warpsafe::__private::Val<Self>,));
        twins.extend(quote! {
            #conditions
            #vis #unsafety fn #twin_name #generics (#receiver #(#names: #types),*) -> #result #bounds { #body }
        });
        if receiver.is_some() {
            let arguments = types::parameter_names(&generics);
            let mirror = quote! {
                #conditions
                #vis #unsafety fn #name #generics (&self, #(#names: #types),*) -> #result #bounds {
                    #unsafety { Self::#twin_name::<#(#arguments),*>(self.0, #(#names),*) }
                }
            };
            mirrors.extend(spell_out_self(mirror, &own));
        }
    }
    let (generics, arguments, bounds) = block.generics.split_for_impl();
    let (original_lints, twin_lints) = (original::allowed_lints(), twin::allowed_lints());
    let conditions = conditions(&block.attrs);
    Ok(quote! {
        #original_lints
        #block

        #conditions
        #twin_lints
        const _: () = {
            #[doc(hidden)]
            impl #generics #own #bounds { #twins }

            #[repr(transparent)]
            pub struct Twins #generics (::warpsafe::__private::Val<#own>) #bounds;

            // SAFETY: `Twins` is the transparent wrapper just above.
            unsafe impl #generics ::warpsafe::__private::OneImplBlockPerType for #own #bounds {
                type Twins = Twins #arguments;
            }

            impl #generics Twins #arguments #bounds { #mirrors }
        };
    })
}

fn spell_out_self(tokens: TokenStream, own: &Type) -> TokenStream {
    let (mut spelled, mut tokens) = (TokenStream::new(), tokens.into_iter().peekable());
    while let Some(token) = tokens.next() {
        match token {
            TokenTree::Ident(name) if name == "Self" => spelled.extend(match tokens.peek() {
                Some(TokenTree::Punct(next))
                    if next.as_char() == ':' && next.spacing() == proc_macro2::Spacing::Joint =>
                {
                    quote_spanned!(name.span()=> <#own>)
                }
                _ => own.to_token_stream(),
            }),
            TokenTree::Group(group) => {
                let mut copy = Group::new(group.delimiter(), spell_out_self(group.stream(), own));
                copy.set_span(group.span());
                copy.to_tokens(&mut spelled);
            }
            other => other.to_tokens(&mut spelled),
        }
    }
    spelled
}
