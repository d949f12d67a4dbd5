//! Checks a launch against what its kernel declares.

use super::{Arg, Entry, Parameter, argument::Kind};
use crate::{Error, Result, ir::Type};

fn wrong(kernel: &Entry, message: String) -> Error {
    let message = format!("kernel `{}` {message}", kernel.name);
    Error::WrongArguments { message, signature: kernel.to_string() }
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn in_words(ty: Option<Type>, size: usize) -> String {
    match ty {
        Some(Type::Bool) => "a `bool`".into(),
        Some(ty) if ty.is_float() => format!("a {}-bit float", 8 * size),
        Some(_) if size == 1 => "an 8-bit integer".into(),
        Some(_) => format!("a {}-bit integer", 8 * size),
        None => counted(size, "byte"),
    }
}

fn fits(argument: &Arg, parameter: &Parameter) -> bool {
    let same_class = match (argument.kind, parameter.ty) {
        (Kind::Bytes, _) | (_, None) => true,
        (Kind::Pointer, Some(ty)) => !ty.is_float(),
        (Kind::Number(given), Some(ty)) => given.is_float() == ty.is_float(),
    };
    same_class && argument.bytes.len() == parameter.size
}

/// Checks the number, sizes and types of the arguments.
pub(super) fn check_arguments(kernel: &Entry, arguments: &[Arg]) -> Result<()> {
    if arguments.len() != kernel.parameters.len() {
        let wanted = counted(kernel.parameters.len(), "argument");
        return Err(wrong(kernel, format!("takes {wanted}, but got {}", arguments.len())));
    }
    for (position, (argument, parameter)) in arguments.iter().zip(&kernel.parameters).enumerate() {
        let size = argument.bytes.len();
        if !fits(argument, parameter) {
            let mut wanted = in_words(parameter.ty, parameter.size);
            if parameter.ty == Some(Type::U64) {
                wanted.insert_str(0, "a pointer or ");
            }
            let given = match argument.kind {
                Kind::Number(ty) => in_words(Some(ty), size),
                Kind::Pointer => "a pointer".into(),
                Kind::Bytes => in_words(None, size),
            };
            let message = format!("takes {wanted} as argument {position}, but got {given}");
            return Err(wrong(kernel, message));
        }
        if let Some((at, _)) = argument.pointers.iter().find(|it| it.0.saturating_add(8) > size) {
            let message = format!("has no room for a pointer at byte {at} of argument {position}");
            return Err(wrong(kernel, message));
        }
    }
    Ok(())
}

/// Checks a block against `__launch_bounds__` and `.reqntid`.
pub(super) fn check_block(kernel: &Entry, block: [u32; 3]) -> Result<()> {
    let threads: u64 = block.iter().map(|&size| u64::from(size)).product();
    let message = match (kernel.max_threads, kernel.required_block) {
        (Some(most), _) if threads > most => {
            format!("has `__launch_bounds__` of {most} threads, but a block has {threads}")
        }
        (_, Some(required)) if required != block => {
            format!("takes only blocks of {required:?} threads, but got {block:?}")
        }
        _ => return Ok(()),
    };
    Err(wrong(kernel, message))
}
