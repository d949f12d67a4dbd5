//! What a GPU computed. A line has a kernel, an output, and then its floats or its integers' hash.

use crate::values::Values;

/// How far a float may be from the GPU's, as a part of the GPU's value or, if that is smaller, of
/// the mean size of the output's values. A GPU fuses and approximates where the simulator does not.
fn tolerance(ty: &str) -> f64 {
    match ty {
        "f16" => 1e-3,
        "bf16" => 8e-3,
        "f32" => 1e-5,
        _ => 1e-13,
    }
}

/// FNV-1a.
pub(crate) fn hash(bytes: &[u8]) -> String {
    let mix = |hash: u64, &byte: &u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    format!("{:016x}", bytes.iter().fold(0xcbf2_9ce4_8422_2325, mix))
}

#[cfg(feature = "cuda")]
pub(crate) fn record(kernel: &str, outputs: &[(String, Values)]) -> String {
    let line = |(name, values): &(String, Values)| {
        let show = |x: f64| if values.ty == "f64" { x.to_string() } else { (x as f32).to_string() };
        let floats = values.floats().map(|all| Vec::from_iter(all.into_iter().map(show)).join(" "));
        format!("{kernel} {name} {}\n", floats.unwrap_or_else(|| hash(&values.bytes)))
    };
    outputs.iter().map(line).collect()
}

fn difference(values: &Values, recorded: &str) -> Option<String> {
    let Some(floats) = values.floats() else {
        return (hash(&values.bytes) != recorded).then(|| "the integers differ".into());
    };
    let wanted = Vec::from_iter(recorded.split(' ').map(|it| it.parse::<f64>().unwrap()));
    assert_eq!(floats.len(), wanted.len());
    let mean = wanted.iter().map(|it| it.abs()).sum::<f64>() / wanted.len() as f64;
    floats.iter().zip(wanted).enumerate().find_map(|(at, (got, wanted))| {
        let is_near = (got - wanted).abs() <= tolerance(&values.ty) * wanted.abs().max(mean);
        (!is_near).then(|| format!("element {at} is {got}, but {wanted} on the GPU"))
    })
}

pub(crate) fn compare(
    kernel: &str,
    outputs: &[(String, Values)],
    recorded: &str,
) -> Result<(), String> {
    let lines = recorded.lines().filter_map(|line| line.strip_prefix(kernel)?.strip_prefix(' '));
    let (names, texts): (Vec<_>, Vec<_>) = lines.map(|it| it.split_once(' ').unwrap()).unzip();
    let changed = Vec::from_iter(outputs.iter().map(|it| &*it.0));
    if changed.is_empty() || changed != names {
        return Err(format!("{kernel} wrote {changed:?}, but {names:?} on the GPU"));
    }
    outputs.iter().zip(texts).try_for_each(|((name, values), text)| {
        difference(values, text).map_or(Ok(()), |it| Err(format!("{kernel}, {name}: {it}")))
    })
}
