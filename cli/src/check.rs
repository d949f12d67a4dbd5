//! `warpsafe check`.

use anyhow::{Context, Result, anyhow, bail, ensure};

use crate::{
    data::generator,
    flags::Check,
    job::{Extent, Job, Launch, Origin},
    launches::Run,
    limits::Budget,
    nvcc::Build,
    output::{self, Findings},
    plan::Plan,
    pointers,
    source::{Source, extension},
};

/// Says whether the kernels have no error.
pub(crate) fn check(flags: Check) -> Result<bool> {
    let plan = (extension(&flags.file) == "toml").then(|| Plan::read(&flags.file)).transpose()?;
    let with_debug = !flags.list && !flags.skip_debug_build;
    let source = match &plan {
        Some(plan) => {
            let launch =
                flags.kernel.is_some() || flags.shared.is_some() || !flags.arguments.is_empty();
            ensure!(
                !launch && flags.grid.or(flags.block).or(flags.cluster).is_none(),
                "a plan has its own launches, and takes no `--kernel`, `--grid`, `--block`, \
                 `--cluster`, `--shared` or `--arg`"
            );
            plan.source(&flags.nvcc_flags, with_debug)?
        }
        None => Source::open(
            &flags.file,
            flags.kernel.as_deref().as_slice(),
            &flags.nvcc_flags,
            with_debug,
        )?,
    };
    if flags.list {
        return output::list(&source.module, flags.output.format).map(|()| true);
    }

    let settings = flags.settings.or(plan.as_ref().map(Plan::settings).unwrap_or_default());
    let (seed, mut budget) = (settings.seed.unwrap_or(0), Budget::new(flags.memory_limit));
    budget.take(source.module.variables().iter().map(|it| it.size as u128).sum())?;
    let job = match &plan {
        Some(plan) => plan.job(&source, seed, &mut budget)?,
        None => one_launch(&flags, &source, seed, &mut budget)?,
    };

    let mut builds = [&source.module].into_iter().chain(source.debug.iter().flatten());
    builds.try_for_each(|module| pointers::check(&job, module))?;

    let mut run = Run::prepare(&source.module, &job, settings, Build::Optimised, &[])?;
    let mut findings = Findings::new(flags.output, false)?;
    let skipped = match run.launch_all(|launched| findings.add(launched)) {
        Err(error) if !findings.has_error() => return Err(error),
        skipped => skipped,
    };
    let saved = flags.save.iter().try_for_each(|folder| run.save(folder));
    let advice = run.slow_accesses();
    drop(run);
    match skipped {
        Ok(skipped) => findings.skipped(skipped)?,
        Err(ref error) => findings.say(&format!("note: the check ended early: {error:#}"))?,
    }
    if let (Some(debug), Ok(0)) = (&source.debug, skipped) {
        let checked = debug.as_ref().map_err(|error| anyhow!("{error:#}")).and_then(|module| {
            Run::prepare(module, &job, settings, Build::Debug, &source.overruns)?
                .launch_all(|launched| findings.add_from_debug_build(launched))
        });
        if let Err(error) = checked {
            findings.say(&format!(
                "note: only the optimised build was checked to its end; with `-G`: {error:#}"
            ))?;
        }
    }
    findings.advise(&advice)?;
    let passed = findings.finish()?;
    saved.map(|()| passed)
}

fn one_launch(flags: &Check, source: &Source, seed: u64, budget: &mut Budget) -> Result<Job> {
    let kernel = source.kernel(flags.kernel.as_deref())?;
    let (Some(grid), Some(block)) = (flags.grid, flags.block.or(kernel.required_block.map(Extent)))
    else {
        bail!("a launch needs `--grid`, `--block`, and an `--arg` for each parameter\n  {kernel}");
    };
    let grid = grid.of_blocks(block, flags.shared.unwrap_or(0))?;
    let mut job = Job::default();
    let arguments = flags.arguments.iter().enumerate().map(|(position, spec)| {
        let name = format!("arg{position}");
        let random = &mut generator(seed, &name);
        job.argument(spec, name, random, budget).with_context(|| format!("argument {position}"))
    });
    let (arguments, kernel) = (arguments.collect::<Result<Vec<_>>>()?, kernel.clone());
    let (arguments, cluster) = (arguments.into_iter().flatten().collect(), flags.cluster);
    job.launches.push(Launch {
        origin: Origin::default(),
        kernel,
        grid,
        cluster,
        arguments,
        repeat: 1,
    });
    Ok(job)
}
