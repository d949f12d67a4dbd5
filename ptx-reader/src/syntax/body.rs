//! The statements of one function.

use rustc_hash::FxHashMap;

use super::{
    Declaration, Function, MAX_NESTING, Parsed,
    debug::label_number,
    expression::Literal,
    lexer::{Lexer, Token},
};

/// An operand as it is written.
#[derive(Clone, Debug)]
pub(crate) enum Term<'a> {
    /// A register, with any selector such as `.x` or `.b0`, or a variable, label or function.
    Name(&'a str),
    /// The address of a variable, and some bytes on.
    Displaced(&'a str, u64),
    Literal(Literal),
    /// `!p`.
    Not(&'a str),
    /// `-a`.
    Negated(&'a str),
    /// `_`, which discards a result.
    Sink,
    /// `a|p`.
    Pair(Box<[Term<'a>; 2]>),
    /// `{a, b}`.
    Vector(Vec<Term<'a>>),
    /// The `(a, b)` of a call.
    List(Vec<Term<'a>>),
    /// `[base + offset]`.
    Memory(Option<&'a str>, u64),
    /// `[base + offset, {x, y}]`, of a tensor map or a texture.
    Indexed(Box<Term<'a>>, Box<Term<'a>>),
}

#[derive(Debug)]
pub(crate) struct Instruction<'a> {
    pub(crate) opcode: &'a str,
    pub(crate) modifiers: Vec<&'a str>,
    /// The predicate under which it runs.
    pub(crate) guard: Option<Term<'a>>,
    /// Its operands, or why they could not be read.
    pub(crate) operands: Result<Vec<Term<'a>>, String>,
    /// Its line in the PTX.
    pub(crate) line: u32,
    /// An index into [`Body::locations`].
    pub(crate) location: Option<usize>,
    /// An index into [`Body::scopes`].
    pub(crate) scope: usize,
}

#[derive(Debug)]
pub(crate) enum Statement<'a> {
    /// Its index in [`Body::items`].
    Label(usize),
    Instruction(Instruction<'a>),
}

/// What a name in a function stands for.
#[derive(Debug)]
pub(crate) enum Item<'a> {
    Declared(Declaration),
    Label,
    /// The labels of a `.branchtargets`.
    Targets(Vec<&'a str>),
}

/// A place in the source, from a `.loc`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Location {
    /// The file's number, the line and the column.
    pub(crate) place: [u32; 3],
    /// An earlier location.
    pub(crate) inlined_at: Option<usize>,
}

#[derive(Debug, Default)]
struct Scope {
    parent: Option<usize>,
    names: FxHashMap<String, usize>,
}

#[derive(Debug, Default)]
pub(crate) struct Body<'a> {
    pub(crate) statements: Vec<Statement<'a>>,
    /// First the function's results, then its parameters, then the rest.
    pub(crate) items: Vec<Item<'a>>,
    pub(crate) locations: Vec<Location>,
    /// The items of the labels that the DWARF refers to, by their numbers.
    pub(crate) debug_labels: FxHashMap<u64, usize>,
    scopes: Vec<Scope>,
}

impl<'a> Body<'a> {
    /// `start` is that of the function's body in `text`.
    pub(crate) fn parse(
        text: &'a str,
        function: &Function,
        start: (usize, u32),
        first_file: u32,
    ) -> Parsed<Self> {
        let mut parser = Parser {
            lexer: Lexer::new(text, start.0, start.1),
            body: Self { scopes: vec![Scope::default()], ..Self::default() },
            first_file,
            scope: 0,
            location: None,
            latest: FxHashMap::default(),
        };
        for declaration in function.results.iter().chain(&function.parameters) {
            parser.define(&declaration.name, Item::Declared(declaration.clone()));
        }
        parser.block(0)?;
        Ok(parser.body)
    }

    /// The item that a name means in a scope, and which of its family of registers.
    pub(crate) fn find(&self, scope: usize, name: &str) -> Option<(usize, u32)> {
        let digits = name.bytes().rev().take(10).take_while(u8::is_ascii_digit).count();
        let family = |item: usize| match &self.items[item] {
            Item::Declared(declaration) => declaration.family,
            _ => None,
        };
        let scopes = std::iter::successors(Some(scope), |&scope| self.scopes[scope].parent);
        scopes.map(|scope| &self.scopes[scope].names).find_map(|names| {
            let single = names.get(name).filter(|&&item| family(item).is_none());
            single.map(|&item| (item, 0)).or_else(|| {
                (1..=digits).rev().find_map(|digits| {
                    let (stem, number) = name.split_at(name.len() - digits);
                    let (item, number) = (*names.get(stem)?, number.parse().ok()?);
                    (number < family(item)?).then_some((item, number))
                })
            })
        })
    }
}

struct Parser<'a> {
    lexer: Lexer<'a>,
    body: Body<'a>,
    first_file: u32,
    scope: usize,
    location: Option<usize>,
    /// The last location at each place, which is the one that `inlined_at` means.
    latest: FxHashMap<[u32; 3], usize>,
}

impl<'a> Parser<'a> {
    fn define(&mut self, name: &str, item: Item<'a>) -> usize {
        self.body.scopes[self.scope].names.insert(name.to_owned(), self.body.items.len());
        self.body.items.push(item);
        self.body.items.len() - 1
    }

    fn block(&mut self, depth: usize) -> Parsed {
        if depth == MAX_NESTING {
            return Err(self.lexer.mistake(format!("braces nest deeper than {MAX_NESTING}")));
        }
        self.lexer.expect('{')?;
        let outer = std::mem::replace(&mut self.scope, self.body.scopes.len());
        self.body.scopes.push(Scope { parent: Some(outer), ..Scope::default() });
        while !self.lexer.eat('}') {
            match self.lexer.token {
                Token::Mark('{') => self.block(depth + 1)?,
                Token::Mark(';') | Token::Directive("pragma") => self.lexer.skip_statement()?,
                Token::Directive("loc") => self.location()?,
                Token::Directive(_) => self.declarations()?,
                Token::Word(name) if self.lexer.peek() == Token::Mark(':') => self.label(name)?,
                _ => self.instruction()?,
            }
        }
        self.scope = outer;
        Ok(())
    }

    fn declarations(&mut self) -> Parsed {
        let head = self.lexer.head()?;
        for declaration in self.lexer.list(';', |lexer| lexer.declaration(head))? {
            self.define(&declaration.name.clone(), Item::Declared(declaration));
        }
        Ok(())
    }

    fn label(&mut self, name: &str) -> Parsed {
        self.lexer.advance();
        self.lexer.advance();
        match self.lexer.token {
            // A call through a pointer is matched by its own operands.
            Token::Directive("callprototype" | "calltargets") => {
                return self.lexer.skip_statement();
            }
            Token::Directive("branchtargets") => {
                self.lexer.advance();
                let targets = self.lexer.list(';', Lexer::word)?;
                self.define(name, Item::Targets(targets));
            }
            _ => {
                let item = self.define(name, Item::Label);
                self.body.debug_labels.extend(label_number(name).map(|number| (number, item)));
                self.body.statements.push(Statement::Label(item));
            }
        }
        Ok(())
    }

    fn location(&mut self) -> Parsed {
        let first = self.first_file;
        let place = |lexer: &mut Lexer<'_>| {
            Ok([lexer.count()?.wrapping_add(first), lexer.count()?, lexer.count()?])
        };
        self.lexer.advance();
        let (own, mut inlined_at) = (place(&mut self.lexer)?, None);
        while self.lexer.eat(',') {
            if self.lexer.word()? == "inlined_at" {
                let call = place(&mut self.lexer)?;
                let known = self.latest.get(&call).copied();
                inlined_at = known.or_else(|| self.add_location(call, None));
            } else {
                self.lexer.advance();
                self.lexer.displacement()?;
            }
        }
        self.location = self.add_location(own, inlined_at).or(inlined_at).or(self.location);
        Ok(())
    }

    /// Line 0 is code that belongs to no one line.
    fn add_location(&mut self, place: [u32; 3], inlined_at: Option<usize>) -> Option<usize> {
        (place[1] > 0).then(|| {
            self.latest.insert(place, self.body.locations.len());
            self.body.locations.push(Location { place, inlined_at });
            self.body.locations.len() - 1
        })
    }

    fn instruction(&mut self) -> Parsed {
        let (lexer, mut guard) = (&mut self.lexer, None);
        if lexer.eat('@') {
            guard = Some(if lexer.eat('!') {
                Term::Not(lexer.word()?)
            } else {
                Term::Name(lexer.word()?)
            });
        }
        let (line, mut parts) = (lexer.line, lexer.word()?.split('.'));
        let (opcode, mut modifiers) = (parts.next().unwrap_or_default(), Vec::from_iter(parts));
        while let Token::Directive(modifier) = lexer.token {
            modifiers.push(modifier);
            lexer.advance();
        }
        let operands = lexer.list(';', |lexer| operand(lexer, opcode == "call"));
        if operands.is_err() {
            lexer.skip_statement()?;
        }
        let (operands, location, scope) =
            (operands.map_err(|it| it.message), self.location, self.scope);
        let instruction = Instruction { opcode, modifiers, guard, operands, line, location, scope };
        self.body.statements.push(Statement::Instruction(instruction));
        Ok(())
    }
}

fn operand<'a>(lexer: &mut Lexer<'a>, in_call: bool) -> Parsed<Term<'a>> {
    if lexer.eat('[') {
        let base = matches!(lexer.token, Token::Word(_)).then(|| lexer.word()).transpose()?;
        let offset = if base.is_some() { lexer.displacement()? } else { lexer.integer()? };
        let mut term = Term::Memory(base, offset);
        if lexer.eat(',') {
            let index = if lexer.eat('{') {
                Term::Vector(lexer.list('}', simple)?)
            } else {
                simple(lexer)?
            };
            term = Term::Indexed(Box::new(term), Box::new(index));
        }
        return lexer.expect(']').map(|()| term);
    }
    let first = if lexer.eat('{') {
        Term::Vector(lexer.list('}', simple)?)
    } else if in_call && lexer.eat('(') {
        Term::List(lexer.list(')', simple)?)
    } else {
        simple(lexer)?
    };
    Ok(if lexer.eat('|') { Term::Pair(Box::new([first, simple(lexer)?])) } else { first })
}

fn simple<'a>(lexer: &mut Lexer<'a>) -> Parsed<Term<'a>> {
    let is_name = |token| matches!(token, Token::Word(word) if word != "WARP_SZ");
    Ok(match lexer.token {
        Token::Mark(mark @ ('!' | '-')) if is_name(lexer.peek()) => {
            lexer.advance();
            if mark == '!' { Term::Not(lexer.word()?) } else { Term::Negated(lexer.word()?) }
        }
        token if is_name(token) => match (lexer.word()?, lexer.displacement()?) {
            ("_", _) => Term::Sink,
            (name, 0) => Term::Name(name),
            (name, offset) => Term::Displaced(name, offset),
        },
        _ => Term::Literal(lexer.literal()?),
    })
}
