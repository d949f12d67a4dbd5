//! Seeded mutations of good input. Each must be accepted or refused, and both must happen.

use std::{fs, path::Path};

use rand::{Rng, SeedableRng, rngs::SmallRng, seq::IndexedRandom};
use warpsafe::ptx::Module;

use crate::{
    data::Data, flags::Settings, launches::Run, limits::Budget, npy, nvcc::Build, plan::Plan,
    source::Source, spec::Spec,
};

const PIECES: &str = "[ ] ( ) { } , . .. = + - \" ' \n é \0 0 1 9 0x e308 nan inf 65536 4294967296 \
    18446744073709551615 u8 i64 bf16 f64 bool null iota random uninit x rows [] [0] [[launch]]";

const PLAN: &str = r#"source = "k.ptx"
seed = 3
buffers = { x = "i32[2,4]=random(0..9)", rows = ["x+3", "x"] }
variables.weights = { align = 4, fields = ["i32=1", "u16[2]=iota"] }
allow = [{ kind = "global-race", kernel = "weigh", line = 3, reason = "x" }]
[[launch]]
kernel = "weigh"
grid = [1, 2]
block = 2
args = [["i8=2", "x+1", "i16=-5"], "u64[2]=uninit"]
"#;

fn fuzz(seeds: &[&[u8]], rounds: usize, mut accepts: impl FnMut(&[u8]) -> bool) {
    assert!(seeds.iter().all(|seed| accepts(seed)));
    let (mut random, pieces) = (SmallRng::seed_from_u64(1), Vec::from_iter(PIECES.split(' ')));
    let mutants = (0..rounds).map(|_| {
        let mut bytes = seeds.choose(&mut random).unwrap().to_vec();
        for _ in 0..random.random_range(1..3) {
            let start = random.random_range(0..=bytes.len());
            let end = bytes.len().min(start + random.random_range(0..3));
            bytes.splice(start..end, pieces.choose(&mut random).unwrap().bytes());
        }
        bytes
    });
    let accepted = mutants.filter(|bytes| accepts(bytes)).count();
    assert!(0 < accepted && accepted < rounds, "{accepted} of {rounds}");
}

#[test]
fn specs() {
    let seeds =
        ["i64=-5", "f16=1.5", "u64[3]=random(0..=7)", "f64[2,2]=random(-1..1e3)", "bool[4]=iota"];
    fuzz(&seeds.map(str::as_bytes), 20_000, |bytes| {
        let (random, budget) = (&mut SmallRng::seed_from_u64(0), &mut Budget::new(1));
        let spec = String::from_utf8_lossy(bytes).parse::<Spec>();
        spec.and_then(|spec| Data::of(&spec, random, budget)).is_ok()
    });
}

#[test]
fn plans() {
    let ptx = include_str!("../tests/kernels/kernels.ptx");
    let source = Source::of("k.ptx".into(), Module::parse("k.ptx", ptx).unwrap());
    fuzz(&[PLAN.as_bytes()], 5_000, |bytes| {
        let plan = Plan::parse(Path::new("plan.toml"), &String::from_utf8_lossy(bytes));
        let job = plan.and_then(|plan| plan.job(&source, 0, &mut Budget::new(1)));
        job.and_then(|job| {
            Run::prepare(&source.module, &job, Settings::default(), Build::Optimised, &[]).map(drop)
        })
        .is_ok()
    });
}

#[test]
fn numpy_headers() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fuzz(&[b"{'descr': '>i2', 'fortran_order': True, 'shape': (2, 3, 1), }"], 2_000, |header| {
        let len = (header.len() as u16 + 1).to_le_bytes();
        fs::write(&file, [b"\x93NUMPY\x01\x00", &len[..], header, b"\n", &[7; 64]].concat())
            .unwrap();
        npy::read(file.path(), &mut Budget::new(1)).is_ok()
    });
}
