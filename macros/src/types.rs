//! Types as the twin sees them: `X` is `Val<X>`, with references erased.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::{
    GenericArgument, GenericParam, Generics, Ident, Member, ParenthesizedGenericArguments,
    PathArguments, ReturnType, Type, TypeParamBound, WherePredicate,
    ext::IdentExt,
    parse_quote,
    spanned::Spanned,
    visit_mut::{self, VisitMut},
};

pub(crate) fn member_name(member: &Member) -> String {
    match member {
        Member::Named(name) => name.unraw().to_string(),
        Member::Unnamed(index) => index.index.to_string(),
    }
}

/// A type without its parentheses, and the invisible ones of `macro_rules!`.
pub(crate) fn bare(ty: &Type) -> &Type {
    match ty {
        Type::Paren(inner) => bare(&inner.elem),
        Type::Group(inner) => bare(&inner.elem),
        _ => ty,
    }
}

/// The name that is all of this type.
pub(crate) fn name_of(ty: &Type) -> Option<&Ident> {
    let Type::Path(path) = bare(ty) else { return None };
    path.path.get_ident().filter(|_| path.qself.is_none())
}

pub(crate) fn is_primitive(name: &Ident) -> bool {
    "bool u8 u16 u32 u64 usize i8 i16 i32 i64 isize f32 f64".split(' ').any(|known| name == known)
}

/// The `T` of `&[T]` or `&mut [T]`, and whether it is the latter.
pub(crate) fn slice_of(ty: &Type) -> Option<(&Type, bool)> {
    let Type::Reference(reference) = bare(ty) else { return None };
    let Type::Slice(slice) = bare(&reference.elem) else { return None };
    Some((&slice.elem, reference.mutability.is_some()))
}

/// Whether this is a struct with a lifetime, or a reference to one.
pub(crate) fn has_lifetime(ty: &Type) -> bool {
    match bare(ty) {
        Type::Reference(reference) => has_lifetime(&reference.elem),
        Type::Path(path) => path.path.segments.iter().any(|segment| {
            matches!(&segment.arguments, PathArguments::AngleBracketed(list)
                if matches!(list.args.first(), Some(GenericArgument::Lifetime(_))))
        }),
        _ => false,
    }
}

pub(crate) fn erased(ty: &Type) -> TokenStream {
    match bare(ty) {
        Type::Reference(reference) => erased(&reference.elem),
        Type::Slice(slice) => {
            let item = &slice.elem;
            quote_spanned!(ty.span()=> ::warpsafe::__private::Slice<#item>)
        }
        Type::Tuple(tuple) => {
            let fields = tuple.elems.iter().map(erased);
            quote_spanned!(ty.span()=> (#(#fields,)*))
        }
        Type::Never(_) => quote!(()),
        other => other.to_token_stream(),
    }
}

pub(crate) fn erased_result(output: &ReturnType) -> TokenStream {
    match output {
        ReturnType::Default => quote!(()),
        ReturnType::Type(_, ty) => erased(ty),
    }
}

pub(crate) fn traced(ty: &Type) -> TokenStream {
    let erased = erased(ty);
    quote_spanned!(ty.span()=> ::warpsafe::__private::Val<#erased>)
}

/// Turns each `Fn(A) -> B` into `Fn(Val<A>) -> Val<B>`.
pub(crate) struct TraceClosures;

impl VisitMut for TraceClosures {
    fn visit_parenthesized_generic_arguments_mut(
        &mut self,
        call: &mut ParenthesizedGenericArguments,
    ) {
        visit_mut::visit_parenthesized_generic_arguments_mut(self, call);
        call.inputs.iter_mut().for_each(|input| *input = Type::Verbatim(traced(input)));
        let result = erased_result(&call.output);
        call.output = parse_quote!(-> ::warpsafe::__private::Val<#result>);
    }
}

fn call_in<'a>(
    bounds: impl IntoIterator<Item = &'a TypeParamBound>,
) -> Option<&'a ParenthesizedGenericArguments> {
    bounds.into_iter().find_map(|bound| {
        let TypeParamBound::Trait(bound) = bound else { return None };
        match &bound.path.segments.last()?.arguments {
            PathArguments::Parenthesized(call) => Some(call),
            _ => None,
        }
    })
}

/// The `Fn` bound of a type parameter.
pub(crate) fn bound_call<'a>(
    name: &Ident,
    generics: &'a Generics,
) -> Option<&'a ParenthesizedGenericArguments> {
    let inline =
        generics.type_params().filter(|known| known.ident == *name).map(|known| &known.bounds);
    let clauses = generics.where_clause.iter().flat_map(|clause| &clause.predicates);
    let later = clauses.filter_map(|predicate| match predicate {
        WherePredicate::Type(bound) if name_of(&bound.bounded_ty) == Some(name) => {
            Some(&bound.bounds)
        }
        _ => None,
    });
    call_in(inline.chain(later).flatten())
}

/// The signature of a parameter that is a closure.
pub(crate) fn closure_of<'a>(
    ty: &'a Type,
    generics: &'a Generics,
) -> Option<&'a ParenthesizedGenericArguments> {
    match bare(ty) {
        Type::Reference(reference) => closure_of(&reference.elem, generics),
        Type::ImplTrait(ty) => call_in(&ty.bounds),
        Type::TraitObject(ty) => call_in(&ty.bounds),
        _ => bound_call(name_of(ty)?, generics),
    }
}

/// The generics without the closures' types.
pub(crate) fn without_closures(generics: &Generics) -> Generics {
    let is_closure = |name: &Ident| bound_call(name, generics).is_some();
    let mut kept = generics.clone();
    kept.params = (kept.params.into_iter())
        .filter(|parameter| !matches!(parameter, GenericParam::Type(ty) if is_closure(&ty.ident)))
        .collect();
    if let Some(clause) = &mut kept.where_clause {
        clause.predicates = (clause.predicates.iter())
            .filter(|predicate| {
                !matches!(predicate, WherePredicate::Type(bound) if name_of(&bound.bounded_ty).is_some_and(is_closure))
            })
            .cloned()
            .collect();
    }
    kept
}

/// The names of the type and const parameters, for a turbofish.
pub(crate) fn parameter_names(generics: &Generics) -> impl Iterator<Item = &Ident> {
    generics.params.iter().filter_map(|parameter| match parameter {
        GenericParam::Type(ty) => Some(&ty.ident),
        GenericParam::Const(constant) => Some(&constant.ident),
        GenericParam::Lifetime(_) => None,
    })
}
