//! The other traits that are derived for a type.
//!
//! A kernel may compare field by field only if `PartialEq` is derived, which no trait of stable Rust
//! reveals. A derive macro is shown the lists below its own, but not that one, so it reads that from
//! the source. Where it cannot, the comparison is refused.

use syn::{DeriveInput, Ident, Path, Token, parse::Parser, punctuated::Punctuated};

type List = Punctuated<Path, Token![,]>;

fn names(lists: impl Iterator<Item = List>) -> Vec<Ident> {
    let is_std = |path: &Path| {
        path.segments.len() == 1
            || path.segments[0].ident == "std"
            || path.segments[0].ident == "core"
    };
    lists
        .flatten()
        .filter(is_std)
        .filter_map(|path| Some(path.segments.last()?.ident.clone()))
        .collect()
}

pub(crate) fn listed_below(item: &DeriveInput) -> Vec<Ident> {
    let lists = item.attrs.iter().filter(|attribute| attribute.path().is_ident("derive"));
    names(lists.filter_map(|list| list.parse_args_with(List::parse_terminated).ok()))
}

/// Those in the list that calls this macro, and below it.
pub(crate) fn listed_beside(item: &DeriveInput) -> Vec<Ident> {
    [names(own_list().into_iter()), listed_below(item)].concat()
}

fn own_list() -> Option<List> {
    let span = proc_macro::Span::call_site();
    let text = std::fs::read_to_string(span.local_file()?).ok()?;
    let line: usize =
        text.split_inclusive('\n').take(span.line().checked_sub(1)?).map(str::len).sum();
    let at = line + text[line..].char_indices().nth(span.column().checked_sub(1)?)?.0;
    if !text[at..].starts_with(&span.source_text()?) {
        return None;
    }
    let (start, end) = (text[..at].rfind("derive(")? + "derive(".len(), at + text[at..].find(')')?);
    // The compiler itself would report an unbalanced delimiter.
    let list = &text[start..end];
    let is_plain = |it: char| it.is_alphanumeric() || it.is_whitespace() || "_:,".contains(it);
    List::parse_terminated.parse_str(list.chars().all(is_plain).then_some(list)?).ok()
}
