//! `--list`.

use anyhow::{Result, bail};
use serde_json::json;
use warpsafe::ptx::{Entry, Module, Variable};

use super::{one_line, print, print_json};
use crate::flags::Format;

/// How the variables of the compiler and of the toolkit's headers start.
const NOT_THE_USERS: [&str; 6] = ["$", "__", "cuda::", "cub::", "thrust::", "cooperative_groups::"];

/// Writes a module's kernels, the user's own first, and its variables.
pub(crate) fn list(module: &Module, format: Format) -> Result<()> {
    let mut kernels = Vec::from_iter(module.kernels());
    kernels.sort_by_key(|kernel| kernel.from_toolkit);
    let is_own = |it: &&Variable| !NOT_THE_USERS.iter().any(|start| it.name.starts_with(start));
    let variables = module.variables().iter().filter(is_own);
    match format {
        Format::Human if kernels.is_empty() => {
            print("no kernels; a template appears once `--kernel` gives its arguments\n")
        }
        Format::Human => {
            let lines = kernels.into_iter().map(kernel_line).chain(variables.map(variable_line));
            print(&String::from_iter(lines.map(|line| one_line(&line) + "\n")))
        }
        Format::Json => {
            let kernels = kernels.into_iter().map(|it| {
                let parameters = it.parameters.iter();
                let parameters = parameters.map(|it| json!({ "type": it.ty.map(|ty| format!("{ty:?}").to_lowercase()), "bytes": it.size }));
                json!({
                    "name": one_line(&it.name),
                    "signature": one_line(&it.signature),
                    "symbol": one_line(&it.symbol),
                    "parameters": Vec::from_iter(parameters),
                    "toolkit": it.from_toolkit,
                })
            });
            let variables = variables.map(|it| json!({ "name": one_line(&it.name), "bytes": it.size, "constant": it.is_constant }));
            print_json(
                &json!({ "kernels": Vec::from_iter(kernels), "variables": Vec::from_iter(variables) }),
            )
        }
        Format::Sarif => bail!("`--list` has no findings for SARIF; use `--format json`"),
    }
}

fn kernel_line(kernel: &Entry) -> String {
    let mut line = Module::describe(kernel);
    line.extend(kernel.max_threads.map(|most| format!("; at most {most} threads in a block")));
    line.extend(kernel.required_block.map(|block| format!("; blocks of {block:?} threads")));
    line.extend(kernel.from_toolkit.then_some("; from a header of the toolkit"));
    line
}

fn variable_line(variable: &Variable) -> String {
    let space = if variable.is_constant { "__constant__" } else { "__device__" };
    format!("{space} {}: {} bytes", variable.name, variable.size)
}
