//! The traits of `std` that have twins, and the bounds that ask for those.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::{
    GenericArgument, Generics, Ident, Path, PathArguments, PathSegment, Token, TraitBoundModifier,
    Type, TypeImplTrait, TypeParamBound, WherePredicate, parse_quote,
    punctuated::Punctuated,
    visit_mut::{self, VisitMut},
};

use crate::types::{self, TraceClosures};

type Bounds = Punctuated<TypeParamBound, Token![+]>;

const ARITHMETIC: &str = "Add Sub Mul Div Rem BitAnd BitOr BitXor Shl Shr Neg Not";
const OTHERS: &str = "Index IndexMut PartialEq PartialOrd Ord From Into Default Sum Product";
const ITERATORS: &str = "Iterator DoubleEndedIterator ExactSizeIterator IntoIterator";

pub(crate) fn is_among(name: &Ident, list: &str) -> bool {
    list.split(' ').any(|known| name == known)
}

fn is_arithmetic(name: &Ident) -> bool {
    let name = name.to_string();
    ARITHMETIC.split(' ').any(|known| name.strip_suffix("Assign").unwrap_or(&name) == known)
}

pub(crate) fn has_twin(name: &Ident) -> bool {
    is_arithmetic(name) || is_among(name, OTHERS)
}

fn arguments(segment: &PathSegment) -> impl Iterator<Item = &GenericArgument> {
    let list = if let PathArguments::AngleBracketed(list) = &segment.arguments {
        Some(list)
    } else {
        None
    };
    list.into_iter().flat_map(|list| &list.args)
}

/// The type that a bound gives to its trait's associated type, erased.
pub(crate) fn associated_type(segment: &PathSegment) -> Option<Type> {
    arguments(segment).find_map(|argument| match argument {
        GenericArgument::AssocType(given) => Some(types::erased(&given.ty)),
        _ => None,
    })
}

/// The twin of the trait of this name, with the arguments of `segment` and then `more`.
pub(crate) fn twin_trait(name: &Ident, segment: &PathSegment, more: TokenStream) -> TokenStream {
    let given = arguments(segment).filter_map(|argument| match argument {
        GenericArgument::Type(ty) => Some(types::erased(ty)),
        _ => None,
    });
    let twin = format_ident!("Device{name}", span = name.span());
    quote_spanned!(name.span()=> ::warpsafe::__private::#twin<#(#given,)* #more>)
}

/// The bound that makes a parameter or a result an iterator.
pub(crate) fn iterator_of<'a>(ty: &'a Type, generics: &'a Generics) -> Option<&'a PathSegment> {
    types::traits_of(ty, generics).into_iter().find(|it| is_among(&it.ident, ITERATORS))
}

/// What device code needs beside one bound on a type.
fn needs(bounded: Option<&Type>, path: &Path) -> Vec<TokenStream> {
    let Some(segment @ PathSegment { ident: name, .. }) = path.segments.last() else {
        return Vec::new();
    };
    let twin =
        |name: &str, more| twin_trait(&Ident::new(name, segment.ident.span()), segment, more);
    let output = associated_type(segment).map(|ty| quote!(#ty));
    let output = output.or(bounded.map(|ty| quote!(<#ty as #path>::Output)));
    let output = output.map(|ty| quote!(Traced = #ty)).unwrap_or_default();
    let element = quote!(::warpsafe::__private::Element);
    let own = name.to_string();
    match own.as_str() {
        "Eq" => vec![twin("PartialEq", quote!())],
        "PartialOrd" => ["PartialEq", "PartialOrd"].map(|it| twin(it, quote!())).into(),
        "Ord" => ["PartialEq", "PartialOrd", "Ord"].map(|it| twin(it, quote!())).into(),
        "Index" | "IndexMut" => vec![twin(&own, output)],
        "Default" => vec![element],
        // Generic arithmetic builds arrays and names constants, for which the tracer needs a layout.
        _ if is_among(name, ARITHMETIC) => vec![twin(&own, output), element],
        _ if has_twin(name) => vec![twin(&own, quote!())],
        _ => Vec::new(),
    }
}

fn all_needs(bounded: Option<&Type>, bounds: &Bounds) -> Vec<TypeParamBound> {
    let paths = bounds.iter().filter_map(|bound| match bound {
        TypeParamBound::Trait(bound) => Some(&bound.path),
        _ => None,
    });
    paths.flat_map(|path| needs(bounded, path)).map(TypeParamBound::Verbatim).collect()
}

/// Adds what device code needs to the bounds of a type.
pub(crate) fn extend(bounded: Option<&Type>, bounds: &mut Bounds) {
    bounds.extend(all_needs(bounded, bounds));
}

/// The same for all the bounds among some generics.
pub(crate) fn extend_generics(generics: &mut Generics) {
    for parameter in generics.type_params_mut() {
        let name = &parameter.ident;
        extend(Some(&parse_quote!(#name)), &mut parameter.bounds);
    }
    let Some(clause) = &mut generics.where_clause else { return };
    for predicate in clause.predicates.clone() {
        if let WherePredicate::Type(mut predicate) = predicate {
            predicate.bounds =
                all_needs(Some(&predicate.bounded_ty), &predicate.bounds).into_iter().collect();
            predicate.bounded_ty = types::erased(&predicate.bounded_ty);
            clause
                .predicates
                .extend((!predicate.bounds.is_empty()).then_some(WherePredicate::Type(predicate)));
        }
    }
}

/// Makes bounds fit what a twin takes: traced closures and iterators, and types of a known size.
pub(crate) struct Trace;

impl VisitMut for Trace {
    fn visit_type_param_bound_mut(&mut self, bound: &mut TypeParamBound) {
        TraceClosures.visit_type_param_bound_mut(bound);
        let Some(segment) = types::trait_of(bound) else { return };
        if is_among(&segment.ident, ITERATORS) {
            let item = associated_type(segment).into_iter();
            let name =
                if segment.ident == "IntoIterator" { quote!(Iterable) } else { quote!(Iterate) };
            *bound = parse_quote!(::warpsafe::__private::#name<#(Item = #item)*>);
        } else if let TypeParamBound::Trait(bound) = bound {
            bound.modifier = TraitBoundModifier::None;
        }
    }

    fn visit_type_impl_trait_mut(&mut self, ty: &mut TypeImplTrait) {
        visit_mut::visit_type_impl_trait_mut(self, ty);
        extend(None, &mut ty.bounds);
    }
}

/// The generics of a twin.
pub(crate) fn traced(generics: &Generics) -> Generics {
    let mut generics = generics.clone();
    Trace.visit_generics_mut(&mut generics);
    extend_generics(&mut generics);
    generics
}
