//! `printf` and `assert`, whose text is known once the origins of pointers are.

use std::sync::Arc;

use warpsafe_core::ir::{
    CheckKind, Comparison, Foreign, HostFunction, InstBuilder, Op, Operand, Terminator,
};

use super::{
    Lowering, Outcome,
    builder::{long, truth},
    memory::pending,
    provenance::Origins,
};
use crate::{addresses, format::Format, syntax::Data};

/// Marks a check whose text is still a pointer.
const PENDING: CheckKind = CheckKind::Assertion(std::borrow::Cow::Borrowed(""));

impl Lowering<'_> {
    pub(super) fn pend_print(&mut self, format: Operand, arguments: Operand) {
        let format_text = HostFunction::new("printf", |_| String::new());
        self.emit(Foreign::Print { format: format_text, values: vec![format, arguments] }.into());
    }

    pub(super) fn pend_assertion(&mut self, text: Operand) {
        self.fail(PENDING, text);
    }

    /// Gives whether the instruction was one of those.
    pub(super) fn resolve_runtime_call(&mut self, op: &Op, origins: &[Origins]) -> Outcome<bool> {
        match (op, op.foreign()) {
            (Op::Check { kind, values, .. }, _) if *kind == PENDING => {
                self.assertion(values[0], origins)
            }
            (_, Some(Foreign::Print { values, .. })) => {
                self.print(values[0], values[1], origins)?
            }
            _ => return Ok(false),
        }
        self.spend(self.objects.all.len() / 16).map(|()| true)
    }

    /// The module's strings that a pointer may lead to, each with its address.
    fn strings(&self, pointer: Operand, origins: &[Origins]) -> Vec<(u64, String)> {
        let (objects, _) =
            self.candidates(pointer, origins, |object| object < self.module.variables.len());
        let string = |object| {
            (self.module.variable_address(object), until_zero(self.module.initial_bytes(object)))
        };
        objects.into_iter().map(string).collect()
    }

    fn assertion(&mut self, text: Operand, origins: &[Origins]) {
        for (address, condition) in self.strings(text, origins) {
            let is_other = self.compare(Comparison::Ne, text, long(address));
            let message = format!("assertion `{condition}` failed");
            self.check(is_other, CheckKind::Assertion(message.into()), long(0));
        }
        self.check(truth(false), CheckKind::Assertion("an assertion failed".into()), long(0));
    }

    fn print(&mut self, pointer: Operand, arguments: Operand, origins: &[Origins]) -> Outcome {
        let (after, texts) = (self.code.new_block(), self.texts.clone());
        let texts: Arc<[Option<Vec<u8>>]> = texts.unwrap_or_else(|| {
            let text = |(index, data): (usize, &Data)| {
                let bytes =
                    data.initial.as_ref().filter(|_| !self.setup.set_variables.contains(&index));
                bytes.map(|bytes| bytes.iter().copied().take(LONGEST).collect())
            };
            self.module.syntax.data.iter().enumerate().map(text).collect()
        });
        self.texts = Some(texts.clone());
        for (address, text) in self.strings(pointer, origins) {
            let (chosen, format) =
                (self.compare(Comparison::Eq, pointer, long(address)), Format::parse(&text));
            self.case(chosen, after, |this| {
                let (mut values, mut end) = (Vec::new(), 0u64);
                for ty in format.arguments() {
                    let (dst, offset) = (this.register(ty), end.next_multiple_of(ty.size().into()));
                    let at = pending(None, arguments, offset);
                    this.resolve(Op::Load { dsts: [dst][..].into(), at }, origins)?;
                    values.push(dst.into());
                    end = offset + u64::from(ty.size());
                }
                let (texts, first) = (texts.clone(), this.module.syntax.first_variable);
                let render = move |values: &[u64]| {
                    format.render(values, |address| string_at(&texts, first, address))
                };
                this.emit(
                    Foreign::Print { format: HostFunction::new("printf", render), values }.into(),
                );
                Ok(())
            })?;
        }
        let unknown =
            HostFunction::new("printf", |_| "(a format that was made at run time)\n".to_owned());
        self.emit(Foreign::Print { format: unknown, values: Vec::new() }.into());
        self.end_and_enter(Terminator::Jump(after), after);
        Ok(())
    }
}

/// The bytes of a string that are shown.
const LONGEST: usize = 4096;

fn until_zero(bytes: &[u8]) -> String {
    let text = bytes[..bytes.len().min(LONGEST)].split(|&byte| byte == 0).next();
    String::from_utf8_lossy(text.unwrap_or_default()).into_owned()
}

fn string_at(texts: &[Option<Vec<u8>>], first: usize, address: u64) -> String {
    match addresses::split_global(address)
        .and_then(|(index, offset)| Some((texts.get(index.checked_sub(first)?)?.as_ref()?, offset)))
    {
        Some((bytes, offset)) => until_zero(bytes.get(offset..).unwrap_or_default()),
        None if address == 0 => "(null)".into(),
        None => "(a string that was made at run time)".into(),
    }
}
