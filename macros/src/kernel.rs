//! `#[kernel]`: a function for the host that binds the arguments, with the twin inside.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::{
    Error, FnArg, Generics, Ident, ItemFn, ParenthesizedGenericArguments, Pat, PatType, Result,
    ReturnType, Type, ext::IdentExt, parse_quote, spanned::Spanned, visit_mut::VisitMut,
};

use crate::{
    bounds,
    groups::Ungroup,
    original::{self, StripUnroll},
    precompiled::Precompiled,
    reject,
    twin::{self, Twin, generated},
    types::{self, TraceClosures},
};

/// One parameter after the thread.
struct Parameter {
    /// Its declaration in the host's function.
    declared: TokenStream,
    /// The host's statement that adds it to the launch.
    bound: TokenStream,
    /// The twin's statements that get it back.
    received: TokenStream,
}

pub(crate) fn expand(precompiled: Option<Precompiled>, mut item: ItemFn) -> Result<TokenStream> {
    Ungroup.visit_item_fn_mut(&mut item);
    let ItemFn { attrs, vis, sig, block } = &item;
    twin::check_signature(sig)?;
    if let ReturnType::Type(_, ty) = &sig.output {
        return reject(ty, "a kernel returns nothing; write its results to a `&mut [T]`");
    }
    let inputs = sig.inputs.iter().map(|input| match input {
        FnArg::Typed(typed) => Ok(typed),
        FnArg::Receiver(_) => {
            reject(input, "a kernel is a free function; pass the fields that it needs")
        }
    });
    let inputs: Vec<_> = inputs.collect::<Result<_>>()?;
    let could_be_thread = |ty: &Type| {
        matches!(types::bare(ty), Type::Path(_))
            && !types::name_of(ty).is_some_and(types::is_primitive)
    };
    let Some((thread, inputs)) =
        inputs.split_first().filter(|(first, _)| could_be_thread(&first.ty))
    else {
        return Err(Error::new(
            sig.paren_token.span.join(),
            "a kernel's first parameter is `t: Thread`",
        ));
    };

    let site = Span::mixed_site();
    let mut twin = Twin::new(&[&sig.generics], None);
    let span = generated(thread.ty.span());
    let own = Ident::new(if precompiled.is_some() { "thread_of_library" } else { "thread" }, span);
    let thread = twin.bind_typed(&thread.pat, &thread.ty, quote_spanned!(span=> __rt::#own()));
    let parameters = (inputs.iter().enumerate())
        .map(|(position, input)| parameter(&mut twin, &sig.generics, position, input))
        .collect::<Result<Vec<_>>>()?;
    let declared = parameters.iter().map(|parameter| &parameter.declared);
    let bound = parameters.iter().map(|parameter| &parameter.bound);
    let received = parameters.iter().map(|parameter| &parameter.received);
    let body = twin.kernel_body(sig.ident.span(), quote!(#thread #(#received)*), block);

    let mut host = bounds::traced(&sig.generics);
    host.params.insert(0, parse_quote!('launch));
    for ty in host.type_params_mut().filter(|ty| types::is_closure(&ty.ident, &sig.generics)) {
        ty.bounds.push(parse_quote!('launch));
    }
    // Closures are values in the twin, so every closure shares one copy of it.
    let own = bounds::traced(&types::without_closures(&sig.generics));
    let (host_bounds, own_bounds, own_names) =
        (&host.where_clause, &own.where_clause, types::parameter_names(&own));

    let (entry, type_arguments) = match precompiled {
        Some(instances) => instances.entry(&own),
        None => (quote!(__twin::<#(#own_names),*>), TokenStream::new()),
    };
    let mut checked = ItemFn { attrs: Vec::new(), vis: syn::Visibility::Inherited, ..item.clone() };
    checked.sig.ident = Ident::new("__original", sig.ident.span());
    StripUnroll.visit_block_mut(&mut checked.block);

    let (name, text, unsafety) = (&sig.ident, sig.ident.unraw().to_string(), &sig.unsafety);
    let (original_lints, twin_lints) = (original::allowed_lints(), twin::allowed_lints());
    Ok(quote_spanned! {site=>
        #(#attrs)*
        #[allow(clippy::too_many_arguments)]
        #vis #unsafety fn #name #host (#(#declared),*) -> ::warpsafe::__private::Launch<'launch> #host_bounds {
            #original_lints
            #[allow(dead_code)]
            #checked

            #twin_lints
            fn __twin #own (arguments: &::warpsafe::__private::Arguments<'_>) #own_bounds {
                #unsafety { #body }
            }

            ::warpsafe::__private::launch(#text, #entry, move |binder| {
                #type_arguments
                #(#bound)*
                ::core::result::Result::Ok(())
            })
        }
    })
}

fn parameter(
    twin: &mut Twin,
    generics: &Generics,
    position: usize,
    input: &PatType,
) -> Result<Parameter> {
    let PatType { pat, ty, .. } = input;
    let span = generated(ty.span());
    let name =
        own_name(pat).unwrap_or_else(|| format_ident!("argument_{}", position + 1, span = span));
    let text = name.unraw().to_string();
    if let Some(call) = types::closure_of(ty, generics) {
        let repeats = types::traits_of(ty, generics).iter().any(|it| it.ident == "Fn");
        return closure(twin, position, &name, input, call, repeats);
    }
    let (declared, bound, value) = match types::slice_of(ty) {
        Some((item, mutable)) => {
            let (accepted, bind) = match mutable {
                true => (quote!(SliceMutArg), quote!(slice_mut)),
                false => (quote!(SliceArg), quote!(slice)),
            };
            (
                quote_spanned!(span=> #name: impl ::warpsafe::__private::#accepted<#item> + 'launch),
                quote_spanned!(span=> binder.#bind::<#item>(#text, #name)?;),
                quote_spanned!(span=> arguments.slice::<#item>(#position)),
            )
        }
        None if types::has_lifetime(ty) => {
            let own = types::with_lifetime(&types::erased(ty), "'launch", |_| true);
            let record = quote_spanned!(span=> arguments.record(#position));
            let is_reference = matches!(types::bare(ty), Type::Reference(_));
            (
                quote_spanned!(span=> #name: impl ::warpsafe::__private::StructArg<#own> + 'launch),
                quote_spanned!(span=> binder.record::<#own>(#name)?;),
                if is_reference {
                    quote_spanned!(span=> __rt::borrow_mut(#record))
                } else {
                    record
                },
            )
        }
        None if matches!(types::bare(ty), Type::Reference(_) | Type::Ptr(_)) => {
            return reject(
                ty,
                "a kernel takes device memory as `&[T]` or `&mut [T]`, and anything else by value",
            );
        }
        None => (
            quote!(#name: #ty),
            quote_spanned!(span=> binder.value::<#ty>(&#name)?;),
            quote_spanned!(span=> <#ty as __rt::ValueArg>::traced(arguments, #position)),
        ),
    };
    Ok(Parameter { declared, bound, received: twin.bind_typed(pat, ty, value) })
}

fn closure(
    twin: &mut Twin,
    position: usize,
    name: &Ident,
    input: &PatType,
    call: &ParenthesizedGenericArguments,
    repeats: bool,
) -> Result<Parameter> {
    let span = generated(input.ty.span());
    let changes =
        |ty: &&Type| matches!(types::bare(ty), Type::Reference(to) if to.mutability.is_some());
    if let Some(ty) = call.inputs.iter().find(changes) {
        return reject(
            ty,
            "a closure from the host cannot change its argument; return the new value",
        );
    }
    let mut ty = types::bare(&input.ty).clone();
    TraceClosures.visit_type_mut(&mut ty);
    match &mut ty {
        Type::ImplTrait(bounds) => bounds.bounds.push(parse_quote!('launch)),
        Type::Path(_) => {}
        _ => {
            return reject(&input.ty, "a kernel takes a closure by value, as `impl Fn(T) -> U`");
        }
    }
    let inputs: Vec<_> = call.inputs.iter().map(types::erased).collect();
    let names: Vec<_> = (0..inputs.len()).map(|i| format_ident!("input{i}", span = span)).collect();
    let result = types::erased(&types::result_of(&call.output));
    let (bind, callee) = match repeats {
        true => (quote!(closure), quote_spanned!(span=> #name)),
        false => (quote!(closure_once), quote_spanned!(span=> { #name })),
    };
    let inlined = quote_spanned! {span=>
        |#(#names: __rt::Val<#inputs>),*| {
            arguments.call::<#result>(#position, &[#(__rt::Arguments::pass(#names)),*])
        }
    };
    Ok(Parameter {
        declared: quote!(#name: #ty),
        bound: quote_spanned! {span=>
            #[allow(unused_variables)]
            binder.#bind::<#result>(|inputs| #callee(#(inputs.parameter::<#inputs>()),*))?;
        },
        received: twin.bind_closure(&input.pat, inlined),
    })
}

/// The name of `x`, `mut x` or `Const(x)`.
fn own_name(pattern: &Pat) -> Option<Ident> {
    match pattern {
        Pat::Ident(binding) => Some(binding.ident.clone()),
        Pat::TupleStruct(wrapper) if wrapper.elems.len() == 1 => own_name(&wrapper.elems[0]),
        _ => None,
    }
}
