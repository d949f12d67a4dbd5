//! The bodies of kernels, functions and closures, and their parameters.

use std::mem;

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::{
    Attribute, Block, Expr, ExprClosure, ExprReturn, ExprTry, Ident, Item, Pat, Receiver, Result,
    ReturnType, Signature, Stmt, Type, spanned::Spanned, visit::Visit,
};

use super::{Local, Twin, at, bare, generated, name_of, nothing, refuse};
use crate::{reject, types};

/// What `return` does.
#[derive(Clone, Default)]
pub(super) enum Returns {
    /// In a kernel's own body it ends the thread.
    #[default]
    Thread,
    Call {
        label: Ident,
        coercion: TokenStream,
        is_used: bool,
    },
    /// A label cannot carry an iterator.
    Iterator,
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
        let whole = self.temporary("typed", pattern.span());
        let (ty, value) = (types::inferred(ty), coerced(&self.coercion(ty), value));
        let bindings = self.bind(pattern, whole.to_token_stream());
        quote_spanned!(generated(ty.span())=> let #whole: __rt::Val<#ty> = #value; #bindings)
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

    pub(crate) fn bind_iterator(&mut self, pattern: &Pat, ty: &Type, value: &Ident) -> TokenStream {
        if let Pat::Ident(binding) = pattern {
            self.iterators.push(binding.ident.clone());
        }
        let is_reference = matches!(types::bare(ty), Type::Reference(_));
        self.bind(
            pattern,
            if is_reference { quote!(__rt::borrow_mut(#value)) } else { quote!(#value) },
        )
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

    /// A function's body, after its items and the preamble. The items come first because the traits
    /// of the preamble would be ambiguous beside those of a `#[device_fn]` among them.
    fn with_preamble(
        &mut self,
        block: &Block,
        rewrite: impl FnOnce(&mut Self, &Block) -> TokenStream,
    ) -> TokenStream {
        let mut refusals = Conditions::default();
        refusals.visit_block(block);
        let (items, stmts) =
            block.stmts.iter().cloned().partition::<Vec<_>, _>(|it| matches!(it, Stmt::Item(_)));
        let body = rewrite(self, &Block { stmts, ..*block });
        let (preamble, refusals) = (self.preamble(), refusals.0);
        quote!(#(#items)* { #preamble #refusals #body })
    }

    pub(crate) fn kernel_body(
        &mut self,
        name: Span,
        prologue: TokenStream,
        block: &Block,
    ) -> TokenStream {
        self.with_preamble(block, |twin, block| {
            let (body, start, end) =
                (twin.block(block), at(name), at(block.brace_token.span.close()));
            quote! {
                __rt::enter();
                #start #prologue
                let _: __rt::Val<()> = #body;
                #end
                __rt::exit();
            }
        })
    }

    /// If the result `has_lifetime`, the body need not have that of the signature.
    pub(crate) fn function_body(
        &mut self,
        sig: &Signature,
        prologue: TokenStream,
        block: &Block,
        has_lifetime: bool,
    ) -> TokenStream {
        self.with_preamble(block, |twin, block| {
            let result = Some(types::result_of(&sig.output));
            let call =
                twin.call_frame(sig.ident.span(), result, |twin| (prologue, twin.block(block)));
            if has_lifetime { quote!(__rt::relived(#call)) } else { call }
        })
    }

    pub(crate) fn iterator_body(
        &mut self,
        sig: &Signature,
        prologue: TokenStream,
        block: &Block,
    ) -> TokenStream {
        self.returns = Returns::Iterator;
        self.with_preamble(block, |twin, block| {
            let (span, body) = (sig.ident.span(), twin.block(block));
            straight_call(
                span,
                prologue,
                quote_spanned!(generated(span)=> __rt::Iterable::into_iter(#body)),
            )
        })
    }

    /// Traces a body as one call. `rewrite` gives the parameters' bindings and the body.
    fn call_frame(
        &mut self,
        span: Span,
        result: Option<Type>,
        rewrite: impl FnOnce(&mut Self) -> (TokenStream, TokenStream),
    ) -> TokenStream {
        let label = self.temporary("result", span);
        let coercion = result.as_ref().map(|ty| self.coercion(ty)).unwrap_or_default();
        let own =
            Returns::Call { label: label.clone(), coercion: coercion.clone(), is_used: false };
        let outer = (mem::replace(&mut self.returns, own), mem::take(&mut self.targets));
        let (prologue, body) = self.scoped(rewrite);
        let is_left_early = matches!(self.returns, Returns::Call { is_used: true, .. });
        (self.returns, self.targets) = outer;
        if result.is_none() && !is_left_early {
            return straight_call(span, prologue, body);
        }
        let result =
            result.map_or_else(|| quote!(_), |ty| types::inferred(&ty).into_token_stream());
        let (start, body) = (at(span), coerced(&coercion, body));
        quote_spanned! {generated(span)=> {
            let #label = __rt::label::<#result>();
            __rt::enter();
            if __rt::alive() {
                #start #prologue
                #label.jump(#body);
            }
            (#label.arrive(), __rt::leave()).0
        }}
    }

    /// The statement that returns, which `jump` makes of the label and the coercion.
    fn leave(
        &mut self,
        span: Span,
        jump: impl FnOnce(&Ident, &TokenStream) -> TokenStream,
    ) -> TokenStream {
        match &mut self.returns {
            Returns::Call { label, coercion, is_used } => {
                *is_used = true;
                jump(label, coercion)
            }
            Returns::Thread => [at(span), quote!(__rt::exit();)].into_iter().collect(),
            Returns::Iterator => {
                let error = syn::Error::new(
                    span,
                    "a `#[device_fn]` gives an iterator only at its end; use `take(0)` or `filter` for no items",
                );
                error.into_compile_error()
            }
        }
    }

    pub(super) fn early_return(&mut self, jump: &ExprReturn) -> TokenStream {
        let (span, value) = (jump.return_token.span, self.value_or_unit(jump.expr.as_deref()));
        let (name, nothing) = (self.temporary("returned", span), nothing(span));
        let leave = self.leave(span, |label, coercion| {
            let value = coerced(coercion, name.to_token_stream());
            quote_spanned!(generated(span)=> #label.jump(#value);)
        });
        quote_spanned!(generated(span)=> { let #name = #value; #leave #nothing })
    }

    pub(super) fn question_mark(&mut self, attempt: &ExprTry) -> TokenStream {
        let (span, value) = (generated(attempt.question_token.span), self.value(&attempt.expr));
        let [tried, passed] = ["tried", "passed"].map(|role| self.temporary(role, span));
        let leave = self.leave(
            span,
            |label, _| quote_spanned!(span=> __rt::Failure(#tried, #label).propagate();),
        );
        quote_spanned! {span=> {
            let (#tried, #passed) = (#value, __rt::label());
            if #passed.unless(__rt::Try::fails(#tried)) { #leave }
            #passed.arrive();
            __rt::Try::output(#tried)
        }}
    }

    pub(crate) fn closure_parts(&mut self, closure: &ExprClosure) -> ClosureParts {
        let names: Vec<_> =
            closure.inputs.iter().map(|input| self.temporary("input", input.span())).collect();
        let declared = closure.inputs.iter().zip(&names).map(|(input, name)| match input {
            Pat::Type(typed) => {
                let ty = types::inferred(&typed.ty);
                quote!(#name: ::warpsafe::__private::Val<#ty>)
            }
            _ => quote!(#name: ::warpsafe::__private::Val<_>),
        });
        let declared = declared.collect();
        let result = matches!(closure.output, ReturnType::Type(..))
            .then(|| types::result_of(&closure.output));
        let mut refusals = Conditions::default();
        if self.captures.is_some() && matches!(self.returns, Returns::Thread) {
            refusals.visit_expr(&closure.body);
        }
        let body = self.call_frame(closure.or1_token.span, result, |twin| {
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
        let named = self.locals_in(closure.body.to_token_stream());
        // Rust lets a closure outlive a reference that it only looks through. Its twin would borrow the
        // variable, so it takes copies, which name the same places.
        let can_move = self.captures.is_none()
            && !named.iter().any(|it| self.local(it) == Some(Local::Closure));
        let capture =
            (closure.capture.is_some() || self.outlives && can_move).then(|| quote!(move));
        for name in named.iter().filter(|name| capture.is_some() && self.is_iterator(name)) {
            copies.extend(quote!(let #name = ::core::clone::Clone::clone(&#name);));
        }
        if closure.capture.is_some() {
            for name in named.iter().filter(|name| self.local(name) == Some(Local::Variable)) {
                own.push(name.clone());
                let (text, name) =
                    (name.to_string(), if name == "self" { this() } else { name.clone() });
                copies.extend(quote!(let #name = __rt::declare(__rt::read(#name), #text);));
            }
        }
        let before = self.changed.len();
        let outlives = mem::replace(&mut self.outlives, true);
        let ClosureParts { declared, mut body, .. } = self.closure_parts(closure);
        self.outlives = outlives;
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

/// A call that has no `return`, and so needs no label.
fn straight_call(span: Span, prologue: TokenStream, body: TokenStream) -> TokenStream {
    let start = at(span);
    quote_spanned!(generated(span)=> { __rt::enter(); #start #prologue (#body, __rt::leave()).0 })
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
