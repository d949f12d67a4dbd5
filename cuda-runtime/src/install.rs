//! Puts the libraries that a checked program loads where a linker and a loader can find them.

use std::{
    env, fs,
    hash::BuildHasher,
    io,
    os::unix::fs::symlink,
    path::{self, PathBuf},
};

use rustc_hash::FxBuildHasher;

const RUNTIME: &str = "libcudart.so.13";

const FILES: [(&str, &[u8]); 3] = [
    ("libwarpsafe.so", include_bytes!(concat!(env!("OUT_DIR"), "/libwarpsafe.so"))),
    (RUNTIME, include_bytes!(concat!(env!("OUT_DIR"), "/libcudart.so.13"))),
    // A build that asks for the static runtime, as CMake's does by default, gets this one too.
    ("libcudart_static.a", b"INPUT(libcudart.so.13)\n"),
];

/// The folder with the libraries. It lies in the user's cache, since a build remembers it.
///
/// # Errors
///
/// If it is not there and cannot be written.
pub fn install() -> io::Result<PathBuf> {
    let cache = env::var_os("XDG_CACHE_HOME").filter(|it| !it.is_empty()).map(PathBuf::from);
    let cache = cache.or_else(|| Some(env::home_dir()?.join(".cache")));
    let cache = cache.ok_or_else(|| io::Error::other("neither XDG_CACHE_HOME nor HOME is set"))?;
    let parent = path::absolute(cache)?.join("warpsafe");
    let folder = parent.join(format!("stand-in-{:016x}", FxBuildHasher.hash_one(FILES)));
    if folder.is_dir() {
        return Ok(folder);
    }
    fs::create_dir_all(&parent)?;
    let new = tempfile::tempdir_in(parent)?;
    FILES.iter().try_for_each(|(name, bytes)| fs::write(new.path().join(name), bytes))?;
    for name in ["libcudart.so", "libcuda.so", "libcuda.so.1"] {
        symlink(RUNTIME, new.path().join(name))?;
    }
    // Another compiler of a parallel build may have been quicker.
    fs::rename(&new, &folder).or_else(|error| if folder.is_dir() { Ok(()) } else { Err(error) })?;
    Ok(folder)
}
