//! Compiles the two libraries that a checked program loads. The crate holds their bytes.

use std::{env, fs, io, path::PathBuf};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=stand-in");
    let is = |key, value| env::var(key).is_ok_and(|it| it == value);
    if !is("CARGO_CFG_TARGET_OS", "linux") || !is("CARGO_CFG_TARGET_ARCH", "x86_64") {
        return Ok(());
    }
    let out = PathBuf::from(env::var_os("OUT_DIR").unwrap_or_default());
    let names = fs::read_to_string("stand-in/exports.txt")?;
    let calls =
        names.split_whitespace().enumerate().map(|(n, name)| format!("CALL({n}, {name})\n"));
    fs::write(out.join("exports.h"), String::from_iter(calls))?;
    // NVIDIA's library gives each symbol its own name as a version.
    fs::write(out.join("versions"), "libcudart.so.13 { cuda*; __cuda*; };")?;

    let compile = |source: &str, name: &str, more: &[&str]| {
        let mut command = cc::Build::new().opt_level(2).debug(false).get_compiler().to_command();
        command.args(["-shared", "-pthread", "-s", "-fno-builtin", "-U_FORTIFY_SOURCE", "-I."]);
        command.arg(fs::canonicalize(source)?).args(["-o", name, &format!("-Wl,-soname,{name}")]);
        match command.args(more).current_dir(&out).status()?.success() {
            true => Ok(()),
            false => Err(io::Error::other(format!("{source} does not compile"))),
        }
    };
    // The list starts with the calls that a program makes before `main` and after it.
    let registrations = names.split_whitespace().take_while(|it| it.contains("egister")).count();
    let registrations = format!("-DREGISTRATIONS={registrations}");
    compile("stand-in/link.c", "libwarpsafe.so", &[&registrations, "-ldl", "-Wl,-z,nodelete"])?;
    let flags = ["libwarpsafe.so", "-Wl,-rpath,$ORIGIN,-z,nodelete,--version-script=versions"];
    compile("stand-in/calls.c", "libcudart.so.13", &flags)
}
