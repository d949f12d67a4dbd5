//! A function's local variables. nvcc lays them out in one array, the *depot*, and reaches them by
//! constants from `%SP` or `%SPL`. Each becomes an array of its own, so that it has its own bounds.
//!
//! A debug build has hundreds of temporaries and variables of the toolkit's, and each pointer from
//! memory would have to be tested against them all. So those share one stack.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use warpsafe_core::ir::{BinaryOp, InstBuilder, Operand};

use super::{Form, Lowering, Outcome, builder::long, operands::Bound, refuse};
use crate::syntax::{
    Body, Declaration, Function, Instruction, Item, Literal, Space, Statement, Syntax, Term,
    depot_number,
};

/// What the start of every local array is a multiple of.
const ALIGN: u64 = 16;

#[derive(Default)]
pub(super) struct Locals {
    /// The name and the bytes of each variable that is split off, by the first offset that means it.
    variables: BTreeMap<u64, (String, Range<u64>)>,
    /// Where each item of the body starts in the function's part of the stack, and then its end.
    /// It is empty if the function has no such part.
    starts: Vec<u64>,
    /// The variables whose scope starts at a label, by its item in the body.
    scopes: BTreeSet<(usize, u64)>,
    /// The same for those in registers.
    registers: BTreeMap<usize, Vec<String>>,
    /// Whether it is one of the toolkit's functions in a debug build.
    pub(super) is_toolkits: bool,
}

fn is_base(name: &str) -> bool {
    matches!(name, "%SP" | "%SPL")
}

/// What an instruction does with the depot's address.
enum Mention {
    /// It sets a base to it.
    Base,
    /// It takes the address of a variable at this offset.
    Variable(u64),
    /// It loads or stores at this offset.
    Access(u64),
    Other,
}

fn mention(instruction: &Instruction<'_>) -> Option<Mention> {
    let is_depot = |name: &str| is_base(name) || depot_number(name).is_some();
    Some(match (instruction.opcode, instruction.operands.as_deref().ok()?) {
        ("mov" | "cvta", [Term::Name(to), Term::Name(from)]) if is_base(to) && is_depot(from) => {
            Mention::Base
        }
        ("add", [_, Term::Name(base), Term::Literal(Literal::Integer(offset))])
            if is_base(base) =>
        {
            Mention::Variable(*offset)
        }
        (_, operands) => operands.iter().find_map(|term| match *term {
            Term::Memory(Some(base), offset) if is_base(base) => Some(Mention::Access(offset)),
            Term::Name(name) | Term::Displaced(name, _) | Term::Memory(Some(name), _) => {
                is_depot(name).then_some(Mention::Other)
            }
            _ => None,
        })?,
    })
}

fn declared<'b>(item: &'b Item<'_>) -> Option<&'b Declaration> {
    if let Item::Declared(declaration) = item { Some(declaration) } else { None }
}

impl Locals {
    pub(super) fn new(syntax: &Syntax, function: &Function, body: &Body<'_>) -> Self {
        let is_users =
            |file: Option<u32>| file.is_some_and(|it| !syntax.toolkit_files.contains(&it));
        let mut this =
            Self { is_toolkits: syntax.is_debug && !is_users(function.file), ..Self::default() };
        for (number, &label) in &body.debug_labels {
            let declared = syntax.debug.registers.get(number).into_iter().flatten();
            for (_, name) in declared.filter(|it| is_users(it.0)) {
                this.registers.entry(label).or_default().push(name.clone());
            }
        }
        let mut declarations = body.items.iter().filter_map(declared);
        let depot = declarations.find_map(|it| Some((depot_number(&it.name)?, it.bytes)));
        let (number, size) = depot.unwrap_or_default();
        let named = depot.and(syntax.debug.locals.get(&number));
        let mentions =
            Vec::from_iter(body.statements.iter().filter_map(|statement| match statement {
                Statement::Instruction(instruction) => mention(instruction),
                Statement::Label(_) => None,
            }));
        if mentions.iter().any(|it| matches!(it, Mention::Other)) {
            return this;
        }
        if named.is_none() && !this.is_toolkits {
            this.cut(&mentions, size);
            return this;
        }
        let named = named.into_iter().flatten().filter(|it| is_users(it.file));
        for local in named.filter(|it| !it.bytes.is_empty() && it.bytes.end <= size) {
            let known = this
                .variables
                .entry(local.bytes.start)
                .or_insert((local.name.clone(), local.bytes.clone()));
            known.1.end = known.1.end.max(local.bytes.end);
            let label = local.scope.and_then(|number| body.debug_labels.get(&number));
            this.scopes.extend(label.map(|&item| (item, local.bytes.start)));
        }
        let own =
            if this.is_toolkits { function.results.len() + function.parameters.len() } else { 0 };
        this.starts.push(0);
        for (number, item) in body.items.iter().enumerate() {
            let held = declared(item).filter(|it| it.space == Space::Local || number < own);
            this.starts
                .push(this.starts[number] + held.map_or(0, |it| it.bytes.next_multiple_of(ALIGN)));
        }
        this
    }

