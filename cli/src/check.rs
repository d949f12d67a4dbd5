//! `warpsafe check`.

use std::fs;

use anyhow::{Context, Result, bail, ensure};

use crate::{
    data::generator,
    flags::Check,
    job::{Job, Launch, Origin},
    limits::Budget,
    output::{self, Findings},
    plan::Plan,
    run::Run,
    source::{Source, extension},
};

/// Says whether the kernels have no error.
pub(crate) fn check(flags: Check) -> Result<bool> {
    let plan = (extension(&flags.file) == "toml").then(|| Plan::read(&flags.file)).transpose()?;
    let source = match &plan {
        Some(plan) => {
            let launch =
                flags.kernel.is_some() || flags.shared.is_some() || !flags.arguments.is_empty();
            ensure!(
                !launch && flags.grid.or(flags.block).is_none(),
                "a plan has its own launches, and takes no `--kernel`, `--grid`, `--block`, \
                 `--shared` or `--arg`"
            );
            plan.source(&flags.nvcc_flags)?
        }
        None => Source::open(&flags.file, flags.kernel.as_deref().as_slice(), &flags.nvcc_flags)?,
    };
    if flags.list {
        return output::list(&source.module, flags.format).map(|()| true);
    }

    let settings = flags.settings.or(plan.as_ref().map(Plan::settings).unwrap_or_default());
    let (seed, mut budget) = (settings.seed.unwrap_or(0), Budget::new(flags.memory_limit));
    budget.take(source.module.variables().iter().map(|it| it.size as u128).sum())?;
    let job = match &plan {
        Some(plan) => plan.job(&source, seed, &mut budget)?,
        None => one_launch(&flags, &source, seed, &mut budget)?,
    };

    let mut run = Run::prepare(&source.module, job, settings)?;
    if let Some(folder) = &flags.save {
        fs::create_dir_all(folder)
            .with_context(|| format!("cannot create {}", folder.display()))?;
    }
    let mut findings = Findings::new(flags.format);
    run.launch_all(&mut findings)?;
    if let Some(folder) = &flags.save {
        run.save(folder)?;
    }
    findings.finish()
}

fn one_launch(flags: &Check, source: &Source, seed: u64, budget: &mut Budget) -> Result<Job> {
    let kernel = source.kernel(flags.kernel.as_deref())?;
    let (Some(grid), Some(block)) = (flags.grid, flags.block) else {
        bail!("a launch needs `--grid`, `--block`, and an `--arg` for each parameter\n  {kernel}");
    };
    let grid = grid.of_blocks(block, flags.shared.unwrap_or(0))?;
    let mut job = Job::default();
    let arguments = flags.arguments.iter().enumerate().map(|(position, spec)| {
        let name = format!("arg{position}");
        let random = &mut generator(seed, &name);
        job.argument(spec, name, random, budget).with_context(|| format!("argument {position}"))
    });
    let (arguments, kernel) = (arguments.collect::<Result<_>>()?, kernel.symbol.clone());
    job.launches.push(Launch { origin: Origin::default(), kernel, grid, arguments, repeat: 1 });
    Ok(job)
}
