//! The macros of `std` that work in a kernel.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::{
    Expr, ExprLit, Ident, Lit, Macro, Pat, Result, Token, parse::ParseStream,
    punctuated::Punctuated, spanned::Spanned,
};

use super::{
    Twin, bare, generated, nothing,
    print::{Formatted, captured_names},
    refuse, then_at,
};
use crate::reject;

impl Twin {
    pub(super) fn macro_call(&mut self, call: &Macro) -> TokenStream {
        let name = call.path.segments.last().map(|last| last.ident.to_string()).unwrap_or_default();
        let span = generated(call.path.span());
        let mut tokens = call.tokens.clone();
        let given = arguments(call).unwrap_or_default();
        let format =
            given.iter().position(|argument| message(Some(argument)).is_some()).unwrap_or(0);
        tokens.extend(captured_names(&given[format..]).iter().map(ToTokens::to_token_stream));
        let variables = self.locals_in(tokens);
        if let Some(captures) = &mut self.captures {
            captures.in_macros.insert(call, variables);
        }
        let rewritten = self.detached(|twin| match name.as_str() {
            "assert" | "assert_eq" | "assert_ne" => twin.assertion(call, &name),
            "debug_assert" | "debug_assert_eq" | "debug_assert_ne" => {
                let check = twin.assertion(call, &name["debug_".len()..])?;
                Ok(quote_spanned!(span=> if ::core::cfg!(debug_assertions) { #check } else { __rt::unit() }))
            }
            "panic" | "unreachable" | "todo" | "unimplemented" => {
                let (fails, nothing) = (twin.failure(span, &arguments(call)?, format!("`{name}!` was reached"), None), nothing(span));
                Ok(quote_spanned!(span=> { #fails; __rt::exit(); #nothing }))
            }
            "matches" => twin.matches(call),
            "cfg" => Ok(quote_spanned!(span=> __rt::lit(#call))),
            "print" => Ok(twin.print(span, &arguments(call)?, "")),
            "println" => Ok(twin.print(span, &arguments(call)?, "\n")),
            "eprint" | "eprintln" | "dbg" => Ok(refuse(&call.path, "a kernel prints only with `print!` and `println!`")),
            "vec" => Ok(refuse(&call.path, "a kernel cannot allocate; use an array such as `[0; 16]`, or take a `&mut [T]`")),
            "op" => Ok(refuse(&call.path, "closures in device code already have the whole language; remove `op!`")),
            _ => Ok(refuse(&call.path, "a kernel cannot see inside this macro; write a `#[device_fn]`")),
        });
        rewritten.unwrap_or_else(syn::Error::into_compile_error)
    }

    /// Rewrites syntax that was parsed on the side, whose addresses mean nothing once it is gone.
    pub(super) fn detached<R>(&mut self, rewrite: impl FnOnce(&mut Self) -> R) -> R {
        let captures = self.captures.clone();
        let result = rewrite(self);
        self.captures = captures;
        result
    }

    fn assertion(&mut self, call: &Macro, name: &str) -> Result<TokenStream> {
        let (arguments, span) = (arguments(call)?, generated(call.path.span()));
        let sides = [(); 2].map(|()| self.temporary("side", span));
        let (bound, condition, source, rest) = match (name, &arguments[..]) {
            ("assert", [condition, rest @ ..]) => {
                (None, self.value(condition), source_of(condition), rest)
            }
            (_, [left, right, rest @ ..]) => {
                let (compare, sign) = if name == "assert_eq" {
                    (quote!(device_fn_eq), "==")
                } else {
                    (quote!(device_fn_ne), "!=")
                };
                let source = format!("{} {sign} {}", source_of(left), source_of(right));
                let (values, [left, right]) = ([self.value(left), self.value(right)], &sides);
                let bound = quote!(#(let #sides = __rt::self_by_value(#values);)*);
                (
                    Some(bound),
                    quote_spanned!(span=> __rt::DevicePartialEq::#compare(#left, #right)),
                    source,
                    rest,
                )
            }
            _ => return reject(call, "this assertion lacks an argument"),
        };
        if bound.is_none() && message(rest.first()).is_none_or(|text| !text.contains(['{', '}'])) {
            let (condition, text) =
                (then_at(condition, span), message(rest.first()).unwrap_or(source));
            return Ok(quote_spanned!(span=> __rt::assert(#condition, #text)));
        }
        // As in Rust, the message's arguments are evaluated only if the assertion fails.
        let fails = self.failure(span, rest, source, bound.is_some().then_some(&sides));
        let (condition, passed) = (then_at(condition, span), self.temporary("passed", span));
        Ok(quote_spanned! {span=> {
            #bound
            let #passed = __rt::label();
            if #passed.unless(__rt::DeviceNot::device_fn_not(#condition)) {
                #fails;
            }
            #passed.arrive()
        }})
    }

    /// A fault with the message that is `given`, or else the `usual` one, and the two sides of a comparison.
    fn failure(
        &mut self,
        span: Span,
        given: &[Expr],
        usual: String,
        sides: Option<&[Ident; 2]>,
    ) -> TokenStream {
        let written = message(given.first());
        let shown = |it| quote_spanned!(span=> __rt::Argument(#it).shown());
        let Formatted { mut values, mut pattern, mut text } =
            self.formatted(span, if written.is_some() { given } else { &[] }, shown);
        if written.is_none() {
            text = quote!(::std::string::String::from(#usual));
        }
        let written = written.unwrap_or(usual);
        if let Some([left, right]) = sides {
            values = quote_spanned!(span=> __rt::and(#left, __rt::and(#right, #values)));
            pattern = quote!((#left, (#right, #pattern)));
            text = quote!(
                ::std::format!("{} (left: {}, right: {})", #text, __rt::Side(#left), __rt::Side(#right))
            );
        }
        let values = then_at(values, span);
        quote_spanned!(span=> __rt::fail(#values, #written, |#pattern| #text))
    }

    fn matches(&mut self, call: &Macro) -> Result<TokenStream> {
        let (value, pattern, guard) = call.parse_body_with(|input: ParseStream<'_>| {
            let value: Expr = input.parse()?;
            input.parse::<Token![,]>()?;
            let pattern = Pat::parse_multi_with_leading_vert(input)?;
            let guard =
                input.parse::<Option<Token![if]>>()?.map(|_| input.parse::<Expr>()).transpose()?;
            input.parse::<Option<Token![,]>>()?;
            Ok((value, pattern, guard))
        })?;
        let value = self.scrutinee(&value, &pattern);
        let steps = self.scoped(|twin| {
            let mut steps = twin.test(&pattern, value);
            steps.extend(guard.iter().flat_map(|guard| twin.condition(guard)));
            steps
        });
        Ok(self.choose(call.path.span(), &steps, quote!(__rt::lit(true)), quote!(__rt::lit(false))))
    }
}

fn arguments(call: &Macro) -> Result<Vec<Expr>> {
    Ok(call.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated)?.into_iter().collect())
}

/// A message as it is written.
fn message(format: Option<&Expr>) -> Option<String> {
    match bare(format?) {
        Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) => Some(text.value()),
        _ => None,
    }
}

fn source_of(expr: &Expr) -> String {
    // rustc's own printer spaces the tokens as the user did only for a stream that it parsed.
    let text = expr.to_token_stream().to_string();
    [(" (", "("), (" [", "["), (" . ", "."), (" :: ", "::"), ("! ", "!")]
        .iter()
        .fold(text, |text, (spaced, tight)| text.replace(spaced, tight))
}
