//! How much memory this process can really use.

use std::{
    alloc::{GlobalAlloc, Layout, System},
    hint::black_box,
    sync::LazyLock,
};

/// A system that overcommits grants more than this, and kills the process when it is used.
pub fn usable_bytes() -> usize {
    static USABLE: LazyLock<usize> = LazyLock::new(|| {
        [physical_bytes(), cgroup_limit()].into_iter().flatten().fold(usize::MAX, usize::min)
    });
    *USABLE
}

/// Whether the process could allocate and use so many more bytes. Work that makes many small
/// allocations asks now and then, since the failure of one would abort the process.
pub fn has_room(bytes: usize) -> bool {
    let fits = resident_bytes().unwrap_or(0).saturating_add(bytes) <= usable_bytes() / 16 * 15;
    fits && Layout::array::<u8>(bytes.max(1)).is_ok_and(|layout| {
        // SAFETY: the size is not zero, and only what was granted is given back, untouched.
        unsafe {
            let granted = black_box(System.alloc(layout));
            (!granted.is_null()).then(|| System.dealloc(granted, layout)).is_some()
        }
    })
}

fn resident_bytes() -> Option<usize> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes = status.split_once("RssAnon:")?.1.split_whitespace().next()?;
    kibibytes.parse::<usize>().ok()?.checked_mul(1024)
}

#[cfg(unix)]
fn physical_bytes() -> Option<usize> {
    // SAFETY: `sysconf` has no precondition.
    let setting = |name| usize::try_from(unsafe { libc::sysconf(name) }).ok();
    setting(libc::_SC_PHYS_PAGES)?.checked_mul(setting(libc::_SC_PAGESIZE)?)
}

/// Windows does not overcommit, so it refuses by itself.
#[cfg(not(unix))]
fn physical_bytes() -> Option<usize> {
    None
}

/// The tightest memory limit of this process's control group and those above it.
fn cgroup_limit() -> Option<usize> {
    if !cfg!(target_os = "linux") {
        return None;
    }
    let groups = std::fs::read_to_string("/proc/self/cgroup").ok()?;
    let limits = groups.lines().filter_map(|line| {
        let (root, file, group) = match line.split_once(':')?.1.split_once(':')? {
            ("", group) => ("/sys/fs/cgroup", "memory.max", group),
            ("memory", group) => ("/sys/fs/cgroup/memory", "memory.limit_in_bytes", group),
            _ => return None,
        };
        let limit_of = |group: &std::path::Path| {
            let text = std::fs::read_to_string(format!("{root}{}/{file}", group.display()));
            text.ok()?.trim().parse().ok()
        };
        std::path::Path::new(group).ancestors().filter_map(limit_of).min()
    });
    limits.min()
}
