"""Seeded cases for the scatter_reduce example, a way to run it, and a plain loop to judge it.

Floats are chosen so that no grouping can show: sums are of small multiples of 1/4, and products of
a few powers of two. Where a replace need not be deterministic, a bucket's candidates are equal.
"""

from __future__ import annotations

import math
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

MODES = ["replace", "sum", "prod", "max", "min", "mean"]
DTYPES = ["u1", "u2", "u4", "u8", "i1", "i2", "i4", "i8", "f2", "f4", "f8"]


@dataclass
class Case:
    """One call. The arrays have the order and the byte order that their files will."""

    target: Array
    indices: Array
    src: Array
    dim: int
    mode: str
    include_self: bool = True
    deterministic: bool = False
    traits: list[str] = field(default_factory=list)

    def flags(self) -> list[str]:
        flags = ["--dim", str(self.dim), "--reduce", self.mode]
        flags += ["--exclude-self"] * (not self.include_self)
        return flags + ["--deterministic"] * self.deterministic

    def __str__(self) -> str:
        arrays = (f"{it.dtype.str}{list(it.shape)}" for it in (self.target, self.indices, self.src))
        return " ".join([*arrays, *self.flags()])


class ExampleFailed(Exception):
    """The example gave no result."""


def run_example(binary: Path, case: Case) -> Array:
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{name}.npy") for name in ("self", "index", "src", "out")]
        for path, array in zip(paths, (case.target, case.indices, case.src), strict=False):
            np.save(path, array)
        command = [str(binary.resolve()), *map(str, paths), *case.flags()]
        try:
            done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
            if done.returncode != 0:
                raise ExampleFailed(f"exit {done.returncode}: {done.stderr.strip()[:300]}")
            result: Array = np.load(paths[3])
        except (subprocess.TimeoutExpired, OSError, ValueError, EOFError) as error:
            raise ExampleFailed(str(error)) from error
        return result


def native(array: Array) -> Array:
    """A copy in C order and the machine's byte order."""
    return np.array(array, dtype=array.dtype.newbyteorder("="), order="C")


def destinations(indices: Array, dim: int) -> tuple[Array, ...]:
    """For each dimension, the target's coordinate for each element of the index."""
    coordinates: list[Array] = list(np.indices(np.atleast_1d(indices).shape))
    coordinates[dim] = np.atleast_1d(indices).astype(np.int64)
    return tuple(coordinates)


def corner(array: Array, indices: Array) -> Array:
    """A view of the part of `array` that the index covers, with at least one dimension."""
    return np.atleast_1d(array)[tuple(map(slice, np.atleast_1d(indices).shape))]


def most_hits(target_shape: tuple[int, ...], indices: Array, dim: int) -> int:
    hits = np.zeros(target_shape or (1,), np.int64)
    np.add.at(hits, destinations(indices, dim), 1)
    return int(hits.max(initial=0))


