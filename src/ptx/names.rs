//! Finds a kernel or a variable by what a user calls it.

use std::collections::{BTreeSet, HashMap};

use crate::{Error, Result};

/// Whether a signature and a name fit what the user wrote.
type Rule<'a> = &'a dyn Fn(&[String; 2]) -> bool;

/// A name without whitespace, and with numbers as users write them: `64` for `(unsigned int)64`
/// and `64u`.
fn normal(name: &str) -> String {
    let mut text = String::new();
    let mut in_number = false;
    let chars: Vec<char> = name.chars().filter(|c| !c.is_whitespace()).collect();
    for (at, &c) in chars.iter().enumerate() {
        if (c.is_ascii_digit() || c == '-') && text.ends_with(')') {
            text.truncate(text.rfind('(').unwrap_or(text.len()));
        }
        let starts_word = at == 0 || !(chars[at - 1].is_alphanumeric() || chars[at - 1] == '_');
        let is_suffix = in_number && "uUlL".contains(c);
        in_number = is_suffix || c.is_ascii_digit() && (in_number || starts_word);
        if !is_suffix {
            text.push(c);
        }
    }
    text
}

/// Whether `wanted` is the name, perhaps without some of its outer namespaces.
fn is_tail(name: &str, wanted: &str) -> bool {
    let outer = name.strip_suffix(wanted);
    outer.is_some_and(|outer| outer.is_empty() || outer.ends_with("::") && !outer.contains('<'))
}

/// The kernels or the variables of a module.
pub(super) struct Names {
    what: &'static str,
    /// Each a symbol, a signature and a name.
    all: Vec<[String; 3]>,
    /// Their positions by symbol, and by [`normal`] signature and name.
    symbols: HashMap<String, usize>,
    exact: HashMap<String, BTreeSet<usize>>,
    normals: Vec<[String; 2]>,
}

impl Names {
    pub(super) fn new<'a>(what: &'static str, all: impl Iterator<Item = [&'a String; 3]>) -> Self {
        let all = Vec::from_iter(all.map(|names| names.map(String::clone)));
        let normals = Vec::from_iter(all.iter().map(|it| [normal(&it[1]), normal(&it[2])]));
        let mut exact = HashMap::<_, BTreeSet<_>>::new();
        for (index, names) in normals.iter().enumerate() {
            names.iter().for_each(|name| _ = exact.entry(name.clone()).or_default().insert(index));
        }
        Self {
            what,
            symbols: all.iter().map(|it| it[0].clone()).zip(0..).collect(),
            all,
            exact,
            normals,
        }
    }

    /// The position of the one that fits best.
    pub(super) fn find(&self, name: &str) -> Result<usize> {
        let Self { what, all, normals, .. } = self;
        let wanted = normal(name.trim().trim_start_matches("::"));
        let exact = self.exact.get(&wanted).filter(|all| all.len() == 1).and_then(BTreeSet::first);
        if let Some(&index) = self.symbols.get(name.trim()).or(exact) {
            return Ok(index);
        }
        let rules: [Rule<'_>; 3] = [
            &|names| names.contains(&wanted),
            &|names| names.iter().any(|name| is_tail(name, &wanted)),
            &|[_, name]| is_tail(name.split('<').next().unwrap_or_default(), &wanted),
        ];
        let name = name.to_owned();
        for rule in rules {
            let found: Vec<usize> = (0..all.len()).filter(|&index| rule(&normals[index])).collect();
            if let [index] = found[..] {
                return Ok(index);
            }
            if !found.is_empty() {
                // Only the symbol tells apart what has the same signature.
                let alike = found.windows(2).any(|pair| all[pair[0]][1] == all[pair[1]][1]);
                let candidates =
                    found.iter().map(|&at| all[at][usize::from(!alike)].clone()).collect();
                return Err(Error::AmbiguousName { what, name, candidates });
            }
        }
        Err(Error::NameNotFound {
            what,
            name,
            candidates: all.iter().map(|it| it[1].clone()).collect(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ALL: [[&str; 3]; 5] = [
        ["_Za", "lib::sum<float, (unsigned int)64>(float*)", "lib::sum<float, (unsigned int)64>"],
        ["_Zb", "lib::sum<int, 32ul>(int*)", "lib::sum<int, 32ul>"],
        ["_Zc", "copy(float*)", "copy"],
        ["_Zd", "copy(int*)", "copy"],
        ["_Ze", "lib::k2u<lib::copy>()", "lib::k2u<lib::copy>"],
    ];

    fn find(name: &str) -> Result<usize> {
        let all = ALL.map(|names| names.map(String::from));
        Names::new("kernel", all.iter().map(|names| names.each_ref())).find(name)
    }

    #[test]
    fn a_name_may_leave_out_what_is_not_needed() {
        let names = ["sum< float,64 >", "::lib::sum<int, 32>", "copy(float *)", "_Zd", "k2u"];
        for (index, name) in names.into_iter().enumerate() {
            assert_eq!(find(name).unwrap(), index, "{name}");
        }
    }

    #[test]
    fn other_names_list_the_candidates() {
        for name in ["sum", "copy"] {
            let Err(Error::AmbiguousName { candidates, .. }) = find(name) else {
                panic!("`{name}` is not ambiguous");
            };
            assert_eq!(candidates.len(), 2);
        }
        for name in ["um", "k2", "", "copy>", "sum<float, 6>"] {
            let Err(Error::NameNotFound { candidates, .. }) = find(name) else {
                panic!("`{name}` was found");
            };
            assert_eq!(candidates.len(), ALL.len());
        }
    }
}
