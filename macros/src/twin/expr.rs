//! Values, places, operators and assignments.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::{
    BinOp, Expr, ExprBinary, ExprCast, ExprIndex, ExprLit, ExprPath, ExprRange, ExprStruct,
    ExprUnary, Lit, RangeLimits, UnOp, spanned::Spanned,
};

use super::{
    Local, Twin, at, bare, generated, is_capitalized, name_of,
    records::{field, lifted, lifted_from},
    refuse, root_of, then_at, this,
};

impl Twin {
    /// An expression whose value is wanted.
    pub(super) fn value(&mut self, expr: &Expr) -> TokenStream {
        let span = generated(expr.span());
        if let Some(captured) = self.captured(expr) {
            return captured;
        }
        match expr {
            Expr::Paren(inner) => self.value(&inner.expr),
            Expr::Group(inner) => self.value(&inner.expr),
            _ if is_number(expr) => quote_spanned!(span=> __rt::lit(#expr)),
            Expr::Lit(ExprLit { lit: Lit::ByteStr(_), .. }) => {
                quote_spanned!(span=> __rt::Lift::lift(&#expr))
            }
            Expr::Lit(_) => refuse(
                expr,
                "a kernel has no strings or `char`; use an enum, or bytes such as `b'a'` and `b\"abc\"`",
            ),
            Expr::Const(_) => quote_spanned!(span=> __rt::Path(#expr).lift()),
            Expr::Path(path) => match name_of(expr).and_then(|name| self.local(name)) {
                Some(Local::Variable) => self.read(expr),
                _ => self.path(path),
            },
            Expr::Field(_) | Expr::Index(_) => self.read(expr),
            Expr::Unary(unary) => self.unary(unary, expr),
            Expr::Binary(binary) => self.binary(binary),
            Expr::Cast(cast) => self.cast(cast),
            Expr::Assign(assign) => {
                let value = self.value(&assign.right);
                self.assign(&assign.left, value)
            }
            Expr::Reference(reference) if self.is_closure(expr) => {
                let (closure, mutability) = (self.value(&reference.expr), &reference.mutability);
                quote_spanned!(span=> &#mutability #closure)
            }
            Expr::Reference(reference) => match (
                self.place_for(&reference.expr, reference.mutability.is_some()),
                reference.mutability,
            ) {
                (place, Some(_)) => {
                    self.note_change(&reference.expr);
                    quote_spanned!(span=> __rt::borrow_mut(#place))
                }
                (place, None) => quote_spanned!(span=> __rt::borrow(#place)),
            },
            Expr::Range(range) => self.range(range),
            Expr::Tuple(tuple) => {
                let fields = tuple.elems.iter().enumerate().map(|(i, field)| (i.into(), field));
                self.record(span, None, fields.collect(), None)
            }
            Expr::Struct(ExprStruct { path, fields, rest, .. }) => {
                let fields = fields.iter().map(|field| (field.member.clone(), &field.expr));
                self.record(span, Some(path), fields.collect(), rest.as_deref())
            }
            Expr::Array(array) => {
                let items: Vec<_> = array.elems.iter().map(|item| self.value(item)).collect();
                quote_spanned!(span=> __rt::array([#(#items),*]))
            }
            Expr::Repeat(repeat) => {
                let (item, len) = (self.value(&repeat.expr), &repeat.len);
                quote_spanned!(span=> __rt::repeat(#item, [(); #len]))
            }
            Expr::Call(call) => self.call(call),
            Expr::MethodCall(call) => self.method_call(call),
            Expr::Macro(call) => self.macro_call(&call.mac),
            Expr::Closure(closure) => self.closure(closure),
            Expr::Block(block) => self.labelled_block(block),
            Expr::Unsafe(block) => {
                let (keyword, block) = (block.unsafe_token, self.block(&block.block));
                quote!(#keyword { #block })
            }
            Expr::If(choice) => self.if_else(choice),
            Expr::Match(choice) => self.match_arms(choice),
            Expr::ForLoop(each) => self.for_loop(each),
            Expr::While(each) => self.while_loop(each),
            Expr::Loop(each) => self.endless_loop(each),
            Expr::Break(jump) => self.break_out(jump),
            Expr::Continue(jump) => self.continue_on(jump),
            Expr::Return(jump) => self.early_return(jump),
            Expr::Try(attempt) => self.question_mark(attempt),
            Expr::RawAddr(_) => {
                refuse(expr, "a kernel has no raw pointers; use a slice and an index")
            }
            _ => refuse(
                expr,
                "the kernel language does not have this; compute it on the host and pass the value in",
            ),
        }
    }

    /// An expression that may name storage, which is not read yet.
    pub(super) fn place(&mut self, expr: &Expr) -> TokenStream {
        self.place_for(expr, false)
    }

    pub(super) fn place_for(&mut self, expr: &Expr, writing: bool) -> TokenStream {
        if let Some(captured) = self.captured(expr) {
            return captured;
        }
        let span = expr.span();
        match expr {
            Expr::Paren(inner) => self.place_for(&inner.expr, writing),
            Expr::Group(inner) => self.place_for(&inner.expr, writing),
            Expr::Path(path) => self.path(path),
            Expr::Field(access) => {
                field(then_at(self.place_for(&access.base, writing), span), None, &access.member)
            }
            Expr::Index(index) => self.index(index, writing),
            Expr::Unary(ExprUnary { op: UnOp::Deref(_), expr, .. }) => {
                let reference = then_at(self.place_for(expr, writing), span);
                quote_spanned!(generated(span)=> __rt::deref(#reference))
            }
            _ => self.value(expr),
        }
    }

    fn read(&mut self, expr: &Expr) -> TokenStream {
        let place = self.place(expr);
        quote_spanned!(generated(expr.span())=> __rt::read(#place))
    }

    fn path(&mut self, path: &ExprPath) -> TokenStream {
        match path.path.get_ident().filter(|_| path.qself.is_none()) {
            Some(name) if name == "self" => this().into_token_stream(),
            Some(name) if self.is_iterator(name) => quote!(::core::clone::Clone::clone(&#name)),
            Some(name) if self.local(name).is_some() => name.to_token_stream(),
            Some(name) if self.captures.is_some() => lifted_from(
                path,
                quote_spanned!(generated(name.span())=> __rt::constant_name(|| #name)),
            ),
            _ => lifted(path),
        }
    }

    pub(super) fn is_iterator(&self, name: &syn::Ident) -> bool {
        self.iterators.contains(name) && self.local(name).is_some_and(|kind| kind != Local::Closure)
    }

    /// Whether this is a variable of the host's, or a field of one, inside an `op!`.
    fn is_captured(&self, expr: &Expr) -> bool {
        match bare(expr) {
            _ if self.captures.is_none() => false,
            Expr::Field(access) => self.is_captured(&access.base),
            _ => name_of(expr)
                .is_some_and(|name| self.local(name).is_none() && !is_capitalized(name)),
        }
    }

    fn captured(&mut self, expr: &Expr) -> Option<TokenStream> {
        if !self.is_captured(expr) {
            return None;
        }
        self.captures.as_mut()?.values.insert(expr);
        let name = expr.to_token_stream().to_string().replace(' ', "");
        let capture =
            quote_spanned!(generated(expr.span())=> __rt::Capture::capture(&#expr, #name));
        if self.captured.iter().all(|known| known.to_string() != capture.to_string()) {
            self.captured.push(capture.clone());
        }
        Some(capture)
    }

    fn index(&mut self, index: &ExprIndex, writing: bool) -> TokenStream {
        let (sequence, span) = (self.place_for(&index.expr, writing), index.span());
        let Expr::Range(range) = bare(&index.index) else {
            let position = then_at(self.value(&index.index), span);
            return match writing {
                true => {
                    quote_spanned!(generated(span)=> __rt::DeviceIndexMut::place_mut((#sequence,).0, (#position,).0))
                }
                false => {
                    quote_spanned!(generated(span)=> __rt::DeviceIndex::place((#sequence,).0, (#position,).0))
                }
            };
        };
        let start = range.start.as_ref().map(|start| self.value(start));
        let end = range.end.as_ref().map(|end| match (self.value(end), range.limits) {
            (last, RangeLimits::Closed(_)) => quote!(__rt::past(#last)),
            (end, RangeLimits::HalfOpen(_)) => end,
        });
        let (start, end) = (optional(start), then_at(optional(end), span));
        quote_spanned!(generated(span)=> __rt::slice(#sequence, #start, #end))
    }

    fn range(&mut self, range: &ExprRange) -> TokenStream {
        let span = generated(range.span());
        let [start, end] =
            [&range.start, &range.end].map(|bound| bound.as_ref().map(|bound| self.value(bound)));
        let least = || quote_spanned!(span=> __rt::least());
        match (start.unwrap_or_else(least), end, range.limits) {
            (start, Some(end), RangeLimits::HalfOpen(_)) => {
                quote_spanned!(span=> __rt::range(#start, #end))
            }
            (start, Some(end), _) => quote_spanned!(span=> __rt::range_inclusive(#start, #end)),
            (start, None, _) => quote_spanned!(span=> __rt::range_from(#start)),
        }
    }

    fn unary(&mut self, unary: &ExprUnary, whole: &Expr) -> TokenStream {
        let span = generated(unary.op.span());
        let function = match unary.op {
            UnOp::Not(_) => quote_spanned!(span=> __rt::DeviceNot::device_fn_not),
            UnOp::Neg(_) => quote_spanned!(span=> __rt::DeviceNeg::device_fn_neg),
            _ => return self.read(whole),
        };
        let operand = self.value(&unary.expr);
        quote_spanned!(span=> #function((#operand,).0))
    }

    fn cast(&mut self, cast: &ExprCast) -> TokenStream {
        let (span, ty) = (generated(cast.as_token.span), &cast.ty);
        // Rust types a literal by the cast around it, and an enum's variant exists only on the host.
        let is_constant = match bare(&cast.expr) {
            Expr::Path(path) => path.path.segments.len() > 1,
            other => is_literal(other),
        };
        if is_constant {
            return quote_spanned!(span=> __rt::lit(#cast));
        }
        let value = self.value(&cast.expr);
        quote_spanned!(span=> __rt::cast::<_, #ty>(#value))
    }

    fn binary(&mut self, binary: &ExprBinary) -> TokenStream {
        let ExprBinary { left, op, right, .. } = binary;
        let Some((name, method, assigns)) = operator(op) else { return self.short_circuit(binary) };
        let span = generated(op.span());
        if !assigns {
            let (left, mut right) = (self.value(left), self.value(right));
            if matches!(op, BinOp::Div(_) | BinOp::Rem(_)) {
                right = then_at(right, op.span());
            }
            let function = twin_operator(name, method, span);
            // With the operator's span on the operand, rustc reports a missing `impl` only once.
            return quote_spanned!(span=> #function((#left,).0, #right));
        }
        let function = twin_operator(&format!("{name}Assign"), &format!("{method}_assign"), span);
        let (value, place) = (self.temporary("value", span), self.temporary("place", span));
        let (right, target, here) = (self.value(right), self.target(left), at(left.span()));
        quote_spanned! {span=> {
            let #value = #right;
            let #place = #target;
            #here
            #function(#place, #value)
        }}
    }

    /// A place that is written.
    fn target(&mut self, expr: &Expr) -> TokenStream {
        let place = self.place_for(expr, true);
        self.note_change(expr);
        match self.is_captured(root_of(expr)) {
            true => refuse(
                expr,
                "`op!` only reads what it captures; return the value, or write a `#[kernel]`",
            ),
            false => place,
        }
    }

    fn assign(&mut self, target: &Expr, value: TokenStream) -> TokenStream {
        let span = generated(target.span());
        let whole = self.temporary("whole", span);
        let parts: Vec<_> = match bare(target) {
            Expr::Infer(_) => Vec::new(),
            Expr::Tuple(tuple) => (tuple.elems.iter().enumerate())
                .map(|(i, part)| self.assign(part, field(whole.to_token_stream(), None, &i.into())))
                .collect(),
            Expr::Array(array) => (array.elems.iter().enumerate())
                .map(|(i, part)| self.assign(part, quote!(__rt::index(#whole, __rt::lit(#i)))))
                .collect(),
            Expr::Struct(_) | Expr::Call(_) | Expr::Range(_) => {
                return refuse(
                    target,
                    "a kernel cannot assign to this pattern; take the value apart with `let`",
                );
            }
            _ => {
                let place = self.target(target);
                return quote_spanned!(span=> __rt::assign(#value, #place));
            }
        };
        quote_spanned!(span=> { let #whole = #value; #(#parts;)* __rt::unit() })
    }
}

pub(super) fn optional(value: Option<TokenStream>) -> TokenStream {
    match value {
        Some(value) => quote!(::core::option::Option::Some(#value)),
        None => quote!(::core::option::Option::None),
    }
}

fn is_literal(expr: &Expr) -> bool {
    match bare(expr) {
        Expr::Unary(ExprUnary { op: UnOp::Neg(_) | UnOp::Not(_), expr, .. }) => is_literal(expr),
        Expr::Block(inner) => {
            matches!(&inner.block.stmts[..], [syn::Stmt::Expr(only, None)] if is_literal(only))
        }
        other => matches!(other, Expr::Lit(_)),
    }
}

/// A negative literal stays whole, because `128i8` alone is out of range.
fn is_number(expr: &Expr) -> bool {
    match bare(expr) {
        Expr::Unary(ExprUnary { op: UnOp::Neg(_), expr, .. }) => matches!(bare(expr), Expr::Lit(_)),
        Expr::Lit(literal) => {
            matches!(literal.lit, Lit::Int(_) | Lit::Float(_) | Lit::Bool(_) | Lit::Byte(_))
        }
        _ => false,
    }
}

/// The twin of a method of a trait of `std`.
pub(super) fn twin_operator(name: &str, method: &str, span: proc_macro2::Span) -> TokenStream {
    let (name, method) = (
        format_ident!("Device{name}", span = span),
        format_ident!("device_fn_{method}", span = span),
    );
    quote_spanned!(span=> __rt::#name::#method)
}

/// The trait and the method for an operator, and whether it assigns. `&&` and `||` have none.
fn operator(op: &BinOp) -> Option<(&'static str, &'static str, bool)> {
    macro_rules! table {
        ($($plain:ident $assigning:ident $name:literal),*; $($test:ident $trait:literal $method:literal),*) => {
            match op {
                $(BinOp::$plain(_) => Some((stringify!($plain), $name, false)),)*
                $(BinOp::$assigning(_) => Some((stringify!($plain), $name, true)),)*
                $(BinOp::$test(_) => Some(($trait, $method, false)),)*
                _ => None,
            }
        };
    }
    table!(
        Add AddAssign "add", Sub SubAssign "sub", Mul MulAssign "mul", Div DivAssign "div",
        Rem RemAssign "rem", BitAnd BitAndAssign "bitand", BitOr BitOrAssign "bitor",
        BitXor BitXorAssign "bitxor", Shl ShlAssign "shl", Shr ShrAssign "shr";
        Eq "PartialEq" "eq", Ne "PartialEq" "ne", Lt "PartialOrd" "lt", Le "PartialOrd" "le",
        Gt "PartialOrd" "gt", Ge "PartialOrd" "ge"
    )
}
