//! `warpsafe nvcc`, which is nvcc with some flags changed.

use std::{
    ffi::OsString,
    io::{self, Write},
    os::unix::process::CommandExt,
    process::Command,
};

use anyhow::{Context, Result};

use crate::nvcc::Nvcc;

/// The architecture that is kept, or the nearest to it of those that a build names.
const ARCHITECTURE: u32 = 80;

/// For the host's compiler: lines, and a frame for each call.
const LINES: &str = "-g1,-fno-optimize-sibling-calls";

/// With these gcc calls a function on each access, and links no library of its own for that.
const HOOKS: &str = "-fsanitize=kernel-address,-U__SANITIZE_ADDRESS__,--param=asan-stack=0,\
                     --param=asan-globals=0,--param=asan-instrumentation-with-call-threshold=0";

const TARGETS: [&str; 6] =
    ["-arch", "--gpu-architecture", "-gencode", "--generate-code", "-code", "--gpu-code"];
const RUNTIME: [&str; 2] = ["-cudart", "--cudart"];

/// The virtual architectures in the value of a flag, such as `90a`.
fn architectures(value: &str) -> impl Iterator<Item = (u32, &str)> {
    value.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter_map(|word| {
        let name = word.strip_prefix("compute_").or(word.strip_prefix("sm_"))?;
        Some((name.trim_end_matches(char::is_alphabetic).parse().ok()?, name))
    })
}

/// The user's flags, with PTX for one architecture in place of their targets, and no choice of runtime.
fn retarget(flags: Vec<OsString>) -> Vec<OsString> {
    let (mut kept, mut targets, mut flags) = (Vec::new(), String::new(), flags.into_iter());
    while let Some(flag) = flags.next() {
        let text = flag.to_string_lossy();
        let (name, value) = text.split_once('=').map_or((&*text, None), |it| (it.0, Some(it.1)));
        if TARGETS.contains(&name) || RUNTIME.contains(&name) {
            let value = value.map(OsString::from).or_else(|| flags.next()).unwrap_or_default();
            targets += &format!(" {}", value.display());
        } else if name.starts_with("-X") && value.is_none() && name.len() > 2 {
            // Its value is another tool's flag.
            kept.extend([flag].into_iter().chain(flags.next()));
        } else {
            kept.push(flag);
        }
    }
    let nearest = architectures(&targets).min_by_key(|it| it.0.abs_diff(ARCHITECTURE));
    let name = format!("compute_{}", nearest.map_or(ARCHITECTURE.to_string(), |it| it.1.into()));
    // With `-arch=compute_90a`, nvcc compiles for `compute_90` too, which lacks instructions.
    let is_specific = name.ends_with(char::is_alphabetic);
    let flag = if is_specific {
        format!("-gencode=arch={name},code={name}")
    } else {
        format!("-arch={name}")
    };
    kept.push(flag.into());
    kept
}

/// Becomes nvcc, unless it is only asked where the stand-in's libraries are.
pub(crate) fn build(flags: Vec<OsString>) -> Result<bool> {
    let folder = warpsafe_cuda_runtime::install().context(super::NO_LIBRARY)?;
    if flags == ["--print-library-folder"] {
        return Ok(writeln!(io::stdout(), "{}", folder.display()).map(|()| true)?);
    }
    let nvcc = Nvcc::find(&flags)?;
    // nvcc names its folders by `bin/..`, which CMake shortens without regard to links.
    let bin = nvcc.program.parent().and_then(|it| it.canonicalize().ok()).unwrap_or_default();
    let mut command = Command::new(bin.join(nvcc.program.file_name().unwrap_or_default()));
    // Only gcc has the hooks, and they do not go with another sanitizer.
    let is_other = |flag: &OsString| {
        ["clang", "-fsanitize"].iter().any(|it| {
            flag.to_string_lossy().contains(it) && !flag.to_string_lossy().starts_with("-I")
        })
    };
    let host = if flags.iter().any(is_other) { LINES.into() } else { format!("{LINES},{HOOKS}") };
    command
        .args(["-Xcompiler", &host, "-cudart", "shared"])
        .args((!nvcc.is_debug()).then_some("-lineinfo"));
    command.arg("-L").arg(&folder).args(["-Xlinker", "-rpath", "-Xlinker"]).arg(&folder);
    // From NVIDIA's Python packages, nvcc does not find its own libraries.
    command.args(retarget(flags.clone())).arg("-L").arg(bin.with_file_name("lib"));
    let error = command.arg("-lwarpsafe").exec();
    Err(error).with_context(|| format!("cannot run {}", nvcc.program.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_virtual_architecture_is_left() {
        for (given, wanted) in [
            ("a.cu --cudart static", "a.cu -arch=compute_80"),
            ("-arch native -O3", "-O3 -arch=compute_80"),
            (
                "-arch=sm_90a -Xptxas -arch",
                "-Xptxas -arch -gencode=arch=compute_90a,code=compute_90a",
            ),
            (
                "-gencode arch=compute_120,code=sm_120 --generate-code=arch=compute_86,code=[compute_86,sm_86]",
                "-arch=compute_86",
            ),
        ] {
            assert_eq!(
                retarget(given.split(' ').map(OsString::from).collect()).join(" ".as_ref()),
                wanted
            );
        }
    }
}
