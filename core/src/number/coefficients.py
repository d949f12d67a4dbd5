"""Derives coefficients.rs. Needs mpmath.

python3 coefficients.py > coefficients.rs && cargo fmt
"""

from collections.abc import Callable

from mpmath import (
    asin,
    atan,
    atanh,
    chebyfit,
    cos,
    erf,
    erfc,
    exp,
    floor,
    inf,
    log,
    lu_solve,
    matrix,
    mp,
    mpf,
    norm,
    pi,
    sin,
    sqrt,
    tanh,
    workprec,
)

Function = Callable[[mpf], mpf]
Interval = tuple[float, float]

mp.prec = 256


def rounded(x: mpf, bits: int) -> mpf:
    with workprec(bits):
        return +x


def parts(x: mpf, bits: int, count: int) -> list[mpf]:
    first = rounded(x, bits)
    return [first] + (parts(x - first, bits, count - 1) if count > 1 else [])


def array(values: list[mpf]) -> str:
    return "[" + ", ".join(repr(float(value)) for value in values) + "]"


def polynomial(
    name: str,
    doc: str,
    function: Function,
    interval: Interval,
    weight: float,
) -> None:
    """The shortest Chebyshev fits whose error, times `weight`, is below 2^-precision / 8."""

    def shifted(x: mpf) -> mpf:
        # The functions are 0/0 at zero, which the shift steps over.
        return function(x + mpf(2) ** -70)

    fits = []
    for bits in 24, 53:
        for terms in range(2, 30):
            fit, error = chebyfit(shifted, list(interval), terms, error=True)
            if error * weight < mpf(2) ** -bits / 8:
                break
        fits.append([rounded(coefficient, bits) for coefficient in fit])
    write(name, doc, fits)


def write(name: str, doc: str, fits: list[list[mpf]]) -> None:
    single, double = fits
    print(f"\n/// {doc}\npub(super) const {name}: ([f64; {len(single)}], [f64; {len(double)}]) =")
    print(f"({array(single)}, {array(double)});")


def of_square(function: Function) -> Function:
    return lambda z: function(sqrt(z))


print("""\
//! Written by `coefficients.py`. Where there are two arrays, they are for `f32` and for `f64`.
//! A polynomial starts with its highest power.

#![allow(clippy::approx_constant, reason = "the first part of a constant is the one in `std`")]
""")
for name, value in (
    ("LN_2", log(2)),
    ("LOG2_E", 1 / log(2)),
    ("HALF_PI", pi / 2),
    ("TWO_THIRDS", mpf(2) / 3),
):
    print(f"pub(super) const {name}: (f64, f64) = {tuple(map(float, parts(value, 53, 2)))};")
print(
    "\n/// Three floats whose sum is π/2. The second is positive.\n"
    "pub(super) const HALF_PI_PARTS: ([f64; 3], [f64; 3]) ="
)
heads = [(floor(pi * 2 ** (bits - 2)) / 2 ** (bits - 1), bits) for bits in (24, 53)]
print(f"({', '.join(array([head, *parts(pi / 2 - head, bits, 2)]) for head, bits in heads)});")
with workprec(1400):
    words = [int(floor(2 / pi * mpf(2) ** (32 * (i - 1)))) % 2**32 for i in range(39)]
print("\n/// The bits of 2/π, from the one that is worth 2^63 downwards.")
print(
    f"pub(super) const TWO_OVER_PI: [u32; 39] = [{', '.join(f'{word:#010x}' for word in words)}];"
)

polynomial(
    "EXP",
    "`(exp(x) - 1 - x) / x²` for `|x| <= 0.35`.",
    lambda x: (exp(x) - 1 - x) / x**2,
    (-0.35, 0.35),
    0.18,
)
# `powf` magnifies this error by up to the logarithm of the smallest float.
polynomial(
    "LN",
    "`(2 atanh(x) - 2x - 2x³/3) / x⁵` in `x²`, for `|x| <= 0.172`.",
    of_square(lambda x: (2 * atanh(x) - 2 * x - 2 * x**3 / 3) / x**5),
    (0, 0.0296),
    0.33,
)
polynomial(
    "SIN",
    "`(sin(x) - x) / x³` in `x²`, for `|x| <= 0.8`.",
    of_square(lambda x: (sin(x) - x) / x**3),
    (0, 0.64),
    0.72,
)
polynomial(
    "COS",
    "`(cos(x) - 1 + x²/2) / x⁴` in `x²`, for `|x| <= 0.8`.",
    of_square(lambda x: (cos(x) - 1 + x**2 / 2) / x**4),
    (0, 0.64),
    0.6,
)
polynomial(
    "ASIN",
    "`(asin(x) - x) / x³` in `x²`, for `|x| <= 0.5`.",
    of_square(lambda x: (asin(x) - x) / x**3),
    (0, 0.25),
    0.5,
)
polynomial(
    "ATAN",
    "`(atan(x) - x) / x³` in `x²`, for `|x| <= 1`.",
    of_square(lambda x: (atan(x) - x) / x**3),
    (0, 1),
    1.3,
)
polynomial(
    "TANH",
    "`(tanh(x) - x) / x³` in `x²`, for `|x| <= 0.75`.",
    of_square(lambda x: (tanh(x) - x) / x**3),
    (0, 0.5625),
    0.67,
)
polynomial(
    "ERF",
    "`erf(x) / x - 1` in `x²`, for `|x| <= 1`.",
    of_square(lambda x: erf(x) / x - 1),
    (0, 1),
    1.2,
)


def weighted(function: Function, weight: Function, interval: Interval, bits: int) -> list[mpf]:
    """The shortest least-squares fit whose error, times `weight`, is below 2^-bits / 8."""
    low, high = interval
    nodes = [low + (high - low) * (1 - cos(pi * (i + 0.5) / 100)) / 2 for i in range(100)]
    values = matrix([weight(x) * function(x) for x in nodes])
    for terms in range(2, 30):
        powers = matrix([[weight(x) * x**n for n in reversed(range(terms))] for x in nodes])
        fit = lu_solve(powers, values)
        if norm(powers * fit - values, inf) < mpf(2) ** -bits / 8:
            break
    return [rounded(coefficient, bits) for coefficient in fit]


def ln_1p(bits: int) -> list[mpf]:
    return weighted(
        lambda x: (log(1 + x) - x + x**2 / 2) / x**3, lambda x: x**2, (-0.293, 0.415), bits
    )


write(
    "LN_1P",
    "`(ln(1 + x) - x + x²/2) / x³` for `1 + x` within a factor of √2 of one.",
    [ln_1p(24), ln_1p(53)],
)


def ln_erfc(bits: int, end: float) -> list[mpf]:
    least = mpf(2) ** -bits
    return weighted(lambda x: log(erfc(1 + x)), lambda x: erfc(1 + x) + least, (0, end), bits)


write(
    "LN_ERFC",
    "`ln(erfc(1 + x))`, from 0 to where `erf` rounds to 1.",
    [ln_erfc(24, 3), ln_erfc(53, 5)],
)
