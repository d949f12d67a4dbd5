//! The parts of the documentation that many items share.

/// The lines of an example, which has a `device`.
macro_rules! example {
    ($($line:expr),+ $(,)?) => {
        concat!(
            "\n```\n# use warpsafe::prelude::*;\n# let device = warpsafe::default_device()?;\n",
            $($line, "\n",)+
            "# Ok::<(), warpsafe::Error>(())\n```"
        )
    };
}

/// The example of a collective: what a `call` gives three threads whose `own` values are 3, 1 and 4.
macro_rules! collective {
    ($call:literal, $results:literal) => {
        example!(
            "#[kernel]",
            "fn combine(t: Thread, values: &mut [u32]) {",
            "    let own = values[t.index()];",
            concat!("    values[t.index()] = ", $call, ";"),
            "}",
            "",
            "let mut values = device.upload(&[3, 1, 4])?;",
            "combine(&mut values).launch(&device, Grid::new(1, 3))?;",
            concat!("assert_eq!(values.to_vec()?, ", $results, ");")
        )
    };
}

/// The `# Errors` section of an algorithm: its own variants, each with its cause, and the usual ones.
macro_rules! errors {
    (out) => {
        errors!(LengthMismatch: "if an output has another length")
    };
    (values) => {
        errors!(LengthMismatch: "if `values` has another length")
    };
    (segments $($out:ident)?) => {
        concat!(errors!($($out)?), "- Those of [wrong segments](Segments#errors).\n")
    };
    ($($variant:ident: $cause:literal),* $(,)?) => {
        concat!(
            "\n# Errors\n\n",
            $("- [`", stringify!($variant), "`](warpsafe::Error::", stringify!($variant), ") ", $cause, ".\n",)*
            "- Those of [every algorithm](crate::view#errors).\n"
        )
    };
}

/// The example and the errors of a reduction's `_into` form, whose `call` writes `out`.
macro_rules! answer {
    ($call:literal, $answer:literal) => {
        concat!(
            example!("let mut out = device.zeros(1)?;", concat!($call, ";"), concat!("assert_eq!(out.get(0)?, ", $answer, ");")),
            errors!(LengthMismatch: "unless `out` has one element")
        )
    };
}

/// Those of a selection from three elements, whose `call` writes `out` and `len`.
macro_rules! counted {
    ($call:literal, $kept:literal) => {
        concat!(
            example!(
                "let (mut out, mut len) = (device.zeros::<u32>(3)?, device.zeros(1)?);",
                concat!($call, ";"),
                concat!("assert_eq!(out.take(&len).to_vec()?, ", $kept, ");")
            ),
            errors!(LengthMismatch: "unless each view is as long as this one, and `len` has one element")
        )
    };
}

/// An example with some `values` and a `len` on the device.
macro_rules! taken {
    (answer $call:literal, $answer:literal) => {
        concat!(
            taken!(concat!("let mut out = device.zeros(1)?;\n", $call), "out.get(0)?", $answer),
            errors!(LengthMismatch: "unless `out` and `len` have one element")
        )
    };
    ($call:expr, $found:literal, $expected:literal) => {
        example!(
            "let (mut values, len) = (device.upload(&[3u32, 1, 4, 0])?, device.upload(&[3])?);",
            $call,
            concat!("assert_eq!(", $found, ", ", $expected, ");")
        )
    };
}
