//! The signature and the body of one function's twin.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::{
    Block, FnArg, GenericParam, Generics, Ident, Result, Signature, Type, parse_quote,
    visit_mut::VisitMut,
};

use crate::{
    bounds::{self, Trace},
    reject,
    twin::{self, Twin},
    types,
};

/// The lifetime of whatever a twin returns. References are erased, so none can be elided.
const FREE: &str = "'__free";

/// What a function is declared in.
#[derive(Default)]
pub(super) struct Scope {
    pub(super) generics: Generics,
    /// The type of `Self`.
    pub(super) own: Option<Type>,
    /// Whether it is an operator, which may get a reference where it takes a value.
    pub(super) is_operator: bool,
    pub(super) is_std: bool,
    pub(super) is_builtin: bool,
}

pub(super) struct Parts {
    pub(super) generics: Generics,
    unsafety: TokenStream,
    /// The parameters after any receiver.
    names: Vec<Ident>,
    types: Vec<TokenStream>,
    result: TokenStream,
    pub(super) body: TokenStream,
    /// Whether it takes and gives only values, and no closures or iterators.
    has_only_values: bool,
}

impl Parts {
    pub(super) fn new(sig: &Signature, block: Option<&Block>, scope: &Scope) -> Result<Self> {
        twin::check_signature(sig)?;
        let output = types::result_of(&sig.output);
        if types::closure_of(&output, &Generics::default()).is_some() {
            return reject(
                &output,
                "a `#[device_fn]` cannot return a closure; take one as a parameter",
            );
        }
        let iterator = bounds::iterator_of(&output, &sig.generics);
        let item = iterator
            .filter(|_| types::name_of(&output).is_none())
            .and_then(bounds::associated_type);
        let mut twin = Twin::new(&[&scope.generics, &sig.generics], scope.own.as_ref());
        (twin.is_quiet, twin.outlives) = (scope.is_std, item.is_some());

        let (mut names, mut traced, mut prologue) = (Vec::new(), Vec::new(), TokenStream::new());
        let mut has_only_values = item.is_none();
        for (position, input) in sig.inputs.iter().enumerate() {
            let input = match input {
                FnArg::Receiver(receiver) => {
                    prologue.extend(twin.bind_receiver(receiver));
                    continue;
                }
                FnArg::Typed(input) => input,
            };
            let name = format_ident!("argument{position}", span = Span::mixed_site());
            let is_closure = types::closure_of(&input.ty, &sig.generics).is_some();
            let mut ty = if is_closure { (*input.ty).clone() } else { types::erased(&input.ty) };
            Trace.visit_type_mut(&mut ty);
            if let (Type::ImplTrait(ty), true) = (&mut ty, item.is_some()) {
                ty.bounds.push(parse_quote!('__free));
            }
            let is_iterator = bounds::iterator_of(&input.ty, &sig.generics).is_some();
            has_only_values &= !(is_closure || is_iterator);
            let (ty, bound) = if is_closure {
                (quote!(#ty), twin.bind_closure(&input.pat, quote!(#name)))
            } else if is_iterator {
                (quote!(#ty), twin.bind_iterator(&input.pat, &input.ty, &name))
            } else if matches!(ty, Type::TraitObject(_)) {
                return reject(&input.ty, "a kernel has no `dyn`; take `&impl Trait`, or an enum");
            } else if let Some((item, _)) = types::slice_of(&input.ty) {
                let item = types::erased(item);
                let ty = quote!(impl ::warpsafe::__private::Sequence<Item = #item>);
                (
                    quote!(::warpsafe::__private::Val<#ty>),
                    twin.bind_typed(&input.pat, &input.ty, quote!(#name)),
                )
            } else {
                let value = match types::bare(&input.ty) {
                    Type::Path(_) if scope.is_operator => quote!(__rt::self_by_value(#name)),
                    _ if item.is_some()
                        && types::traits_of(&input.ty, &sig.generics).is_empty() =>
                    {
                        quote!(__rt::relived(#name))
                    }
                    _ => quote!(#name),
                };
                (
                    quote!(::warpsafe::__private::Val<#ty>),
                    twin.bind_typed(&input.pat, &input.ty, value),
                )
            };
            names.push(name);
            traced.push(ty);
            prologue.extend(bound);
        }

        let mut generics = bounds::traced(&sig.generics);
        let erased = item.clone().unwrap_or_else(|| types::erased(&output));
        let result = types::with_lifetime(&erased, FREE, |it| it.ident == "_");
        let has_lifetime = erased.to_token_stream().to_string().contains('\'');
        if item.is_some() {
            outlive(&mut generics, scope);
        }
        if item.is_some() || result.to_token_stream().to_string().contains(FREE) {
            generics.params.insert(0, parse_quote!('__free));
        }
        let body = match block {
            Some(block) if item.is_some() => twin.iterator_body(sig, prologue, block),
            Some(block) => twin.function_body(sig, prologue, block, has_lifetime),
            None => quote!(::core::unreachable!("each `impl` has this twin")),
        };
        let body = match scope.is_builtin {
            true => quote!(::warpsafe::__private::builtin(move || { #body })),
            false => body,
        };
        let result = match item {
            Some(_) => quote!(::warpsafe::__private::Chain<'__free, #result>),
            None => quote!(::warpsafe::__private::Val<#result>),
        };
        Ok(Self {
            generics,
            unsafety: sig.unsafety.to_token_stream(),
            names,
            types: traced,
            result,
            body,
            has_only_values,
        })
    }

    /// A function with this signature after the `receiver`.
    pub(super) fn function(
        &self,
        name: &Ident,
        receiver: TokenStream,
        body: &TokenStream,
    ) -> TokenStream {
        let Self { generics, unsafety, names, types, result, .. } = self;
        let bounds = &generics.where_clause;
        quote!(#unsafety fn #name #generics (#receiver #(#names: #types),*) -> #result #bounds { #body })
    }

    /// A free function's twin as a closure, whose code a warm launch can skip as it does an `op!`'s.
    pub(super) fn closure(&self) -> TokenStream {
        let Self { generics, unsafety, names, .. } = self;
        let arguments = types::parameter_names(generics);
        let mut call = quote!(#unsafety { Self::twin::<#(#arguments),*>(#(#names),*) });
        if self.has_only_values {
            let rt = quote!(::warpsafe::__private);
            call = quote!(#rt::outlined(&[#(#rt::input(#names)),*], move || #call));
        }
        self.function(&Ident::new("closure", Span::call_site()), quote!(), &call)
    }

    /// The method of a mirror, which passes on to the twin at this path.
    pub(super) fn mirror(&self, name: &Ident, twin: TokenStream) -> TokenStream {
        let Self { generics, unsafety, names, .. } = self;
        let arguments = types::parameter_names(generics);
        let call = quote!(#unsafety { #twin::<#(#arguments),*>(self.0, #(#names),*) });
        self.function(name, quote!(self,), &call)
    }
}

/// Says that all the generics outlive the iterator that a twin returns.
fn outlive(generics: &mut Generics, scope: &Scope) {
    let all = scope.generics.params.iter().chain(&generics.params).filter_map(|it| match it {
        GenericParam::Type(ty) => Some(ty.ident.to_token_stream()),
        GenericParam::Lifetime(lifetime) => Some(lifetime.lifetime.to_token_stream()),
        GenericParam::Const(_) => None,
    });
    let all = Vec::from_iter(all.chain(scope.own.as_ref().map(|_| quote!(Self))));
    for name in all {
        generics.make_where_clause().predicates.push(parse_quote!(#name: '__free));
    }
}
