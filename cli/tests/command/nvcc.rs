//! Files of CUDA C++. Without nvcc, the tests that need it say `NOT RUN`, or fail if
//! `WARPSAFE_REQUIRE_NVCC` is set.

use crate::{Folder, Outcome, RACE, SOURCE, run};

const TEMPLATE: &str = "
namespace {
using Count = unsigned;
template <class T, unsigned N, int Step = 1> __global__ void fill(T* x) { *x = N * Step + EXTRA; }
}";

/// The outcome, unless nvcc is missing.
fn compiled(outcome: Outcome) -> Option<Outcome> {
    if !outcome.stderr.contains("needs nvcc") {
        return Some(outcome);
    }
    warpsafe_test_tools::lacks_nvcc(outcome.stderr.lines().next().unwrap());
    None
}

#[test]
fn a_missing_nvcc_comes_with_advice() {
    let folder = Folder::new();
    let mut command = folder.command("kernels.cu", "--list");
    command.env("PATH", folder.path("")).env_remove("CUDA_PATH").env_remove("CUDA_HOME");
    run(command.env_remove("NVCC")).refuses("needs nvcc").refuses("pip install");
    run(command.env("NVCC", folder.path("gone"))).refuses("cannot run").refuses("pip install");
}

#[test]
fn any_path_compiles_and_is_reported() {
    let (folder, name) = (Folder::new(), "./-a dir/it's $HOME `é`.cu");
    folder.write(name, format!("\u{feff}{}", SOURCE.replace('\n', "\r\n")));
    let flags = format!("{RACE} --format json");
    let Some(outcome) = compiled(run(&mut folder.command(name, &flags))) else { return };
    let site = outcome.exits(1).json()["findings"][0]["sites"][0].take();
    assert!(site["file"].as_str().unwrap().ends_with(&name[1..]), "{site}");
    assert!(site["line"] == 7 || site["line"] == 9, "{site}");
}

#[test]
fn a_template_is_instantiated_with_the_flags() {
    let folder = Folder::new();
    folder.write("fill.cu", TEMPLATE);
    let flags = "--kernel fill<Count,40> --grid 1 --block 1 --arg u32[1] --save . -- -arch sm_90";
    let check = |more| run(folder.command("fill.cu", flags).arg(more));
    let Some(outcome) = compiled(check("-DEXTRA=__CUDA_ARCH__")) else { return };
    outcome.exits(0);
    assert_eq!(folder.load::<u32>("arg0.npy").1, [940]);
    check("-DOTHER").refuses("nvcc could not compile").refuses("\"EXTRA\" is undefined");
}

#[test]
fn a_plan_instantiates_all_its_templates() {
    let folder = Folder::new();
    folder.write("gpu/fill.cu", format!("#include <extra.h>{TEMPLATE}"));
    folder.write("gpu/my headers/extra.h", "#define EXTRA MORE");
    let launch =
        |kernel, to| format!("{{ kernel = '{kernel}', grid = 1, block = 1, args = ['{to}'] }}");
    let launches = [launch("fill<int, 2, 3>", "x"), launch("fill<int, 5>", "x+1")].join(", ");
    let head =
        "source = 'fill.cu'\nnvcc-flags = ['-Imy headers', '-DMORE=10']\nbuffers.x = 'i32[2]'";
    folder.write("gpu/plan.toml", format!("{head}\nlaunch = [{launches}]"));
    let Some(outcome) = compiled(run(&mut folder.command("gpu/plan.toml", "--save ."))) else {
        return;
    };
    outcome.exits(0);
    assert_eq!(folder.load::<i32>("x.npy").1, [16, 15]);
}

/// The tutorial ends with a command on a file, and the headlines that it prints.
#[test]
fn the_tutorial_is_true() {
    let tutorial = include_str!("../../../docs/tutorial.md");
    let session = tutorial.split("```").find_map(|block| block.strip_prefix("console\n")).unwrap();
    let (command, expected) = session.split_once('\n').unwrap();
    let flags = command.strip_prefix("$ warpsafe check tests/tutorial/draft.cu").unwrap();
    let folder = Folder::new();
    folder.write("draft.cu", include_str!("../../../tests/tutorial/draft.cu"));
    let flags = flags.split('|').next().unwrap().replace('\'', "");
    let Some(outcome) = compiled(run(&mut folder.command("draft.cu", &flags))) else { return };
    let headlines = outcome.stdout.lines().filter(|line| line.starts_with("error"));
    assert_eq!(Vec::from_iter(headlines), Vec::from_iter(expected.lines()));
    outcome.exits(1);
}

#[test]
fn the_debug_build_may_branch_on_what_is_discarded() {
    let folder = Folder::new();
    folder.write(
        "k.cu",
        "__global__ void k(int* x, int n) {
        __shared__ int tile[64];
        int t = threadIdx.x;
        if (t < n) tile[t] = x[t];
        __syncthreads();
        if (tile[t] > 7 && t < n) x[t] = 0;
    }",
    );
    let flags = "--grid 1 --block 64 --arg i32[64]=iota --arg i32=40";
    let Some(outcome) = compiled(run(&mut folder.command("k.cu", flags))) else { return };
    outcome.exits(0).says("0 errors");
}

#[test]
fn the_debug_build_adds_what_the_optimiser_hides() {
    let folder = Folder::new();
    folder.write(
        "k.cu",
        "extern \"C\" __global__ void k(float* x) {
        float pair[2];
        x[0] = threadIdx.x;
        for (int i = 0; i <= 2; i++) pair[i] = x[1];
        x[2 + threadIdx.x] = pair[0];
    }",
    );
    let check =
        |more| run(&mut folder.command("k.cu", &format!("--grid 1 --block 2 --arg {more}")));
    let Some(outcome) = compiled(check("f32[4]")) else { return };
    outcome.exits(1).says("8 bytes of `pair`").says("with `-G`").says("1 launch: 2 errors");
    check("f32[4] --skip-debug-build").exits(1).says("1 launch: 1 error");
    check("f64[4]").refuses("pointer to f32");
}

#[test]
fn a_constant_index_into_the_next_array_is_found_where_it_runs() {
    let folder = Folder::new();
    folder.write(
        "k.cu",
        "__global__ void k(float* x, int n) {
        float one[4], other[4];
        for (int i = 0; i < 4; i++) one[i] = other[i] = x[i];
        if (n > 0)
            one[4] = 1;
        x[0] = one[n] + other[n];
    }",
    );
    let check = |n| {
        run(&mut folder.command("k.cu", &format!("--grid 1 --block 1 --arg f32[4] --arg i32={n}")))
    };
    let Some(outcome) = compiled(check(1)) else { return };
    outcome.exits(1).says("error[out-of-bounds]").says("k.cu:5").says("1 error");
    check(0).exits(0);
}
