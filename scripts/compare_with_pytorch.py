#!/usr/bin/env python3
"""Compares the scatter_reduce example with PyTorch on seeded random cases, with no tolerance.

    cargo build --release --example scatter_reduce
    scripts/compare_with_pytorch.py target/release/examples/scatter_reduce

Both sides run on --device, unless WARPSAFE_BACKEND names another for the example. The two differ
on purpose in these ways, and the comparison allows for each:

- Floats may be grouped differently, so the values are such that no grouping rounds.
- PyTorch's integer mean wraps. Where it could, PyTorch computes in int64.
- PyTorch adds float16 in float16. Where that could round, PyTorch computes in float32.
- PyTorch cannot reduce uint16, uint32 or uint64, so it computes in int64. So are its indices.
- PyTorch's replace takes any candidate. It is given equal ones: in a deterministic case, copies of
  the last, which it finds with a max over their positions.
- The sign of a zero sum, mean, max or min depends on PyTorch's start value and order. Cases that
  differ only so are counted apart, and must have the signs that a plain loop gives.

Then it prints what each side does in a few probes of such differences. It exits with 1 if any case
differs or could not be run.
"""

from __future__ import annotations

import argparse
import os
import sys
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import torch
from scatter_cases import (
    Array,
    Case,
    ExampleFailed,
    corner,
    difference,
    make_case,
    most_hits,
    native,
    plain_loop,
    run_example,
)

HOT_LEN = 20_000
EQUAL, EQUAL_BUT_ZEROS = "equal", "equal but for the sign of a zero"


def call_pytorch(case: Case, device: str) -> Array:
    """PyTorch's answer to the case as it stands."""
    target, index, src = (
        torch.from_numpy(native(it)).to(device) for it in (case.target, case.indices, case.src)
    )
    if case.mode == "replace":
        result = target.scatter(case.dim, index, src)
    else:
        mode = {"max": "amax", "min": "amin"}.get(case.mode, case.mode)
        result = target.scatter_reduce(case.dim, index, src, mode, include_self=case.include_self)
    return np.asarray(result.cpu().numpy())


def exact_dtype(case: Case) -> str:
    """The case's own type, if PyTorch is exact in it, or else a wider one."""
    dtype = case.target.dtype.str[1:]
    if dtype in ("u2", "u4", "u8"):
        return "i8"
    if case.mode not in ("sum", "mean"):
        return dtype
    values = np.concatenate([case.target.ravel(), case.src.ravel()]).astype(np.float64)
    largest = abs(values[np.isfinite(values)]).max(initial=1)
    bound = largest * (most_hits(case.target.shape, case.indices, case.dim) + 1)
    if dtype == "f2":
        return "f4" if bound > 512 else dtype
    wraps = dtype[0] != "f" and case.mode == "mean" and bound > np.iinfo(dtype).max
    return "i8" if wraps else dtype


def expected_by_pytorch(case: Case, device: str) -> Array:
    dtype, wide = native(case.target).dtype, exact_dtype(case)
    target, src = case.target.astype(wide), case.src.astype(wide)
    indices = case.indices.astype(np.int64)
    # Flipping the top bit gives int64 the order of uint64.
    flips = dtype == np.uint64 and case.mode in ("max", "min")
    if flips:
        target, src = (np.asarray(it ^ np.int64(-(2**63))) for it in (target, src))
    if case.mode == "replace" and case.deterministic and indices.ndim > 0 and indices.size > 0:
        positions = np.arange(indices.size).reshape(indices.shape)
        buckets = np.zeros(target.shape, np.int64)
        last = call_pytorch(Case(buckets, indices, positions, case.dim, "max"), device)
        winners = torch.from_numpy(last).gather(case.dim, torch.from_numpy(native(indices)))
        corner(src, indices)[...] = corner(src, indices).ravel()[winners.numpy()]
    result = call_pytorch(
        Case(target, indices, src, case.dim, case.mode, case.include_self), device
    )
    with np.errstate(over="ignore"):
        return np.asarray(result ^ np.int64(-(2**63)) if flips else result).astype(dtype)


