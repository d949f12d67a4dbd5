//! The formats of CUDA's `printf`.

use warpsafe_core::ir::Type;

/// CUDA reads no more arguments than this.
const MAX_ARGUMENTS: usize = 32;
/// A cap on widths and precisions.
const WIDEST: usize = 512;

#[derive(Default)]
struct Conversion {
    flags: String,
    /// `None` is `*`, which takes an argument.
    width: Option<usize>,
    precision: Option<Option<usize>>,
    /// The width of an integer.
    bits: u32,
    kind: char,
}

/// Conversions, each after some text.
pub(crate) struct Format {
    pieces: Vec<(String, Conversion)>,
    rest: String,
}

impl Format {
    /// What is no conversion is text.
    pub(crate) fn parse(mut format: &str) -> Self {
        let (mut pieces, mut text) = (Vec::new(), String::new());
        while let Some((before, after)) = format.split_once('%') {
            text.push_str(before);
            match Conversion::parse(after).filter(|_| pieces.len() < MAX_ARGUMENTS) {
                Some((conversion, rest)) => {
                    pieces.push((std::mem::take(&mut text), conversion));
                    format = rest;
                }
                None => {
                    text.push('%');
                    format = after.strip_prefix('%').unwrap_or(after);
                }
            }
        }
        Self { pieces, rest: text + format }
    }

    pub(crate) fn arguments(&self) -> Vec<Type> {
        let of = |it: &Conversion| {
            let stars = usize::from(it.width.is_none()) + usize::from(it.precision == Some(None));
            let is_wide = it.bits == 64 || !"diouxXc".contains(it.kind);
            let own = if is_wide { Type::U64 } else { Type::U32 };
            std::iter::repeat_n(Type::U32, stars).chain([own])
        };
        self.pieces.iter().flat_map(|(_, conversion)| of(conversion)).collect()
    }

    /// `string` gives the text at an address.
    pub(crate) fn render(&self, values: &[u64], string: impl Fn(u64) -> String) -> String {
        let mut values = values.iter().copied();
        let mut next = || values.next().unwrap_or(0);
        let pieces =
            self.pieces.iter().map(|(text, it)| text.clone() + &it.render(&mut next, &string));
        pieces.collect::<String>() + &self.rest
    }
}

fn number(text: &str) -> (Option<usize>, &str) {
    if let Some(rest) = text.strip_prefix('*') {
        return (None, rest);
    }
    let rest = text.trim_start_matches(|c: char| c.is_ascii_digit());
    (Some(text[..text.len() - rest.len()].parse().unwrap_or(0)), rest)
}

impl Conversion {
    fn parse(text: &str) -> Option<(Self, &str)> {
        let rest = text.trim_start_matches(['-', '+', ' ', '#', '0']);
        let (flags, (width, rest)) = (text[..text.len() - rest.len()].to_owned(), number(rest));
        let (precision, rest) =
            rest.strip_prefix('.').map(number).map_or((None, rest), |(n, rest)| (Some(n), rest));
        let mut after = rest.trim_start_matches(['h', 'l', 'z', 'j', 't']).chars();
        let bits = match &rest[..rest.len() - after.as_str().len()] {
            "" => 32,
            "h" => 16,
            "hh" => 8,
            _ => 64,
        };
        let kind = after.next().filter(|&kind| "diouxXcspeEfFgGaA".contains(kind))?;
        Some((Self { flags, width, precision, bits, kind }, after.as_str()))
    }

