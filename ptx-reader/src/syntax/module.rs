//! The top level of a module: its files, variables and functions.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    Declaration, MAX_NESTING, Parsed, Space,
    debug::{self, Debug},
    lexer::{Lexer, Token},
};
use crate::{addresses, names::is_toolkit};

/// The variables that a module gains if it calls `malloc` or `free`, with their bytes.
pub(crate) const HEAP: [(&str, u64); 3] =
    [("the heap", 32 << 20), ("the heap's tags", 2 << 20), ("the heap's end", 8)];

/// What a name at the top level stands for, by its index in [`Syntax`].
#[derive(Clone, Copy, Debug)]
pub(crate) enum Global {
    Function(usize),
    Data(usize),
    Shared(usize),
}

#[derive(Debug)]
pub(crate) struct Function {
    pub(crate) symbol: String,
    pub(crate) is_entry: bool,
    /// An index into [`Syntax::units`].
    pub(crate) unit: usize,
    pub(crate) results: Vec<Declaration>,
    pub(crate) parameters: Vec<Declaration>,
    /// The byte and the line of its `{`, unless it is only declared.
    pub(crate) body: Option<(usize, u32)>,
    /// The source file of its first line.
    pub(crate) file: Option<u32>,
    /// Directives such as `.maxntid`, with their numbers.
    pub(crate) directives: Vec<(String, Vec<u32>)>,
    /// Whether a pointer may lead to it.
    pub(crate) has_address: bool,
}

/// A variable in global or constant memory.
#[derive(Debug)]
pub(crate) struct Data {
    pub(crate) declaration: Declaration,
    /// Its first bytes, if it has an initialiser. The rest are zero.
    pub(crate) initial: Option<Vec<u8>>,
    /// Whether a pointer may lead to it.
    pub(crate) has_address: bool,
    /// Whether an initialiser has its address.
    pub(crate) is_pointed_to: bool,
}

/// One of the files of PTX that a module is linked from.
#[derive(Debug)]
pub(crate) struct Unit {
    /// Those that are private to it.
    names: FxHashMap<String, Global>,
    /// What to add to its numbers of source files.
    pub(crate) first_file: u32,
}

#[derive(Debug, Default)]
pub(crate) struct Syntax {
    pub(crate) files: FxHashMap<u32, String>,
    pub(crate) toolkit_files: FxHashSet<u32>,
    pub(crate) functions: Vec<Function>,
    pub(crate) data: Vec<Data>,
    pub(crate) shared: Vec<Declaration>,
    /// Those that all files have in common.
    names: FxHashMap<String, Global>,
    pub(crate) units: Vec<Unit>,
    /// How many variables of other modules have addresses before its own.
    pub(crate) first_variable: usize,
    /// The first of the [`HEAP`] among `data`.
    pub(crate) heap: Option<usize>,
    /// Whether it was compiled with `-G`.
    pub(crate) is_debug: bool,
    pub(crate) debug: Debug,
    sections: [Vec<u8>; 3],
}

impl Syntax {
    pub(crate) fn parse(text: &str, first_variable: usize) -> Parsed<Self> {
        let (mut module, lexer) =
            (Self { first_variable, ..Self::default() }, &mut Lexer::new(text, 0, 1));
        if lexer.token != Token::Directive("version") {
            return Err(lexer.expected("`.version`, with which PTX starts"));
        }
        while lexer.token != Token::End {
            module.item(lexer)?;
            if module.functions.len().max(first_variable + module.data.len())
                >= addresses::MAX_OF_KIND
            {
                return Err(lexer.mistake("the module has 2^20 functions or variables"));
            }
        }
        if module
            .functions
            .iter()
            .any(|it| it.body.is_none() && matches!(&*it.symbol, "malloc" | "free"))
        {
            module.heap = Some(module.data.len());
            module.data.extend(HEAP.iter().enumerate().map(|(position, &(name, bytes))| Data {
                declaration: Declaration::bytes(name, Space::Global, bytes),
                initial: None,
                has_address: position == 0,
                is_pointed_to: position == 0,
            }));
        }
        let [info, abbreviations, locations] = std::mem::take(&mut module.sections);
        // Each file numbers its own arrays of local variables.
        if module.units.len() == 1 {
            _ = module.debug.read(&info, &abbreviations, &locations);
        }
        Ok(module)
    }

    /// What a name means in one of the files.
    pub(crate) fn lookup(&self, unit: usize, name: &str) -> Option<Global> {
        self.units[unit].names.get(name).or(self.names.get(name)).copied()
    }

    /// The names that a declaration goes among.
    fn scope(&mut self, is_public: bool) -> &mut FxHashMap<String, Global> {
        self.units.last_mut().filter(|_| !is_public).map_or(&mut self.names, |it| &mut it.names)
    }

    /// Of the file at hand.
    fn unit(&self) -> usize {
        self.units.len() - 1
    }

