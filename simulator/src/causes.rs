//! Makes one finding of those that have one cause.

use rustc_hash::{FxHashMap, FxHashSet};
use warpsafe_core::{Finding, FindingKind, SourceSite};

use crate::findings::is_race;

/// What the findings of one cause have in common, beside their kind and severity.
#[derive(PartialEq, Eq, Hash)]
enum Clue<'a> {
    /// One tried fix removes them all.
    Fix(Vec<(&'a str, Option<&'a SourceSite>)>),
    /// They have a place, an array and their advice in common.
    Place(&'a SourceSite, Option<&'a str>, Option<&'a str>),
}

fn clues(finding: &Finding) -> Vec<Clue<'_>> {
    if finding.help.iter().any(|help| help.tried) {
        return vec![Clue::Fix(
            finding.help.iter().map(|it| (&*it.message, it.site.as_ref())).collect(),
        )];
    }
    let subject = match finding.kind {
        FindingKind::UninitRead => finding.message.split('`').nth(1),
        kind if is_race(kind) => finding.location.as_ref().map(|it| &*it.array),
        _ => return Vec::new(),
    };
    let advice = finding.help.first().map(|help| &*help.message);
    finding.sites.iter().map(|site| Clue::Place(site, subject, advice)).collect()
}

/// The first finding of each cause stays, and gains the places and the counts of the others.
pub(crate) fn group(findings: Vec<Finding>) -> Vec<Finding> {
    // A union-find, whose roots are the first of their sets.
    let mut parents = Vec::from_iter(0..findings.len());
    let root = |parents: &mut [usize], mut at: usize| {
        while parents[at] != at {
            parents[at] = parents[parents[at]];
            at = parents[at];
        }
        at
    };
    let mut first_with = FxHashMap::default();
    for (position, finding) in findings.iter().enumerate() {
        for clue in clues(finding) {
            let first =
                *first_with.entry((finding.kind, finding.severity, clue)).or_insert(position);
            let [one, other] = [first, position].map(|it| root(&mut parents, it));
            parents[one.max(other)] = one.min(other);
        }
    }
    drop(first_with);

    let (mut groups, mut known) = (Vec::<Option<Finding>>::new(), FxHashSet::default());
    for (position, finding) in findings.into_iter().enumerate() {
        let first = root(&mut parents, position);
        let is_new =
            Vec::from_iter(finding.sites.iter().map(|it| known.insert((first, it.clone()))));
        let Some(Some(group)) = groups.get_mut(first) else {
            groups.push(Some(finding));
            continue;
        };
        group.count += finding.count;
        let places = finding.sites.into_iter().zip(finding.labels).zip(finding.actors);
        for (((site, label), actor), _) in places.zip(is_new).filter(|it| it.1) {
            group.sites.push(site);
            group.labels.push(label);
            group.actors.push(actor);
        }
        groups.push(None);
    }
    groups.into_iter().flatten().collect()
}
