"""Records what a GPU gives for each instruction form.

python3 record.py run RAW      # on a machine with an sm_90 GPU and its driver
python3 record.py write RAW    # anywhere: makes pools.txt and answers.txt from RAW
"""

import ctypes
import functools
import multiprocessing
import random
import struct
import sys
import zipfile
from pathlib import Path

from forms import Form, all_forms

HERE = Path(__file__).parent
ROWS, EDGES, POOL = 1536, 32, 256
# These rows hold each value of the first pool once. An approximate form keeps their results.
SAMPLE = slice(1024, 1024 + POOL)
# The bits of the exponent and of the fraction.
FORMATS = {"f16": (5, 10), "bf16": (8, 7), "f32": (8, 23), "f64": (11, 52)}
INVALID_PTX = 218


def integer_pool(bits: int, rng: random.Random) -> list[int]:
    top = 1 << (bits - 1)
    values = [0, 1, 2, 3, 7, 8, 127, 128, 255, 256, 0x7FFF, 0x8000, 0xFFFF, 0x7E7F, 0x7C7B]
    values += [-1, -2, -3, -128, -129, -0x8001, top, top - 1, top + 1, top >> 1]
    values += [0x7FFFFF, 0x800000, 0x1000001, 0x7F80FF01, 0x80007FFF, 0xFFFFFFFF, 0x80808080]
    while len(values) < POOL:
        length = rng.choice([bits, rng.randint(1, bits)])
        values.append(rng.choice([1, -1]) * rng.getrandbits(length))
    # One above a tie, which a conversion that rounds twice takes for the tie.
    values[-3:] = [(top >> 1) + (top >> shift) + 1 for shift in (9, 12, 25)]
    return [value % (2 * top) for value in values]


