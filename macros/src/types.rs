//! Types as the twin sees them: `X` is `Val<X>`, with references erased.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use proc_macro2::{Group, Spacing, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::{
    Expr, GenericArgument, GenericParam, Generics, Ident, Lifetime, Member,
    ParenthesizedGenericArguments, PathArguments, PathSegment, ReturnType, Type, TypeImplTrait,
    TypeParamBound, TypeSlice, TypeTraitObject, WherePredicate,
    ext::IdentExt,
    parse_quote, parse_quote_spanned,
    spanned::Spanned,
    visit_mut::{self, VisitMut},
};

pub(crate) fn member_name(member: &Member) -> String {
    match member {
        Member::Named(name) => name.unraw().to_string(),
        Member::Unnamed(index) => index.index.to_string(),
    }
}

/// What names a field among the members of a type that holds references. A struct has no `variant`.
pub(crate) fn key(variant: Option<&Ident>, member: &Member) -> [u64; 2] {
    let hash = |name: String| BuildHasherDefault::<DefaultHasher>::new().hash_one(name);
    [variant.map_or(0, |name| hash(name.unraw().to_string())), hash(member_name(member))]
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

pub(crate) fn is_number(name: &Ident) -> bool {
    is_primitive(name) || name == "f16" || name == "bf16"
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

/// Removes references, and puts `Slice` for slices.
struct Erase;

impl VisitMut for Erase {
    fn visit_type_mut(&mut self, ty: &mut Type) {
        visit_mut::visit_type_mut(self, ty);
        *ty = match bare(ty) {
            Type::Reference(reference) => (*reference.elem).clone(),
            Type::Slice(TypeSlice { elem, .. }) => {
                parse_quote_spanned!(ty.span()=> ::warpsafe::__private::Slice<#elem>)
            }
            Type::Never(_) => parse_quote!(()),
            other => other.clone(),
        };
    }

    fn visit_expr_mut(&mut self, _: &mut Expr) {}
}

pub(crate) fn erased(ty: &Type) -> Type {
    let mut ty = ty.clone();
    Erase.visit_type_mut(&mut ty);
    ty
}

/// The type with `new` for each lifetime that `is_replaced`.
pub(crate) fn with_lifetime(ty: &Type, new: &str, is_replaced: fn(&Lifetime) -> bool) -> Type {
    struct Replace<'a>(&'a str, fn(&Lifetime) -> bool);
    impl VisitMut for Replace<'_> {
        fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
            if self.1(lifetime) {
                *lifetime = Lifetime::new(self.0, Span::call_site());
            }
        }
    }
    let mut ty = ty.clone();
    Replace(new, is_replaced).visit_type_mut(&mut ty);
    ty
}

/// The erased type as a body can write it, which leaves lifetimes and `impl Trait` to inference.
pub(crate) fn inferred(ty: &Type) -> Type {
    struct Infer;
    impl VisitMut for Infer {
        fn visit_type_mut(&mut self, ty: &mut Type) {
            match ty {
                Type::ImplTrait(_) => *ty = parse_quote!(_),
                _ => visit_mut::visit_type_mut(self, ty),
            }
        }
    }
    let mut ty = with_lifetime(&erased(ty), "'_", |_| true);
    Infer.visit_type_mut(&mut ty);
    ty
}

pub(crate) fn result_of(output: &ReturnType) -> Type {
    match output {
        ReturnType::Default => parse_quote!(()),
        ReturnType::Type(_, ty) => (**ty).clone(),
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
        let result = erased(&result_of(&call.output));
        call.output = parse_quote!(-> ::warpsafe::__private::Val<#result>);
    }
}

/// The bounds of a type parameter.
fn bounds_of_name<'a>(name: &Ident, generics: &'a Generics) -> Vec<&'a TypeParamBound> {
    let inline =
        generics.type_params().filter(|known| known.ident == *name).map(|known| &known.bounds);
    let clauses = generics.where_clause.iter().flat_map(|clause| &clause.predicates);
    let later = clauses.filter_map(|predicate| match predicate {
        WherePredicate::Type(bound) if name_of(&bound.bounded_ty) == Some(name) => {
            Some(&bound.bounds)
        }
        _ => None,
    });
    inline.chain(later).flatten().collect()
}

