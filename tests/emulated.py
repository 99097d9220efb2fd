"""Run the kernel tests, and tiny on the sample, with another system's wheels under QEMU or Wine.

It needs x86-64 Linux with micromamba, uv, and Debian's qemu-user or wine. The result must have this machine's
text, with every word edge within 10 ms.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from huggingface_hub.constants import HF_HUB_CACHE

from wordclock.storage import cache_folder

ROOT = Path(__file__).parent.parent
TESTS = "tests/test_kernels.py", "tests/test_pool.py", "tests/test_systems.py"
# QEMU's one program cannot start another, and QEMU 7 itself aborts when a forked child starts a thread.
QEMU_TESTS = *TESTS[:2], "-k", "not forked"
ARM_CORES = {"sdot": "neoverse-n1", "smmla": "max,sve=off,pauth=off", "armv8": "cortex-a72"}
MOST_APART = 0.010  # seconds


def run(*command: str | Path, **variables: str) -> None:
    # Through pipes, since Python under Wine cannot take every kind of file as a standard stream.
    pipes = {"input": b"", "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    done = subprocess.run(command, cwd=ROOT, env=os.environ | variables, **pipes)
    print(done.stdout.decode(errors="replace"), end="", flush=True)
    done.check_returncode()


def install(prefix: Path, platform: str, wheels: str, packages: str, *extra: str) -> None:
    if not prefix.exists():
        conda = "-c", "conda-forge", "--platform", platform, "--no-pyc", "python=3.11", *extra
        run("micromamba", "create", "-qy", "-p", prefix, *conda)
    target = "--python-platform", wheels, "--python-version", "3.11", "--target", prefix / packages
    run(
        "uv",
        "pip",
        "install",
        "-q",
        "--only-binary",
        ":all:",
        *target,
        "-r",
        "pyproject.toml",
        "pytest",
        "hypothesis",
    )


def arm_python(work: Path, core: str) -> list[str | Path]:
    prefix = work / "arm"
    install(
        prefix,
        "linux-aarch64",
        "aarch64-manylinux_2_34",
        "lib/python3.11/site-packages",
        "sysroot_linux-aarch64",
    )
    libraries = prefix / "aarch64-conda-linux-gnu/sysroot"
    return ["qemu-aarch64", "-cpu", core, "-L", libraries, prefix / "bin/python3.11"]


def windows_python(work: Path) -> list[str | Path]:
    prefix = work / "win"
    install(prefix, "win-64", "x86_64-pc-windows-msvc", "Lib/site-packages")
    # Wine 8 lacks some of the C runtime that NumPy calls, and the library of Rust's random numbers.
    settings = f"WINEPREFIX={work / 'wine'}", "WINEDEBUG=-all", "WINEDLLOVERRIDES=ucrtbase=n,b;winedbg.exe=d"
    exports = work / "bcryptprimitives.def"
    exports.write_text("LIBRARY bcryptprimitives.dll\nEXPORTS\nProcessPrng = advapi32.SystemFunction036\n")
    run("ld", "-m", "i386pep", "--shared", "--entry", "0", exports, "-o", prefix / "bcryptprimitives.dll")
    run("env", *settings, "wine", "winecfg", "-v", "win10")
    return ["env", *settings, "wine", prefix / "python.exe"]


def sample_words(python: list[str | Path], **variables: str) -> list[dict]:
    with TemporaryDirectory() as out:
        flags = "--model", "tiny", "--device", "cpu", "-f", "json", "-o", out
        run(*python, "-m", "wordclock", "samples/hello.opus", *flags, **variables)
        transcript = json.loads(Path(out, "hello.json").read_text(encoding="utf-8"))
    return [word for segment in transcript["segments"] for word in segment["words"]]


def compare(system: str, found: list[dict], expected: list[dict]) -> None:
    if [word["word"] for word in found] != [word["word"] for word in expected]:
        raise SystemExit(f"{system}: the text differs")
    apart = max(
        abs(a[edge] - b[edge]) for a, b in zip(found, expected, strict=True) for edge in ("start", "end")
    )
    print(f"{system}: the same {len(found)} words, with edges at most {1000 * apart:.1f} ms apart")
    if apart > MOST_APART:
        raise SystemExit(1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("systems", nargs="+", choices=[*ARM_CORES, "windows"])
    parser.add_argument("--work", type=Path, help="a folder for the other systems' Pythons")
    arguments = parser.parse_args()
    work, expected = (arguments.work or cache_folder("emulated")).absolute(), sample_words([sys.executable])
    for system in arguments.systems:
        python = windows_python(work) if system == "windows" else arm_python(work, ARM_CORES[system])
        variables = {
            "PYTHONPATH": "src",
            "NUMBA_CACHE_DIR": str(work / "kernels" / system),
            "WORDCLOCK_CACHE": str(work / "cache" / system),
            "HF_HUB_CACHE": HF_HUB_CACHE,  # which the run on this machine has filled
        }
        tests = TESTS if system == "windows" else QEMU_TESTS
        compare(system, sample_words(python, **variables), expected)
        run(*python, "-m", "pytest", "-q", "--noconftest", "-p", "no:cacheprovider", *tests, **variables)


if __name__ == "__main__":
    main()
