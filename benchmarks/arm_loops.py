"""Estimate the speed of the inner loops on Arm with llvm-mca, from what tests/emulated.py has compiled."""

import argparse
import pickletools
import re
import subprocess
from pathlib import Path
from tempfile import NamedTemporaryFile

from console import print_header, print_row

from wordclock.storage import cache_folder

MULTIPLY_ADDS = {"smmla": 32, "sdot": 16}  # of one instruction
CORES = {"neoverse-n1": ["sdot"], "neoverse-v1": ["sdot", "smmla"], "neoverse-v2": ["sdot", "smmla"]}
KERNELS = {"int8": "int8_matrix.multiply_groups", "int16": "matrix.multiply_blocks"}
BYTES = {"int8": 1, "int16": 2}  # each is multiplied by itself
ITERATIONS = 200


def output_of(*command: str, given: str | None = None) -> str:
    return subprocess.run(command, input=given, capture_output=True, text=True, check=True).stdout


def loops(cached: Path, llvm: str) -> list[list[str]]:
    """Return the innermost loops of a kernel in Numba's cache, without their branches."""
    parts = (part for _, part, _ in pickletools.genops(cached.read_bytes()) if isinstance(part, bytes))
    with NamedTemporaryFile() as code:
        code.write(next(part for part in parts if part.startswith(b"\x7fELF")))
        code.flush()
        listing = output_of(f"llvm-objdump{llvm}", "-d", "--no-show-raw-insn", code.name)
    found, run = [], dict[int, str]()
    for address, text in re.findall(r"^ *([0-9a-f]+): *\t(.*)", listing, re.MULTILINE):
        if not (branch := re.match(r"(?:b|b\.\w+|[ct]bn?z)\t.*0x([0-9a-f]+) <", text)):
            run[int(address, 16)] = text
            continue
        if (start := int(branch[1], 16)) in run:
            found.append([line for place, line in run.items() if place >= start])
        run = {}
    return found


def multiply_adds(loop: list[str]) -> int:
    return sum(MULTIPLY_ADDS.get(line.split()[0], 0) for line in loop)


def rate(folder: Path, kernel: str, core: str, llvm: str) -> float:
    """Return the multiply-adds a cycle of the kernel's largest loop."""
    loop = max(
        (each for path in folder.rglob(f"{KERNELS[kernel]}-*.nbc") for each in loops(path, llvm)),
        key=multiply_adds,
    )
    report = output_of(
        f"llvm-mca{llvm}",
        "-mtriple=aarch64",
        f"-mcpu={core}",
        f"-iterations={ITERATIONS}",
        given="\n".join(loop),
    )
    return (
        multiply_adds(loop) / BYTES[kernel] * ITERATIONS / int(re.findall(r"Total Cycles: *(\d+)", report)[0])
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, help="as for tests/emulated.py")
    parser.add_argument("--llvm", default="-19", help="the ending of LLVM's programs (-19)")
    arguments = parser.parse_args()
    kernels = (arguments.work or cache_folder("emulated")) / "kernels"
    print_header("Core", "Instruction", *(f"{name} multiply-adds a cycle" for name in KERNELS))
    for core, instructions in CORES.items():
        for name in instructions:
            print_row(
                core,
                name,
                *(f"{rate(kernels / name, each, core, arguments.llvm):.0f}" for each in KERNELS),
            )


if __name__ == "__main__":
    main()