def judge(case: Case, found: Array, device: str) -> tuple[str, str]:
    """The verdict, and what there is to say of a bad one."""
    try:
        expected = expected_by_pytorch(case, device)
    except (RuntimeError, IndexError, TypeError, ValueError) as error:
        return "PYTORCH FAILED", first_line(error)
    wrong = difference(found, expected)
    if wrong is None:
        return EQUAL, ""
    by_loop = difference(found, plain_loop(case))
    but_zeros = difference(found, expected, signed_zeros=False) is None
    if but_zeros and by_loop is None and case.mode not in ("replace", "prod"):
        return EQUAL_BUT_ZEROS, ""
    return "DIFFERENT", f"{wrong} (against a plain loop: {by_loop or 'equal'})"


def categories(case: Case) -> list[str]:
    own_type = exact_dtype(case) == case.target.dtype.str[1:]
    return [
        f"mode {case.mode}",
        f"elements {case.target.dtype.name}",
        f"indices {case.indices.dtype.name}",
        f"rank {case.target.ndim}",
        f"include_self {case.include_self}",
        f"deterministic {case.deterministic}",
        f"PyTorch in {'the same' if own_type else 'another'} type",
        *(f"with {trait}" for trait in case.traits),
    ]


def compare(binary: Path, count: int, seed: int, jobs: int, device: str) -> bool:
    verdicts: Counter[str] = Counter()
    seen: Counter[str] = Counter()
    agreed: Counter[str] = Counter()
    cases = [make_case(seed, number, HOT_LEN) for number in range(count)]
    with ThreadPoolExecutor(jobs) as pool:
        runs = [pool.submit(run_example, binary, case) for case in cases]
        for number, (case, run) in enumerate(zip(cases, runs, strict=True)):
            try:
                verdict, detail = judge(case, run.result(), device)
            except ExampleFailed as error:
                verdict, detail = "EXAMPLE FAILED", str(error)
            verdicts[verdict] += 1
            seen.update(categories(case))
            if verdict in (EQUAL, EQUAL_BUT_ZEROS):
                agreed.update(categories(case))
            else:
                print(f"{verdict}: case {number}, {case}: {detail}", flush=True)
            if number % 100 == 99:
                print(f"After {number + 1}: {dict(verdicts)}", flush=True)
    print("\n| Category | Cases | Agree |\n|---|--:|--:|")
    for category in sorted(seen):
        print(f"| {category} | {seen[category]} | {agreed[category]} |")
    print(f"\n{count} cases with seed {seed}: {dict(verdicts)}", flush=True)
    return seen == agreed


def probes() -> dict[str, Case]:
    def one_bucket(
        dtype: str, old: float, values: list[float], mode: str, keep: bool = True
    ) -> Case:
        indices = np.zeros(len(values), np.int64)
        return Case(np.array([old], dtype), indices, np.array(values, dtype), 0, mode, keep)

    one, scalar = np.ones(1, np.float32), np.ones((), np.float32)
    zero, scalar_zero = np.zeros(1, np.int64), np.zeros((), np.int64)
    nine = [1] * 9
    return {
        "uint8 mean of 300 times 200": one_bucket("u1", 0, [200] * 300, "mean", False),
        "int8 mean of 100 and 100": one_bucket("i1", 100, [100], "mean"),
        "int32 mean of -1 and -2": one_bucket("i4", -1, [-2], "mean"),
        "float16 sum of 3000 ones": one_bucket("f2", 0, [1] * 3000, "sum"),
        "float16 mean of 3000 threes": one_bucket("f2", 0, [3] * 3000, "mean", False),
        "max of -0, then +0": one_bucket("f4", -0.0, [0.0], "max"),
        "max of +0, then -0": one_bucket("f4", 0.0, [-0.0], "max"),
        "min of -0, then +0": one_bucket("f4", -0.0, [0.0], "min"),
        "min of +0, then -0": one_bucket("f4", 0.0, [-0.0], "min"),
        "sum of -0 alone": one_bucket("f4", 1, [-0.0], "sum", False),
        "rank 0 target, rank 1 index and src": Case(scalar, zero, one, 0, "sum"),
        "rank 1 target, rank 0 index and src": Case(one, scalar_zero, scalar, 0, "sum"),
        "empty index of another rank": Case(one, np.zeros((0, 2), np.int64), one, 0, "sum"),
        "rank 9": Case(one.reshape(nine), zero.reshape(nine), one.reshape(nine), 0, "sum"),
        **{f"{it} index": Case(one, zero.astype(it), one, 0, "sum") for it in ("int32", "uint32")},
        **{
            f"{dtype} {mode}": one_bucket(dtype, 1, [2], mode)
            for dtype in ("uint16", "uint32", "uint64", "bool")
            for mode in ("replace", "sum")
        },
    }


