//! Turns a plan into a job, by looking up its names and making its data.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use rand::rngs::SmallRng;
use toml::Spanned;
use warpsafe::FindingKind;

use super::{
    Plan,
    format::{self, Allowable, Value, is_name},
};
use crate::{
    data::{Data, Pointer, generator},
    job::{Allowance, Argument, Assignment, Buffer, Job, Launch},
    limits::Budget,
    source::Source,
    spec::Spec,
};

struct Resolver<'a> {
    plan: &'a Plan,
    /// Of the plan's buffers, sorted.
    names: Vec<&'a str>,
    seed: u64,
    budget: &'a mut Budget,
    job: Job,
    /// Every pointer, with the place in the plan that has it.
    pointers: Vec<(Pointer, &'a Spanned<Value>)>,
}

impl Plan {
    pub(crate) fn job(&self, source: &Source, seed: u64, budget: &mut Budget) -> Result<Job> {
        let names = self.file.buffers.keys().map(String::as_str).collect();
        let (job, pointers) = Default::default();
        let mut it = Resolver { plan: self, names, seed, budget, job, pointers };
        for (name, value) in &self.file.buffers {
            let buffer = self.lines.origin(value.span()).blame(it.buffer(name, value))?;
            it.job.buffers.push(buffer);
        }
        for (variable, value) in &self.file.variables {
            let origin = self.lines.origin(value.span());
            let random = &mut generator(seed, &format!("variable {variable}"));
            let data = origin.blame(it.data(value.get_ref(), value, random))?;
            it.job.variables.push(Assignment { origin, variable: variable.clone(), data });
        }
        for launch in &self.file.launch {
            let launch = it.launch(launch, source)?;
            it.job.launches.push(launch);
        }
        for rule in &self.file.allow {
            let (origin, rule) = (self.lines.origin(rule.span()), rule.get_ref());
            let kind = match rule.kind {
                Allowable::SharedRace => FindingKind::SharedRace,
                Allowable::GlobalRace => FindingKind::GlobalRace,
                Allowable::UninitRead => FindingKind::UninitRead,
            };
            let kernels = match &rule.kernel {
                Some(name) => [origin.blame(source.kernel(Some(name)))?.name.clone()].into(),
                None => it.job.launches.iter().map(|launch| launch.kernel.name.clone()).collect(),
            };
            // A path that does not lead from the plan to a file is the end of one that reports show.
            let located = |file: &PathBuf| Some(self.folder.join(file)).filter(|it| it.is_file());
            let file = rule.file.as_ref().and_then(located).or(rule.file.clone());
            let (line, reason) = (rule.line.get(), rule.reason.clone());
            it.job.allowances.push(Allowance { origin, kind, kernels, file, line, reason });
        }
        // A buffer may point to a later one, so lengths are known only now.
        for &(pointer, place) in &it.pointers {
            it.job.buffers[pointer.buffer].is_global = true;
            self.lines.origin(place.span()).blame(it.check(pointer))?;
        }
        Ok(it.job)
    }
}

impl<'a> Resolver<'a> {
    fn check(&self, Pointer { buffer, element }: Pointer) -> Result<()> {
        let Buffer { name, data, .. } = &self.job.buffers[buffer];
        let len = data.elements();
        ensure!(element <= len, "`{name}+{element}` is past the end of its {len} elements");
        Ok(())
    }

    fn buffer(&mut self, name: &str, value: &'a Spanned<Value>) -> Result<Buffer> {
        ensure!(
            is_name(name),
            "`{name}` cannot name a buffer: use letters, digits and `_`, but no type and not `null`"
        );
        let data = self.data(value.get_ref(), value, &mut generator(self.seed, name))?;
        Ok(Buffer { name: name.into(), data, is_global: false })
    }

    fn pointer(
        &mut self,
        name: &str,
        element: usize,
        place: &'a Spanned<Value>,
    ) -> Result<Pointer> {
        let buffer = self.names.binary_search(&name).ok().with_context(|| {
            format!("there is no buffer `{name}`; `[buffers]` has [{}]", self.names.join(", "))
        })?;
        self.pointers.push((Pointer { buffer, element }, place));
        Ok(Pointer { buffer, element })
    }

    /// With a file's path taken from the plan's folder.
    fn located(&self, spec: &Spec) -> Spec {
        match spec {
            Spec::File(path) => Spec::File(self.plan.folder.join(path)),
            Spec::Viewed(spec, view) => Spec::Viewed(Box::new(self.located(spec)), view.clone()),
            other => other.clone(),
        }
    }

    /// The bytes of a value, in which an array lies in place.
    fn data(
        &mut self,
        value: &Value,
        place: &'a Spanned<Value>,
        random: &mut SmallRng,
    ) -> Result<Data> {
        match value {
            Value::Spec(spec) => Data::of(&self.located(spec), random, self.budget),
            Value::Pointer { buffer, element } => {
                self.pointer(buffer, *element, place).map(Data::pointer)
            }
            Value::Viewed(..) => bail!("only a whole argument can have a `;`"),
            Value::Struct(record) => {
                let fields = record.fields.iter().map(|field| self.data(field, place, random));
                Data::record(fields.collect::<Result<_>>()?, record.align.unwrap_or(1))
            }
        }
    }

    fn argument(&mut self, position: usize, value: &'a Spanned<Value>) -> Result<Vec<Argument>> {
        // No buffer of the plan has such a name.
        let name = format!("launch{}-arg{position}", self.job.launches.len());
        let random = &mut generator(self.seed, &name);
        match value.get_ref() {
            Value::Spec(spec) => {
                let spec = self.located(spec);
                self.job.argument(&spec, name, random, self.budget)
            }
            Value::Pointer { buffer, element } => {
                self.pointer(buffer, *element, value).map(|to| vec![Argument::Pointer(to)])
            }
            Value::Viewed(buffer, view) => {
                self.pointer(buffer, 0, value).and_then(|to| view.arguments(&mut self.job, to))
            }
            record @ Value::Struct(_) => {
                self.data(record, value, random).map(|it| vec![Argument::Struct(it)])
            }
        }
    }

    fn launch(&mut self, launch: &'a Spanned<format::Launch>, source: &Source) -> Result<Launch> {
        let lines = &self.plan.lines;
        let (origin, launch) = (lines.origin(launch.span()), launch.get_ref());
        let kernel = origin.blame(source.kernel(launch.kernel.as_deref()))?.clone();
        let grid = origin.blame(launch.grid.of_blocks(launch.block, launch.shared))?;
        let arguments = launch.args.iter().enumerate();
        let arguments =
            arguments.map(|(n, value)| lines.origin(value.span()).blame(self.argument(n, value)));
        let (arguments, repeat) = (
            arguments.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect(),
            launch.repeat.map_or(1, u32::from),
        );
        Ok(Launch { origin, kernel, grid, cluster: launch.cluster, arguments, repeat })
    }
}
