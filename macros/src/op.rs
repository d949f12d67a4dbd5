//! `op!`: a closure's twin, with its original inside for rustc to check.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::{
    Error, Expr, ExprClosure, FieldValue, Item, Macro, Result, Stmt, parse_quote,
    spanned::Spanned,
    visit_mut::{self, VisitMut},
};

use crate::{
    groups::Ungroup,
    original::{self, StripUnroll},
    twin::{self, Captures, Twin, generated},
};

pub(crate) fn expand(tokens: TokenStream) -> Result<TokenStream> {
    let span = tokens.span();
    if let Ok(path) = syn::parse2(tokens.clone()) {
        let mut twin = Twin::default();
        let function = twin.function(&path);
        let preamble = twin.preamble();
        return Ok(quote!({ #preamble #function }));
    }
    let mut closure: Box<ExprClosure> = syn::parse2(tokens).map_err(|error| {
        let mut advice = Error::new(
            span,
            "`op!` takes a closure, as in `op!(|x| x > 1)`, or the name of a `#[device_fn]`",
        );
        advice.combine(error);
        advice
    })?;
    Ungroup.visit_expr_closure_mut(&mut closure);
    let mut twin = Twin::capturing();
    let traced = twin.closure_parts(&closure);
    let (preamble, captured) = (twin.preamble(), twin.captured.clone());
    let (sites, callees): (Vec<_>, Vec<_>) = twin.host_calls.drain(..).unzip();
    let numbers = 0..sites.len() as u32;

    // The body is changed in place, because captures are known by their addresses.
    Ghosts(twin.into_captures()).visit_expr_mut(&mut closure.body);
    StripUnroll.visit_expr_mut(&mut closure.body);
    let ExprClosure { inputs, output, body, capture, .. } = &*closure;
    let (patterns, names, declared, traced) =
        (inputs.iter(), &traced.names, &traced.declared, &traced.body);
    let (original_lints, twin_lints) = (original::allowed_lints(), twin::allowed_lints());
    let ghosts = quote!(#(let #patterns = __rt::ghost(#names);)*);
    Ok(quote_spanned! {generated(span)=>
        #capture |#(#declared),*| {
            #preamble
            #original_lints
            #[allow(unused_braces)]
            let _ = || #output { #ghosts #body };
            #twin_lints
            let __body = __rt::Body::begin(&|| (), &[#(__rt::input(#names),)* #(__rt::input(#captured)),*]);
            #(let #sites = __rt::CallSite::new(#numbers);)*
            #twin_lints
            let result = if __body.runs {
                #traced
            } else {
                #(__rt::HostCall::skim(&#callees, #sites);)*
                __body.skipped()
            };
            __body.end(result)
        }
    })
}

/// Gives each captured value the type that it has on the device.
struct Ghosts(Captures);

impl Ghosts {
    /// The twin has parsed and checked a macro's arguments, so what matters here is its type, and
    /// that the variables in it count as used.
    fn stand_in(&self, call: &Macro) -> Expr {
        let used = self.0.in_macros.get(&std::ptr::from_ref(call)).into_iter().flatten();
        let value = match call.path.segments.last().map(|name| name.ident.to_string()).as_deref() {
            Some("matches" | "cfg") => quote!(::core::convert::identity(true)),
            Some(name) if name.contains("assert") || name.contains("print") => quote!(),
            _ => quote!(::core::unreachable!()),
        };
        parse_quote!({ #(let _ = &#used;)* #value })
    }
}

impl VisitMut for Ghosts {
    fn visit_item_mut(&mut self, _: &mut Item) {}

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        match expr {
            _ if self.0.values.contains(&std::ptr::from_ref(expr)) => {
                *expr =
                    Expr::Verbatim(quote_spanned!(generated(expr.span())=> __rt::original(&#expr)));
            }
            Expr::Call(call) if self.0.values.contains(&std::ptr::from_ref(&*call.func)) => {
                call.args.iter_mut().for_each(|argument| self.visit_expr_mut(argument));
                let (closure, arguments) = (&call.func, call.args.iter());
                *expr = Expr::Verbatim(quote!(__rt::original_call(&#closure, (#(#arguments,)*))));
            }
            Expr::Macro(call) => *expr = self.stand_in(&call.mac),
            _ => visit_mut::visit_expr_mut(self, expr),
        }
    }

    fn visit_stmt_mut(&mut self, statement: &mut Stmt) {
        match statement {
            Stmt::Macro(call) => *statement = Stmt::Expr(self.stand_in(&call.mac), call.semi_token),
            _ => visit_mut::visit_stmt_mut(self, statement),
        }
    }

    fn visit_field_value_mut(&mut self, field: &mut FieldValue) {
        if self.0.values.contains(&std::ptr::from_ref(&field.expr)) {
            field.colon_token.get_or_insert_default();
        }
        visit_mut::visit_field_value_mut(self, field);
    }
}
