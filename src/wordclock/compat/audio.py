"""Samples and their mel, under openai-whisper's names and in NumPy."""

from os import PathLike
from types import SimpleNamespace
from typing import Any, Self, cast

import numpy as np
from numpy.typing import NDArray

from wordclock.backends.base import Backend, Floats
from wordclock.errors import InputError, UsageError
from wordclock.media import mel, open_audio
from wordclock.terminal import log_warnings
from wordclock.transcript import SAMPLE_RATE

N_FFT, HOP_LENGTH, FRAMES_PER_SECOND = mel.FFT_SIZE, mel.HOP, mel.FRAME_RATE
CHUNK_LENGTH, N_SAMPLES, N_FRAMES = mel.WINDOW_SECONDS, mel.WINDOW_SAMPLES, mel.WINDOW_FRAMES
N_SAMPLES_PER_TOKEN, TOKENS_PER_SECOND = 2 * HOP_LENGTH, FRAMES_PER_SECOND // 2

_NUMPY = cast(Backend, SimpleNamespace(xp=np, device="cpu", product=np.matmul))  # all that a mel needs


class Tensor(np.ndarray):
    """A NumPy array for code that expects to move a tensor. The model takes it to its device itself."""

    def to(self, *_: Any, **__: Any) -> Self:
        return self

    def cpu(self) -> Self:
        return self

    def numpy(self) -> NDArray[Any]:
        return np.asarray(self)


def on_host(values: Any) -> Any:
    """Return a PyTorch tensor, on any device, as a NumPy array. Anything else is left as it is."""
    return values.detach().cpu().numpy().view(Tensor) if hasattr(values, "requires_grad") else values


def load_audio(file: Any, sr: int = SAMPLE_RATE) -> Floats:
    """Return a whole recording as mono samples on the media's clock."""
    if sr != SAMPLE_RATE:
        raise UsageError(f"sr must be {SAMPLE_RATE}, the only rate that the models take, not {sr}")
    audio = open_audio(file)
    samples = np.concatenate([np.zeros(0, np.float32), *audio.blocks()])
    log_warnings(audio.name, audio.warnings)
    return samples


def pad_or_trim(array: Any, length: int = N_SAMPLES, *, axis: int = -1) -> Any:
    """Cut to `length` along the axis, or fill up with zeros."""
    given = np.moveaxis(np.asanyarray(on_host(array)), axis, 0)
    fitted = np.zeros_like(given, shape=(length, *given.shape[1:]))
    fitted[: len(given)] = given[:length]
    return np.moveaxis(fitted, 0, axis)


def mel_filters(device: Any, n_mels: int) -> Tensor:
    """Return the filters that `log_mel_spectrogram` applies: (bands, bins)."""
    return mel.mel_filters(n_mels).T.copy().view(Tensor)


def log_mel_spectrogram(audio: Any, n_mels: int = 80, padding: int = 0, device: Any = None) -> Tensor:
    """Turn a path or (..., samples) into (..., bands, frames), after `padding` more samples of silence."""
    given = load_audio(audio) if isinstance(audio, str | PathLike) else np.asarray(on_host(audio))
    if given.dtype.kind != "f" or not given.ndim or given.shape[-1] + padding < N_FFT:
        raise InputError(f"a mel needs at least {N_FFT} float samples, not {given.dtype} {given.shape}")
    samples = pad_or_trim(given.astype(np.float32, copy=False), given.shape[-1] + padding)
    power = mel.power_spectrum(_NUMPY, samples.reshape(-1, samples.shape[-1]))
    bands = mel.log_mel(_NUMPY, power, n_mels).swapaxes(1, 2)
    return bands.reshape(*given.shape[:-1], n_mels, -1).view(Tensor)
