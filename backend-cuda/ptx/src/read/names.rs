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
        Some(Ok(())) => without_internal_namespaces(&name.0),
        _ => symbol.to_owned(),
    }
}

/// nvcc wraps what is private to a file in namespaces that the user never wrote.
fn without_internal_namespaces(name: &str) -> String {
    let is_internal =
        |part: &str| part.starts_with("_INTERNAL_") || part == "(anonymous namespace)";
    Vec::from_iter(name.split("::").filter(|part| !is_internal(part))).join("::")
}

/// Such as `reduce<float, 64>`.
pub(super) fn name(symbol: &str) -> String {
    demangle(symbol, DemangleOptions::new().no_params().no_return_type())
}

/// Such as `reduce<float, 64>(float const*, int)`.
pub(super) fn signature(symbol: &str) -> String {
    demangle(symbol, DemangleOptions::new().no_return_type())
}

/// A variable's name without the function that it is declared in.
pub(super) fn short_name(symbol: &str) -> String {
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
pub(super) fn is_toolkit(path: &str) -> bool {
    const FOLDERS: [&str; 8] =
        ["cccl/", "cub/", "thrust/", "cuda/", "crt/", "cooperative_groups", "c++/", "nv/"];
    const HEADERS: [&str; 4] = ["sm_", "cuda_", "device_", "vector_"];
    let path = path.replace('\\', "/").replace("//", "/");
    let Some((root, inside)) = path.split_once("/include/") else { return false };
    // nvcc finds its own headers from its own folder.
    root.ends_with("/bin/..")
        || root.contains("/bin/../targets/")
        || root == "/usr"
        || root
            .to_lowercase()
            .split('/')
            .any(|folder| folder.starts_with("cuda") || folder == "nvidia")
            && FOLDERS.iter().chain(&HEADERS).any(|start| inside.starts_with(start))
        || [
            "cub/block/",
            "cub/warp/",
            "cub/thread/",
            "cub/device/",
            "cuda/std/",
            "thrust/",
            "cccl/",
            "c++/",
        ]
        .iter()
        .any(|start| inside.starts_with(start))
}
