"""Microphones, through sounddevice and PortAudio."""

from collections.abc import Iterator
from queue import Empty, SimpleQueue
from typing import Any

from wordclock.backends.base import Floats
from wordclock.errors import InputError, UsageError
from wordclock.media.pcm import sample_blocks
from wordclock.transcript import Notice

BLOCK_SECONDS = 0.02
LONGEST_WAIT = 5.0  # seconds without a block, after which the device is taken to be gone
OVERFLOW = "the microphone's driver dropped some sound"


def _sounddevice() -> Any:
    try:
        import sounddevice
    except ImportError:
        raise UsageError("a microphone needs one more package: pip install 'wordclock[microphone]'") from None
    except OSError:
        raise UsageError("a microphone needs PortAudio, such as from: apt install libportaudio2") from None
    return sounddevice


def microphones() -> list[str]:
    """Return a line for each device that can record, with its number."""
    library = _sounddevice()
    return [
        f"{device['index']:3}  {device['name']}"
        + " (default)" * (device["index"] == library.default.device[0])
        for device in library.query_devices()
        if device["max_input_channels"]
    ]


class Microphone:
    def __init__(self, wanted: str | None) -> None:
        """`wanted` is a device's number or a part of its name, or None for the default."""
        self._library = _sounddevice()
        try:
            self._device = self._library.query_devices(
                int(wanted) if wanted and wanted.isdecimal() else wanted, "input"
            )
        except (ValueError, self._library.PortAudioError) as error:
            cause = f"no single microphone fits {wanted!r}" if wanted else "there is no microphone"
            raise InputError(f"{cause}; --list_microphones shows the devices") from error
        self.name, self._rate = self._device["name"], round(self._device["default_samplerate"])

    def blocks(self, warnings: list[Notice]) -> Iterator[Floats]:
        """Record until the iterator is closed. Sound waits in memory for as long as it is not read."""
        return sample_blocks(self._chunks(warnings), self._rate)

    def _chunks(self, warnings: list[Notice]) -> Iterator[Floats]:
        queue, seconds = SimpleQueue[tuple[Floats, bool]](), 0.0
        try:
            with self._library.InputStream(
                self._rate,
                round(BLOCK_SECONDS * self._rate),
                self._device["index"],
                channels=1,
                callback=lambda data, _, __, status: queue.put((data[:, 0].copy(), status.input_overflow)),
            ):
                while True:
                    chunk, has_overflowed = queue.get(timeout=LONGEST_WAIT)
                    if has_overflowed:
                        warnings.append(Notice(kind="gap", start=seconds, end=seconds, message=OVERFLOW))
                    seconds += len(chunk) / self._rate
                    yield chunk
        except Empty:
            raise InputError(f"{self.name}: the microphone has stopped") from None
        except self._library.PortAudioError as error:
            raise InputError(f"{self.name}: {error.args[0]}") from error
