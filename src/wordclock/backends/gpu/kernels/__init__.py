"""Triton kernels. Only a backend that has seen Triton launch imports the modules here.

To Triton an annotation is an instruction, so the kernels annotate only their compile-time constants.
"""

# mypy: disable-error-code="no-untyped-def"

import os

import torch
import triton
import triton.language as tl

os.environ.setdefault("TRITON_DEFAULT_FP_FUSION", "1")  # as it is anyway; newer Triton warns unless told


@triton.jit
def _mark(place):
    tl.store(place, 1)


def try_launch(device: str) -> None:
    """Raise whatever keeps Triton from running here, such as a missing C compiler or an old card."""
    _mark[(1,)](torch.zeros(1, dtype=torch.int32, device=device))
