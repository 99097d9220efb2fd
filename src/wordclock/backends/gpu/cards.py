"""What a card can do, and what its errors mean."""

import torch


def generation(device: str) -> int | None:
    """Return the major number of a card's compute capability, or None for PyTorch's CPU device."""
    return None if device == "cpu" else torch.cuda.get_device_capability(device)[0]


def core_count(device: str) -> int:
    """Return a card's multiprocessors. Triton's interpreter, on the CPU, is given a few."""
    return 2 if device == "cpu" else torch.cuda.get_device_properties(device).multi_processor_count


def is_before_ampere(device: str) -> bool:
    """Return whether this is a card, such as a T4, whose matrix units PyTorch uses and Triton leaves idle."""
    return (generation(device) or 8) < 8


def is_hopper(device: str) -> bool:
    return generation(device) == 9


def cause_of(error: Exception) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0]


def is_out_of_memory(error: Exception) -> bool:
    """Recognise a full device by the message, since the driver's and libraries' errors have no class."""
    return any(sign in str(error) for sign in ("out of memory", "ALLOC_FAILED", "ALLOCATION_FAILED"))