    /// The source file of a function's first line.
    pub(crate) fn file_of(&self, function: &Function) -> Option<&str> {
        self.files.get(&function.file?).map(String::as_str)
    }

    fn item(&mut self, lexer: &mut Lexer<'_>) -> Parsed {
        let (is_extern, mut is_public) = (lexer.token == Token::Directive("extern"), false);
        while let Token::Directive("visible" | "extern" | "weak" | "common") = lexer.token {
            is_public = true;
            lexer.advance();
        }
        let Token::Directive(directive) = lexer.token else {
            return Err(lexer.expected("a directive"));
        };
        if let Some(Space::Global | Space::Constant | Space::Shared) = Space::named(directive) {
            return self.variables(lexer, is_extern, is_public);
        }
        let unknown = lexer.expected("a function or a variable");
        lexer.advance();
        match directive {
            "entry" | "func" => return self.function(lexer, directive == "entry", is_public),
            "version" | "target" => {
                let (names, first_file) =
                    (FxHashMap::default(), self.files.keys().max().copied().unwrap_or(0));
                self.units.extend((directive == "version").then_some(Unit { names, first_file }));
                lexer.advance();
                while lexer.eat(',') {
                    self.is_debug |= lexer.word()? == "debug";
                }
            }
            "address_size" if lexer.count()? == 64 => {}
            "address_size" => return Err(lexer.mistake("only 64-bit addresses are supported")),
            "file" => {
                let number = lexer.count()?.wrapping_add(self.units[self.unit()].first_file);
                let Token::Text(path) = lexer.token else { return Err(lexer.expected("a path")) };
                let path = unescape(path);
                self.toolkit_files.extend(is_toolkit(&path).then_some(number));
                self.files.insert(number, path);
                lexer.advance();
                while lexer.eat(',') {
                    lexer.advance();
                }
            }
            "section" => {
                let wanted = ["debug_info", "debug_abbrev", "debug_loc"].map(Token::Directive);
                let wanted = wanted.iter().position(|&name| name == lexer.token);
                lexer.advance();
                match wanted {
                    Some(number) => self.sections[number] = debug::section(lexer)?,
                    None => lexer.skip_braces(|_| {})?,
                }
            }
            "alias" => {
                let (alias, (), original) = (lexer.word()?, lexer.expect(',')?, lexer.word()?);
                self.names
                    .extend(self.lookup(self.unit(), original).map(|it| (alias.to_owned(), it)));
                self.scope(false).remove(alias);
                lexer.expect(';')?;
            }
            "pragma" => lexer.skip_statement()?,
            _ => return Err(unknown),
        }
        Ok(())
    }

    fn variables(&mut self, lexer: &mut Lexer<'_>, is_extern: bool, is_public: bool) -> Parsed {
        // A texture, or a variable of another module, stays unknown to the kernels that name it.
        let Ok(head) = lexer.head() else { return lexer.skip_statement() };
        loop {
            let declaration = lexer.declaration(head)?;
            let name = declaration.name.clone();
            if declaration.space == Space::Shared {
                let index = self.shared.len();
                self.scope(is_public).insert(name, Global::Shared(index));
                self.shared.push(declaration);
            } else if !is_extern {
                let (index, initial) = (self.data.len(), None);
                self.scope(is_public).insert(name, Global::Data(index));
                self.data.push(Data {
                    declaration: declaration.clone(),
                    initial,
                    has_address: false,
                    is_pointed_to: false,
                });
                if lexer.eat('=') {
                    let mut bytes = Vec::new();
                    let depth = self.initialiser(lexer, &declaration, &mut bytes, 0)?;
                    let (data, stated, given) =
                        (&mut self.data[index], declaration.bytes, bytes.len() as u64);
                    if stated != 0 && given > stated {
                        return Err(lexer.mistake("an initialiser is longer than its variable"));
                    } else if depth > 1 && given < stated {
                        return Err(lexer.mistake("a nested initialiser must give every element"));
                    }
                    (data.declaration.bytes, data.initial) = (stated.max(given), Some(bytes));
                }
            }
            if !lexer.eat(',') {
                return lexer.expect(';');
            }
        }
    }

    /// Gives how deep its braces nest.
    fn initialiser(
        &mut self,
        lexer: &mut Lexer<'_>,
        of: &Declaration,
        bytes: &mut Vec<u8>,
        depth: usize,
    ) -> Parsed<usize> {
        if lexer.eat('{') {
            if depth == MAX_NESTING {
                return Err(lexer.mistake(format!("braces nest deeper than {MAX_NESTING}")));
            }
            let items = lexer.list('}', |lexer| self.initialiser(lexer, of, bytes, depth + 1))?;
            return Ok(items.into_iter().max().unwrap_or(depth + 1));
        }
        let bits = match lexer.token {
            Token::Word(_) => self.address(lexer)?,
            // A mask picks one byte of an address.
            Token::Number(_) if lexer.peek() == Token::Mark('(') => {
                let (mask, ()) = (lexer.integer()?, lexer.expect('(')?);
                let (address, ()) = (self.address(lexer)?, lexer.expect(')')?);
                (address & mask).checked_shr(mask.trailing_zeros()).unwrap_or(0)
            }
            _ => lexer.literal()?.bits(of.ty.is_float(), of.ty.size()),
        };
        bytes.extend(&bits.to_le_bytes()[..of.ty.size() as usize]);
        Ok(depth)
    }

