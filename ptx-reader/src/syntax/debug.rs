//! What the DWARF of a debug build says of local variables and parameters.

use gimli::{
    AttributeValue, DebugAbbrev, DebugInfo, DebuggingInformationEntry, DwAt, EndianSlice,
    LittleEndian, Operation, Reader, constants::*,
};
use rustc_hash::FxHashMap;

use super::{
    Parsed,
    lexer::{Lexer, Token},
};

/// How the name of the array starts in which nvcc lays out a function's local variables.
pub(crate) const DEPOT: &str = "__local_depot";

/// How long a chain of types is followed.
const DEEPEST: usize = 32;

type Bytes<'a> = EndianSlice<'a, LittleEndian>;
type Entry<'a> = DebuggingInformationEntry<Bytes<'a>>;

#[derive(Clone, Debug)]
pub(crate) struct Local {
    pub(crate) name: String,
    /// The number of the file that declares it.
    pub(crate) file: Option<u32>,
    pub(crate) bytes: std::ops::Range<u64>,
    /// The [number](label_number) of the label at which its scope starts, if that is a block.
    pub(crate) scope: Option<u64>,
}

#[derive(Debug, Default)]
pub(crate) struct Debug {
    /// By the number of their depot.
    pub(crate) locals: FxHashMap<u64, Vec<Local>>,
    /// By the label at which a variable's scope starts, its file and the register that then holds it.
    pub(crate) registers: FxHashMap<u64, Vec<(Option<u32>, String)>>,
    /// By a function's symbol: for each parameter, the name of the type that it points to.
    pub(crate) pointees: FxHashMap<String, Vec<Option<String>>>,
}

/// The bytes of a section. The address of a depot or a label is its number plus one, and any
/// other is zero.
pub(super) fn section(lexer: &mut Lexer<'_>) -> Parsed<Vec<u8>> {
    let (mut bytes, mut size, mut is_due, mut is_location) = (Vec::new(), 0, false, false);
    lexer.skip_braces(|at| match at.token {
        Token::Directive(name @ ("b8" | "b16" | "b32" | "b64")) => {
            size = name[1..].parse().map_or(0, |bits: usize| bits / 8);
            (is_due, is_location) = (true, false);
        }
        Token::Mark(',') => is_due = true,
        // An offset in the lists of locations replaces their start.
        Token::Mark('+') if is_location => {
            bytes.truncate(bytes.len() - size);
            (is_due, is_location) = (true, false);
        }
        token if std::mem::take(&mut is_due) => {
            is_location = token == Token::Directive("debug_loc");
            let value = match token {
                Token::Number(text) => text.parse().ok(),
                Token::Word(name) => {
                    depot_number(name).or(label_number(name)).map(|it| it.wrapping_add(1))
                }
                _ => None,
            };
            bytes.extend(&value.unwrap_or(0).to_le_bytes()[..size]);
        }
        _ => {}
    })?;
    Ok(bytes)
}

pub(crate) fn depot_number(name: &str) -> Option<u64> {
    name.strip_prefix(DEPOT)?.parse().ok()
}

/// The number of one of the labels that only the DWARF refers to.
pub(crate) fn label_number(name: &str) -> Option<u64> {
    name.strip_prefix("$L__tmp")?.parse().ok()
}

struct Unit<'a> {
    header: gimli::UnitHeader<Bytes<'a>>,
    abbreviations: gimli::Abbreviations,
}

