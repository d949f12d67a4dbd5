//! The PTX reader on hand-written text: what it reads, what it refuses, and that nothing breaks it.

#![cfg(feature = "simulator")]

use rand::{Rng, SeedableRng, rngs::SmallRng, seq::IndexedRandom};
use warpsafe::{
    Device, Error, FindingKind, Grid, Result, Simulator,
    ptx::{Arg, Module},
};

const TOUR: &str = include_str!("tour.ptx");
const THREADS: usize = 64;

fn simulator() -> Device<Simulator> {
    Device::new(Simulator::default().step_limit(200_000).try_fixes(false))
}

/// Gives what the tour writes, into a vector of this length.
fn run_tour(device: &Device<Simulator>, text: &[u8], len: usize) -> Result<Vec<u32>> {
    let (input, output) = (device.upload(&Vec::from_iter(0x100..0x140u32))?, device.zeros(len)?);
    let pair = Arg::bytes([0; 16]).with_pointer(0, &input).with_pointer(8, &output);
    Module::parse("tour.ptx", text)?.load(device)?.launch(
        "tour<3>",
        Grid::new(1, THREADS),
        &[pair],
    )?;
    output.to_vec()
}

fn expected() -> Vec<u32> {
    let of = |t: u32| {
        [0, 1, 1, 2, 3, 5, 8, 13][t as usize % 8] + 100 * if t % 2 == 1 { 2 * t } else { t + 1 } + 7
    };
    (0..THREADS as u32).map(of).collect()
}

#[test]
fn the_tour_runs() -> Result<()> {
    let device = simulator();
    assert_eq!(run_tour(&device, TOUR.as_bytes(), THREADS)?, expected());
    // One lane in each segment of eight has none to shuffle from.
    assert_eq!(device.backend().take_output(), "sum 8\n");
    assert!(device.backend().take_warnings().is_empty());
    Ok(())
}

#[test]
fn line_ends_marks_and_comments_change_nothing() -> Result<()> {
    let text = [
        &b"\xef\xbb\xbf// \xe9t\xe9 \"\r\n/* } \n */"[..],
        TOUR.replace('\n', "\r\n").as_bytes(),
        b"\0",
    ]
    .concat();
    assert_eq!(run_tour(&simulator(), &text, THREADS)?, expected());
    Ok(())
}

#[test]
fn an_access_in_a_header_is_at_the_users_line() {
    let error = run_tour(&simulator(), TOUR.as_bytes(), THREADS - 1).unwrap_err();
    let finding = &error.findings()[0];
    assert_eq!(
        (finding.kind, finding.sites[0].to_string()),
        (FindingKind::OutOfBounds, "my kernels/tour.cu:20:5".into())
    );
}

/// Launches one thread of a kernel with this body.
fn run_body(before: &str, body: &str) -> Result<()> {
    let text = format!(
        ".version 8.0\n.target sm_80\n{before}\n.entry k() {{ .reg .b32 %r<4>; .reg .b64 %rd<2>;\n{body}\n}}"
    );
    Module::parse("k.ptx", text)?.load(&simulator())?.launch("k", Grid::new(1, 1), &[])
}

#[track_caller]
fn assert_says(result: Result<()>, part: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(part), "{message:.300}");
}

#[test]
fn only_the_toolkits_kernels_may_drop_values_into_one_spare_element() -> Result<()> {
    for (symbol, is_fine) in [("_ZN3cub1kEv", true), ("_ZN3own1kEv", false)] {
        let text = format!(
            ".version 8.0\n.target sm_80\n.entry {symbol}() {{ .reg .b32 r; .shared .b32 spare;
            mov.u32 r, %tid.x; st.shared.u32 [spare], r; }}"
        );
        let device = simulator();
        let mut loaded = Module::parse("k.ptx", text)?.load(&device)?;
        let mut launch = |threads| loaded.launch(symbol, Grid::new(1, threads), &[]);
        assert_eq!(
            launch(32).map_err(|it| it.findings()[0].kind).err(),
            (!is_fine).then_some(FindingKind::SharedRace)
        );
        assert_says(launch(64), "two threads race");
        let warnings = device.backend().take_warnings();
        assert_eq!(warnings.iter().flat_map(|it| it.findings()).count(), usize::from(is_fine));
    }
    Ok(())
}

