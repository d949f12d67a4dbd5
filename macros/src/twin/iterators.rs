//! Refuses the methods of `Iterator` that have no twin. For these rustc's own error would blame
//! the trait, and give no advice.

use syn::{Expr, ExprMethodCall, Ident};

use super::bare;

/// These need the position of each item, which a closure's items do not have.
const POSITIONAL: &str = "cloned copied enumerate into_iter rev skip step_by take zip";
const LAZY: &str = "filter map";
const CONSUMERS: &str = "all any clone contains count fold for_each product sum";

fn is_among(name: &Ident, list: &str) -> bool {
    list.split(' ').any(|known| name == known)
}

/// For an expression that is plainly an iterator, whether its items went through a closure.
fn is_mapped(expr: &Expr) -> Option<bool> {
    match bare(expr) {
        Expr::Range(_) => Some(false),
        Expr::MethodCall(call) if is_among(&call.method, "iter iter_mut") => Some(false),
        Expr::MethodCall(call) if is_among(&call.method, POSITIONAL) => is_mapped(&call.receiver),
        Expr::MethodCall(call) if is_among(&call.method, LAZY) => {
            is_mapped(&call.receiver).map(|_| true)
        }
        _ => None,
    }
}

/// What to write instead, if this is such a call.
pub(super) fn refusal(call: &ExprMethodCall) -> Option<&'static str> {
    let mapped = is_mapped(&call.receiver)?;
    if is_among(&call.method, POSITIONAL) {
        mapped.then_some(
            "in a kernel this goes before `map` and `filter`; move it, or write a `for` loop",
        )
    } else if is_among(&call.method, LAZY) || is_among(&call.method, CONSUMERS) {
        None
    } else {
        Some("a kernel's iterators do not have this method; use `fold`, or write a `for` loop")
    }
}
