//! The bodies of kernels, functions and closures, and their parameters.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::{
    Attribute, Block, Expr, ExprClosure, ExprReturn, Ident, Item, Pat, Receiver, Result,
    ReturnType, Signature, Type, spanned::Spanned, visit::Visit,
};

use super::{Local, Twin, at, bare, generated, name_of, nothing, refuse};
use crate::{reject, types};

/// Where `return` goes.
#[derive(Clone)]
pub(super) struct Return {
    label: Ident,
    coercion: TokenStream,
}

/// The twin of a closure.
pub(crate) struct ClosureParts {
    pub(crate) names: Vec<Ident>,
    /// Each name with its type.
    pub(crate) declared: Vec<TokenStream>,
    pub(crate) body: TokenStream,
}

/// What stands for `self`.
pub(crate) fn this() -> Ident {
    Ident::new("this", Span::mixed_site())
}

pub(crate) fn check_signature(sig: &Signature) -> Result<()> {
    match (&sig.asyncness, &sig.abi) {
        (Some(keyword), _) => {
            reject(keyword, "device code cannot be `async`; a launch already returns at once")
        }
        (_, Some(abi)) => reject(abi, "device code has no ABI; remove this"),
        _ => Ok(()),
    }
}

/// Refuses `#[cfg]`, which a macro cannot evaluate.
#[derive(Default)]
struct Conditions(TokenStream);