/// No fence mends this race, and to try one makes every thread join clocks.
#[test]
fn the_search_for_a_fix_is_bounded_by_its_work_on_clocks_too() -> Result<()> {
    let text = ".version 8.0\n.target sm_80\n.global .u32 count; .global .u32 last;
        .entry k() { .reg .b32 r; atom.global.add.u32 r, [count], 1; st.global.u32 [last], r; }";
    let (finished, blocks) = std::sync::mpsc::channel();
    let device = Device::new(Simulator::default().on_progress(move |_, _| _ = finished.send(())));
    let mut loaded = Module::parse("k.ptx", text)?.load(&device)?;
    assert_says(loaded.launch("k", Grid::new(256, 256), &[]), "cut short");
    // The check has two schedules, and no trial gets through its first.
    assert_eq!(blocks.try_iter().count() / 256, 2);
    Ok(())
}

#[test]
fn a_pointer_that_is_joined_from_halves_may_lead_anywhere() -> Result<()> {
    let before = ".global .u32 a; .global .u32 b; .global .u64 p = generic(b);";
    let body = ".reg .pred q; mov.u32 %r2, %tid.x; setp.eq.u32 q, %r2, 0; mov.u64 %rd0, a;
        ld.global.v2.u32 {%r0, %r1}, [p]; @q mov.b64 %rd0, {%r0, %r1}; st.u32 [%rd0], 7;
        ld.global.u32 %r3, [b]; setp.ne.u32 q, %r3, 7; @q trap;";
    run_body(before, body)
}

#[test]
fn an_instruction_may_overwrite_its_own_guard() -> Result<()> {
    let body = ".reg .pred p, q; mov.u32 %r0, %tid.x; setp.eq.u32 p|q, %r0, 0;
        @p setp.eq.u32 p|q, %r0, 5; @!q trap;";
    run_body("", body)
}

#[test]
fn short_rows_of_an_initialiser_are_refused() -> Result<()> {
    assert_says(run_body(".global .s32 t[2][2] = {{1}, {2}};", ""), "must give every element");
    run_body(".global .s32 t[2][2] = {{1, 0}, {2, 0}}; .global .s32 u[3] = {1};", "")
}

#[test]
fn what_is_missing_refuses_only_its_kernel_by_name_and_line() -> Result<()> {
    let line = 1 + TOUR.lines().position(|line| line.contains("tld4")).unwrap();
    let mut loaded = Module::parse("tour.ptx", TOUR)?.load(&simulator())?;
    let Err(Error::Unsupported { message, site }) =
        loaded.launch("textured", Grid::new(1, 1), &[Arg::null()])
    else {
        panic!("the texture was not refused");
    };
    assert!(message.contains(&format!("`tld4.r.2d.v4.f32.f32` (tour.ptx:{line})")), "{message}");
    assert_eq!(site.line, 30);

    // Neither a guard that never holds nor an unknown modifier lets one slip by.
    assert_says(
        run_body("", ".reg .pred p; mov.pred p, 0; @p tcgen05.wait::ld.sync.aligned;"),
        "`tcgen05.wait",
    );
    assert_says(run_body("", "ld.mmio.relaxed.sys.u32 %r0, [%rd0];"), "`.mmio` is not supported");
    assert_says(
        run_body("", "mma.sp.sync.aligned.m16n8k32.row.col.f32.f16.f16.f32 %r0;"),
        "sparse products",
    );
    assert_says(run_body("", "mov.u32 %r0, %unheard;"), "`%unheard` is not declared");
    assert_says(
        run_body(".extern .func elsewhere();", "call elsewhere;"),
        "`elsewhere` is not defined",
    );
    Ok(())
}

