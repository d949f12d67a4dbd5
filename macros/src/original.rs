//! The user's code as plain Rust, which rustc checks for mutability, borrows and exhaustiveness.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{
    Attribute, Expr, Item, parse_quote,
    visit_mut::{self, VisitMut},
};

pub(crate) fn is_unroll(attribute: &Attribute) -> bool {
    attribute.path().is_ident("unroll")
}

/// Indexing by a counter is how an unrolled loop keeps an array in registers.
pub(crate) fn allowed_lints() -> TokenStream {
    quote!(#[allow(clippy::needless_range_loop, clippy::manual_memcpy)])
}

/// Removes `#[unroll]`, which Rust does not know.
pub(crate) struct StripUnroll;

impl VisitMut for StripUnroll {
    fn visit_item_mut(&mut self, _: &mut Item) {}

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        visit_mut::visit_expr_mut(self, expr);
        let attributes = match expr {
            Expr::ForLoop(each) => &mut each.attrs,
            Expr::While(each) => &mut each.attrs,
            Expr::Loop(each) => &mut each.attrs,
            _ => return,
        };
        let factor =
            attributes.iter().find(|a| is_unroll(a)).and_then(|a| a.parse_args::<Expr>().ok());
        attributes.retain(|attribute| !is_unroll(attribute));
        if let Some(factor) = factor {
            *expr = parse_quote!({ let _: usize = #factor; #expr });
        }
    }
}
