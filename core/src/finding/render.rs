//! A report as text, in the manner of rustc.

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Patch, Renderer, Snippet};

use super::{
    Finding, Help, Placement, Remedy, Replay, Severity, SourceSite, plain::plain_line,
    source::Source,
};
use crate::ir::Language;

/// A longer chain of calls mostly runs through a library, such as that from an algorithm to a closure.
const LONGEST_CHAIN: usize = 4;

/// The most findings of a report, and places of a finding, that the text shows.
const MOST_FINDINGS: usize = 10;
const MOST_SITES: usize = 8;

/// Whether to show a call that led to `site`: of a long chain, the outermost and those in its file.
fn is_shown(site: &SourceSite, depth: usize) -> bool {
    let calls = site.callers.len();
    calls <= LONGEST_CHAIN || depth + 1 == calls || site.callers[depth].file == site.file
}

/// A site, and what to write beside it.
struct Mark<'a> {
    site: &'a SourceSite,
    kind: AnnotationKind,
    label: String,
    /// Whether it is an access or a call, and so not the whole of a condition.
    operand: bool,
}

impl<'a> Mark<'a> {
    fn context(site: &'a SourceSite, label: impl Into<String>) -> Self {
        Self { site, kind: AnnotationKind::Context, label: label.into(), operand: true }
    }
}

pub(super) fn render(
    renderer: &Renderer,
    kernel: &str,
    findings: &[Finding],
    replay: Option<&Replay>,
) -> String {
    let (kernel, language) = (plain_line(kernel), replay.map_or(Language::Rust, |it| it.language));
    let text = |finding: &Finding| {
        let (mut finding, more) = (finding.plain(), finding.sites.len().saturating_sub(MOST_SITES));
        finding.sites.truncate(MOST_SITES);
        finding.notes.extend((more > 0).then(|| format!("places not shown: {more}")));
        renderer.render(&groups(&kernel, &finding, language))
    };
    let note = |text| renderer.render(&[Group::with_title(Level::NOTE.secondary_title(text))]);
    let mut parts: Vec<_> = findings.iter().take(MOST_FINDINGS).map(text).collect();
    let more = findings.len() - parts.len();
    parts.extend((more > 0).then(|| note(format!("findings not shown: {more}"))));
    parts.extend(replay.map(|replay| note(replay.to_string())));
    parts.join("\n\n")
}

fn groups<'a>(kernel: &str, finding: &'a Finding, language: Language) -> Vec<Group<'a>> {
    let level = if finding.severity == Severity::Error { Level::ERROR } else { Level::WARNING };
    let title = level.primary_title(&finding.message).id(finding.kind.name());
    let mut context = format!("in kernel `{kernel}`");
    if finding.count > 1 {
        context += &format!(", {} times", finding.count);
    }
    if finding.schedule > 0 {
        context += &format!(", first under schedule {}", finding.schedule);
    }
    let hidden = finding
        .sites
        .iter()
        .flat_map(|site| (0..site.callers.len()).filter(|&depth| !is_shown(site, depth)));
    let hidden = Some(hidden.count()).filter(|&calls| calls > 0);
    // A line that the finding shows already is shown again only with a statement added to it.
    let (placed, general): (Vec<_>, Vec<_>) = finding.help.iter().partition(|help| {
        help.site.as_ref().is_some_and(|site| {
            !finding.sites.contains(site) || new_statement(help.remedy, site, language).is_some()
        })
    });
    let main = with_marks(Group::with_title(title), marks(finding))
        .elements((!kernel.is_empty()).then(|| Level::NOTE.message(context)))
        .elements(hidden.map(|calls| Level::NOTE.message(format!("calls not shown: {calls}"))))
        .elements(finding.notes.iter().map(|note| Level::NOTE.message(note)))
        .elements(general.iter().map(|help| Level::HELP.message(&help.message)));
    std::iter::once(main)
        .chain(placed.into_iter().filter_map(|help| suggestion(help, language)))
        .collect()
}

