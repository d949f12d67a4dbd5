//! The checked file, and the choice of a kernel in it.

use std::{ffi::OsString, fs, path::Path, thread};

use anyhow::{Context, Result, bail, ensure};
use warpsafe::{
    Error, SourceSite,
    ptx::{Entry, Module},
};

use crate::nvcc::{Build, Nvcc, is_instance};

const TEMPLATES: &str = "a template is compiled only with its arguments, as in `reduce<float, 64>`";

pub(crate) struct Source {
    pub(crate) module: Module,
    /// The debug build, if there is to be one.
    pub(crate) debug: Option<Result<Module>>,
    pub(crate) overruns: Vec<SourceSite>,
    /// The symbol of each template that was instantiated.
    instances: Vec<(String, String)>,
    name: String,
}

/// A path's extension, in lower case.
pub(crate) fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

impl Source {
    /// Reads or compiles a file, so that it has these kernels if it can.
    pub(crate) fn open(
        path: &Path,
        kernels: &[&str],
        nvcc_flags: &[OsString],
        with_debug: bool,
    ) -> Result<Self> {
        let name = path.display().to_string();
        match &*extension(path) {
            "ptx" => {
                ensure!(
                    nvcc_flags.is_empty(),
                    "{name} is compiled already, and takes no flags for nvcc"
                );
                return Ok(Self::of(name, Module::read(path)?));
            }
            "cu" | "cuh" => {}
            _ => bail!("{name} is not CUDA C++ (.cu), PTX (.ptx) or a plan (.toml)"),
        }
        let file = fs::metadata(path).with_context(|| format!("cannot read {name}"))?;
        ensure!(file.is_file(), "{name} is not a file");
        let most = Module::MAX_BYTES as u64;
        ensure!(file.len() <= most, "{name} has more than {} MiB", most >> 20);

        let nvcc = Nvcc::find(nvcc_flags)?;
        let compile = |templates: &[&str], build| -> Result<Self> {
            let compiled = nvcc.compile(path, templates, build)?;
            let module = Module::parse(&format!("the PTX of {name}"), compiled.ptx)?;
            let instances = templates.iter().map(|&it| it.into()).zip(compiled.symbols).collect();
            Ok(Self { instances, overruns: compiled.overruns, ..Self::of(name.clone(), module) })
        };
        let mut templates = Vec::from_iter(kernels.iter().copied().filter(|it| is_instance(it)));
        templates.sort_unstable();
        templates.dedup();
        let build = |build| match compile(&templates, build) {
            // The file may have the instance itself, under a namespace that the name leaves out.
            Err(error) if !templates.is_empty() => {
                let has_all =
                    |it: &Self| templates.iter().all(|name| it.module.kernel(name).is_ok());
                compile(&[], build).ok().filter(has_all).ok_or(error)
            }
            result => result,
        };
        thread::scope(|scope| {
            let debug = || Ok(build(Build::Debug)?.module);
            let beside = (with_debug && !nvcc.is_debug())
                .then(|| thread::Builder::new().spawn_scoped(scope, debug));
            let optimised = build(Build::Optimised)?;
            let debug =
                beside.map(|it| it.ok().and_then(|it| it.join().ok()).unwrap_or_else(debug));
            Ok(Self { debug, ..optimised })
        })
    }

    pub(crate) fn of(name: String, module: Module) -> Self {
        Self { module, debug: None, overruns: Vec::new(), instances: Vec::new(), name }
    }

    /// The kernel of this name, or else the only one that is the user's own.
    pub(crate) fn kernel(&self, name: Option<&str>) -> Result<&Entry> {
        let Some(name) = name else { return self.only_kernel() };
        let instance = self.instances.iter().find(|instance| instance.0 == name);
        match self.module.kernel(instance.map_or(name, |instance| &instance.1)) {
            Err(error @ Error::NameNotFound { .. }) if !name.contains('<') => {
                bail!("{error}\nnote: {TEMPLATES}")
            }
            found => Ok(found?),
        }
    }

    fn only_kernel(&self) -> Result<&Entry> {
        let own = Vec::from_iter(self.module.kernels().iter().filter(|it| !it.from_toolkit));
        match own[..] {
            [kernel] => Ok(kernel),
            [] => bail!("{} has no kernel of its own; {TEMPLATES}, given by `--kernel`", self.name),
            _ => {
                let list: String = own.iter().map(|it| format!("\n  {}", it.signature)).collect();
                bail!("{} has {} kernels; choose one with `--kernel`:{list}", self.name, own.len())
            }
        }
    }
}
