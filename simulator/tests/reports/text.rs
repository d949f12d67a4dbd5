//! Reports as text and as JSON, whatever has become of the source.

use std::{fs, path::Path};

use warpsafe::{
    Error, Finding, FindingKind, Help, Placement, Remedy, Report, SourceSite, prelude::*,
};
use warpsafe_simulator::Simulator;

use crate::{Inputs, RACY_WRITE, racy, report_of};

fn race() -> Report {
    let device = Device::new(Simulator::default());
    report_of(racy(&mut device.iota(2)).launch(&device, Grid::new(1, 2)))
}

/// The findings of a report, as if their source were another file.
fn moved_to(file: &str, report: &Report) -> Report {
    let mut findings = report.findings().to_vec();
    for finding in &mut findings {
        let suggested = finding.help.iter_mut().filter_map(|help| help.site.as_mut());
        finding.sites.iter_mut().chain(suggested).for_each(|site| site.file = file.into());
    }
    Report::new(report.kernel(), findings)
}

#[test]
fn a_report_serialises_to_json() {
    let json = serde_json::to_value(race()).unwrap();
    let finding = &json["findings"][0];
    assert_eq!(finding["kind"], FindingKind::GlobalRace.name());
    assert_eq!(finding["sites"][1]["line"], RACY_WRITE);
    insta::assert_snapshot!(serde_json::to_string_pretty(&json).unwrap());
}

#[test]
fn debug_shows_the_text_for_people() {
    let error = Error::Kernel(race());
    assert!(format!("{error:?}").contains(&error.to_string()));
}

#[test]
fn without_the_source_the_places_remain() {
    insta::assert_snapshot!(moved_to("src/gone.rs", &race()));
}

#[test]
fn a_file_that_has_shrunk_counts_as_missing() {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join("shrunk.rs");
    fs::write(&path, "fn main() {}\n").unwrap();
    let (path, race) = (path.to_str().unwrap(), race());
    let text = moved_to(path, &race).to_string().replace(path, "src/gone.rs");
    assert_eq!(text, moved_to("src/gone.rs", &race).to_string());
}

#[test]
fn any_place_in_a_changed_file_is_rendered() {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join("changed.rs");
    let source = "for é in 名前 {\r\n\tif a::<b && \u{a0}\r\n\n  \n\tx[(ü]] = *&;\n}\n\u{3000}(";
    fs::write(&path, source).unwrap();
    let places = [0, 1, 2, 3, 4, 5, 6, 7, 8, u32::MAX].map(|line| (0..16).map(move |n| (line, n)));
    for (line, column) in places.into_iter().flatten() {
        let site = SourceSite::new(path.to_str().unwrap(), line, column);
        let mut finding = Finding::new(FindingKind::SharedRace, "a race", vec![site.clone(); 2]);
        finding.help = [Placement::BeforeLine, Placement::EndOfLoop]
            .map(|place| Help::new(Remedy::BlockBarrier(place), "wait", Some(site.clone())))
            .into();
        let text = Report::new("k", vec![finding]).to_string();
        assert!(text.contains(&format!("changed.rs:{line}")), "{text}");
    }
}

#[test]
fn a_long_chain_of_calls_through_other_files_is_cut_to_its_start() {
    let mut site = SourceSite::new("user.rs", 1, 1);
    site.callers = (1..=6).map(|line| SourceSite::new("library.rs", line, 1)).collect();
    site.callers[0].file = "user.rs".into();
    insta::assert_snapshot!(Report::new(
        "k",
        vec![Finding::new(FindingKind::Fault, "no", vec![site])]
    ));
}

/// Other backends know neither threads nor arrays.
#[test]
fn a_bare_fault_gets_a_snippet_too() {
    let site = race().findings()[0].sites[0].clone();
    let fault = Finding::new(FindingKind::OutOfBounds, "index 3 is outside 0..3", vec![site]);
    insta::assert_snapshot!(Report::new("racy", vec![fault]));
}

#[test]
fn the_manual_shows_real_reports() {
    let member = Path::new(env!("CARGO_MANIFEST_DIR"));
    let folders = ["tests/reports/snapshots", "tests/reports/corpus/snapshots"];
    let files = folders.iter().flat_map(|folder| fs::read_dir(member.join(folder)).unwrap());
    let snapshots: String =
        files.map(|file| fs::read_to_string(file.unwrap().path()).unwrap()).collect();
    let snapshots = snapshots.replace("simulator/tests/reports/", "").replace("corpus/", "");
    let manual = fs::read_to_string(member.join("../docs/race-detection.md")).unwrap();
    let shown: Vec<_> = manual.split("```text\n").skip(1).collect();
    assert!(!shown.is_empty());
    for report in shown.iter().map(|rest| rest.split_once("\n```").unwrap().0) {
        assert!(snapshots.contains(report), "no snapshot has this:\n{report}");
    }
}
