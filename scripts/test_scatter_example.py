#!/usr/bin/env python3
"""Runs the built scatter_reduce example on good files and on bad ones. It needs only NumPy.

scripts/test_scatter_example.py target/debug/examples/scatter_reduce
"""

from __future__ import annotations

import io
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import numpy as np
from scatter_cases import DTYPES, MODES, Array, difference, make_case, plain_loop, run_example

FILES = ["self.npy", "index.npy", "src.npy"]
SUM = ["--dim", "0", "--reduce", "sum"]


def npy(array: Array) -> bytes:
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def with_shape(shape: str) -> bytes:
    text = f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}\n".encode()
    return b"\x93NUMPY\x01\x00" + len(text).to_bytes(2, "little") + text


class Example(unittest.TestCase):
    binary: Path

    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.write_good_files()

    def write_good_files(self) -> None:
        arrays = np.array([1, 2, 3], "f4"), np.array([2, 2], "i8"), np.array([10, 20], "f4")
        for name, array in zip(FILES, arrays, strict=True):
            np.save(self.folder / name, array)

    def call(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        command = [str(self.binary), *arguments]
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False)

    def assert_refused(self, arguments: list[str], message: str) -> None:
        before = {path: path.read_bytes() for path in self.folder.iterdir()}
        done = self.call(*arguments)
        self.assertEqual(done.returncode, 2, done.stderr)
        self.assertIn(message, done.stderr)
        self.assertEqual({path: path.read_bytes() for path in self.folder.iterdir()}, before)

    def test_each_mode_and_type_gives_what_a_plain_loop_does(self) -> None:
        for number in range(len(MODES) * len(DTYPES)):
            case = make_case(seed=1, number=number, hot_len=400)
            with self.subTest(case=str(case)):
                # Only a deterministic sum has a defined sign when it is zero.
                signed_zeros = case.deterministic or case.mode not in ("sum", "mean")
                found = run_example(self.binary, case)
                self.assertIsNone(difference(found, plain_loop(case), signed_zeros))

    def test_the_output_may_be_an_input(self) -> None:
        self.assertEqual(self.call(*FILES, "self.npy", *SUM).returncode, 0)
        self.assertEqual(np.load(self.folder / "self.npy").tolist(), [1, 2, 33])

    def test_empty_arrays_keep_their_shape(self) -> None:
        for name, dtype in zip(FILES, ["f4", "i4", "f4"], strict=True):
            np.save(self.folder / name, np.zeros((2, 0, 3), dtype))
        self.assertEqual(self.call(*FILES, "out.npy", *SUM).returncode, 0)
        self.assertEqual(np.load(self.folder / "out.npy").shape, (2, 0, 3))

    def test_bad_files_are_refused(self) -> None:
        good = npy(np.ones(3, "f4"))
        for name, content, message in [
            ("self.npy", b"", "self.npy: it is not a .npy file"),
            ("src.npy", b"1.0, 2.0, 3.0\n", "src.npy: it is not a .npy file"),
            ("self.npy", good[:9], "self.npy: it is truncated inside its header"),
            ("self.npy", good[:40], "self.npy: it is truncated inside its header"),
            ("self.npy", good[:-1], "needs 12 bytes, but it has 11"),
            ("self.npy", b"\x93NUMPY\x02\x00\xff\xff\xff\xff", "claims 4294967295 bytes"),
            ("self.npy", good.replace(b"False", b"Maybe"), "self.npy: its header is not valid"),
            ("self.npy", with_shape("(-1,)"), "self.npy: its header is not valid"),
            ("self.npy", with_shape(f"({2**50},)"), "self.npy: it is truncated"),
            ("self.npy", with_shape(f"({2**32}, {2**32})"), "is too large"),
            ("self.npy", with_shape(f"(0, {2**40}, {2**40})"), "is too large"),
            ("self.npy", with_shape("(" * 4000 + ")" * 4000), "plain numbers"),
            ("self.npy", npy(np.zeros(3, "i4,f4")), "plain numbers"),
            ("self.npy", npy(np.ones(3, bool)), "self.npy: its dtype is bool"),
            ("self.npy", npy(np.ones(3, "c8")), "self.npy: its dtype is complex64"),
            ("self.npy", npy(np.array(["a"])), "self.npy: its dtype is '<U1'"),
            ("self.npy", npy(np.array([None])), "self.npy: its dtype is '|O"),
            ("src.npy", npy(np.ones(2, "f8")), "is float64, but must be float32, like self.npy"),
            ("index.npy", npy(np.ones(2, "u8")), "index.npy: its dtype is uint64"),
            (
                "self.npy",
                npy(np.ones([1] * 9, "f4")),
                "self.npy: a tensor has at most 8 dimensions",
            ),
            ("self.npy", npy(np.ones((3, 1), "f4")), "has 1 dimensions, but must have 2"),
            ("index.npy", npy(np.array([0, 0, 0])), "size 3 along dim 0, but `src` has only 2"),
            ("index.npy", npy(np.array([0, 3])), "index 3 at position [1] is outside 0..3"),
            ("index.npy", npy(np.array([0, -1], "i4")), "index -1"),
            ("index.npy", npy(np.array([0, 2**32])), "index 4294967296"),
        ]:
            with self.subTest(message=message):
                self.write_good_files()
                (self.folder / name).write_bytes(content)
                for out in ("out.npy", "self.npy"):
                    self.assert_refused([*FILES, out, *SUM], message)

    def test_bad_arguments_are_refused(self) -> None:
        for arguments, message in [
            ([], "Usage"),
            (["missing.npy", *FILES[1:], "out.npy", *SUM], "missing.npy: "),
            ([*FILES, "missing/out.npy", *SUM], "missing/out.npy: cannot write it"),
            ([*FILES, ".", *SUM], ".: cannot write it"),
            ([*FILES, "out.npy", "--dim", "0", "--reduce", "median"], "median"),
            ([*FILES, "out.npy", "--dim", "last", "--reduce", "sum"], "--dim"),
            ([*FILES, "out.npy", "--dim", "-2", "--reduce", "sum"], "-2"),
            ([*FILES, "out.npy", "--dim", str(-(2**63)), "--reduce", "sum"], str(-(2**63))),
        ]:
            with self.subTest(arguments=arguments):
                self.assert_refused(arguments, message)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    Example.binary = Path(sys.argv.pop(1)).resolve()
    unittest.main()
