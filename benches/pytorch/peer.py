"""Times PyTorch's scatter_reduce_ for benches/scatter.rs, which drives it a line at a time.

    python3 peer.py cuda|cpu

    request  REDUCE:PATTERN:MODE N ITERATIONS      such as  sum:uniform:deterministic 1024 10
    reply    NANOSECONDS CHECKSUM

The time is the total wall time of the iterations. Each is one call, in place and with the buckets'
old values, and a synchronize. Making the inputs, one warm-up for each kind of work, and zeroing
the target before each call are not timed.

With key(i) as splitmix64's finaliser of (i + 1) * 0x9E3779B97F4A7C15, the int64 index is

    uniform  key(i) mod 2^20
    hot      key(i) mod 16
    power    (key(i) mod 2^20) >> (bits 20 to 39 of key(i) mod 20), so bucket s gets about 1 / s
    rows     key(row) mod 2^16, broadcast over rows of 128

Value i is the top bit of key(i) as a float32, so that sums are exact up to N = 2^28. For a max it
is the top 24 bits. The checksum is the wrapping sum of bits(output[i]) * (i + 1).
"""

from __future__ import annotations

import sys
import time
from functools import lru_cache

import torch
import torch.utils.deterministic

DEVICE = sys.argv[1]
FEATURES = 128
BUCKETS = {"uniform": 1 << 20, "hot": 16, "power": 1 << 20, "rows": 1 << 16}


def shift(z: torch.Tensor, bits: int) -> torch.Tensor:
    """A logical shift to the right, of int64."""
    return (z >> bits) & ((1 << (64 - bits)) - 1)


@lru_cache(maxsize=1)
def keys(count: int) -> torch.Tensor:
    z = torch.arange(1, count + 1, device=DEVICE) * (0x9E3779B97F4A7C15 - 2**64)
    z = (z ^ shift(z, 30)) * (0xBF58476D1CE4E5B9 - 2**64)
    z = (z ^ shift(z, 27)) * (0x94D049BB133111EB - 2**64)
    return z ^ shift(z, 31)


@lru_cache(maxsize=1)
def inputs(pattern: str, value_bits: int, count: int) -> tuple[torch.Tensor, ...]:
    """The target, the index and the source."""
    buckets, key = BUCKETS[pattern], keys(count)
    src = shift(key, 64 - value_bits).float()
    if pattern == "rows":
        rows = count // FEATURES
        index = (key[:rows] & (buckets - 1)).view(rows, 1).expand(rows, FEATURES)
        return torch.zeros(buckets, FEATURES, device=DEVICE), index, src.view(rows, FEATURES)
    index = key & (buckets - 1)
    if pattern == "power":
        index >>= ((key >> 20) & 0xFFFFF) % 20
    return torch.zeros(buckets, device=DEVICE), index, src


def synchronize() -> None:
    if DEVICE == "cuda":
        torch.cuda.synchronize()


def measure(work: str, count: int, iterations: int) -> tuple[int, int]:
    reduce, pattern, mode = work.split(":")
    target, index, src = inputs(pattern, 24 if reduce == "amax" else 1, count)
    torch.use_deterministic_algorithms({"default": False, "deterministic": True}[mode])
    total = 0
    for _ in range(iterations):
        target.zero_()
        synchronize()
        start = time.perf_counter_ns()
        target.scatter_reduce_(0, index, src, reduce, include_self=True)
        synchronize()
        total += time.perf_counter_ns() - start
    bits = target.view(-1).view(torch.int32).long()
    weights = torch.arange(1, bits.numel() + 1, device=DEVICE)
    return total, int((bits * weights).sum()) % 2**64


def main() -> None:
    # Deterministic mode would otherwise spend time on filling each new tensor with NaN.
    torch.utils.deterministic.fill_uninitialized_memory = False
    threads = torch.get_num_threads()
    print(f"PyTorch {torch.__version__} on {DEVICE}, with {threads} host threads", file=sys.stderr)
    warm = None
    for line in sys.stdin:
        work, count, iterations = line.split()
        if warm != (work, count):
            measure(work, int(count), 1)
            warm = (work, count)
        print(*measure(work, int(count), int(iterations)), flush=True)


if __name__ == "__main__":
    main()
