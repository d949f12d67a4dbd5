//! The CPU time of a release build after an edit, beside that of the same program on rayon.
//!
//! ```sh
//! cargo bench --bench rebuild
//! ```

use std::{error::Error, fs, path::Path, process::Command};

use nix::sys::{
    resource::{UsageWho, getrusage},
    time::TimeValLike,
};

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

const EDITS: usize = 5;

/// What each program does, and its name in `programs/`.
const PROGRAMS: [(&str, &str); 2] =
    [("Sort, scan and filter", "three"), ("15 algorithms on four element types", "table")];

fn cpu_seconds_of_children() -> Result<f64> {
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN)?;
    Ok((usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6)
}

fn cargo(command: &str, package: &Path) -> Result<Vec<u8>> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args([command, "--release", "--quiet", "--target-dir", "../target"]);
    let output = cargo.current_dir(package).output()?;
    match output.status.success() {
        true => Ok(output.stdout),
        false => Err(String::from_utf8_lossy(&output.stderr).into()),
    }
}

/// Gives the median of the builds' seconds, and what the program prints.
fn measure(name: &str, dependency: &str) -> Result<(f64, Vec<u8>)> {
    let here = Path::new(env!("CARGO_MANIFEST_DIR"));
    let source = fs::read_to_string(here.join(format!("rebuild/programs/{name}.rs")))?;
    let package = Path::new(env!("CARGO_TARGET_TMPDIR")).join("rebuild").join(name);
    let manifest = format!("package = {{ name = '{name}', edition = '2024' }}\n[workspace]");
    fs::create_dir_all(package.join("src"))?;
    fs::write(package.join("Cargo.toml"), format!("{manifest}\n[dependencies]\n{dependency}"))?;
    fs::copy(here.join("../Cargo.lock"), package.join("Cargo.lock"))?;
    fs::write(package.join("src/main.rs"), &source)?;
    let printed = cargo("run", &package)?;

    let mut seconds = Vec::new();
    for edit in 1..=EDITS {
        fs::write(
            package.join("src/main.rs"),
            source.replace("100_000", &format!("10{edit}_000")),
        )?;
        let before = cpu_seconds_of_children()?;
        cargo("build", &package)?;
        seconds.push(cpu_seconds_of_children()? - before);
    }
    seconds.sort_by(f64::total_cmp);
    Ok((seconds[EDITS / 2], printed))
}

fn main() -> Result {
    let library = format!("warpsafe.path = {:?}", Path::new(env!("CARGO_MANIFEST_DIR")).join(".."));
    println!("| Program | rayon (s) | warpsafe (s) | Our time over rayon's |\n|---|--:|--:|--:|");
    for (work, name) in PROGRAMS {
        let (peer, expected) = measure(&format!("{name}_rayon"), "rayon = '1'")?;
        let (ours, printed) = measure(&format!("{name}_ours"), &library)?;
        assert_eq!(printed, expected, "{work}: the programs print different results");
        println!("| {work} | {peer:.2} | {ours:.2} | {:.1} |", ours / peer);
    }
    Ok(())
}
