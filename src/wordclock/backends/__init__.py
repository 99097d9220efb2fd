"""The devices that the networks run on."""

from typing import TYPE_CHECKING

from wordclock.options import ModelOptions

if TYPE_CHECKING:
    from wordclock.backends.base import Backend


def open_backend(options: ModelOptions) -> "Backend":
    from wordclock.backends.cpu.backend import CpuBackend

    return CpuBackend(options.precision, options.threads)