impl Visit<'_> for Conditions {
    fn visit_item(&mut self, _: &Item) {}

    fn visit_attribute(&mut self, attribute: &Attribute) {
        if attribute.path().is_ident("cfg") {
            let error =
                refuse(attribute, "`#[cfg]` does not work inside device code; write `if cfg!(..)`");
            self.0.extend(quote!(#error;));
        }
    }
}

impl Twin {
    /// Binds a parameter, or a `let` with a type.
    pub(crate) fn bind_typed(
        &mut self,
        pattern: &Pat,
        ty: &Type,
        value: TokenStream,
    ) -> TokenStream {
        if types::has_lifetime(ty) {
            let advice =
                "a struct in a kernel cannot hold references; pass them beside it, or use a tuple";
            return self.bind(pattern, refuse(ty, advice));
        }
        let whole = self.temporary("typed", pattern.span());
        let (traced, value) = (types::traced(ty), coerced(&self.coercion(ty), value));
        let bindings = self.bind(pattern, whole.to_token_stream());
        quote!(let #whole: #traced = #value; #bindings)
    }

    /// The function that makes a reference into one of this type, if it could need any.
    pub(super) fn coercion(&self, ty: &Type) -> TokenStream {
        let Type::Reference(to) = types::bare(ty) else { return TokenStream::new() };
        let is_generic = types::name_of(&to.elem).is_some_and(|name| self.generics.contains(name));
        match types::bare(&to.elem) {
            Type::Slice(_) => quote!(__rt::as_slice),
            // What is written through these may itself be a reference.
            Type::Reference(_) | Type::Infer(_) | Type::ImplTrait(_) => TokenStream::new(),
            _ if is_generic && to.mutability.is_some() => TokenStream::new(),
            _ => quote!(__rt::reborrow),
        }
    }

    pub(crate) fn bind_closure(&mut self, pattern: &Pat, closure: TokenStream) -> TokenStream {
        if let Pat::Ident(binding) = pattern {
            self.locals.push((binding.ident.clone(), Local::Closure));
        }
        quote!(let #pattern = #closure;)
    }

    pub(crate) fn bind_receiver(&mut self, receiver: &Receiver) -> TokenStream {
        let this = this();
        let (value, kind) = match (types::bare(&receiver.ty), receiver.mutability) {
            (Type::Reference(to), _) if to.mutability.is_some() => {
                (quote!(__rt::self_by_mut(#this)), Local::Value)
            }
            (Type::Reference(_), _) => (quote!(__rt::self_by_ref(#this)), Local::Value),
            (_, Some(_)) => {
                (quote!(__rt::declare(__rt::self_by_value(#this), "self")), Local::Variable)
            }
            (_, None) => (quote!(__rt::self_by_value(#this)), Local::Value),
        };
        self.locals.push((receiver.self_token.into(), kind));
        quote!(let #this = #value;)
    }

    pub(crate) fn kernel_body(
        &mut self,
        name: Span,
        prologue: TokenStream,
        block: &Block,
    ) -> TokenStream {
        let mut refusals = Conditions::default();
        refusals.visit_block(block);
        let (body, start, end) = (self.block(block), at(name), at(block.brace_token.span.close()));
        let (preamble, refusals) = (self.preamble(), refusals.0);
        quote! {
            #preamble #refusals
            __rt::enter::<()>();
            #start #prologue
            let _: __rt::Val<()> = #body;
            #end
            __rt::exit();
        }
    }

    pub(crate) fn function_body(
        &mut self,
        sig: &Signature,
        prologue: TokenStream,
        block: &Block,
    ) -> TokenStream {
        let mut refusals = Conditions::default();
        refusals.visit_block(block);
        let result = types::erased_result(&sig.output);
        let call = self.call_frame(sig.ident.span(), &sig.output, result, |twin| {
            (prologue, twin.block(block))
        });
        let (preamble, refusals) = (self.preamble(), refusals.0);
        quote!(#preamble #refusals #call)
    }

    /// Traces a body as one call. `rewrite` gives the parameters' bindings and the body.
    fn call_frame(
        &mut self,
        span: Span,
        output: &ReturnType,
        result: TokenStream,
        rewrite: impl FnOnce(&mut Self) -> (TokenStream, TokenStream),
    ) -> TokenStream {
        let label = self.temporary("result", span);
        let coercion = match output {
            ReturnType::Type(_, ty) => self.coercion(ty),
            ReturnType::Default => TokenStream::new(),
        };
        let outer = (
            self.returns.replace(Return { label: label.clone(), coercion: coercion.clone() }),
            std::mem::take(&mut self.targets),
        );
        let (prologue, body) = self.scoped(rewrite);
        (self.returns, self.targets) = outer;
        let (start, body) = (at(span), coerced(&coercion, body));
        quote_spanned! {generated(span)=> {
            let #label = __rt::enter::<#result>();
            if __rt::alive() {
                #start #prologue
                #label.jump(#body);
            }
            #label.leave()
        }}
    }

    pub(super) fn early_return(&mut self, jump: &ExprReturn) -> TokenStream {
        let span = jump.return_token.span;
        let value = self.value_or_unit(jump.expr.as_deref());
        let (here, nothing) = (at(span), nothing(span));
        match self.returns.clone() {
            Some(Return { label, coercion }) => {
                let value = coerced(&coercion, value);
                quote_spanned!(generated(span)=> { #label.jump(#value); #nothing })
            }
            None => quote_spanned!(generated(span)=> { #value; #here __rt::exit(); #nothing }),
        }
    }

    pub(crate) fn closure_parts(&mut self, closure: &ExprClosure) -> ClosureParts {
        let names: Vec<_> =
            closure.inputs.iter().map(|input| self.temporary("input", input.span())).collect();
        let declared = closure.inputs.iter().zip(&names).map(|(input, name)| match input {
            Pat::Type(typed) => {
                let ty = types::traced(&typed.ty);
                quote!(#name: #ty)
            }
            _ => quote!(#name: ::warpsafe::__private::Val<_>),
        });
        let declared = declared.collect();
        let result = match &closure.output {
            ReturnType::Default => quote!(_),
            ReturnType::Type(_, ty) => types::erased(ty),
        };
        let mut refusals = Conditions::default();
        if self.captures.is_some() && self.returns.is_none() {
            refusals.visit_expr(&closure.body);
        }
        let body = self.call_frame(closure.or1_token.span, &closure.output, result, |twin| {
            let mut prologue = refusals.0;
            for (input, name) in closure.inputs.iter().zip(&names) {
                prologue.extend(twin.bind(input, name.to_token_stream()));
            }
            (prologue, twin.value(&closure.body))
        });
        ClosureParts { names, declared, body }
    }

    pub(super) fn closure(&mut self, closure: &ExprClosure) -> TokenStream {
        // A `move` closure has its own copy of each variable that it names.
        let (mut copies, mut own) = (TokenStream::new(), Vec::new());
        if closure.capture.is_some() {
            let named = self.locals_in(closure.body.to_token_stream());
            for name in named.iter().filter(|name| self.local(name) == Some(Local::Variable)) {
                own.push(name.clone());
                let (text, name) =
                    (name.to_string(), if name == "self" { this() } else { name.clone() });
                copies.extend(quote!(let #name = __rt::declare(__rt::read(#name), #text);));
            }
        }
        let before = self.changed.len();
        let (ClosureParts { declared, mut body, .. }, capture) =
            (self.closure_parts(closure), &closure.capture);
        if self.changed[before..].iter().any(|name| own.contains(name)) {
            let state = self.temporary("state", closure.or1_token.span);
            copies.extend(quote!(let #state = __rt::ClosureWithState;));
            body = quote!({ let _ = &#state; #body });
        }
        quote_spanned!(generated(closure.or1_token.span)=> { #copies #capture |#(#declared),*| #body })
    }

    /// The locals that some tokens may use.
    pub(super) fn locals_in(&self, tokens: TokenStream) -> Vec<Ident> {
        let mut names = Vec::new();
        names_in(tokens, &mut names);
        names.retain(|name| self.local(name).is_some());
        names
    }

    /// Whether an expression is plainly a closure, or a reference to one.
    pub(super) fn is_closure(&self, expr: &Expr) -> bool {
        match bare(expr) {
            Expr::Closure(_) => true,
            Expr::Reference(reference) => self.is_closure(&reference.expr),
            other => name_of(other).is_some_and(|name| self.local(name) == Some(Local::Closure)),
        }
    }
}

/// Applies what [`Twin::coercion`] gave.
pub(super) fn coerced(coercion: &TokenStream, value: TokenStream) -> TokenStream {
    if coercion.is_empty() { value } else { quote!(#coercion(#value)) }
}

fn names_in(tokens: TokenStream, names: &mut Vec<Ident>) {
    // A name after one dot is a field or a method; after two it ends a range.
    let mut dots = 0;
    for token in tokens {
        let is_dot = matches!(&token, TokenTree::Punct(punct) if punct.as_char() == '.');
        match token {
            TokenTree::Ident(name) if dots != 1 && !names.contains(&name) => names.push(name),
            TokenTree::Group(group) => names_in(group.stream(), names),
            _ => {}
        }
        dots = if is_dot { dots + 1 } else { 0 };
    }
}