    /// With no debug information, a variable starts wherever an address is taken.
    fn cut(&mut self, mentions: &[Mention], size: u64) {
        let (mut cuts, mut accesses) = (BTreeSet::from([0, size]), BTreeSet::new());
        for mention in mentions {
            match *mention {
                Mention::Variable(offset) => _ = cuts.insert(offset.min(size)),
                Mention::Access(offset) => _ = accesses.insert(offset),
                Mention::Base | Mention::Other => {}
            }
        }
        for (&cut, &end) in cuts.iter().zip(cuts.iter().skip(1)) {
            // What only accesses reach may be several variables, which must keep their alignment.
            let start = accesses.range(cut..end).next().map_or(cut, |_| cut / ALIGN * ALIGN);
            self.variables.insert(cut, ("local array".into(), start..end));
        }
    }

    pub(super) fn stack_bytes(&self) -> u64 {
        self.starts.last().copied().unwrap_or(0)
    }
}

impl<'a> Lowering<'a> {
    fn variable(&mut self, cut: u64, name: &str, bytes: &Range<u64>) -> Outcome<usize> {
        let variable = Declaration::bytes(name, Space::Local, bytes.end - bytes.start);
        self.declared_object((Some(self.frame().function), usize::MAX - cut as usize), &variable)
    }

    /// Keeps a call from seeing what an earlier one left in the variables that a debug build names.
    pub(super) fn forget_locals(&mut self) -> Outcome {
        let locals = self.frame().locals.clone();
        for (&cut, (name, bytes)) in locals.variables.iter().filter(|_| !locals.starts.is_empty()) {
            let object = self.variable(cut, name, bytes)?;
            self.forget(object, bytes.end - bytes.start);
        }
        Ok(())
    }

    /// Keeps a turn of a loop from seeing what the last left in those that are declared after a label.
    pub(super) fn enter_scope(&mut self, label: usize) -> Outcome {
        let locals = self.frame().locals.clone();
        for &(_, cut) in locals.scopes.range((label, 0)..(label + 1, 0)) {
            let (name, bytes) = &locals.variables[&cut];
            let object = self.variable(cut, name, bytes)?;
            self.forget(object, bytes.end - bytes.start);
        }
        for name in locals.registers.get(&label).into_iter().flatten() {
            if let Ok(Bound::Register(register)) = self.lookup(name) {
                let unwritten = self.register(self.type_of(register.into()));
                self.assign(register, unwritten.into());
            }
        }
        Ok(())
    }

    /// If a variable that is split off lies at an offset from a base: its address, and the offset in it.
    pub(super) fn local(&mut self, base: &str, offset: u64) -> Outcome<Option<(Operand, u64)>> {
        let locals = self.frame().locals.clone();
        let found = locals.variables.range(..=offset).next_back().filter(|_| is_base(base));
        let found = found.filter(|(_, (_, bytes))| offset < bytes.end || locals.starts.is_empty());
        let Some((&cut, (name, bytes))) = found else { return Ok(None) };
        let object = self.variable(cut, name, bytes)?;
        Ok(Some((self.address_of(object), offset - bytes.start)))
    }

    /// Lowers an instruction that takes the address of such a variable, and says whether it is one.
    pub(super) fn address_of_local(&mut self, form: &mut Form<'_, 'a>) -> Outcome<bool> {
        if let ("add", Ok([dst, Term::Name(base), Term::Literal(Literal::Integer(offset))])) =
            (form.opcode, form.all_operands())
            && let Some((start, offset)) = self.local(base, *offset)?
        {
            let address =
                if offset == 0 { start } else { self.binary(BinaryOp::Add, start, long(offset)) };
            return form.take_type().and(self.write(dst, address)).map(|()| true);
        }
        Ok(false)
    }

    /// The address of a whole local array or of a parameter's copy, by its item in the body.
    pub(super) fn address_of_item(&mut self, item: usize) -> Outcome<Operand> {
        let (frame, body) = (self.frame(), self.frame().body.clone());
        let (function, locals) = (frame.function, &frame.locals);
        let Some(declaration) = declared(&body.items[item]) else {
            return refuse("it has no address");
        };
        match locals.starts.get(item..=item + 1) {
            Some(&[start, end]) if start < end => {
                let [start, end] = [start, end].map(|it| frame.stack + it);
                let stack = self.stack(function, end)?;
                let stack = self.address_of(stack);
                Ok(self.binary(BinaryOp::Add, stack, long(start)))
            }
            None if depot_number(&declaration.name).is_some() && !locals.variables.is_empty() => {
                Ok(long(0))
            }
            _ => self
                .declared_object((Some(function), item), declaration)
                .map(|it| self.address_of(it)),
        }
    }
}
