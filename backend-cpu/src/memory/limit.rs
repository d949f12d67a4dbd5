//! How much memory this process can really use.

/// A system that overcommits grants more than this, and kills the process when it is used.
pub(super) fn usable_bytes() -> usize {
    [physical_bytes(), cgroup_limit()].into_iter().flatten().fold(usize::MAX, usize::min)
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
