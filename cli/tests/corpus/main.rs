//! CUDA C++ as people write it, compiled by nvcc. Without nvcc these tests say `NOT RUN`, or fail
//! if `WARPSAFE_REQUIRE_NVCC` is set.
//!
//! - `cases/` has small kernels with one bug each, which `-DFIXED` mends.
//! - `hopper/` has more, for `sm_90a`.
//! - `kernels/` has realistic ones, each after its [`launch`].
//! - `gpu/` has their [`results`] and those of [`matrices`] on an NVIDIA H200. To renew them, run
//!   these tests on a GPU with `--features cuda` and `WARPSAFE_RECORD=1`.

mod cases;
mod launch;
mod matrices;
mod nvcc;
mod results;
mod values;

use std::{
    fs,
    path::{Path, PathBuf},
};

use launch::Launch;
use warpsafe::{Device, Simulator, ptx::Module};

fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/corpus").join(name)
}

/// The lines that a report may name.
fn marked_lines(source: &str) -> Vec<u32> {
    (1..).zip(source.lines()).filter(|it| it.1.ends_with("// site")).map(|it| it.0).collect()
}

fn open(name: &str, flags: &[&str]) -> Option<(Module, Vec<Launch>)> {
    let source = path(&format!("kernels/{name}.cu"));
    let module = Module::read(nvcc::compile(&source, flags)?).unwrap();
    let launches = Launch::all_in(&fs::read_to_string(source).unwrap());
    assert_eq!(launches.len(), module.kernels().iter().filter(|it| !it.from_toolkit).count());
    Some((module, launches))
}

fn are_clean_and_agree_with_the_gpu(name: &str, flags: &[&str]) {
    let Some((module, launches)) = open(name, flags) else { return };
    let recorded = fs::read_to_string(path(&format!("gpu/{name}.txt"))).unwrap();
    let complaint = |launch: &Launch| {
        let device = Device::new(Simulator::default().deny_warnings(true));
        let outputs = launch.run(&module, &device).map_err(|error| error.to_string())?;
        assert_eq!(device.backend().take_output(), launch.prints);
        results::compare(&launch.kernel, &outputs, &recorded)
    };
    let complaints = Vec::from_iter(launches.iter().filter_map(|it| complaint(it).err()));
    assert!(complaints.is_empty(), "{}", complaints.join("\n"));
}

#[cfg(feature = "cuda")]
fn run_on_the_gpu(name: &str) {
    let Some(cuda) = warpsafe_test_tools::gpu(warpsafe::Cuda::new()) else { return };
    let device = Device::new(cuda);
    let Some((module, launches)) = open(name, &["-arch=sm_80"]) else { return };
    let run = |launch: &Launch| (launch.kernel.clone(), launch.run(&module, &device).unwrap());
    let (all, file) = (Vec::from_iter(launches.iter().map(run)), path(&format!("gpu/{name}.txt")));
    if std::env::var_os("WARPSAFE_RECORD").is_some() {
        let lines = all.iter().map(|(kernel, outputs)| results::record(kernel, outputs));
        fs::write(&file, String::from_iter(lines)).unwrap();
    }
    let recorded = fs::read_to_string(file).unwrap();
    all.iter().for_each(|(kernel, outputs)| results::compare(kernel, outputs, &recorded).unwrap());
}

macro_rules! files {
    ($($name:ident),*) => {$(
        mod $name {
            #[test]
            fn are_right_for_sm_80() {
                super::are_clean_and_agree_with_the_gpu(stringify!($name), &["-arch=sm_80"]);
            }

            #[test]
            fn are_right_for_sm_90() {
                super::are_clean_and_agree_with_the_gpu(stringify!($name), &["-arch=sm_90"]);
            }

            #[test]
            #[cfg(feature = "cuda")]
            fn are_right_on_the_gpu() {
                super::run_on_the_gpu(stringify!($name));
            }
        }
    )*};
}

files!(cub, dense, groups, halves, integers, language, library);

#[test]
fn a_debug_build_is_right_too() {
    are_clean_and_agree_with_the_gpu("language", &["-arch=sm_80", "-G"]);
}

#[test]
fn a_bug_in_inlined_code_is_reported_at_the_users_line() {
    are_reported_at_their_lines(&["-arch=sm_80"]);
}

#[test]
fn a_debug_build_has_the_users_lines_too() {
    are_reported_at_their_lines(&["-arch=sm_80", "-G"]);
}

fn are_reported_at_their_lines(flags: &[&str]) {
    let Some((module, launches)) = open("faulty", flags) else { return };
    let marked = marked_lines(include_str!("kernels/faulty.cu"));
    for launch in launches {
        let error = launch.run(&module, &Device::new(Simulator::default())).expect_err("a bug");
        let first = error.findings().first().unwrap_or_else(|| panic!("{error}"));
        assert_eq!(first.kind.name(), launch.expect, "{error}");
        assert!(!first.sites.is_empty(), "{error}");
        for site in &first.sites {
            assert!(site.file.ends_with("faulty.cu") && marked.contains(&site.line), "{error}");
        }
    }
}
