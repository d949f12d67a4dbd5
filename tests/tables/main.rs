//! Every row of the manual's tables from Thrust and from CUDA gives what the original does.

#![cfg(all(feature = "cpu", feature = "simulator"))]

mod cuda;
mod thrust;

use warpsafe::{AnyBackend, Device, Result, Simulator};

/// The start of a row's first cell, and its check.
type Row = (&'static str, fn(&Device) -> Result<()>);

/// The first cell of each row of the tables in `text`.
fn first_cells(text: &str) -> Vec<&str> {
    let rows = text.lines().filter(|row| !row.ends_with("| warpsafe |"));
    Vec::from_iter(rows.filter_map(|row| row.strip_prefix("| ")?.split(" | ").next()))
}

fn check(text: &str, rows: &[Row]) {
    let cells = first_cells(text);
    for (cell, (start, _)) in cells.iter().zip(rows) {
        assert!(cell.trim_start_matches('`').starts_with(start), "{cell} has no check");
    }
    assert_eq!(cells.len(), rows.len());
    let simulator = Device::new(AnyBackend::new(Simulator::default()));
    for device in [warpsafe::default_device().unwrap(), simulator] {
        for (start, check) in rows {
            check(&device).unwrap_or_else(|error| panic!("{start}: {error}"));
        }
    }
}

#[test]
fn from_thrust() {
    check(include_str!("../../docs/from-thrust.md"), thrust::ROWS);
}

#[test]
fn from_cuda() {
    let (_, rest) =
        include_str!("../../docs/kernel-language.md").split_once("## From CUDA").unwrap();
    check(rest.split("\n## ").next().unwrap(), cuda::ROWS);
}