    fn address(&mut self, lexer: &mut Lexer<'_>) -> Parsed<u64> {
        let mut name = lexer.word()?;
        if name == "generic" && lexer.eat('(') {
            name = lexer.word()?;
            lexer.expect(')')?;
        }
        if let Some(Global::Data(index)) = self.lookup(self.unit(), name) {
            self.data[index].is_pointed_to = true;
        }
        // An access through an unknown name is reported as one through a null pointer.
        Ok(self.take_address(name).unwrap_or(0).wrapping_add(lexer.displacement()?))
    }

    fn take_address(&mut self, name: &str) -> Option<u64> {
        match self.lookup(self.unit(), name)? {
            Global::Data(index) => {
                self.data[index].has_address = true;
                Some(addresses::global(self.first_variable + index))
            }
            Global::Function(index) => {
                self.functions[index].has_address = true;
                Some(addresses::function(index))
            }
            Global::Shared(_) => None,
        }
    }

    fn function(&mut self, lexer: &mut Lexer<'_>, is_entry: bool, is_public: bool) -> Parsed {
        let (results, symbol) = (lexer.parameters()?, lexer.word()?.to_owned());
        let (parameters, mut directives) = (lexer.parameters()?, Vec::new());
        while let Token::Directive(name) = lexer.token {
            lexer.advance();
            let mut numbers = Vec::new();
            if name == "pragma" {
                lexer.skip_statement()?;
            }
            while matches!(lexer.token, Token::Number(_)) || lexer.eat(',') {
                numbers.push(lexer.count()?);
            }
            directives.push((name.to_owned(), numbers));
        }
        let (body, file, has_address, unit) = (None, None, false, self.unit());
        let declared = Function {
            symbol,
            is_entry,
            unit,
            results,
            parameters,
            body,
            file,
            directives,
            has_address,
        };
        let known = self.lookup(unit, &declared.symbol).filter(|it| {
            is_public || matches!(it, &Global::Function(it) if self.functions[it].unit == unit)
        });
        let index = match known {
            // Each file has its own copy of an inline function.
            Some(Global::Function(index)) if self.functions[index].body.is_some() => {
                let is_copy = self.functions[index].unit != unit && lexer.token != Token::Mark(';');
                return if is_copy { self.skim_body(lexer).map(drop) } else { lexer.expect(';') };
            }
            Some(Global::Function(index)) => {
                let has_address = self.functions[index].has_address;
                self.functions[index] = Function { has_address, ..declared };
                index
            }
            _ => {
                let index = self.functions.len();
                self.scope(is_public).insert(declared.symbol.clone(), Global::Function(index));
                self.functions.push(declared);
                index
            }
        };
        if !lexer.eat(';') {
            self.functions[index].body = Some((lexer.start, lexer.line));
            self.functions[index].file = self.skim_body(lexer)?;
        }
        Ok(())
    }

    /// Notes whose addresses a body takes, and gives its first source file.
    fn skim_body(&mut self, lexer: &mut Lexer<'_>) -> Parsed<Option<u32>> {
        let (mut file, mut is_move) = (None, false);
        lexer.skip_braces(|at| match at.token {
            Token::Directive("loc") if file.is_none() => {
                let mut ahead = at.clone();
                ahead.advance();
                file = ahead.count().ok();
            }
            Token::Word(word) if word.starts_with("mov.") || word.starts_with("cvta.") => {
                is_move = true
            }
            Token::Word(word) if is_move => drop(self.take_address(word)),
            Token::Mark(';') => is_move = false,
            _ => {}
        })?;
        Ok(file.map(|it| it.wrapping_add(self.units[self.unit()].first_file)))
    }
}

/// A path as nvcc writes it: `\\`, `\"`, and other bytes in octal.
fn unescape(text: &str) -> String {
    let (mut bytes, mut rest) = (Vec::new(), text.as_bytes());
    while let [first, after @ ..] = rest {
        let byte;
        (byte, rest) = match *rest {
            [b'\\', byte @ (b'\\' | b'"'), ..] => (byte, &rest[2..]),
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', ..] => {
                ((a - b'0') << 6 | (b - b'0') << 3 | (c - b'0'), &rest[4..])
            }
            _ => (*first, after),
        };
        bytes.push(byte);
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
