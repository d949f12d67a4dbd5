//! Calls. Each is inlined, unless it is to a function that is being inlined already.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use warpsafe_core::ir::{
    BlockId, CheckKind, Comparison, InstBuilder, Operand, Reg, SiteId, Terminator, Type,
};

use super::{
    Form, Lowering, Outcome, builder::long, locals::Locals, operands::Bound, recursion::Reentry,
    refuse,
};
use crate::{
    addresses, names,
    syntax::{Body, Declaration, Statement, Term},
};

/// How many different functions may be under way at once.
const MAX_DEPTH: usize = 48;

/// One inlined copy of a function.
pub(super) struct Frame<'a> {
    pub(super) function: usize,
    pub(super) body: Rc<Body<'a>>,
    pub(super) bound: FxHashMap<(usize, u32), Bound>,
    /// The parameters that have a copy in local memory.
    pub(super) spilled: FxHashSet<usize>,
    pub(super) sites: Vec<Option<SiteId>>,
    pub(super) call_site: Option<SiteId>,
    pub(super) locals: Rc<Locals>,
    /// Where its variables start in the toolkit's stack.
    pub(super) stack: u64,
    /// A block of its own before the first statement, and the one that `ret` goes to.
    pub(super) entry: BlockId,
    pub(super) exit: BlockId,
    pub(super) reentries: Vec<Reentry>,
}

/// The words that a call passes or gives back, all parameters one after the other.
pub(super) type Words = Vec<Operand>;

pub(super) fn word_count(declarations: &[Declaration]) -> usize {
    declarations.iter().map(|it| it.bytes.div_ceil(8) as usize).sum()
}

