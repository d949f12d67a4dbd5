//! Calls of functions, constructors and methods.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::{
    Expr, ExprCall, ExprMethodCall, ExprPath, Ident, ext::IdentExt, punctuated::Punctuated,
    spanned::Spanned, token::Comma,
};

use super::{
    NO_ENUMS, Twin, at, bare, generated, is_capitalized, is_variant, iterators, name_of, refuse,
    then_at,
};
use crate::types;

/// The functions of `std` that have a twin, by module and name.
const STD: [(&str, &str); 5] =
    [("array", "from_fn"), ("mem", "swap"), ("mem", "replace"), ("cmp", "min"), ("cmp", "max")];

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
            Expr::Path(path) => {
                let Some(last) = path.path.segments.last() else { return TokenStream::new() };
                if is_capitalized(&last.ident) && is_variant(&path.path) {
                    return refuse(path, NO_ENUMS);
                } else if is_capitalized(&last.ident) {
                    let fields = call.args.iter().enumerate().map(|(i, field)| (i.into(), field));
                    return self.record(generated(span), Some(&path.path), fields.collect(), None);
                } else if call.args.is_empty()
                    && (last.ident == "size_of" || last.ident == "align_of")
                {
                    let (name, ty) = (&last.ident, &last.arguments);
                    return quote_spanned!(generated(span)=> __rt::Measure #ty (::core::marker::PhantomData).#name());
                }
                return self.with_arguments(call, |twin, arguments| twin.applied(path, arguments));
            }
            // In an `op!`, parentheses say that the closure is one of the host's.
            Expr::Paren(_) if self.captures.is_some() => {
                if let Some(captures) = &mut self.captures {
                    captures.values.insert(function);
                }
                return self.with_arguments(call, |_, arguments| {
                    quote_spanned!(generated(span)=> __rt::HostCall::host_call(&#function, #arguments))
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
        self.applied(path, TokenStream::new())
    }

    /// The same, followed directly by any arguments: rustc would not infer the parameters of a
    /// closure among them through a block.
    fn applied(&mut self, path: &ExprPath, arguments: TokenStream) -> TokenStream {
        let segments: Vec<_> = path.path.segments.iter().collect();
        let Some((last, owners)) = segments.split_last() else { return TokenStream::new() };
        let (name, generics, span) = (&last.ident, &last.arguments, generated(last.ident.span()));
        if path.qself.is_some() || !owners.is_empty() {
            self.expect_method(name);
            self.expect_method(&associated_name(name));
        }
        let is_narrow = |ty: &Ident| ty == "f16" || ty == "bf16";
        let is_number =
            |ty: &Ident| types::is_primitive(ty) || is_narrow(ty) || self.generics.contains(ty);
        if let Some(qualified) = &path.qself {
            let (ty, twin) = (&qualified.ty, associated_name(name));
            return match types::name_of(ty).is_some_and(is_number) {
                true => quote_spanned!(span=> __rt::Val::<#ty>::#name #generics #arguments),
                false => quote_spanned!(span=> <#ty>::#twin #generics #arguments),
            };
        }
        match (owners.first().map(|first| &first.ident), owners.last().map(|owner| &owner.ident)) {
            (Some(first), Some(owner)) if is_number(first) || is_narrow(owner) => {
                quote_spanned!(span=> __rt::Val::<#(#owners)::*>::#name #generics #arguments)
            }
            (_, Some(owner)) if owner == "Default" => refuse(
                path,
                "a kernel cannot call a trait's function; write the value, or `T::ZERO`",
            ),
            (_, Some(owner)) if is_capitalized(owner) => {
                let (root, twin) = (&path.path.leading_colon, associated_name(name));
                quote_spanned!(span=> #root #(#owners::)* #twin #generics #arguments)
            }
            (Some(first), Some(owner))
                if (first == owner || first == "std" || first == "core")
                    && STD.iter().any(|known| owner == known.0 && name == known.1) =>
            {
                quote_spanned!(span=> __rt::#name #generics #arguments)
            }
            // The inner `use` hides the outer one only if the function has a twin.
            _ => {
                let (root, owners) = (&path.path.leading_colon, owners.iter().map(|it| &it.ident));
                quote_spanned! {span=> {
                    use ::warpsafe::__private::HostFn as __Callee;
                    { use #root #(#owners::)* #name as __Callee; __Callee::twin #generics #arguments }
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
        if let Some(advice) = iterators::refusal(call) {
            return refuse(method, advice);
        }
        self.expect_method(method);
        self.note_change(receiver);
        let receiver = then_at(quote_spanned!(span=> __rt::receiver(#place)), method.span());
        let (arguments, _) = self.arguments(args, method.span());
        quote_spanned!(span=> #receiver.#method #turbofish(#(#arguments),*))
    }

    /// Prepares the error for a method or an associated function that has no twin.
    fn expect_method(&mut self, name: &Ident) {
        let mut stand_in = name.clone();
        stand_in.set_span(Span::call_site());
        self.methods.insert(name.unraw().to_string(), stand_in);
    }

    /// An argument that names a function, as in `fold(0, u32::max)`.
    fn as_function<'a>(&self, argument: &'a Expr) -> Option<&'a ExprPath> {
        let Expr::Path(path) = bare(argument) else { return None };
        let is_value = name_of(argument).is_some_and(|name| {
            self.captures.is_some() || self.local(name).is_some() || self.generics.contains(name)
        });
        let name = &path.path.segments.last()?.ident;
        let is_lower_case = !name.to_string().contains(char::is_uppercase);
        (is_lower_case && !is_value).then_some(path)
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
