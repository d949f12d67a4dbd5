//! The invisible parentheses around a `macro_rules!` argument.
//!
//! rustc ignores them in what a procedural macro gives back, so `$x * 2` would lose its meaning
//! for `$x = 1 + 1`. Without them in the tree, syn prints real ones wherever they are needed.

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use syn::{
    Expr, Macro,
    visit_mut::{self, VisitMut},
};

pub(crate) struct Ungroup;

impl VisitMut for Ungroup {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        while let Expr::Group(group) = expr {
            *expr = std::mem::replace(&mut *group.expr, Expr::PLACEHOLDER);
        }
        visit_mut::visit_expr_mut(self, expr);
    }

    fn visit_macro_mut(&mut self, call: &mut Macro) {
        call.tokens = parenthesize(std::mem::take(&mut call.tokens));
    }
}

/// A macro's arguments have no tree, so each operation among them gets parentheses.
fn parenthesize(tokens: TokenStream) -> TokenStream {
    let tokens = tokens.into_iter().map(|token| {
        let TokenTree::Group(group) = token else { return token };
        let is_operation = group.delimiter() == Delimiter::None
            && matches!(
                syn::parse2(group.stream()),
                Ok(Expr::Binary(_) | Expr::Cast(_) | Expr::Range(_) | Expr::Unary(_))
            );
        let delimiter = if is_operation { Delimiter::Parenthesis } else { group.delimiter() };
        let mut copy = Group::new(delimiter, parenthesize(group.stream()));
        copy.set_span(group.span());
        copy.into()
    });
    tokens.collect()
}
