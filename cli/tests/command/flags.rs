//! Choosing a kernel, launching it, and the exit codes.

use std::{fs::File, process::Command};

use crate::{Folder, PTX, RACE, run};

#[test]
fn the_exit_code_tells_a_race_from_its_fix() {
    let folder = Folder::new();
    let race = folder.check(RACE).exits(1).says("error[shared-race]");
    race.says("tile[63 - threadIdx.x]").says("+     __syncthreads();");
    folder.check(&RACE.replace("false", "true")).exits(0).says("0 errors, 0 warnings");
}

#[test]
fn a_warning_fails_only_if_denied() {
    let (folder, flags) = (Folder::new(), "--kernel flag --grid 2 --block 1 --arg i32[1]");
    let warned = folder.check(flags).exits(0).says("warning[global-race]");
    assert_eq!(warned.stderr, "");
    folder.check(&format!("{flags} --deny-warnings")).exits(1).says("error[global-race]");
}

#[test]
fn kernels_are_listed_with_their_parameters() {
    let folder = Folder::new();
    let list = folder.check("--list").exits(0).says("weigh(View, int**): 24 bytes, u64\n");
    let list =
        list.says("u64, u64, f32; at most 128 threads").says("__constant__ weights: 8 bytes");
    assert!(!list.stdout.contains("$str"));
    let json = folder.check("--list --format json").json();
    assert_eq!(json["kernels"][1]["parameters"][2]["type"], "f32");
    let weigh = json["kernels"].as_array().unwrap().iter().find(|it| it["name"] == "weigh");
    let expected = serde_json::json!({
        "name": "weigh",
        "signature": "weigh(View, int**)",
        "symbol": "_Z5weigh4ViewPPi",
        "parameters": [{ "type": null, "bytes": 24 }, { "type": "u64", "bytes": 8 }],
        "toolkit": false,
        "refused": null,
    });
    assert_eq!(weigh, Some(&expected));
    let weights = serde_json::json!({ "name": "weights", "bytes": 8, "constant": true });
    assert!(json["variables"].as_array().unwrap().contains(&weights), "{json}");
    folder.check("--grid 1 --block 1").refuses("choose one with `--kernel`").refuses("flag(int*)");
    folder.check("--kernel nope --grid 1 --block 1").refuses("no kernel `nope`").refuses("flag(");
}

#[test]
fn the_only_kernel_needs_no_name() {
    let folder = Folder::new();
    let text = b"\xef\xbb\xbf// \xff\r\n.version 8.0\r\n.target sm_80\r\n.address_size 64\r\n\
        .entry mine() { ret; }\r\n.entry _ZN3cub11EmptyKernelIvEEvv() { trap; }\r\n";
    folder.write("a b/my file.ptx", text);
    run(&mut folder.command("a b/my file.ptx", "--grid 2,3 --block 1,2,3")).exits(0);
}

#[test]
fn wrong_arguments_show_the_signature() {
    let folder = Folder::new();
    for (arguments, words) in [
        ("--arg f32[1]", "takes 3 arguments, but got 1"),
        (
            "--arg null --arg null --arg i32=2",
            "32-bit float as argument 2, but got a 32-bit integer",
        ),
        ("--arg null --arg null --arg f64=2", "but got a 64-bit float"),
        ("--arg null --arg null --arg f32[1]", "but got a pointer"),
        ("--arg f64=1 --arg null --arg f32=2", "a pointer or a 64-bit integer as argument 0"),
    ] {
        let outcome = folder.check(&format!("--kernel scale --grid 1 --block 1 {arguments}"));
        outcome.refuses(words).refuses("scale(float*, float const*, float)");
    }
    folder.check("--kernel flag").refuses("`--grid`").refuses("flag(int*)");
}