def make_case(seed: int, number: int, hot_len: int) -> Case:
    """Any 66 numbers in a row have each mode with each type. `hot_len` bounds a bucket's hits."""
    rng = np.random.default_rng([seed, number])
    mode, dtype = MODES[number % len(MODES)], np.dtype(DTYPES[number % len(DTYPES)])
    include_self, deterministic = bool(rng.integers(2)), bool(rng.integers(2))
    rank = int(rng.integers(9))
    dim = int(rng.integers(-max(rank, 1), max(rank, 1)))
    traits = ["negative dim"] * (dim < 0)

    shape = rng.integers(1, [1, 300, 40, 10, 6, 4, 4, 3, 3][rank] + 1, rank)
    target_shape = shape + (rng.random(rank) < 0.25)
    buckets = 1
    if rank > 0:
        buckets = target_shape[dim] = int(rng.integers(1, 2 * shape[dim] + 2))
        kind = rng.random()
        if kind < 0.25:
            traits.append("hot buckets")
            buckets = min(buckets, int(rng.integers(1, 4)))
            while np.prod(shape) > 4 * shape[dim]:
                shape[rng.integers(rank)] = 1
            shape[dim] = rng.integers(hot_len // 8, hot_len)
        elif kind < 0.32:
            traits.append("empty index")
            shape[rng.integers(rank)] = 0
    src_shape = shape + (rng.random(rank) < 0.5 / max(rank, 1))
    traits += ["index smaller than src"] * bool((src_shape > shape).any())

    indices = np.array(rng.integers(0, buckets, tuple(shape)), ["i4", "i8", "u4"][rng.integers(3)])
    hits = most_hits(tuple(target_shape), indices, dim)
    small, special = rng.random() < 0.5, dtype.kind == "f" and rng.random() < 0.5
    traits += ["NaN, infinities and -0"] * special

    def values(shape: Array, is_src: bool) -> Array:
        count = int(np.prod(shape))
        if dtype.kind != "f":
            return integers(rng, dtype, mode, count, small).reshape(shape)
        flat = floats(rng, mode, count, small, is_src and hits > 12)
        if special:
            odd = rng.random(count) < 0.5 / (hits + 1)
            flat[odd] = rng.choice([np.nan, np.inf, -np.inf, -0.0, 0.0], int(odd.sum()))
        return flat.astype(dtype).reshape(shape)

    target, src = values(target_shape, False), values(src_shape, True)
    if mode == "replace" and not deterministic:
        winners = np.atleast_1d(values(target_shape, False))
        corner(src, indices)[...] = winners[destinations(indices, dim)]

    def stored(array: Array) -> Array:
        big, fortran = rng.random(2) < 0.3
        dtype = array.dtype.newbyteorder(">" if big else "<")
        array = np.array(array, dtype, order="F" if fortran else "C")
        traits.extend(["big-endian"] * (dtype.byteorder == ">"))
        traits.extend(["Fortran order"] * (not array.flags.c_contiguous))
        return array

    target, indices, src = map(stored, (target, indices, src))
    return Case(target, indices, src, dim, mode, include_self, deterministic, sorted(set(traits)))


def integers(
    rng: np.random.Generator, dtype: np.dtype[Any], mode: str, count: int, small: bool
) -> Array:
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    if small:
        low, high = max(low, -5), 5
    elif mode == "mean":
        # Their sum fits the 64 bits that PyTorch has.
        low, high = max(low, -(2**44)), min(high, 2**44)
    values: Array = rng.integers(low, high, count, dtype, endpoint=True)
    # A long product of even numbers wraps to zero, which would hide a lost factor.
    return values | 1 if mode == "prod" and not small else values


def floats(rng: np.random.Generator, mode: str, count: int, small: bool, crowded: bool) -> Array:
    if mode in ("sum", "mean"):
        bound = 8 if small else 200
        return rng.integers(-bound, bound + 1, count) / 4
    if mode == "prod":
        # At most 13 factors of a bucket are not 1 or -1, so float16 holds every partial product.
        exponents = rng.integers(-1, 2, count)
        if crowded:
            exponents[rng.permutation(count)[12:]] = 0
        factors: Array = rng.choice([-1.0, 1.0], count) * 2.0**exponents
        return factors
    values = rng.normal(0, 100, count)
    return -abs(values) if small else values


def plain_loop(case: Case) -> Array:
    """The contract, in Python's unbounded integers and in doubles."""
    result = np.atleast_1d(native(case.target))
    places = zip(*(it.ravel().tolist() for it in destinations(case.indices, case.dim)), strict=True)
    arrivals: dict[tuple[int, ...], list[Any]] = {}
    for place, value in zip(places, corner(case.src, case.indices).ravel().tolist(), strict=True):
        arrivals.setdefault(place, [result[place].item()] * case.include_self).append(value)
    is_float = result.dtype.kind == "f"
    for place, values in arrivals.items():
        if case.mode == "replace":
            value = values[-1]
        elif case.mode == "prod":
            value = math.prod(values)
        elif case.mode in ("max", "min"):
            pick = max if case.mode == "max" else min
            value = pick(values, key=lambda it: (it, math.copysign(1, it)))
            value = math.nan if any(map(math.isnan, values)) else value
        else:
            value = sum(values[1:], values[0])
            if case.mode == "mean":
                value = value / len(values) if is_float else value // len(values)
        with np.errstate(over="ignore"):
            result[place] = value if is_float else np.uint64(value % 2**64).astype(result.dtype)
    return result.reshape(case.target.shape)


def difference(found: Array, expected: Array, signed_zeros: bool = True) -> str | None:
    """How the arrays differ, if they do. All NaNs are equal, and there is no tolerance."""
    if (found.dtype, found.shape) != (expected.dtype, expected.shape):
        return f"{found.dtype}{list(found.shape)}, not {expected.dtype}{list(expected.shape)}"
    same = found == expected
    if found.dtype.kind == "f":
        if signed_zeros:
            same &= np.signbit(found) == np.signbit(expected)
        same |= np.isnan(found) & np.isnan(expected)
    wrong = np.flatnonzero(~same)
    if wrong.size == 0:
        return None
    some = "; ".join(f"at {i} {found.flat[i]}, not {expected.flat[i]}" for i in wrong[:3])
    return f"{wrong.size} of {found.size} differ: {some}"