    fn render(&self, next: &mut impl FnMut() -> u64, string: impl Fn(u64) -> String) -> String {
        let mut star = || i64::from(next() as i32);
        let width = self.width.map_or_else(&mut star, |width| width.min(WIDEST) as i64);
        let precision = self
            .precision
            .and_then(|it| it.or_else(|| star().try_into().ok()))
            .map(|it| it.min(WIDEST));
        let (has, value, unused) = (|flag| self.flags.contains(flag), next(), 64 - self.bits);
        let (signed, unsigned) = ((value << unused) as i64 >> unused, value << unused >> unused);
        let sign = |negative| match (negative, has('+'), has(' ')) {
            (true, ..) => "-",
            (_, true, _) => "+",
            (.., true) => " ",
            _ => "",
        };
        let (least, is_free) = (precision.unwrap_or(1), precision.is_none());
        let radix = |prefix| if has('#') && unsigned > 0 { prefix } else { "" };
        let (prefix, body, may_fill) = match self.kind.to_ascii_lowercase() {
            'd' | 'i' => (sign(signed < 0), format!("{:0least$}", signed.unsigned_abs()), is_free),
            'u' => ("", format!("{unsigned:0least$}"), is_free),
            'o' => (radix("0"), format!("{unsigned:0least$o}"), is_free),
            'x' => (radix("0x"), format!("{unsigned:0least$x}"), is_free),
            'p' => ("0x", format!("{value:x}"), false),
            'c' => ("", char::from(value as u8).into(), false),
            's' => {
                ("", string(value).chars().take(precision.unwrap_or(usize::MAX)).collect(), false)
            }
            kind => {
                let value = f64::from_bits(value);
                let body = float(kind, value.abs(), precision, has('#'));
                (sign(value.is_sign_negative()), body, value.is_finite())
            }
        };
        let gap =
            (width.unsigned_abs() as usize).min(WIDEST).saturating_sub(prefix.len() + body.len());
        let text = match () {
            () if has('-') || width < 0 => [prefix, &body, &" ".repeat(gap)].concat(),
            () if has('0') && may_fill => [prefix, &"0".repeat(gap), &body].concat(),
            () => [&" ".repeat(gap), prefix, &body].concat(),
        };
        if self.kind.is_ascii_uppercase() { text.to_uppercase() } else { text }
    }
}

/// A number that is not negative.
fn float(kind: char, value: f64, precision: Option<usize>, keeps_zeros: bool) -> String {
    let scientific = |digits: usize| {
        let text = format!("{value:.digits$e}");
        let (mantissa, exponent) = text.split_once('e').unwrap_or_default();
        (mantissa.to_owned(), exponent.parse::<i32>().unwrap_or(0))
    };
    let trim = |text: String| match keeps_zeros || !text.contains('.') {
        true => text,
        false => text.trim_end_matches('0').trim_end_matches('.').to_owned(),
    };
    let digits = precision.unwrap_or(6);
    match kind {
        _ if !value.is_finite() => value.to_string().to_lowercase(),
        'f' => format!("{value:.digits$}"),
        'e' => {
            let (mantissa, exponent) = scientific(digits);
            format!("{mantissa}e{exponent:+03}")
        }
        'g' => match (digits.max(1) as i32, scientific(digits.max(1) - 1)) {
            (digits, (_, exponent)) if (-4..digits).contains(&exponent) => {
                trim(format!("{value:.*}", (digits - 1 - exponent) as usize))
            }
            (_, (mantissa, exponent)) => format!("{}e{exponent:+03}", trim(mantissa)),
        },
        _ => {
            let (exponent, fraction) =
                ((value.to_bits() >> 52) as i32, value.to_bits() << 12 >> 12);
            let power = if value == 0.0 { 0 } else { exponent.max(1) - 1023 };
            format!("0x{}p{power:+}", trim(format!("{}.{fraction:013x}", exponent.min(1))))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_c() {
        let show = |format, values: &[u64]| Format::parse(format).render(values, |_| "text".into());
        let minus = |n: i32| -n as u32 as u64;
        assert_eq!(
            show("%d|%5d|%-5d|%+05d|%.3d", &[minus(7), 42, 42, 42, 5]),
            "-7|   42|42   |+0042|005"
        );
        assert_eq!(
            show("%u %lld %#x %hhX %c %%", &[minus(1), u64::MAX, 255, 0x1ab, 65]),
            "4294967295 -1 0xff AB A %"
        );
        assert_eq!(show("%.2s|%*d|%q", &[0, 3, 1]), "te|  1|%q");
        let floats = [1.5, -1234.5678, 0.00001, 100_000.0, 1e6, f64::NAN, 3.0].map(f64::to_bits);
        assert_eq!(
            show("%f %.2e %g %g %G %f %a", &floats),
            "1.500000 -1.23e+03 1e-05 100000 1E+06 nan 0x1.8p+1"
        );
        assert_eq!(
            Format::parse("%*d %f %zu").arguments(),
            [Type::U32, Type::U32, Type::U64, Type::U64]
        );
    }
}