#[test]
fn untyped_bits_take_any_argument_of_their_size() {
    let folder = Folder::new();
    folder.write("kernels.ptx", format!("{PTX}\n.entry bits(.param .b32 x) {{ ret; }}"));
    let check = |spec| folder.check(&format!("--kernel bits --grid 1 --block 1 --arg {spec}"));
    check("f32=1").exits(0);
    check("i32=1").exits(0);
    check("f64=1").refuses("takes 4 bytes");
}

#[test]
fn what_exceeds_a_limit_is_refused() {
    let folder = Folder::new();
    for (flags, words) in [
        ("--grid 0 --block 1 --arg null", "would run nothing"),
        ("--grid 1,1,1,1 --block 1 --arg null", "one to three"),
        ("--grid 1 --block 1025 --arg null", "1025 threads in a block"),
        ("--grid 2000000000,60000 --block 64 --arg null", "check a smaller grid"),
        ("--grid 1 --block 1 --shared 99999999999 --arg null", "bytes of shared memory"),
        ("--grid 1 --block 1 --arg f64[99999999999]", "`--memory-limit`"),
        ("--grid 1 --block 1 --arg u8[1048577] --memory-limit 1", "the limit is 1 MiB"),
        ("--grid 1 --block 1 --arg u8[0,99999999999,99999999999]", "too large"),
        ("--grid 1 --block 1 --arg null --schedules 0", "--schedules"),
        ("--grid 1 --block 1 --arg null -- -DX", "no flags for nvcc"),
    ] {
        folder.check(&format!("--kernel keep {flags}")).refuses(words);
    }
    let too_wide = "--kernel scale --grid 1 --block 129 --arg null --arg null --arg f32=1";
    folder.check(too_wide).refuses("`__launch_bounds__` of 128");

    File::create(folder.path("huge.ptx")).unwrap().set_len(257 << 20).unwrap();
    run(&mut folder.command("huge.ptx", "--list")).refuses("more than 256 MiB");
    run(&mut folder.command("gone.ptx", "--list")).refuses("cannot read gone.ptx");
    run(&mut folder.command("kernels.c", "--list")).refuses("is not CUDA C++");
}

#[test]
fn a_loop_that_may_yet_end_is_no_finding_at_the_step_limit() {
    let flags = "--kernel spin --grid 1 --block 1 --arg i32[1] --step-limit 5000";
    Folder::new().check(flags).refuses("kernels.cu:23").refuses("step limit of 5000");
}

#[test]
fn an_unknown_instruction_refuses_only_its_kernel() {
    let folder = Folder::new();
    folder.write("kernels.ptx", format!("{PTX}\n.entry odd() {{ frobnicate.b32; ret; }}"));
    folder.check("--kernel odd --grid 1 --block 1 --format json").refuses("frobnicate");
    folder.check(RACE).exits(1);
}

#[test]
fn a_closed_output_keeps_the_exit_code() {
    let (folder, (reader, writer)) = (Folder::new(), std::io::pipe().unwrap());
    drop(reader);
    assert_eq!(run(folder.command("kernels.ptx", RACE).stdout(writer)).exits(1).stderr, "");
}

#[test]
fn devices_are_listed_with_their_limits() {
    let outcome = run(Command::new(env!("CARGO_BIN_EXE_warpsafe")).arg("devices"));
    outcome
        .exits(0)
        .says("simulator\n")
        .says("1024 x 1024 x 64")
        .says("cpu")
        .says("cuda")
        .says("vulkan");
}

#[test]
fn a_refusal_names_the_feature_and_is_listed() {
    let folder = Folder::new();
    let kernel = ".entry meet() { .reg .b32 r; tcgen05.fence::before_thread_sync; ret; }";
    folder.write("kernels.ptx", format!("{PTX}\n{kernel}"));
    folder.check("--kernel meet --grid 1 --block 1").refuses("uses Blackwell");
    let list = folder.check("--list").exits(0).says("Blackwell").stdout;
    assert_eq!(list.matches("refused").count(), 1, "{list}");
}