fn marks(finding: &Finding) -> Vec<Mark<'_>> {
    let mut marks = Vec::new();
    for (n, site) in finding.sites.iter().enumerate() {
        let label = finding.labels.get(n).cloned().unwrap_or_default();
        let operand = finding.actors.get(n).is_none_or(|actor| actor.access.is_some());
        marks.push(Mark { site, kind: AnnotationKind::Primary, label, operand });
    }
    let one_thread = finding.actors.windows(2).all(|pair| pair[0].thread == pair[1].thread);
    for (n, site) in finding.sites.iter().enumerate() {
        for (depth, call) in site.callers.iter().enumerate().filter(|call| is_shown(site, call.0)) {
            let outer = &site.callers[depth..];
            let common = finding.sites.iter().all(|other| other.callers.ends_with(outer));
            let label = match finding.actors.get(n) {
                Some(actor) if !common && !one_thread => {
                    format!("{} is inside this call", actor.thread)
                }
                _ => "inside this call".into(),
            };
            if !marks.iter().any(|mark| mark.site == call && mark.label == label) {
                marks.push(Mark::context(call, label));
            }
        }
    }
    let barrier = finding.last_barrier.as_ref();
    marks.extend(barrier.map(|site| Mark::context(site, "the last barrier that both passed")));
    marks
}

/// Adds a snippet for each file, or its places alone if the file is not at hand.
fn with_marks<'a>(mut group: Group<'a>, mut marks: Vec<Mark<'a>>) -> Group<'a> {
    while let Some(file) = marks.first().map(|mark| &*mark.site.file) {
        let here: Vec<_> = marks.extract_if(.., |mark| mark.site.file == file).collect();
        let sites: Vec<_> = here.iter().map(|mark| mark.site).collect();
        let Some(source) = Source::of(file, &sites) else {
            for Mark { site, label, .. } in here {
                let origin = Origin::path(file).line(site.line as usize);
                group = group.element(origin.char_column(site.column as usize));
                if !label.is_empty() {
                    group = group.element(Level::NOTE.no_name().message(label));
                }
            }
            continue;
        };
        let annotations: Vec<_> = (here.into_iter())
            .filter_map(|Mark { site, kind, label, operand }| {
                let label = (!label.is_empty()).then_some(label);
                Some(kind.span(source.span(site, operand)?).label(label))
            })
            .collect();
        group = group.element(Snippet::source(source.text).path(file).annotations(annotations));
    }
    group
}

fn suggestion(help: &Help, language: Language) -> Option<Group<'_>> {
    let site = help.site.as_ref()?;
    let group = Group::with_title(Level::HELP.secondary_title(&help.message));
    Some(match new_statement(help.remedy, site, language) {
        Some(snippet) => group.element(snippet),
        None => with_marks(group, vec![Mark::context(site, "")]),
    })
}

/// The source with a barrier added, where its layout shows the place.
fn new_statement(
    remedy: Remedy,
    site: &SourceSite,
    language: Language,
) -> Option<Snippet<'_, Patch<'_>>> {
    let (statement, placement) = match remedy {
        Remedy::BlockBarrier(placement) => (language.block_barrier(), placement),
        Remedy::WarpBarrier(placement) => (language.warp_barrier(), placement),
        _ => return None,
    };
    let source = Source::of(&site.file, &[site])?;
    let (offset, indent) = match placement {
        Placement::BeforeLine => source.before_statement(site.line)?,
        Placement::EndOfLoop => source.end_of_block(site.line)?,
        Placement::BeforeUnrolledLoop => return None,
    };
    let (line, around) = source.lines_around(offset);
    let at = offset - around.start;
    let patch = Patch::new(at..at, format!("{indent}{statement};\n"));
    let snippet = Snippet::source(source.text[around].to_owned()).line_start(line).fold(false);
    Some(snippet.path(&site.file).patch(patch))
}