/// The last segment of each trait that a parameter's type has as a bound.
pub(crate) fn traits_of<'a>(ty: &'a Type, generics: &'a Generics) -> Vec<&'a PathSegment> {
    let bounds = match bare(ty) {
        Type::Reference(reference) => return traits_of(&reference.elem, generics),
        Type::ImplTrait(TypeImplTrait { bounds, .. })
        | Type::TraitObject(TypeTraitObject { bounds, .. }) => bounds.iter().collect(),
        _ => name_of(ty).map(|name| bounds_of_name(name, generics)).unwrap_or_default(),
    };
    bounds.into_iter().filter_map(trait_of).collect()
}

pub(crate) fn trait_of(bound: &TypeParamBound) -> Option<&PathSegment> {
    let TypeParamBound::Trait(bound) = bound else { return None };
    bound.path.segments.last()
}

fn call_of(segment: &PathSegment) -> Option<&ParenthesizedGenericArguments> {
    let PathArguments::Parenthesized(call) = &segment.arguments else { return None };
    Some(call)
}

/// Whether a type parameter has an `Fn` bound.
pub(crate) fn is_closure(name: &Ident, generics: &Generics) -> bool {
    bounds_of_name(name, generics).into_iter().filter_map(trait_of).any(|it| call_of(it).is_some())
}

/// The signature of a parameter that is a closure.
pub(crate) fn closure_of<'a>(
    ty: &'a Type,
    generics: &'a Generics,
) -> Option<&'a ParenthesizedGenericArguments> {
    traits_of(ty, generics).into_iter().find_map(call_of)
}

/// The generics without the closures' types.
pub(crate) fn without_closures(generics: &Generics) -> Generics {
    let is_closure = |name: &Ident| is_closure(name, generics);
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

/// The tokens with a type in place of `Self`, or with an `associated` name, of `Self::Name`.
pub(crate) fn spell_out(tokens: TokenStream, associated: Option<&str>, ty: &Type) -> TokenStream {
    let tokens = Vec::from_iter(tokens);
    let spelled = ["Self", ":", ":", associated.unwrap_or_default()];
    let spelled = &spelled[..if associated.is_some() { 4 } else { 1 }];
    let starts_with = |rest: &[TokenTree], words: &[&str]| {
        let is_word = |(token, word): (&TokenTree, &&str)| {
            !matches!(token, TokenTree::Group(_)) && token.to_string() == *word
        };
        rest.len() >= words.len() && rest.iter().zip(words).all(is_word)
    };
    // With a turbofish the type is right in an expression too.
    let mut own = bare(ty).clone();
    if let Type::Path(path) = &mut own
        && let Some(PathArguments::AngleBracketed(list)) =
            path.path.segments.last_mut().map(|it| &mut it.arguments)
    {
        list.colon2_token.get_or_insert_default();
    }
    let (mut all, mut rest) = (TokenStream::new(), &tokens[..]);
    while let [token, others @ ..] = rest {
        if starts_with(rest, spelled) {
            rest = &rest[spelled.len()..];
            let is_path = matches!(rest, [TokenTree::Punct(it), ..] if it.as_char() == ':' && it.spacing() == Spacing::Joint);
            all.extend(if is_path { quote!(<#own>) } else { quote!(#own) });
            continue;
        }
        match token {
            TokenTree::Group(group) => {
                let mut copy =
                    Group::new(group.delimiter(), spell_out(group.stream(), associated, ty));
                copy.set_span(group.span());
                copy.to_tokens(&mut all);
            }
            other => other.to_tokens(&mut all),
        }
        rest = others;
    }
    all
}
