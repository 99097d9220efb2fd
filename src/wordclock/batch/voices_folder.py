"""The folder of recordings that `voices` names."""

from pathlib import Path

from wordclock.batch.naming import MEDIA_EXTENSIONS
from wordclock.errors import InputError
from wordclock.speakers.voices import KnownVoice, read_voice


def read_voices(folder: str | None) -> list[KnownVoice]:
    """Read each recording in the folder as the voice of the person that it is named after."""
    if folder is None:
        return []
    try:
        paths = sorted(path for path in Path(folder).expanduser().iterdir() if not path.name.startswith("."))
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}; voices must be a folder of recordings") from None
    voices = [read_voice(path.stem, path) for path in paths if path.suffix[1:].lower() in MEDIA_EXTENSIONS]
    if not voices:
        raise InputError(f"{folder}: it holds no recording of a voice, such as Ann.wav")
    return voices
