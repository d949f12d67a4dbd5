//! What users call the symbols and files of a module.

use cpp_demangle::{DemangleOptions, Symbol};

/// Substitutions can make a short symbol stand for a huge name.
const LONGEST: usize = 1 << 14;

struct Bounded(String);

impl std::fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> std::fmt::Result {
        self.0.push_str(text);
        if self.0.len() > LONGEST { Err(std::fmt::Error) } else { Ok(()) }
    }
}

fn demangle(symbol: &str, options: DemangleOptions) -> String {
    let mut name = Bounded(String::new());
    let parsed =
        (symbol.starts_with("_Z") && symbol.len() < LONGEST).then(|| Symbol::new(symbol).ok());
    match parsed.flatten().map(|parsed| {
        parsed.structured_demangle(&mut name, &options.hide_expression_literal_types())
    }) {
        Some(Ok(())) => without_internal_namespaces(&without_tags(&name.0)),
        _ => symbol.to_owned(),
    }
}

/// Numba keeps a kernel's options in tags of the ABI.
fn without_tags(name: &str) -> String {
    let mut parts = name.split("[abi:");
    parts
        .next()
        .into_iter()
        .chain(parts.map(|it| it.split_once(']').map_or(it, |it| it.1)))
        .collect()
}

/// nvcc wraps what is private to a file in namespaces that the user never wrote.
fn without_internal_namespaces(name: &str) -> String {
    let is_internal =
        |part: &str| part.starts_with("_INTERNAL_") || part == "(anonymous namespace)";
    Vec::from_iter(name.split("::").filter(|part| !is_internal(part))).join("::")
}

/// Such as `reduce<float, 64>`.
pub(crate) fn name(symbol: &str) -> String {
    demangle(symbol, DemangleOptions::new().no_params().no_return_type())
}

/// Such as `reduce<float, 64>(float const*, int)`.
pub(crate) fn signature(symbol: &str) -> String {
    demangle(symbol, DemangleOptions::new().no_return_type())
}

/// A variable's name without the function that it is declared in.
pub(crate) fn short_name(symbol: &str) -> String {
    // nvcc may split a small array or a struct into variables.
    let (whole, part) = symbol.split_once("_$_").unwrap_or((symbol, ""));
    let name = name(whole);
    let name = name.rsplit("::").next().unwrap_or_default();
    if part.is_empty() {
        name.into()
    } else {
        format!("{name} (part {})", part.replace("_$_", "."))
    }
}

/// Whether a source file came with CUDA or with the C++ compiler.
pub fn is_toolkit(path: &str) -> bool {
    const LIBRARIES: [&str; 5] = ["cccl/", "cub/", "thrust/", "cuda/std/", "c++/"];
    let path = path.replace('\\', "/").replace("//", "/").to_lowercase();
    path.match_indices("/include/").any(|(at, folder)| {
        let is_library = LIBRARIES.iter().any(|name| path[at + folder.len()..].starts_with(name));
        is_library
            || match Vec::from_iter(path[..at].rsplit('/'))[..] {
                // nvcc finds its headers from its own folder. Installers choose the others.
                ["..", "bin", ..] | ["usr", ""] => true,
                [target, "targets", ..] => target.ends_with("-linux"),
                [name, "local", "usr", ""] | [name, "opt", ""] => name.starts_with("cuda"),
                [name, "nvidia", ..] => name.starts_with("cu"),
                [_, "cuda", "nvidia gpu computing toolkit", ..] => true,
                _ => false,
            }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_users_header_is_not_the_toolkits() {
        for path in [
            "/tools/bin/..//include/cuda_fp16.hpp",
            "/usr/local/cuda-12.4/targets/x86_64-linux/include/sm_30_intrinsics.hpp",
            "/usr/local/cuda/include/cooperative_groups.h",
            "C:\\Program Files\\NVIDIA GPU Computing Toolkit\\CUDA\\v13.0\\include\\mma.h",
            "/src/app/include/third_party/include/cub/block/block_scan.cuh",
        ] {
            assert!(is_toolkit(path), "{path}");
        }
        for path in ["/src/cuda-samples/include/cuda_utils.cuh", "/src/cuda/include/device_math.h"]
        {
            assert!(!is_toolkit(path), "{path}");
        }
    }

    #[test]
    fn a_kernel_of_numbas_is_called_as_in_python() {
        assert_eq!(
            name("_ZN8__main__3addB2v1B6cw51cXE5ArrayIfLi1E1C7mutable7alignedE"),
            "__main__::add"
        );
    }

    #[test]
    fn a_variable_is_called_as_in_its_function() {
        assert_eq!(short_name("_ZZ1kIfLi64EEvPT_E4tile"), "tile");
        assert_eq!(short_name("_ZZ1kPfE5means_$_1"), "means (part 1)");
    }
}