#[test]
fn bad_pointers_and_endless_recursion_are_findings() {
    for (before, body, kind, part) in [
        ("", "mov.u64 %rd0, 0; st.u32 [%rd0+8], 1;", FindingKind::OutOfBounds, "null pointer"),
        (
            "",
            ".shared .b8 s[8]; mov.u32 %r0, s; ld.shared.u32 %r1, [%r0+-4]; st.shared.u32 [s], %r1;",
            FindingKind::OutOfBounds,
            "`s",
        ),
        ("", ".shared .b8 s[8]; st.shared.u32 [s+2], 0;", FindingKind::Misaligned, "`s"),
        ("", "mov.u64 %rd0, 8; call %rd0, ();", FindingKind::Fault, "no function"),
        (".func f() { call f; }", "call f;", FindingKind::Fault, "deeper than 128"),
        ("", "trap;", FindingKind::Fault, "trap"),
    ] {
        let error = run_body(before, body).unwrap_err();
        assert!(error.findings().first().is_some_and(|it| it.kind == kind), "{body}: {error}");
        assert!(error.to_string().contains(part), "{body}: {error}");
    }
}

#[test]
fn limits_give_a_refusal() {
    assert_says(
        run_body("", &("{".repeat(9999) + &"}".repeat(9999))),
        "braces nest deeper than 100",
    );
    assert_says(
        run_body("", &format!("mov.u32 %r0, {}1;", "(".repeat(9999))),
        "nests deeper than 100",
    );
    assert_says(
        run_body(&format!(".global .u8 a[1] = {}", "{".repeat(9999)), ""),
        "nest deeper than 100",
    );
    assert_says(run_body(".global .u8 a[4294967295][4294967295];", ""), "more than 2^38 bytes");
    assert_says(run_body(".func f(.param .b8 p[40000]);", ""), "more than 32764 bytes");
    assert_says(run_body("", ".shared .b8 s[4000000000]; st.shared.u8 [s], 0;"), "shared memory");
    assert_says(run_body("", ".local .b8 s[4000000000]; st.local.u8 [s], 0;"), "local arrays");
    assert_says(
        run_body("", ".param .b8 s[4000000000]; st.param.u8 [s], 0;"),
        "over 4194304 instructions",
    );
    let chain = String::from_iter((1..60).map(|n| format!(".func f{n}() {{ call f{}; }}", n - 1)));
    assert_says(
        run_body(&format!(".func f0() {{}} {chain}"), "call f59;"),
        "calls nest deeper than 48",
    );
    assert_says(
        Module::parse("a.ptx", "__global__ void k() {}").map(drop),
        "a.ptx:1: expected `.version`",
    );
}

/// Whatever a damaged file does, it does without a panic or a hang.
#[test]
fn damaged_text_is_survived() {
    let (rng, device) = (&mut SmallRng::seed_from_u64(0), simulator());
    let rounds =
        std::env::var("WARPSAFE_FUZZ_ROUNDS").map_or(600, |rounds| rounds.parse().unwrap());
    let pieces =
        Vec::from_iter(TOUR.split_inclusive([' ', '\n', '.', ',', '[', ']', ';', '{', '(', '+']));
    let odd = [
        "0",
        "-1",
        "4294967295",
        "0x8000000000000000",
        "0f7FC00000",
        "1.5",
        "pred ",
        "b8 ",
        "f64 ",
        "v4.",
        "%rd0,",
        "%p0,",
        "_",
        "é",
        "\"",
    ];
    let mut outcomes = [0; 3];
    for _ in 0..rounds {
        let mut text = pieces.clone();
        for _ in 0..rng.random_range(1..3) {
            let at = rng.random_range(0..text.len());
            let alike =
                pieces.iter().filter(|piece| piece.chars().last() == text[at].chars().last());
            match rng.random_range(0..8) {
                0 => text[at] = "",
                1 => text.insert(at, odd.choose(rng).unwrap()),
                2 => text[at] = odd.choose(rng).unwrap(),
                _ => text[at] = Vec::from_iter(alike).choose(rng).map_or("", |piece| piece),
            }
        }
        let result = run_tour(&device, text.concat().as_bytes(), THREADS);
        outcomes
            [result.map_or_else(|error| 1 + usize::from(error.findings().is_empty()), |_| 0)] += 1;
        let _ = device.synchronize();
        device.backend().take_warnings().iter().for_each(|warning| _ = warning.findings());
    }
    assert!(
        outcomes.iter().all(|&count| count > rounds / 100),
        "ran, found and refused: {outcomes:?}"
    );
}