def float_pool(exponent: int, fraction: int, rng: random.Random) -> list[int]:
    unit, bias = 1 << fraction, (1 << (exponent - 1)) - 1
    sign, one, infinity = unit << exponent, bias * unit, (2 * bias + 1) * unit

    def power(of: int) -> int:
        return min(max(bias + of, 0) * unit, infinity - unit)

    both = [0, 1, unit - 1, unit, one, one + unit // 2, one - unit, infinity - 1, infinity]
    values = both + [value | sign for value in both]
    values += [infinity + unit // 2, sign | infinity + 1, one - 1, one - 2, one + 1, unit + 1]
    values += [power(1) + unit // 4, power(1) + unit // 2, power(-fraction - 1), power(bias)]
    values += [power(7), power(31), power(63) | sign, power(15) + unit - 1]
    while len(values) < POOL:
        near = rng.choice([-149, -127, -24, -15, -8, 8, 15, 31, 63, 127])
        scale = rng.choice(
            [rng.randint(-3, 3), near + rng.randint(-1, 1), rng.randint(-bias, bias)]
        )
        # A short fraction is a tie in a narrower format.
        kept = min(fraction, rng.choice([3, 4, 8, 11, 24, fraction, fraction, fraction]))
        low = rng.getrandbits(kept) << (fraction - kept) | (rng.random() < 0.2)
        values.append(rng.choice([0, 0, sign]) | power(scale) | low)
    if exponent + fraction < 16:
        return [
            value | values[(5 * at + 3) % EDGES + at // EDGES * EDGES] << 16
            for at, value in enumerate(values)
        ]
    return values


@functools.cache
def pools() -> dict[str, list[int]]:
    rng = random.Random(1)
    counts = [*range(5), 7, 8, 12, 15, 16, 17, 20, 23, 24, 28, 30, 31, 32, 33, 40, 48, 56, 62, 63]
    counts += [64, 65, 128, 255, 256, 260, 1 << 31, (1 << 32) - 1]
    return {
        "count": counts + [rng.randrange(70) for _ in range(POOL - EDGES)],
        **{f"i{bits}": integer_pool(bits, rng) for bits in (16, 32, 64)},
        **{name: float_pool(*shape, rng) for name, shape in FORMATS.items()},
    }


class Gpu:
    def __init__(self) -> None:
        self.driver = ctypes.CDLL("libcuda.so.1")
        context, self.inputs, self.results = (ctypes.c_void_p() for _ in range(3))
        self.call("cuInit", 0)
        self.call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
        self.call("cuCtxSetCurrent", context)
        for buffer in (self.inputs, self.results):
            self.call("cuMemAlloc_v2", ctypes.byref(buffer), ctypes.c_size_t(8 * ROWS))

    def call(self, name: str, *arguments: object) -> None:
        if status := getattr(self.driver, name)(*arguments):
            raise RuntimeError(name, status)

    def answers(self, form: Form) -> bytes:
        """No bytes if PTX has no such form."""
        text = (HERE / "kernel.ptx").read_text().replace("FORM", form.code)
        module, kernel = ctypes.c_void_p(), ctypes.c_void_p()
        try:
            self.call("cuModuleLoadData", ctypes.byref(module), text.encode())
        except RuntimeError as error:
            if error.args[1] == INVALID_PTX:
                return b""
            raise
        self.call("cuModuleGetFunction", ctypes.byref(kernel), module, b"form")
        values = [value for name in form.pools.split() for value in pools()[name]]
        data = struct.pack(f"<{len(values)}Q", *values)
        self.call("cuMemcpyHtoD_v2", self.inputs, data, ctypes.c_size_t(len(data)))
        arguments = (ctypes.c_void_p * 2)(*map(ctypes.addressof, (self.inputs, self.results)))
        self.call("cuLaunchKernel", kernel, ROWS // 256, 1, 1, 256, 1, 1, 0, None, arguments, None)
        results = ctypes.create_string_buffer(8 * ROWS)
        self.call("cuMemcpyDtoH_v2", results, self.results, ctypes.c_size_t(8 * ROWS))
        self.call("cuModuleUnload", module)
        return results.raw


gpu = functools.cache(Gpu)


def answers(form: Form) -> bytes:
    return gpu().answers(form)


def run(raw: zipfile.ZipFile) -> None:
    forms = all_forms()
    with multiprocessing.Pool() as workers:
        for form, results in zip(forms, workers.imap(answers, forms, 16), strict=True):
            if results:
                raw.writestr(f"{form.pools}\t{form.code}", results)


def with_one_nan(result: str, bits: int) -> int:
    if result.endswith("x2"):
        return sum(with_one_nan(result[:-2], bits >> at & 0xFFFF) << at for at in (0, 16))
    if result not in FORMATS:
        return bits
    exponent, fraction = FORMATS[result]
    nan = (1 << (exponent + fraction)) - 1
    return nan if bits & nan > nan >> fraction << fraction else bits


def digest(values: list[int]) -> int:
    state = 0
    for value in values:
        state = (state ^ value) * 0x9E3779B97F4A7C15 % 2**64
        state ^= state >> 32
    return state % 2**32


def write(raw: zipfile.ZipFile) -> None:
    lines = [f"{name} {' '.join(f'{it:x}' for it in pool)}\n" for name, pool in pools().items()]
    (HERE / "pools.txt").write_text("".join(lines))
    lines, accepted = [], set(raw.namelist())
    for form in all_forms():
        if (name := f"{form.pools}\t{form.code}") in accepted:
            values = [
                with_one_nan(form.result, it) for it in struct.unpack(f"<{ROWS}Q", raw.read(name))
            ]
            is_approximate = ".approx" in form.code or ".full" in form.code
            kept = values[SAMPLE] if is_approximate else [digest(values)]
            lines.append("\t".join([*form, " ".join(f"{it:x}" for it in kept)]) + "\n")
    (HERE / "answers.txt").write_text("".join(lines))


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["run", path]:
            with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
                run(archive)
        case ["write", path]:
            with zipfile.ZipFile(path) as archive:
                write(archive)
        case _:
            sys.exit(__doc__)
