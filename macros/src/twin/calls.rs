//! Calls of functions, constructors and methods.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::{
    Expr, ExprCall, ExprLit, ExprMethodCall, ExprPath, Ident, Lit, PathArguments, Type,
    ext::IdentExt, punctuated::Punctuated, spanned::Spanned, token::Comma,
};

use super::{
    Twin, at, bare, generated, is_capitalized, name_of, preamble::note, records::std_constructor,
    refuse, then_at,
};
use crate::{
    bounds::{self, is_among},
    types,
};

/// The functions of `std` that have a twin, by module.
const STD: [(&str, &str); 4] = [
    ("array", "from_fn"),
    ("cmp", "min max"),
    ("iter", "empty once repeat repeat_n repeat_with from_fn successors zip"),
    ("mem", "swap replace take"),
];

/// The name of the probe of a method.
pub(crate) fn probe_name(name: &Ident) -> Ident {
    format_ident!("device_method_{}", name.unraw(), span = name.span())
}

/// The name of the twin of a function in an `impl` block.
pub(crate) fn associated_name(name: &Ident) -> Ident {
    format_ident!("device_fn_{}", name.unraw(), span = name.span())
}

impl Twin {
    pub(super) fn call(&mut self, call: &ExprCall) -> TokenStream {
        let span = call.func.span();
        let mut function = &*call.func;
        while let Expr::Group(group) = function {
            function = &group.expr;
        }
        let callee = match function {
            _ if self.is_closure(function) => self.value(function),
            Expr::Path(_) if name_of(function).is_some_and(|name| self.local(name).is_some()) => {
                function.to_token_stream()
            }
            Expr::Path(path) if let Some(constructor) = std_constructor(&path.path) => {
                let arguments = call.args.iter().map(|argument| self.value(argument));
                return quote_spanned!(generated(span)=> #constructor(#(#arguments),*));
            }
            Expr::Path(path) => {
                let Some(last) = path.path.segments.last() else { return TokenStream::new() };
                if is_capitalized(&last.ident) {
                    let fields = call.args.iter().enumerate().map(|(i, field)| (i.into(), field));
                    return self.record(generated(span), Some(&path.path), fields.collect(), None);
                } else if call.args.is_empty()
                    && (last.ident == "size_of" || last.ident == "align_of")
                {
                    let (name, ty) = (&last.ident, &last.arguments);
                    return quote_spanned!(generated(span)=> __rt::Measure #ty (::core::marker::PhantomData).#name());
                }
                return self.with_arguments(call, |twin, arguments| {
                    twin.applied(path, call.args.len(), arguments)
                });
            }
            // In an `op!`, parentheses say that the closure is one of the host's.
            Expr::Paren(_) if self.captures.is_some() => {
                if let Some(captures) = &mut self.captures {
                    captures.values.insert(function);
                }
                return self.with_arguments(call, |twin, arguments| {
                    let site = twin.temporary("site", span);
                    twin.host_calls.push((site.clone(), function.to_token_stream()));
                    quote_spanned!(generated(span)=> __rt::HostCall::host_call(&#function, #site, #arguments))
                });
            }
            _ => {
                return refuse(
                    function,
                    "a kernel calls functions and closures by name; bind this with `let`",
                );
            }
        };
        self.with_arguments(call, |_, list| quote_spanned!(generated(span)=> (#callee) #list))
    }

    /// `apply` makes the call, given the arguments as a tuple.
    fn with_arguments(
        &mut self,
        call: &ExprCall,
        apply: impl FnOnce(&mut Self, TokenStream) -> TokenStream,
    ) -> TokenStream {
        let span = call.func.span();
        let (arguments, moves_trace) = self.arguments(&call.args, span);
        let (here, applied) =
            (at(span), apply(self, quote_spanned!(generated(span)=> (#(#arguments,)*))));
        if moves_trace { applied } else { quote_spanned!(generated(span)=> { #here #applied }) }
    }

    /// The twin of a function.
    pub(crate) fn function(&mut self, path: &ExprPath) -> TokenStream {
        std_constructor(&path.path).unwrap_or_else(|| self.applied(path, 1, TokenStream::new()))
    }

    /// The same, followed directly by any arguments: rustc would not infer the parameters of a
    /// closure among them through a block.
    fn applied(&mut self, path: &ExprPath, count: usize, arguments: TokenStream) -> TokenStream {
        let segments: Vec<_> = path.path.segments.iter().collect();
        let Some((last, owners)) = segments.split_last() else { return TokenStream::new() };
        let (name, generics, span) = (&last.ident, &last.arguments, generated(last.ident.span()));
        let (root, twin, owner) = (&path.path.leading_colon, associated_name(name), owners.last());
        let qualified = path.qself.as_ref().map(|it| &*it.ty);
        let own_name = qualified.map_or(owner.map(|it| &it.ident), types::name_of);
        let is_number =
            own_name.is_some_and(|it| types::is_number(it) || (it == "Self" && self.is_of_number));
        let is_of_std = own_name.is_some_and(|it| is_among(it, "Option Result Ordering"));
        let ty: Type = match (qualified, own_name) {
            (Some(ty), _) => types::erased(ty),
            (_, Some(it)) if it == "Option" => syn::parse_quote!(::core::option::Option<_>),
            (_, Some(it)) if it == "Result" => syn::parse_quote!(::core::result::Result<_, _>),
            _ => Type::Verbatim(quote!(#root #(#owners)::*)),
        };
        let names_trait = path.qself.as_ref().is_some_and(|it| it.position > 0);
        if (is_number || is_of_std) && !names_trait && !is_among(name, "from default") {
            let given =
                if let PathArguments::AngleBracketed(it) = generics { it.args.len() } else { 0 };
            note(&mut self.called.of_numbers, name, given, count);
            return quote_spanned!(span=> __rt::Val::<#ty>::#name #generics #arguments);
        }
        if qualified.is_some() || owner.is_some_and(|it| is_number || is_capitalized(&it.ident)) {
            note(&mut self.called.of_types, &twin, 0, 0);
            let by_trait = owner
                .filter(|it| bounds::has_twin(&it.ident))
                .map(|it| bounds::twin_trait(&it.ident, it, quote!()));
            let owner = match (qualified, by_trait) {
                (Some(_), Some(by_trait)) => quote!(<#ty as #by_trait>),
                (Some(_), None) if names_trait => quote!(<#ty as #root #(#owners)::*>),
                (Some(_), None) => quote!(<#ty> #(::#owners)*),
                (None, Some(_)) => {
                    let name = owner.map(|it| format_ident!("Device{}", it.ident, span = span));
                    quote_spanned!(span=> __rt::#name)
                }
                (None, None) => quote!(#root #(#owners)::*),
            };
            return quote_spanned!(span=> #owner::#twin #generics #arguments);
        }
        match (owners.first().map(|first| &first.ident), owner.map(|owner| &owner.ident)) {
            (Some(first), _) if first == "__rt" => quote!(#path #arguments),
            (Some(first), Some(owner))
                if (first == owner || first == "std" || first == "core")
                    && STD.iter().any(|known| owner == known.0 && is_among(name, known.1)) =>
            {
                quote_spanned!(span=> __rt::standard::#owner::#name #generics #arguments)
            }
            // The inner `use` hides the outer one only if the function has a twin.
            _ => {
                let (root, owners) = (&path.path.leading_colon, owners.iter().map(|it| &it.ident));
                let form = Ident::new(if arguments.is_empty() { "closure" } else { "twin" }, span);
                quote_spanned! {span=> {
                    use ::warpsafe::__private::HostFn as __Callee;
                    { use #root #(#owners::)* #name as __Callee; __Callee::#form #generics #arguments }
                }}
            }
        }
    }

    pub(super) fn method_call(&mut self, call: &ExprMethodCall) -> TokenStream {
        let ExprMethodCall { receiver, method, turbofish, args, .. } = call;
        let (span, place) = (generated(method.span()), self.place(receiver));
        if method == "clone" && args.is_empty() {
            return quote_spanned!(span=> __rt::self_by_value(#place));
        }
        note(
            &mut self.called.methods,
            method,
            turbofish.as_ref().map_or(0, |it| it.args.len()),
            args.len(),
        );
        self.note_change(receiver);
        let (value, probe) = (self.temporary("receiver", span), probe_name(method));
        let receiver = then_at(quote_spanned!(span=> __rt::receiver(#place)), method.span());
        let arguments = match args.first().map(bare) {
            Some(text @ Expr::Lit(ExprLit { lit: Lit::Str(_), .. })) if method == "expect" => {
                vec![quote!(#text)]
            }
            _ => self.arguments(args, method.span()).0,
        };
        quote_spanned! {span=>
            (match #receiver {
                #value => __rt::Mirror::of(
                    if true { ::core::marker::PhantomData } else { __rt::probe(&#value).#probe() },
                    #value,
                ),
            })
            .#method #turbofish(#(#arguments),*)
        }
    }

    /// An argument that names a function, as in `fold(0, u32::max)`.
    fn as_function<'a>(&self, argument: &'a Expr) -> Option<&'a ExprPath> {
        let Expr::Path(path) = bare(argument) else { return None };
        let is_value = name_of(argument).is_some_and(|name| {
            self.captures.is_some() || self.local(name).is_some() || self.generics.contains(name)
        });
        let name = &path.path.segments.last()?.ident;
        let is_lower_case = !name.to_string().contains(char::is_uppercase);
        (is_lower_case && !is_value || std_constructor(&path.path).is_some()).then_some(path)
    }

    /// The arguments, and whether the last that computes anything moves the trace to the call.
    /// A closure stays unwrapped, so that rustc infers its parameters from the callee.
    fn arguments(
        &mut self,
        arguments: &Punctuated<Expr, Comma>,
        call: Span,
    ) -> (Vec<TokenStream>, bool) {
        let last = (arguments.iter()).rposition(|argument| {
            !self.is_closure(argument) && self.as_function(argument).is_none()
        });
        let values = arguments.iter().enumerate().map(|(position, argument)| {
            let value = match self.as_function(argument) {
                Some(path) => self.function(path),
                None => self.value(argument),
            };
            if last == Some(position) { then_at(value, call) } else { quote!(#value) }
        });
        (values.collect(), last.is_some())
    }
}
