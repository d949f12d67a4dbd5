"""Times cuBLAS's matrix product, through PyTorch, or PyTorch's attention for main.rs.

    python3 torch_peer.py cuda|cpu product|attention|causal FOLDER RUNS LAUNCHES HEADS ROWS COLUMNS

The folder has the inputs as files 0, 1 and 2 of float16, and gets the result as `output`. It prints
the seconds of one launch in the quickest run.
"""

from __future__ import annotations

import sys
import time
from pathlib import Path

import torch


def main() -> None:
    device, work, folder = sys.argv[1], sys.argv[2], Path(sys.argv[3])
    runs, launches, *shape = map(int, sys.argv[4:])
    files = [bytearray((folder / name).read_bytes()) for name in "012"]
    a, b, c = (torch.frombuffer(it, dtype=torch.float16).view(1, *shape).to(device) for it in files)
    left, right = a[0, 0], b[0, 0]
    # Both sides add in float32.
    torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False

    def launch() -> torch.Tensor:
        if work == "product":
            return torch.mm(left, right)
        return torch.nn.functional.scaled_dot_product_attention(a, b, c, is_causal=work == "causal")

    def now() -> float:
        if device == "cuda":
            torch.cuda.synchronize()
        return time.perf_counter()

    def run() -> float:
        start = now()
        for _ in range(launches):
            launch()
        return (now() - start) / launches

    print(min(run() for _ in range(runs + 1)))
    result = bytearray(len(files[0]))
    torch.frombuffer(result, dtype=torch.float16).copy_(launch().reshape(-1))
    (folder / "output").write_bytes(result)


if __name__ == "__main__":
    main()