def scatter_into_overlap(device: str) -> Array:
    target, src = torch.zeros(1, device=device).expand(2), torch.ones(2, device=device)
    target.scatter_reduce_(0, torch.arange(2, device=device), src, "sum")
    return np.asarray(target.cpu().numpy())


def scatter_into_windows(device: str) -> Array:
    storage, src = torch.zeros(3, device=device), torch.ones(2, 2, device=device)
    index = torch.arange(2, device=device).expand(2, 2)
    storage.as_strided((2, 2), (1, 1)).scatter_reduce_(1, index, src, "sum")
    return np.asarray(storage.cpu().numpy())


def first_line(error: Exception) -> str:
    return f"{type(error).__name__}: {error}".splitlines()[0][:200]


def outcome(call: Callable[[], Array]) -> str:
    try:
        return str(call().tolist())
    except (ExampleFailed, RuntimeError, IndexError, TypeError, ValueError) as error:
        return first_line(error)


def print_probes(binary: Path, jobs: int, device: str) -> None:
    print("\n| Probe | PyTorch | The example |\n|---|---|---|")
    cases = probes()
    with ThreadPoolExecutor(jobs) as pool:
        ours = pool.map(outcome, [partial(run_example, binary, it) for it in cases.values()])
        for (name, case), our in zip(cases.items(), ours, strict=True):
            print(f"| {name} | {outcome(partial(call_pytorch, case, device))} | {our} |")
    for name, call in (("stride 0", scatter_into_overlap), ("strides 1, 1", scatter_into_windows)):
        print(f"| target with {name} | {outcome(partial(call, device))} | no file holds one |")


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("binary", type=Path, metavar="EXAMPLE_BINARY")
    parser.add_argument("--cases", type=int, default=500)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=min(os.cpu_count() or 1, 12))
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    arguments = parser.parse_args()
    binary, device = arguments.binary, arguments.device
    if arguments.cases < 1 or arguments.jobs < 1 or arguments.seed < 0:
        parser.error("--cases and --jobs must be positive, and --seed not negative")
    if not (binary.is_file() and os.access(binary, os.X_OK)):
        parser.error(f"{binary} is not a program")
    if device == "cuda" and not torch.cuda.is_available():
        parser.error("PyTorch finds no GPU")

    backend = os.environ["WARPSAFE_BACKEND"] = os.environ.get("WARPSAFE_BACKEND") or device
    where = torch.cuda.get_device_name() if device == "cuda" else "the CPU"
    print(f"PyTorch {torch.__version__} on {where}; the example on {backend}", flush=True)
    # The cores are for the example's processes.
    torch.set_num_threads(1)
    agree = compare(binary, arguments.cases, arguments.seed, arguments.jobs, device)
    print_probes(binary, arguments.jobs, device)
    return 0 if agree else 1


if __name__ == "__main__":
    sys.exit(main())
