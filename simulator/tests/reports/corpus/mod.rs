//! Faulty kernels, each with a corrected twin.
//!
//! The comment `// site` marks each line that the findings of the expected kind must name, and
//! `// fix` each line that a tried fix must name. With `below`, they mark the next line.

use std::{collections::BTreeSet, fs, path::Path};

use warpsafe::{FindingKind, Ordering::*, Report, Result, Severity, prelude::*};
use warpsafe_simulator::Simulator;

use crate::{Inputs, report_of};

/// The test of the kernels that stand between the previous case and this one.
macro_rules! case {
    ($test:ident: $kind:ident, [$faulty:ident, $fixed:ident] on $grid:expr, |$d:ident| ($($argument:expr),*)) => {
        #[test]
        fn $test() {
            let report = check(
                FindingKind::$kind,
                (file!(), line!()),
                |$d| $faulty($($argument),*).launch($d, $grid),
                |$d| $fixed($($argument),*).launch($d, $grid),
            );
            snapshot(stringify!($test), &report);
        }
    };
}

mod addresses;
mod barriers;
mod global;
mod helpers;
mod loops;
mod orderings;
mod progress;
mod values;
mod warps;

/// The lines that have a marker, from the case before that at `end`.
fn marked(marker: &str, (file, end): (&str, u32)) -> BTreeSet<u32> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let source = fs::read_to_string(root.join(file)).unwrap();
    let lines: Vec<_> = (1..end).zip(source.lines()).collect();
    (lines.iter().rev().take_while(|(_, line)| !line.starts_with("case!")))
        .filter_map(|(number, line)| {
            let words: Vec<_> = line.split_once("// ")?.1.split([',', ' ']).collect();
            words.contains(&marker).then(|| number + u32::from(words.contains(&"below")))
        })
        .collect()
}

fn check(
    kind: FindingKind,
    case: (&str, u32),
    faulty: impl Fn(&Device<Simulator>) -> Result<()>,
    fixed: impl Fn(&Device<Simulator>) -> Result<()>,
) -> Report {
    fixed(&Device::new(Simulator::default().schedules(6).deny_warnings(true))).unwrap();

    let mut simulator = Simulator::default();
    if kind == FindingKind::Deadlock {
        simulator = simulator.step_limit(3_000_000);
    }
    let report = report_of(faulty(&Device::new(simulator)));
    assert_eq!(report.findings()[0].kind, kind, "{report}");
    let errors =
        || report.findings().iter().filter(|f| (f.kind, f.severity) == (kind, Severity::Error));
    let sites: BTreeSet<_> = errors().flat_map(|f| &f.sites).map(|site| site.line).collect();
    assert_eq!(sites, marked("site", case), "{report}");
    let tried = errors().flat_map(|finding| &finding.help).filter(|help| help.tried);
    let fixes: BTreeSet<_> = tried.map(|help| help.site.as_ref().unwrap().line).collect();
    assert_eq!(fixes, marked("fix", case), "{report}");
    report
}

fn snapshot(name: &str, report: &Report) {
    let unmarked = |line: &str| {
        let end = [" // site", " // fix"].iter().find_map(|marker| line.find(marker));
        line[..end.unwrap_or(line.len())].trim_end().to_owned()
    };
    let text = report.to_string().lines().map(unmarked).collect::<Vec<_>>().join("\n");
    insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!(name, text);
    });
}
