//! No algorithm is left out of the sweep.

use std::{fs, path::Path};

/// They give a `Result`, but launch no kernel of their own.
const NOT_ALGORITHMS: [&str; 3] = ["checked_len", "padded", "to_vec"];

/// The public methods that give a `Result`, each of which has an example.
fn algorithms(source: &str) -> impl Iterator<Item = &str> {
    source.split("#[doc = example!(").skip(1).filter_map(|documented| {
        let (_, rest) = documented.split_once(" fn ")?;
        let signature = rest.split(['{', ';']).next()?;
        signature.contains("-> Result<").then(|| signature.split(['(', '<']).next())?
    })
}

#[test]
fn each_algorithm_has_a_row() {
    let named = Vec::from_iter(
        include_str!("rows.rs").split('"').skip(1).step_by(2).flat_map(|it| it.split(' ')),
    );
    let (mut found, mut missing) = (0, Vec::new());
    for file in
        fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../algorithms/src/view")).unwrap()
    {
        for name in algorithms(&fs::read_to_string(file.unwrap().path()).unwrap()) {
            found += 1;
            if !named.contains(&name.trim_end_matches("_into")) && !NOT_ALGORITHMS.contains(&name) {
                missing.push(name.to_owned());
            }
        }
    }
    assert!(found > 100, "only {found} algorithms were found");
    assert!(missing.is_empty(), "no row stands for {missing:?}");
}
