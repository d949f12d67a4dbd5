//! Compiles CUDA C++ to PTX.
//!
//! nvcc hands its own arguments to a shell. So it is given a generated file that includes the
//! user's, and neither that file's path nor a kernel's name is ever on its command line.

use std::{
    env,
    ffi::OsString,
    fs::{self, File},
    io::Read,
    path::{self, Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, bail, ensure};
use warpsafe::{SourceSite, ptx::Module};

use crate::output;

const MISSING: &str = "\
a .cu file needs nvcc, which is not in `NVCC`, on `PATH`, or under `CUDA_PATH` or `CUDA_HOME`.
nvcc runs without a GPU. Install it in one of these ways:
  conda install -c conda-forge cuda-nvcc
  pip install 'cuda-toolkit[nvcc,cccl]==13.0.*'   and set NVCC to site-packages/nvidia/cu13/bin/nvcc
  the CUDA Toolkit, from https://developer.nvidia.com/cuda-downloads
Or run `nvcc -ptx -lineinfo` elsewhere, and check the .ptx file.";

/// The start of the variables that hold the address of an instantiated kernel.
const INSTANCE: &str = "warpsafe_instance_";

pub(crate) struct Compiled {
    pub(crate) ptx: Vec<u8>,
    /// The symbol of each instance that was asked for.
    pub(crate) symbols: Vec<String>,
    /// The lines with a constant index outside its array, which no build keeps as it was written.
    pub(crate) overruns: Vec<SourceSite>,
}

pub(crate) struct Nvcc<'a> {
    pub(crate) program: PathBuf,
    flags: &'a [OsString],
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Build {
    Optimised,
    /// It keeps what the optimiser folds away because it is undefined.
    Debug,
}

/// Whether a name is that of a template with arguments, and can be nothing else in C++.
pub(crate) fn is_instance(name: &str) -> bool {
    let Some((template, arguments)) = name.trim().split_once('<') else { return false };
    let Some(arguments) = arguments.strip_suffix('>') else { return false };
    let in_name = |c: char| c.is_ascii_alphanumeric() || "_:".contains(c);
    let depth = arguments.chars().try_fold(0_usize, |depth, c| match c {
        '<' => Some(depth + 1),
        '>' => depth.checked_sub(1),
        _ => (in_name(c) || " ,*&+-.".contains(c)).then_some(depth),
    });
    depth == Some(0) && !template.is_empty() && template.trim_end().chars().all(in_name)
}

fn find() -> Option<PathBuf> {
    let set = |name| env::var_os(name).filter(|value| !value.is_empty());
    // `make NVCC='warpsafe nvcc'` passes that on to us.
    let is_ours = |it: &PathBuf| {
        it.file_name().is_some_and(|it| it == "warpsafe nvcc" || it == "warpsafe-nvcc")
    };
    set("NVCC").map(PathBuf::from).filter(|it| !is_ours(it)).or_else(|| {
        let path = set("PATH").unwrap_or_default();
        let roots = ["CUDA_PATH", "CUDA_HOME"].into_iter().filter_map(set);
        // An empty entry means the current folder, which may be a stranger's checkout.
        let on_path = env::split_paths(&path).filter(|folder| !folder.as_os_str().is_empty());
        let folders = on_path.chain(roots.map(|root| Path::new(&root).join("bin")));
        let name = format!("nvcc{}", env::consts::EXE_SUFFIX);
        folders.map(|folder| folder.join(&name)).find(|program| program.is_file())
    })
}

fn wrapper(file: &Path, instances: &[&str]) -> Result<Vec<u8>> {
    let path = path::absolute(file)?;
    let path = path.as_os_str().as_encoded_bytes();
    ensure!(
        !path.iter().any(|byte| b"\"\r\n".contains(byte)),
        "C++ cannot include a path with a double quote or a line break; rename {}",
        file.display()
    );
    let mut text = [b"#include \"", path, b"\"\n"].concat();
    for (number, name) in instances.iter().enumerate() {
        let pointer = format!("__device__ void* {INSTANCE}{number} = (void*)&{};", name.trim());
        text.extend(format!("#line 1 \"kernel name\"\nextern \"C\" {{ {pointer} }}\n").bytes());
    }
    Ok(text)
}

/// Takes the wrapper's variables out of the PTX, and gives the kernels that they point to.
fn take_instances(ptx: &[u8], count: usize) -> Result<(Vec<u8>, Vec<String>)> {
    let (mut rest, mut symbols) = (Vec::with_capacity(ptx.len()), vec![None; count]);
    let instance = |line: &[u8]| {
        let line = str::from_utf8(line.strip_prefix(b".visible ").unwrap_or(line)).ok()?;
        let (_, assignment) = line.strip_prefix(".global ")?.split_once(INSTANCE)?;
        let (number, symbol) = assignment.trim_end().strip_suffix(';')?.split_once(" = ")?;
        Some((number.parse().ok().filter(|&number: &usize| number < count)?, symbol.to_owned()))
    };
    for line in ptx.split_inclusive(|&byte| byte == b'\n') {
        match instance(line) {
            Some((number, symbol)) => {
                symbols[number] = Some(symbol);
                rest.push(b'\n');
            }
            None => rest.extend_from_slice(line),
        }
    }
    let symbols = symbols.into_iter().collect::<Option<_>>();
    Ok((rest, symbols.context("nvcc did not instantiate the kernel")?))
}

/// The place of nvcc's warning "subscript out of range", if a line of its log is that.
fn overrun(line: &str) -> Option<SourceSite> {
    let (file, line) = line.split_once("): warning #175-D:")?.0.rsplit_once('(')?;
    Some(SourceSite::new(file, line.parse().ok()?, 1))
}

impl<'a> Nvcc<'a> {
    pub(crate) fn find(flags: &'a [OsString]) -> Result<Self> {
        Ok(Self { program: find().context(MISSING)?, flags })
    }

    fn has_flag(&self, names: &[&str]) -> bool {
        let names = |flag: &str| names.contains(&flag.split('=').next().unwrap_or_default());
        self.flags.iter().filter_map(|flag| flag.to_str()).any(names)
    }

    /// Whether the user's own flags ask for a debug build.
    pub(crate) fn is_debug(&self) -> bool {
        self.has_flag(&["-G", "--device-debug"])
    }

    /// Compiles a file, with the kernels that these [instances](is_instance) name.
    pub(crate) fn compile(
        &self,
        file: &Path,
        instances: &[&str],
        build: Build,
    ) -> Result<Compiled> {
        let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
        let [source, ptx] = ["check.cu", "check.ptx"].map(|name| folder.path().join(name));
        fs::write(&source, wrapper(file, instances)?).context("cannot write a temporary file")?;

        let targets = ["-arch", "--gpu-architecture", "-gencode", "--generate-code"];
        let target = (!self.has_flag(&targets)).then_some("-arch=sm_80");
        let mut command = Command::new(&self.program);
        let lines = if build == Build::Debug || self.is_debug() { "-G" } else { "-lineinfo" };
        command.args(["-ptx", lines]).args(target).args(self.flags);
        let run = match command.arg("-o").args([&ptx, &source]).stdin(Stdio::null()).output() {
            Ok(run) => run,
            Err(error) => bail!("cannot run {}: {error}\n{MISSING}", self.program.display()),
        };
        let log = [run.stdout, run.stderr].concat();
        let log = String::from_utf8_lossy(&log);
        let log = log.trim_end();
        ensure!(run.status.success(), "nvcc could not compile {}:\n{log}", file.display());
        if !log.is_empty() && build == Build::Optimised {
            output::tell(log);
        }

        let mut text = Vec::new();
        let read = |ptx: File| ptx.take(Module::MAX_BYTES as u64 + 1).read_to_end(&mut text);
        File::open(&ptx).and_then(read).context("nvcc wrote no PTX")?;
        let (ptx, symbols) = take_instances(&text, instances.len())?;
        Ok(Compiled { ptx, symbols, overruns: log.lines().filter_map(overrun).collect() })
    }
}

#[cfg(test)]
mod tests {
    use super::is_instance;

    #[test]
    fn only_a_template_with_arguments_is_instantiated() {
        for name in ["reduce<float, 64>", " a::b <c<d>, const int*, -1> ", "k<>"] {
            assert!(is_instance(name), "{name}");
        }
        let others =
            ["k", "<int>", "k<int", "k<1>; int x<2>", "k<1>, *y = k<2>", "k<f(1)>", "k<1/*>"];
        for name in others.into_iter().chain(["k<1\n#error>", "k<\"\">", "a, k<1>", "k<%:>"]) {
            assert!(!is_instance(name), "{name}");
        }
    }
}