impl<'a> Lowering<'a> {
    pub(super) fn frame(&self) -> &Frame<'a> {
        &self.frames[self.frames.len() - 1]
    }

    pub(super) fn frame_mut(&mut self) -> &mut Frame<'a> {
        let last = self.frames.len() - 1;
        &mut self.frames[last]
    }

    pub(super) fn call(&mut self, form: &mut Form<'_, 'a>) -> Outcome {
        form.take("uni");
        let (results, rest) = match form.all_operands()? {
            [Term::List(results), rest @ ..] => (&results[..], rest),
            rest => (&[][..], rest),
        };
        let (callee, arguments) = match rest {
            [Term::Name(callee), Term::List(arguments), ..] => (*callee, &arguments[..]),
            [Term::Name(callee), ..] => (*callee, &[][..]),
            _ => return refuse("it names no function"),
        };
        let (mut words, mut dsts) = (Words::new(), Vec::new());
        for argument in arguments {
            match argument {
                Term::Name(name) => {
                    let registers = self.lookup(name).and_then(registers)?;
                    words.extend(self.copy_words(&registers)?);
                }
                _ => words.push(self.read(argument, Type::U64)?),
            }
        }
        for result in results {
            let Term::Name(name) = result else { return refuse("a result needs a name") };
            dsts.extend(self.lookup(name).and_then(registers)?);
        }
        match self.lookup(callee)? {
            Bound::Function(function) => self.call_function(function, &words, &dsts),
            Bound::Register(pointer) => self.call_pointer(pointer, &words, &dsts),
            _ => refuse(format!("`{callee:.60}` is no function")),
        }
    }

    fn fits(&self, function: usize, words: &[Operand], dsts: &[Reg]) -> bool {
        let function = &self.module.syntax.functions[function];
        !function.is_entry
            && (word_count(&function.parameters), word_count(&function.results))
                == (words.len(), dsts.len())
    }

    fn call_function(&mut self, function: usize, words: &[Operand], dsts: &[Reg]) -> Outcome {
        if !self.fits(function, words, dsts) {
            return refuse("its arguments do not fit the function");
        }
        let results = match self.frames.iter().position(|frame| frame.function == function) {
            Some(frame) => self.reenter(frame, words),
            None if self.module.syntax.functions[function].body.is_some() => {
                self.inline(function, words)?
            }
            None => self.call_runtime(&self.module.syntax.functions[function].symbol, words)?,
        };
        self.assign_words(dsts, &results)
    }

    /// Tries each function whose address is taken and whose parameters fit.
    fn call_pointer(&mut self, pointer: Reg, words: &[Operand], dsts: &[Reg]) -> Outcome {
        let (pointer, after) = (self.converted(pointer.into(), Type::U64)?, self.code.new_block());
        self.spend(self.module.syntax.functions.len())?;
        for (index, function) in self.module.syntax.functions.iter().enumerate() {
            if function.has_address && function.body.is_some() && self.fits(index, words, dsts) {
                let chosen =
                    self.compare(Comparison::Eq, pointer, long(addresses::function(index)));
                self.case(chosen, after, |this| this.call_function(index, words, dsts))?;
            }
        }
        self.fail(
            CheckKind::Assertion("a call through a pointer that leads to no function".into()),
            long(0),
        );
        self.code.block = after;
        Ok(())
    }

    /// A function that the module only declares.
    fn call_runtime(&mut self, symbol: &str, words: &[Operand]) -> Outcome<Words> {
        match (symbol, words) {
            ("vprintf", &[format, arguments]) => self.pend_print(format, arguments),
            ("__assertfail", &[text, ..]) => self.pend_assertion(text),
            ("malloc", &[bytes]) if let Some(heap) = self.module.syntax.heap => {
                return Ok(vec![self.malloc(heap, bytes)?]);
            }
            ("free", &[pointer]) if let Some(heap) = self.module.syntax.heap => {
                self.free(heap, pointer)?
            }
            _ => return refuse(format!("`{}` is not defined in this module", names::name(symbol))),
        }
        Ok(vec![long(0)])
    }

    pub(super) fn inline(&mut self, function: usize, words: &[Operand]) -> Outcome<Words> {
        let ((body, locals), declared) =
            (self.body(function)?, &self.module.syntax.functions[function]);
        if self.frames.len() == MAX_DEPTH {
            return refuse(format!("calls nest deeper than {MAX_DEPTH}"));
        }
        self.spend(body.locations.len() + body.statements.len())?;
        let (site, scope, first_register) = (self.code.site, self.scope, self.lasting.len());
        let call_site = (!self.frames.is_empty()).then_some(site);
        let stack =
            self.frames.last().map_or(0, |caller| caller.stack + caller.locals.stack_bytes());
        let (entry, start, exit) =
            (self.code.new_block(), self.code.new_block(), self.code.new_block());
        let (bound, spilled, reentries) = Default::default();
        let sites = self.user_sites(&body, call_site);
        self.frames.push(Frame {
            function,
            body: body.clone(),
            bound,
            spilled,
            sites,
            call_site,
            locals,
            stack,
            entry,
            exit,
            reentries,
        });

        let split = declared.results.len();
        let (results, parameters) = match call_site {
            Some(_) => (
                self.item_registers(0..split)?,
                self.item_registers(split..split + declared.parameters.len())?,
            ),
            None => Default::default(),
        };
        self.assign_words(&parameters, words)?;
        let allocates =
            |it: &Statement<'_>| matches!(it, Statement::Instruction(it) if it.opcode == "alloca");
        let stack_used =
            body.statements.iter().any(allocates).then(|| self.copy(self.stack_used.into()));
        let before = self.code.block;
        self.end_and_enter(Terminator::Jump(entry), entry);
        self.end_and_enter(Terminator::Jump(start), start);
        if call_site.is_some() {
            self.forget_locals()?;
        }
        for statement in &body.statements {
            match statement {
                Statement::Instruction(instruction) => self.instruction(instruction)?,
                &Statement::Label(item) => {
                    let Bound::Label(block) = self.bind((item, 0))? else { continue };
                    self.end_and_enter(Terminator::Jump(block), block);
                    self.enter_scope(item)?;
                }
            }
        }
        self.end_and_enter(Terminator::Jump(exit), exit);
        self.close_recursion(before, first_register, &parameters, &results)?;
        stack_used.into_iter().for_each(|used| self.assign(self.stack_used, used));
        self.frames.pop();
        if call_site.is_some() {
            (self.code.site, self.scope) = (site, scope);
        }
        self.copy_words(&results)
    }

    fn body(&mut self, function: usize) -> Outcome<(Rc<Body<'a>>, Rc<Locals>)> {
        if let Some(body) = self.bodies.get(&function) {
            return Ok(body.clone());
        }
        let declared = &self.module.syntax.functions[function];
        let Some(start) = declared.body else { return refuse("a function has no body") };
        let body = Rc::new(
            Body::parse(
                self.module.text(),
                declared,
                start,
                self.module.syntax.units[declared.unit].first_file,
            )
            .map_err(|it| self.invalid(it))?,
        );
        let locals = Rc::new(Locals::new(&self.module.syntax, declared, &body));
        Ok(self.bodies.entry(function).or_insert((body, locals)).clone())
    }

    fn item_registers(&mut self, items: std::ops::Range<usize>) -> Outcome<Vec<Reg>> {
        let each = items.map(|item| self.bind((item, 0)).and_then(registers));
        Ok(each.collect::<Outcome<Vec<_>>>()?.concat())
    }

    /// Copies of the registers, so that they outlast a write.
    pub(super) fn copy_words(&mut self, registers: &[Reg]) -> Outcome<Words> {
        let word = |&register: &Reg| {
            self.converted(register.into(), Type::U64).map(|word| self.copy(word))
        };
        registers.iter().map(word).collect()
    }

    pub(super) fn assign_words(&mut self, registers: &[Reg], words: &[Operand]) -> Outcome {
        registers.iter().zip(words).try_for_each(|(&register, &word)| {
            let value = self.converted(word, self.type_of(register.into()))?;
            self.assign(register, value);
            Ok(())
        })
    }
}

fn registers(bound: Bound) -> Outcome<Vec<Reg>> {
    match bound {
        Bound::Register(register) => Ok(vec![register]),
        Bound::Words(words, _) => Ok(words.to_vec()),
        _ => refuse("a call passes only parameters and registers"),
    }
}
