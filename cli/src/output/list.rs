//! `--list`.

use anyhow::{Result, bail};
use serde_json::{Value, json};
use warpsafe::ptx::{Entry, Module, Parameter, Variable};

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
    let refusal = |it: &Entry| module.check_support(&it.symbol).err().map(|it| it.to_string());
    match format {
        Format::Human if kernels.is_empty() => {
            print("no kernels; a template appears once `--kernel` gives its arguments\n")
        }
        Format::Human => {
            let lines = kernels
                .into_iter()
                .map(|it| kernel_line(it, refusal(it)))
                .chain(variables.map(Variable::to_string));
            print(&String::from_iter(lines.map(|line| one_line(&line) + "\n")))
        }
        Format::Json => print_json(&json!({
            "kernels": Vec::from_iter(kernels.into_iter().map(|it| kernel_json(it, refusal(it)))),
            "variables": Vec::from_iter(variables.map(variable_json)),
        })),
        Format::Sarif => bail!("`--list` has no findings for SARIF; use `--format json`"),
    }
}

fn kernel_line(kernel: &Entry, refusal: Option<String>) -> String {
    let mut line = kernel.to_string();
    line.extend(kernel.max_threads.map(|most| format!("; at most {most} threads in a block")));
    line.extend(kernel.required_block.map(|block| format!("; blocks of {block:?} threads")));
    line.extend(kernel.from_toolkit.then_some("; from a header of the toolkit"));
    line.extend(refusal.map(|reason| format!("; refused: {reason}")));
    line
}

fn kernel_json(kernel: &Entry, refusal: Option<String>) -> Value {
    let parameter =
        |it: &Parameter| json!({ "type": it.ty.map(|_| it.to_string()), "bytes": it.size });
    json!({
        "name": one_line(&kernel.name),
        "signature": one_line(&kernel.signature),
        "symbol": one_line(&kernel.symbol),
        "parameters": Vec::from_iter(kernel.parameters.iter().map(parameter)),
        "toolkit": kernel.from_toolkit,
        "refused": refusal.map(|reason| one_line(&reason)),
    })
}

fn variable_json(Variable { name, size, is_constant, .. }: &Variable) -> Value {
    json!({ "name": one_line(name), "bytes": size, "constant": is_constant })
}