impl<'a> Unit<'a> {
    /// An attribute of an entry, or of the one that it is an inlined copy of.
    fn get(&self, entry: &Entry<'a>, name: DwAt) -> Option<AttributeValue<Bytes<'a>>> {
        let origin = || self.follow(entry.attr_value(DW_AT_abstract_origin)?)?.attr_value(name);
        entry.attr_value(name).or_else(origin)
    }

    fn follow(&self, reference: AttributeValue<Bytes<'a>>) -> Option<Entry<'a>> {
        let offset = match reference {
            AttributeValue::UnitRef(offset) => offset,
            AttributeValue::DebugInfoRef(offset) => offset.to_unit_offset(&self.header)?,
            _ => return None,
        };
        self.header.entry(&self.abbreviations, offset).ok()
    }

    fn text(&self, entry: &Entry<'a>, name: DwAt) -> Option<String> {
        let AttributeValue::String(text) = self.get(entry, name)? else { return None };
        Some(text.to_string_lossy().into_owned())
    }

    /// An entry's type, without other names and qualifiers.
    fn type_of(&self, entry: &Entry<'a>) -> Option<Entry<'a>> {
        let next = |entry: &Entry<'a>| self.follow(self.get(entry, DW_AT_type)?);
        let veils = [DW_TAG_typedef, DW_TAG_const_type, DW_TAG_volatile_type, DW_TAG_restrict_type];
        std::iter::successors(next(entry), next).take(DEEPEST).find(|it| !veils.contains(&it.tag()))
    }

    fn size_of(&self, entry: &Entry<'a>, depth: usize) -> Option<u64> {
        let ty = self.type_of(entry).filter(|_| depth < DEEPEST)?;
        if [DW_TAG_pointer_type, DW_TAG_reference_type].contains(&ty.tag()) {
            return Some(8);
        } else if ty.tag() != DW_TAG_array_type {
            return ty.attr_value(DW_AT_byte_size)?.udata_value();
        }
        let mut size = self.size_of(&ty, depth + 1)?;
        let mut tree = self.header.entries_tree(&self.abbreviations, Some(ty.offset())).ok()?;
        let mut dimensions = tree.root().ok()?.children();
        while let Some(dimension) = dimensions.next().ok()? {
            let number = |name| dimension.entry().attr_value(name)?.udata_value();
            let count = number(DW_AT_count).or_else(|| number(DW_AT_upper_bound)?.checked_add(1));
            size = size.checked_mul(count?)?;
        }
        Some(size)
    }

    /// A variable that lies in a depot, and the number of that.
    fn local(&self, entry: &Entry<'a>, scope: Option<u64>) -> Option<(u64, Local)> {
        let location = entry.attr_value(DW_AT_location)?.exprloc_value()?;
        let mut steps = location.operations(self.header.encoding());
        let (Ok(Some(Operation::Address { address })), Ok(Some(Operation::PlusConstant { value }))) =
            (steps.next(), steps.next())
        else {
            return None;
        };
        let bytes = value..value.checked_add(self.size_of(entry, 0)?)?;
        // A parameter gets its value before its scope starts.
        let (name, scope) =
            (self.text(entry, DW_AT_name)?, scope.filter(|_| entry.tag() == DW_TAG_variable));
        Some((address.checked_sub(1)?, Local { name, file: self.file_of(entry), bytes, scope }))
    }

    fn file_of(&self, entry: &Entry<'a>) -> Option<u32> {
        let AttributeValue::FileIndex(file) = self.get(entry, DW_AT_decl_file)? else {
            return None;
        };
        file.try_into().ok()
    }

    /// The register that holds a variable before its scope starts, which is what a loop's last
    /// turn has left in it.
    fn register(&self, entry: &Entry<'a>, scope: u64, locations: &[u8]) -> Option<String> {
        let list = entry.attr_value(DW_AT_location).filter(|_| entry.tag() == DW_TAG_variable)?;
        let AttributeValue::LocationListsRef(offset) = list else { return None };
        let mut rest = Bytes::new(locations.get(offset.0..)?, LittleEndian);
        loop {
            let (start, end) = (rest.read_u64().ok()?.checked_sub(1)?, rest.read_u64().ok()?);
            let mut place = rest.read_u16().and_then(|len| rest.split(len.into())).ok()?;
            if start < scope && scope < end.wrapping_sub(1) {
                // Its number spells its name.
                (place.read_u8().ok()? == DW_OP_regx.0).then_some(())?;
                let name = place.read_uleb128().ok()?.to_be_bytes();
                return Some(str::from_utf8(&name).ok()?.trim_start_matches('\0').into());
            }
        }
    }

    fn pointee(&self, parameter: &Entry<'a>) -> Option<String> {
        let pointer = self.type_of(parameter).filter(|it| it.tag() == DW_TAG_pointer_type)?;
        self.text(&self.type_of(&pointer)?, DW_AT_name)
    }
}

impl Debug {
    /// Takes in as much as can be understood. It only makes checks finer.
    pub(super) fn read(
        &mut self,
        info: &[u8],
        abbreviations: &[u8],
        locations: &[u8],
    ) -> gimli::Result<()> {
        let mut units = DebugInfo::new(info, LittleEndian).units();
        while let Some(header) = units.next()? {
            let abbreviations =
                header.abbreviations(&DebugAbbrev::new(abbreviations, LittleEndian))?;
            let unit = Unit { header, abbreviations };
            let (mut entries, mut function) = (unit.header.entries(&unit.abbreviations), None);
            // The start of each entry around the one at hand.
            let mut scopes = Vec::new();
            while let Some(entry) = entries.next_dfs()? {
                scopes.truncate(entry.depth().max(0) as usize);
                function = function.filter(|&(_, depth)| depth < entry.depth());
                if entry.tag() == DW_TAG_subprogram && entry.has_attr(DW_AT_low_pc) {
                    let names = [DW_AT_MIPS_linkage_name, DW_AT_linkage_name, DW_AT_name];
                    let symbol = names.into_iter().find_map(|name| unit.text(entry, name));
                    function = symbol.map(|symbol| (symbol, entry.depth()));
                } else if let Some((symbol, depth)) = &function
                    && (entry.tag(), entry.depth()) == (DW_TAG_formal_parameter, depth + 1)
                {
                    self.pointees.entry(symbol.clone()).or_default().push(unit.pointee(entry));
                }
                let scope = scopes.last().copied().flatten();
                if let Some((depot, local)) = unit.local(entry, scope) {
                    self.locals.entry(depot).or_default().push(local);
                } else if let Some(scope) = scope
                    && let Some(name) = unit.register(entry, scope, locations)
                {
                    self.registers.entry(scope).or_default().push((unit.file_of(entry), name));
                }
                scopes.push(match entry.attr_value(DW_AT_low_pc) {
                    Some(AttributeValue::Addr(label)) => label.checked_sub(1),
                    _ => None,
                });
            }
        }
        Ok(())
    }
}
