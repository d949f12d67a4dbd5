//! What the backend leaves in its process. Each test stays inside a rayon pool of its own.

use std::sync::Arc;

use rayon::ThreadPoolBuilder;
use warpsafe_core::{
    Backend, Device,
    backend::Dispatch,
    ir::{Block, Kernel, Site, SiteId, Terminator},
};
use warpsafe_cpu::Cpu;

/// Compiles, launches and drops a kernel that does nothing.
fn run_empty_kernel(cpu: &Cpu, blocks: u32) {
    let mut kernel = Kernel::new("empty", [1; 3]);
    kernel.sites.push(Site { file: "test".into(), line: 1, column: 1, caller: None });
    kernel.blocks.push(Block { insts: Vec::new(), terminator: Terminator::Exit, site: SiteId(0) });
    let program = cpu.compile(Arc::new(kernel)).unwrap();
    // SAFETY: the kernel has no arguments and no accesses.
    unsafe { program.launch(&Dispatch::new([blocks, 1, 1], &[], &[])) }.unwrap();
}

#[test]
fn a_caller_in_its_own_pool_never_starts_the_global_one() {
    ThreadPoolBuilder::new().num_threads(3).build().unwrap().install(|| {
        let device = Device::new(Cpu::new().unwrap());
        run_empty_kernel(device.backend(), 100_000);
        // Long enough for each transfer to be cut into parts.
        let mut bytes = device.upload(&vec![1u8; 5 << 20]).unwrap();
        bytes.fill(7).unwrap();
        assert!(bytes.try_clone().unwrap().to_vec().unwrap() == vec![7; 5 << 20]);
    });
    assert!(ThreadPoolBuilder::new().build_global().is_ok());
}

#[test]
#[cfg(target_os = "linux")]
fn dropped_programs_leave_no_code_mapped() {
    let executable_bytes = || -> u64 {
        let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
        let size = |line: &str| {
            let (start, end) = line.split_once(" r-xp ")?.0.split_once('-')?;
            Some(u64::from_str_radix(end, 16).ok()? - u64::from_str_radix(start, 16).ok()?)
        };
        maps.lines().filter_map(size).sum()
    };
    let (cpu, before) = (Cpu::new().unwrap(), executable_bytes());
    (0..10_000).for_each(|_| run_empty_kernel(&cpu, 1));
    // The other test may have a program just now.
    assert!(before > 0 && executable_bytes() <= before + (64 << 10));
}
