//! Plans of several launches.

use crate::{Folder, Outcome, PTX, run};

const WEIGH: &str = r#"
[buffers]
rows = ["values+3", "values+1"]
values = "i32[4]=iota"
out = "i32[4]"
count = "i32[1]=uninit"

[variables]
weights = ["i32=10", "i32=100"]

[[launch]]
kernel = "weigh"
grid = 1
block = [2, 1]
args = [["i8=2", "out+1", "i16=-5"], "rows"]
repeat = 3

[[launch]]
kernel = "read_total"
grid = 1
block = 1
args = ["count"]
"#;

const FLAG: &str = "[[launch]]\nkernel = 'flag'\ngrid = 2\nblock = 1\nargs = ['i32[1]']\n";

/// Checks a plan that lies in another folder, beside its source.
fn check(folder: &Folder, plan: &str, flags: &str) -> Outcome {
    folder.write("my plans/k.ptx", PTX);
    folder.write("my plans/plan.toml", format!("\u{feff}source = 'k.ptx'\r\n{plan}"));
    run(&mut folder.command("my plans/plan.toml", flags))
}

#[test]
fn launches_share_buffers_and_variables() {
    let folder = Folder::new();
    check(&folder, WEIGH, "--save out").exits(0).says("4 launches: 0 errors, 0 warnings");
    assert_eq!(folder.load::<i32>("out/out.npy").1, [0, 25, 0, 95]);
    assert_eq!(folder.load::<i32>("out/count.npy").1, [106]);

    let plan = WEIGH.replace("\"i32[4]=iota\"", "'@../out/out.npy'");
    check(&folder, &plan.replace("[variables]", "[variables]\ntotal = 'i32=0'"), "--save out")
        .exits(0);
    assert_eq!(folder.load::<i32>("out/out.npy").1, [0, 945, 0, 2495]);
    assert_eq!(folder.load::<i32>("out/count.npy").1, [6]);
}

#[test]
fn a_constant_that_was_never_set_is_one_warning() {
    let (folder, plan) = (Folder::new(), WEIGH.replace("weights =", "# "));
    check(&folder, &plan, "").exits(0).says("weights").says("0 errors, 1 warning");
}

#[test]
fn a_fault_names_its_buffer_and_ends_the_plan() {
    let (folder, plan) = (Folder::new(), WEIGH.replace("values+3", "values+4"));
    check(&folder, &plan, "").exits(1).says("`values").says("3 launches were not run");
}

#[test]
fn a_race_is_allowed_by_its_line() {
    let folder = Folder::new();
    let plan = |line| {
        let rule =
            format!("kind = 'global-race'\nkernel = 'flag'\nline = {line}\nreason = 'all agree'");
        format!("deny-warnings = true\n{FLAG}[[allow]]\n{rule}")
    };
    check(&folder, &plan(16), "").exits(0).says("allowed: all agree");
    assert_eq!(
        check(&folder, &plan(16), "--format json").json()["findings"],
        serde_json::json!([])
    );
    check(&folder, &plan(15), "").exits(1);
    check(&folder, &plan(16).replace("all agree", " "), "").refuses("plan.toml:8: the reason");
}

#[test]
fn an_allowance_covers_one_file_and_by_default_every_kernel() {
    let folder = Folder::new();
    let kernel = |name, file| {
        format!(".entry {name}(.param .u64 p) {{ .reg .b64 p1; .reg .b32 r; .loc 1 1 1\nld.param.u64 p1, [p];
            mov.u32 r, %tid.x; .loc {file} 3 1\nst.global.u32 [p1], r; ret; }}")
    };
    let kernels = [kernel("one", 1), kernel("two", 1), kernel("helped", 2)].concat();
    folder.write(
        "k.ptx",
        format!(".version 8.0 {kernels} .file 1 \"/src/k.cu\" .file 2 \"/src/lib/h.cuh\""),
    );
    let check = |kernels: &[&str], file: &str| {
        let launch =
            |it| format!("[[launch]]\nkernel = '{it}'\ngrid = 1\nblock = 2\nargs = ['i32[1]']\n");
        let launches = String::from_iter(kernels.iter().map(launch));
        let rule = format!("[[allow]]\nkind = 'global-race'\nline = 3\nreason = 'any'\n{file}");
        folder.write("plan.toml", format!("source = 'k.ptx'\n{launches}{rule}"));
        run(&mut folder.command("plan.toml", ""))
    };
    check(&["one", "two"], "").exits(0).says("2 allowed");
    check(&["one", "helped"], "").exits(1).says("1 error, 0 warnings, 1 allowed");
    check(&["helped"], "file = 'lib/h.cuh'").exits(0);
    check(&["one"], "file = 'h.cuh'").exits(1);
}

#[test]
fn a_pointer_from_memory_reaches_any_of_many_buffers() {
    let tables = (0..100).map(|n| format!("b{n} = 'i32[1]={n}'\nt{n} = ['b{n}']\n"));
    let plan = WEIGH
        .replace("rows = [\"values+3\"", &format!("{}rows = [\"b99\"", String::from_iter(tables)));
    let folder = Folder::new();
    check(&folder, &plan, "--save out").exits(0);
    assert_eq!(folder.load::<i32>("out/out.npy").1, [0, 985, 0, 95]);
}

#[test]
fn mistakes_are_refused_with_their_line() {
    let folder = Folder::new();
    for (right, wrong, words) in [
        ("repeat", "repeats", "plan.toml:17: unknown field `repeats`"),
        ("[variables]", "[constants]", "plan.toml:9: unknown field `constants`"),
        ("i32[4]=iota", "i32[4]=itoa", "plan.toml:5: `i32[4]=itoa`"),
        ("values+3", "value", "plan.toml:4: there is no buffer `value`"),
        ("values+3", "values+5", "plan.toml:4: `values+5` is past the end"),
        ("count =", "'../count' =", "plan.toml:7: `../count` cannot name a buffer"),
        ("weights =", "weight =", "plan.toml:10: there is no variable `weight`"),
        ("i32=100", "i64=100", "plan.toml:10: variable `weights` has no room for 16 bytes"),
        ("i32=100", "i32[1]=uninit", "plan.toml:10: only a whole buffer"),
        ("[\"count\"]", "[7]", "plan.toml:23: invalid type: integer `7`, expected a spec"),
        ("[\"count\"]", "[]", "plan.toml:19: kernel `read_total` takes 1 argument"),
        (", \"i16=-5\"", "", "takes 24 bytes as argument 0, but got 16 bytes"),
        ("[2, 1]", "[2, 0]", "plan.toml:15: a size of 0"),
        ("repeat = 3", "repeat = 4000000000", "the limit is 100000"),
        (
            "[buffers]",
            "nvcc-flags = ['-ccbin=x']\n[buffers]",
            "plan.toml:3: a plan may give nvcc only",
        ),
        ("[buffers]", "nvcc-flags = ['-DA=$B']\n[buffers]", "cannot hold '$'"),
    ] {
        check(&folder, &WEIGH.replace(right, wrong), "").refuses(words);
    }
    check(&folder, "", "").refuses("no `[[launch]]`");
    check(&folder, WEIGH, "--grid 1").refuses("its own launches");
    check(&folder, &"#".repeat(1 << 20), "").refuses("at most 1 MiB");
    let nested = format!("[buffers]\nx = {}{}", "[".repeat(9999), "]".repeat(9999));
    check(&folder, &nested, "").refuses("plan.toml:3");
}
