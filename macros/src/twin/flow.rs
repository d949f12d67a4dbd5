//! Blocks, branches and loops.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::{
    Attribute, BinOp, Block, Expr, ExprBinary, ExprBlock, ExprBreak, ExprContinue, ExprForLoop,
    ExprIf, ExprLoop, ExprMatch, ExprWhile, Ident, Label, Lifetime, Meta, Pat, Stmt,
    spanned::Spanned,
};

use super::{
    Twin, at, bare, generated, nothing,
    patterns::{Step, guarded, has_ref, untested},
    refuse, then_at,
};
use crate::original::is_unroll;

/// What `break` can leave.
pub(super) struct Target {
    name: Option<Lifetime>,
    exit: Ident,
    /// Where `continue` goes, in a loop.
    again: Option<Ident>,
}

impl Twin {
    pub(super) fn block(&mut self, block: &Block) -> TokenStream {
        self.scoped(|twin| {
            let (mut statements, mut tail) = (TokenStream::new(), None);
            for statement in &block.stmts {
                statements.extend(tail.take().map(|earlier| quote!(let _ = #earlier;)));
                if !matches!(statement, Stmt::Item(_)) {
                    statements.extend(at(statement.span()));
                }
                let (value, semicolon) = match statement {
                    Stmt::Item(item) => {
                        item.to_tokens(&mut statements);
                        continue;
                    }
                    Stmt::Local(local) => {
                        statements.extend(twin.let_statement(local));
                        continue;
                    }
                    Stmt::Expr(expr, semicolon) => (twin.value(expr), semicolon),
                    Stmt::Macro(call) => (twin.macro_call(&call.mac), &call.semi_token),
                };
                match semicolon {
                    Some(_) => statements.extend(quote!(let _ = #value;)),
                    None => tail = Some(value),
                }
            }
            let span = block.brace_token.span.join();
            let tail = tail.unwrap_or_else(|| nothing(span));
            quote_spanned!(generated(span)=> { #statements #tail })
        })
    }

    fn let_statement(&mut self, local: &syn::Local) -> TokenStream {
        let span = generated(local.let_token.span);
        let Some(init) = &local.init else { return self.declare_unset(&local.pat) };
        // A traced tuple cannot hold closures.
        if let (Pat::Tuple(patterns), Expr::Tuple(values)) = (&local.pat, bare(&init.expr))
            && values.elems.iter().any(|value| self.is_closure(value))
        {
            let closures = Vec::from_iter(values.elems.iter().map(|value| self.is_closure(value)));
            let names = Vec::from_iter(closures.iter().map(|_| self.temporary("part", span)));
            let values = Vec::from_iter(values.elems.iter().map(|value| self.value(value)));
            let parts = patterns.elems.iter().zip(&names).zip(closures);
            let bindings = parts.map(|((pattern, name), is_closure)| match is_closure {
                true => self.bind_closure(pattern, name.to_token_stream()),
                false => self.bind(pattern, name.to_token_stream()),
            });
            return quote_spanned!(span=> #(let #names = #values;)* #(#bindings)*);
        }
        let is_closure = self.is_closure(&init.expr);
        let mut value = self.scrutinee(&init.expr, &local.pat);
        if is_closure {
            return self.bind_closure(&local.pat, value);
        }
        let (pattern, ty) = match &local.pat {
            Pat::Type(typed) => (&*typed.pat, Some(&*typed.ty)),
            other => (other, None),
        };
        if let (Pat::Ident(binding), Expr::MethodCall(_) | Expr::Call(_)) =
            (pattern, bare(&init.expr))
        {
            self.iterators.push(binding.ident.clone());
        }
        if let (Pat::Ident(binding), Expr::MethodCall(_)) = (pattern, bare(&init.expr)) {
            let name = binding.ident.to_string();
            value = quote_spanned!(span=> __rt::named(#value, #name));
        }
        let Some((_, otherwise)) = &init.diverge else {
            return match ty {
                Some(ty) => self.bind_typed(pattern, ty, value),
                None => self.bind(pattern, value),
            };
        };
        let [whole, fits, misfit] =
            ["whole", "fits", "misfit"].map(|role| self.temporary(role, span));
        let otherwise = self.value(otherwise);
        let steps = self.test(&local.pat, whole.to_token_stream());
        let (test, bindings) =
            (guarded(&steps, &misfit, quote!(#fits.jump(__rt::unit());)), untested(&steps));
        quote_spanned! {span=>
            let #whole = #value;
            let (#fits, #misfit) = (__rt::label::<()>(), __rt::label::<()>());
            #test
            if #misfit.reached() { let _ = #otherwise; }
            #fits.arrive();
            #bindings
        }
    }

    /// The steps of a condition, whose `let`s stay in scope.
    pub(super) fn condition(&mut self, expr: &Expr) -> Vec<Step> {
        match bare(expr) {
            Expr::Binary(ExprBinary { left, op: BinOp::And(_), right, .. }) => {
                let mut steps = self.condition(left);
                steps.extend(self.condition(right));
                steps
            }
            Expr::Let(binding) => {
                let value = self.scrutinee(&binding.expr, &binding.pat);
                self.test(&binding.pat, value)
            }
            _ => vec![Step::Test(then_at(self.value(expr), expr.span()))],
        }
    }

    /// `if steps { yes } else { no }`, as a value.
    pub(super) fn choose(
        &mut self,
        span: Span,
        steps: &[Step],
        yes: TokenStream,
        no: TokenStream,
    ) -> TokenStream {
        let [done, otherwise] = ["done", "otherwise"].map(|role| self.temporary(role, span));
        let yes = guarded(steps, &otherwise, quote_spanned!(generated(span)=> #done.jump(#yes);));
        quote_spanned! {generated(span)=> {
            let (#done, #otherwise) = (__rt::label(), __rt::label::<()>());
            #yes
            if #otherwise.reached() { #done.jump(#no); }
            #done.arrive()
        }}
    }

    pub(super) fn short_circuit(&mut self, binary: &ExprBinary) -> TokenStream {
        let (steps, right) =
            self.scoped(|twin| (twin.condition(&binary.left), twin.value(&binary.right)));
        match binary.op {
            BinOp::And(_) => self.choose(binary.op.span(), &steps, right, quote!(__rt::lit(false))),
            _ => self.choose(binary.op.span(), &steps, quote!(__rt::lit(true)), right),
        }
    }

    pub(super) fn if_else(&mut self, choice: &ExprIf) -> TokenStream {
        let span = choice.if_token.span;
        let (steps, yes) =
            self.scoped(|twin| (twin.condition(&choice.cond), twin.block(&choice.then_branch)));
        if let Some((_, no)) = &choice.else_branch {
            let no = self.value(no);
            return self.choose(span, &steps, yes, no);
        }
        let done = self.temporary("done", span);
        let yes = guarded(&steps, &done, quote!(let _ = #yes;));
        quote_spanned!(generated(span)=> { let #done = __rt::label::<()>(); #yes #done.arrive() })
    }

    pub(super) fn match_arms(&mut self, choice: &ExprMatch) -> TokenStream {
        let span = generated(choice.match_token.span);
        let [whole, done, next] = ["whole", "done", "next"].map(|role| self.temporary(role, span));
        let by_place = choice.arms.iter().find(|arm| has_ref(&arm.pat));
        let value = match by_place {
            Some(arm) => self.scrutinee(&choice.expr, &arm.pat),
            None => self.value(&choice.expr),
        };
        // If a guard fails, Rust tries the next alternative, whose names may mean other parts.
        let cases = choice.arms.iter().enumerate().flat_map(|(position, arm)| {
            let patterns = match &arm.pat {
                Pat::Or(all) if arm.guard.is_some() => all.cases.iter().collect(),
                one => vec![one],
            };
            patterns.into_iter().map(move |pattern| (position, arm, pattern))
        });
        let mut arms = TokenStream::new();
        for (position, arm, pattern) in cases {
            let is_read = by_place.is_some() && !has_ref(pattern);
            let matched = if is_read { quote!(__rt::read(#whole)) } else { quote!(#whole) };
            arms.extend(self.scoped(|twin| {
                let mut steps = twin.test(pattern, matched);
                // rustc has checked that the arms are exhaustive, so the last needs no test.
                if position + 1 == choice.arms.len() && arm.guard.is_none() {
                    steps = vec![Step::Bind(untested(&steps))];
                }
                steps.extend(arm.guard.iter().flat_map(|guard| twin.condition(&guard.1)));
                let (here, body) = (at(arm.pat.span()), twin.value(&arm.body));
                let body = quote_spanned!(generated(arm.body.span())=> #done.jump(#body););
                let arm = guarded(&steps, &next, body);
                quote_spanned!(span=> if #next.reached() { #here #arm })
            }));
        }
        quote_spanned! {span=> {
            let #whole = #value;
            let (#done, #next) = (__rt::label(), __rt::label::<()>());
            #arms
            #done.arrive()
        }}
    }

    pub(super) fn labelled_block(&mut self, block: &ExprBlock) -> TokenStream {
        let Some(label) = &block.label else { return self.block(&block.block) };
        let exit = self.temporary("exit", label.span());
        let name = Some(label.name.clone());
        self.targets.push(Target { name, exit: exit.clone(), again: None });
        let body = self.block(&block.block);
        self.targets.pop();
        quote_spanned!(generated(label.span())=> { let #exit = __rt::label(); #exit.jump(#body); #exit.arrive() })
    }

    /// A loop. `head` gives the steps before the body, and `repeated` the code that traces a turn.
    fn repeat(
        &mut self,
        span: Span,
        label: Option<&Label>,
        head: impl FnOnce(&mut Self) -> Vec<Step>,
        body: &Block,
        repeated: impl FnOnce(TokenStream) -> TokenStream,
    ) -> TokenStream {
        let [exit, again] = ["exit", "again"].map(|role| self.temporary(role, span));
        let name = label.map(|label| label.name.clone());
        self.targets.push(Target { name, exit: exit.clone(), again: Some(again.clone()) });
        let (steps, body) = self.scoped(|twin| (head(twin), twin.block(body)));
        self.targets.pop();
        let (here, turn, nothing) =
            (at(span), guarded(&steps, &exit, quote!(let _ = #body;)), nothing(span));
        let turns = repeated(quote_spanned!(generated(span)=> { #turn #here #again.arrive(); }));
        quote_spanned! {generated(span)=> {
            let (#exit, #again) = (__rt::label(), __rt::label::<()>());
            #turns
            #exit.jump(#nothing);
            #exit.arrive()
        }}
    }

    pub(super) fn for_loop(&mut self, each: &ExprForLoop) -> TokenStream {
        let span = each.for_token.span;
        let copies = match each.attrs.iter().find(|attribute| is_unroll(attribute)) {
            None => quote!(__rt::Copies::One),
            Some(Attribute { meta: Meta::Path(_), .. }) => quote!(__rt::Copies::All),
            Some(attribute) => match attribute.parse_args::<Expr>() {
                Ok(factor) => {
                    let factor = self.detached(|twin| twin.value(&factor));
                    quote_spanned!(generated(attribute.span())=> __rt::Copies::Count(#factor))
                }
                Err(_) => {
                    refuse(attribute, "write `#[unroll]`, or `#[unroll(4)]` to unroll by a factor")
                }
            },
        };
        let items = then_at(self.value(&each.expr), span);
        let item = self.temporary("item", span);
        let head = |twin: &mut Self| vec![Step::Bind(twin.bind(&each.pat, item.to_token_stream()))];
        self.repeat(span, each.label.as_ref(), head, &each.body, |turn| {
quote_spanned!(generated(each.expr.span())=> __rt::for_each(#copies, #items, &mut |#item| #turn);)
})
    }

    pub(super) fn while_loop(&mut self, each: &ExprWhile) -> TokenStream {
        let ExprWhile { attrs, label, while_token, cond, body } = each;
        let head = |twin: &mut Self| twin.condition(cond);
        self.repeat(while_token.span, label.as_ref(), head, body, |turn| endless(attrs, turn))
    }

    pub(super) fn endless_loop(&mut self, each: &ExprLoop) -> TokenStream {
        let ExprLoop { attrs, label, loop_token, body } = each;
        self.repeat(
            loop_token.span,
            label.as_ref(),
            |_| Vec::new(),
            body,
            |turn| endless(attrs, turn),
        )
    }

    fn target_of(&self, name: Option<&Lifetime>) -> Option<&Target> {
        self.targets.iter().rev().find(|target| match name {
            Some(name) => target.name.as_ref() == Some(name),
            None => target.again.is_some(),
        })
    }

    pub(super) fn break_out(&mut self, jump: &ExprBreak) -> TokenStream {
        let value = self.value_or_unit(jump.expr.as_deref());
        let exit = self.target_of(jump.label.as_ref()).map(|target| &target.exit);
        jump_to(jump.break_token.span, exit, value)
    }

    pub(super) fn value_or_unit(&mut self, expr: Option<&Expr>) -> TokenStream {
        expr.map_or_else(|| quote!(__rt::unit()), |expr| self.value(expr))
    }

    pub(super) fn continue_on(&self, jump: &ExprContinue) -> TokenStream {
        let again = self.target_of(jump.label.as_ref()).and_then(|target| target.again.as_ref());
        jump_to(jump.continue_token.span, again, quote!(__rt::unit()))
    }
}

/// A jump with no label is an error in the original.
fn jump_to(span: Span, label: Option<&Ident>, value: TokenStream) -> TokenStream {
    let (jump, nothing) = (label.map(|label| quote!(#label.jump(#value);)), nothing(span));
    quote_spanned!(generated(span)=> { #jump #nothing })
}

fn endless(attributes: &[Attribute], turn: TokenStream) -> TokenStream {
    let turns = match attributes.iter().find(|attribute| is_unroll(attribute)) {
        Some(attribute) => {
            refuse(attribute, "only `for` can be unrolled; loop over a range, and `break` early")
        }
        None => quote!(__rt::endless()),
    };
    quote_spanned!(Span::mixed_site()=> let mut turns: __rt::Endless = #turns; while turns.turn() #turn)
}
