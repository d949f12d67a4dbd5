"""Writes the true values of the elementary functions at seeded `f64` inputs. Needs mpmath.

    python3 table.py [rows for each function] > table.txt

A row has the name, the bits of the arguments and of the nearest `f64` to the true value, and how
many ULP the true value lies above that.
"""

import math
import random
import struct
import sys
from collections.abc import Callable
from fractions import Fraction

import mpmath
from mpmath import mp, mpf

mp.prec = 200
random.seed(1)
uniform, choice = random.uniform, random.choice


def spread(low: int, high: int) -> float:
    return math.ldexp(uniform(1, 2), random.randrange(low, high))


def signed(x: float) -> float:
    return choice([x, -x])


def around(reach: float) -> float:
    return choice([uniform(-reach, reach), uniform(-1.2, 1.2), signed(spread(-30, 0))])


def positive() -> float:
    return choice([spread(-1074, 1024), uniform(0.5, 2), 1 + signed(spread(-52, -2))])


def angle() -> float:
    near_axis = float(int(spread(0, 40)) * mp.pi / 2)
    return signed(choice([uniform(0, 7), spread(-30, 35), spread(30, 1024), near_axis]))


def sine() -> float:
    return signed(choice([uniform(0, 1), uniform(0, 1), spread(-30, 0), 1 - spread(-53, -1)]))


def power() -> tuple[float, float]:
    base = positive()
    return base, choice([uniform(-745, 709), uniform(-3, 3)]) / math.log(base)


def point() -> tuple[float, float]:
    reach = choice([1, 5, 500])
    return signed(spread(-reach, reach)), signed(spread(-reach, reach))


FUNCTIONS: dict[str, tuple[Callable[..., mpf], Callable[[], float | tuple[float, float]]]] = {
    "exp": (mpmath.exp, lambda: choice([around(709), uniform(-746, 709.7)])),
    "exp2": (lambda x: 2**x, lambda: choice([around(1023), uniform(-1076, 1023.9)])),
    "ln": (mpmath.log, positive),
    "log2": (lambda x: mpmath.log(x, 2), positive),
    "powf": (mpmath.power, power),
    "sin": (mpmath.sin, angle),
    "cos": (mpmath.cos, angle),
    "tan": (mpmath.tan, angle),
    "asin": (mpmath.asin, sine),
    "acos": (mpmath.acos, sine),
    "atan": (mpmath.atan, lambda: choice([around(4), signed(spread(0, 60))])),
    "atan2": (mpmath.atan2, point),
    "tanh": (mpmath.tanh, lambda: around(choice([2, 20]))),
    "erf": (mpmath.erf, lambda: around(choice([2, 6.5]))),
}

# The `f64` that is nearest to a multiple of π/2.
HARDEST_ANGLE = math.ldexp(6381956970095103, 797)

for name, (function, draw) in FUNCTIONS.items():
    for row in range(int(sys.argv[1]) if len(sys.argv) > 1 else 250):
        drawn = HARDEST_ANGLE if draw is angle and row == 0 else draw()
        arguments = drawn if isinstance(drawn, tuple) else (drawn,)
        true = function(*map(mpf, arguments))
        # A `Fraction` rounds once, even to a subnormal.
        size = float(abs(int(true.man)) * Fraction(2) ** int(true.exp))
        nearest = -size if true < 0 else size
        bits = [struct.pack(">d", x).hex() for x in (*arguments, nearest)]
        print(name, *bits, f"{float((true - nearest) / math.ulp(nearest)):.3f}")
