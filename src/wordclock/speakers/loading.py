"""The speaker model, which is loaded when a job first needs it."""

from threading import Lock
from typing import TYPE_CHECKING

from wordclock.backends.base import Backend
from wordclock.options import ModelOptions

if TYPE_CHECKING:
    from wordclock.speakers.embedding import SpeakerEncoder


class SpeakerModel:
    def __init__(self, backend: Backend, options: ModelOptions) -> None:
        self._backend, self._options = backend, options
        self._lock = Lock()
        self._encoder: SpeakerEncoder | None = None

    def encoder(self) -> "SpeakerEncoder":
        """Any thread may call this, since weights go to the device only when they are used."""
        from wordclock.speakers.campplus_weights import read_weights
        from wordclock.speakers.embedding import SpeakerEncoder
        from wordclock.speakers.model_file import speaker_model_bytes

        with self._lock:
            if not self._encoder:
                content = speaker_model_bytes(self._options.speaker_model, self._options.model_dir)
                self._encoder = SpeakerEncoder(self._backend, read_weights(content))
            return self._encoder
