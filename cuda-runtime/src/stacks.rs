//! Where the host made a call. Addresses become lines only when a finding needs them.

use std::{
    fs::{self, File},
    io::Read,
    ops::Range,
    process::Command,
    sync::{Arc, OnceLock},
};

use rustc_hash::FxHashMap;
use warpsafe_core::SourceSite;

/// How many calls that led to a line are shown.
const CALLERS: usize = 3;

/// The return addresses of a call, innermost first, each as a file and an address in it.
pub(crate) struct Stack {
    frames: Vec<(Arc<str>, u64)>,
    site: OnceLock<SourceSite>,
}

struct Mapping {
    addresses: Range<u64>,
    file: Arc<str>,
    /// What the file's own addresses count from.
    base: u64,
}

/// Those of one process.
#[derive(Default)]
pub(crate) struct Stacks {
    known: FxHashMap<Vec<u64>, Arc<Stack>>,
    mappings: Vec<Mapping>,
}

fn is_relocated(file: &str) -> bool {
    const EXECUTABLE: u8 = 2;
    let mut header = [0; 17];
    File::open(file).and_then(|mut it| it.read_exact(&mut header)).is_err()
        || header[16] != EXECUTABLE
}

/// The code of a process.
fn mappings(process: libc::pid_t) -> Vec<Mapping> {
    let text = fs::read(format!("/proc/{process}/maps")).unwrap_or_default();
    let (text, mut bases) = (String::from_utf8_lossy(&text), FxHashMap::default());
    let mapping = |line: &str| {
        let (file, mut fields) =
            (Arc::<str>::from(&line[line.find('/')?..]), line.split(['-', ' ']));
        let mut number = || u64::from_str_radix(fields.next()?, 16).ok();
        let addresses = number()?..number()?;
        let base = *bases.entry(file.clone()).or_insert(addresses.start);
        line.split(' ').nth(1)?.contains('x').then(|| Mapping {
            addresses,
            base: if is_relocated(&file) { base } else { 0 },
            file,
        })
    };
    text.lines().filter_map(mapping).collect()
}

fn is_ours(file: &str) -> bool {
    file.contains("/warpsafe/stand-in-")
}

/// Whether a source file is the toolkit's, the system's, a crate's, or one that nvcc wrote.
fn is_library(file: &str) -> bool {
    let marks =
        ["/tmpxft_", ".cudafe1.", "/.cargo/registry/", "/rustc/", "/sysdeps/", "/nptl/", "/csu/"];
    warpsafe_ptx_reader::is_toolkit(file) || marks.iter().any(|mark| file.contains(mark))
}

impl Stacks {
    fn locate(&mut self, process: libc::pid_t, address: u64) -> Option<&Mapping> {
        let holds = |it: &Mapping| it.addresses.contains(&address);
        if !self.mappings.iter().any(holds) {
            self.mappings = mappings(process);
        }
        self.mappings.iter().find(|it| holds(it))
    }

    pub(crate) fn get(&mut self, process: libc::pid_t, addresses: &[u64]) -> Arc<Stack> {
        if let Some(known) = self.known.get(addresses) {
            return known.clone();
        }
        let frames = addresses.iter().filter_map(|&address| {
            let Mapping { file, base, .. } = self.locate(process, address)?;
            // One byte back lies the call itself.
            (!is_ours(file)).then(|| (file.clone(), address - base - 1))
        });
        let stack = Arc::new(Stack { frames: frames.collect(), site: OnceLock::new() });
        self.known.insert(addresses.into(), stack.clone());
        stack
    }

    /// The return addresses from the first that is not in our own libraries.
    pub(crate) fn outside<'a>(&mut self, process: libc::pid_t, addresses: &'a [u64]) -> &'a [u64] {
        let ours = addresses
            .iter()
            .take_while(|&&it| self.locate(process, it).is_some_and(|it| is_ours(&it.file)));
        &addresses[ours.count()..]
    }
}

/// The function and the place of each address of a file, and of the calls that it is inlined in.
fn lines(frames: &[(Arc<str>, u64)]) -> Vec<(String, Option<SourceSite>)> {
    let mut command = Command::new("addr2line");
    command.args(["--functions", "--inlines", "--exe", &frames[0].0]);
    let output = command.args(frames.iter().map(|it| format!("{:#x}", it.1))).output();
    let text =
        output.map(|it| String::from_utf8_lossy(&it.stdout).into_owned()).unwrap_or_default();
    let place = |text: &str| {
        let (file, line) = text.split(" (discriminator").next()?.rsplit_once(':')?;
        Some(SourceSite::new(file, line.parse().ok().filter(|&line| line > 0)?, 1))
    };
    let lines = Vec::from_iter(text.lines());
    lines.as_chunks().0.iter().map(|&[function, at]| (function.into(), place(at))).collect()
}

impl Stack {
    /// The program or library that made the call.
    pub(crate) fn object(&self) -> &str {
        self.frames.first().map_or("the program", |frame| &frame.0)
    }

    /// The innermost line that is the user's.
    pub(crate) fn site(&self) -> SourceSite {
        let find = || {
            let objects = self.frames.chunk_by(|a, b| a.0 == b.0);
            let all = objects.filter(|it| !it[0].0.contains("/libc.so")).flat_map(lines);
            // A kernel has a function on the host too, which only calls its stub.
            let mut is_kernel = false;
            let mut sites = all.filter_map(|(function, site)| {
                let is_stub = function.contains("__device_stub_");
                site.filter(|_| !std::mem::replace(&mut is_kernel, is_stub) && !is_stub)
                    .filter(|it| !is_library(&it.file))
            });
            let mut site = sites.next().unwrap_or_else(|| SourceSite::new(self.object(), 0, 0));
            site.callers = sites.take(CALLERS).collect();
            site
        };
        self.site.get_or_init(find).clone()
    }
}
