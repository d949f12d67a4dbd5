"""Times NumPy's sort, on one core, for benches/cpu.rs, which drives it a line at a time.

request  SPREAD N ITERATIONS      such as  uniform 1024 10
reply    NANOSECONDS CHECKSUM

The keys and the checksum are those of `common/ours.rs`. Copying the keys is not timed.
"""

from __future__ import annotations

import sys
import time
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray


def key(index: NDArray[np.uint64]) -> NDArray[np.uint64]:
    z = (index + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.asarray(z ^ (z >> np.uint64(31)), dtype=np.uint64)


@lru_cache(maxsize=1)
def keys(spread: str, count: int) -> NDArray[np.uint32]:
    index = np.arange(count, dtype=np.uint64)
    if spread == "sorted":
        return (index * np.uint64((2**32 - 1) // count)).astype(np.uint32)
    if spread == "skewed":
        both = key(index + index) & key(index + index + np.uint64(1))
        return np.asarray(both & (both >> np.uint64(32)), dtype=np.uint32)
    return key(index if spread == "uniform" else index - index).astype(np.uint32)


for line in sys.stdin:
    spread, count, iterations = line.split()
    unsorted, total = keys(spread, int(count)), 0
    work = unsorted.copy()
    for _ in range(int(iterations)):
        work[:] = unsorted
        start = time.perf_counter_ns()
        work.sort()
        total += time.perf_counter_ns() - start
    places = np.arange(1, len(work) + 1, dtype=np.uint64)
    print(total, (work * places).sum(), flush=True)
