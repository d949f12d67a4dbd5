//! Prints each row as it comes, and then what they come to.

use std::collections::BTreeMap;

use crate::{case::Data, common::Result};

const WORST_ROWS: usize = 20;

#[derive(Default)]
pub(crate) struct Summary {
    /// Each row's algorithm, length, ratio and line of the table.
    rows: Vec<(&'static str, usize, f64, String)>,
    failures: usize,
}

const HEADING: &str = "| Work | Element | Data | Length | Peer (µs) | warpsafe (µs) | Ratio |\n|---|---|---|--:|--:|--:|--:|";

impl Summary {
    pub(crate) fn start(device: &str) -> Self {
        println!("{device}\n\n{HEADING}");
        Self::default()
    }

    /// Each side is its seconds and its checksum. A row that fails says why, and the others still run.
    pub(crate) fn add(
        &mut self,
        name: &'static str,
        (element, data, len): (&str, Data, usize),
        theirs: Result<(f64, u64)>,
        ours: Result<(f64, u64)>,
    ) {
        let work = format!("| `{name}` | {element} | {data:?} | {len} |");
        let error = match (theirs, ours) {
            (Ok((theirs, expected)), Ok((ours, checksum))) if checksum == expected => {
                let line = format!(
                    "{work} {:.2} | {:.2} | {:.2}× |",
                    theirs * 1e6,
                    ours * 1e6,
                    theirs / ours
                );
                println!("{line}");
                return self.rows.push((name, len, theirs / ours, line));
            }
            (Ok(_), Ok(_)) => "the results differ".into(),
            (Err(error), _) | (_, Err(error)) => error,
        };
        eprintln!("error: {work} {error}");
        self.failures += 1;
    }

    pub(crate) fn finish(mut self) -> Result {
        if self.rows.is_empty() {
            return Err("no row was measured".into());
        }
        let mut ratios = BTreeMap::<_, BTreeMap<_, Vec<_>>>::new();
        for &(name, len, ratio, _) in &self.rows {
            for name in [format!("`{name}`"), "all".into()] {
                ratios.entry(name).or_default().entry(len).or_default().push(ratio);
            }
        }
        let lengths = Vec::from_iter(ratios["all"].keys().map(usize::to_string));
        println!(
            "\n| Work | {} | Mean | Worst row |\n|---|{}",
            lengths.join(" | "),
            "--:|".repeat(lengths.len() + 2)
        );
        for (name, by_length) in ratios {
            let all = Vec::from_iter(by_length.values().flatten().copied());
            let worst = all.iter().copied().fold(f64::INFINITY, f64::min);
            let cells =
                by_length.values().chain([&all]).map(|it| geometric_mean(it)).chain([worst]);
            println!(
                "| {name} | {} |",
                Vec::from_iter(cells.map(|ratio| format!("{ratio:.2}×"))).join(" | ")
            );
        }
        self.rows.sort_by(|a, b| a.2.total_cmp(&b.2));
        let losses = self.rows.iter().filter(|row| row.2 < 1.0).count();
        println!("\nWe lose {losses} of {} rows. The worst are:\n\n{HEADING}", self.rows.len());
        self.rows.iter().take(WORST_ROWS).for_each(|row| println!("{}", row.3));
        match self.failures {
            0 => Ok(()),
            failures => Err(format!("{failures} rows failed").into()),
        }
    }
}

fn geometric_mean(ratios: &[f64]) -> f64 {
    (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp()
}
