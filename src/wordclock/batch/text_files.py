"""Which text files belong to a recording, and what their outputs are called."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from wordclock.batch.naming import MEDIA_EXTENSIONS
from wordclock.errors import InputError
from wordclock.terminal import log
from wordclock.text.languages import CODES

# In order of preference. A script comes first, as subtitles beside it may be an earlier run's output.
SCRIPTS = (".txt", ".lab")
SUBTITLES = (".srt", ".vtt", ".ass", ".ssa", ".ttml", ".dfxp", ".sbv", ".lrc")
LAST_RESORTS = (".md", ".docx", ".odt", ".json", ".tsv", ".textgrid", ".ctm", ".html")
TEXT_EXTENSIONS = (*SCRIPTS, *SUBTITLES, *LAST_RESORTS)
# Of several recordings with one stem, those that a browser can show come first.
PLAYABLE = (".mp4", ".webm", ".m4v", ".mov", ".mkv", ".m4a", ".mp3", ".opus", ".ogg", ".flac", ".wav", ".aac")
# What players and downloaders put after the recording's name: Film.pt-BR.srt, Film.eng.forced.srt.
TAG = re.compile(
    r"(?!new$|cut$|old$|bak$|tmp$)[a-z]{2,3}(?:[-_][\w-]+)?|forced|default|foreign", re.IGNORECASE
)


def name_tags(recording: Path, text: Path) -> str:
    """Return the language and flags that end a text's name, such as ".en.forced", or "" if it has none."""
    _, *parts = text.stem.removeprefix(recording.stem).split(".")
    tags = ""
    while parts and (TAG.fullmatch(parts[-1]) or parts[-1].lower() in CODES):
        if parts[-1].lower() in MEDIA_EXTENSIONS:  # talk.wav.txt, as some tools name their output
            break
        tags = f".{parts.pop()}{tags}"
    return "" if recording.stem.endswith(tags) else tags


def recordings_beside(text: Path) -> Iterator[Path]:
    """Yield the recordings that a text is named after, as talk.en.srt and talk.new.json are for talk.mp4."""
    plain = re.sub(r"(\.new|\.original)+$", "", text.stem)
    stems = dict.fromkeys([text.stem, text.stem.removesuffix(name_tags(Path(), text)), plain])
    suffixes = dict.fromkeys([*PLAYABLE, *(f".{extension}" for extension in sorted(MEDIA_EXTENSIONS))])
    names = (stem + case(suffix) for stem in stems for suffix in suffixes for case in (str.lower, str.upper))
    return (path for path in map(text.with_name, names) if path.is_file())


class TextsBeside:
    """Finds the texts of recordings, reading each folder once."""

    def __init__(self) -> None:
        self._folders: dict[Path, dict[str, list[Path]]] = {}

    def __call__(self, recording: Path) -> list[Path]:
        """Return the preferred text of the same stem, and one for each language that a name adds to it."""
        if recording.parent not in self._folders:
            self._folders[recording.parent] = texts_by_owner(recording.parent)
        by_tags = defaultdict(list)
        for text in self._folders[recording.parent].get(recording.stem, ()):
            tags = name_tags(recording, text)
            if text.stem in (recording.stem + tags, recording.name + tags):
                by_tags[tags].append(text)
        chosen = [min(texts, key=_rank) for texts in by_tags.values()]
        chosen = [text for text in chosen if text.suffix.lower() not in LAST_RESORTS] or chosen
        if not chosen:
            raise InputError(f"{recording}: there is no {recording.stem}.txt, .srt or other text beside it")
        if len(chosen) < sum(map(len, by_tags.values())):
            log.info(
                "%s: of the texts beside it, taking %s", recording, ", ".join(text.name for text in chosen)
            )
        return chosen


def _rank(text: Path) -> int:
    return TEXT_EXTENSIONS.index(text.suffix.lower())


def texts_by_owner(folder: Path, extensions: tuple[str, ...] = TEXT_EXTENSIONS) -> dict[str, list[Path]]:
    """Return the folder's texts by the stem of the recording whose name they share the most of."""
    try:
        paths = sorted(folder.iterdir())
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}") from None
    stems = {path.stem for path in paths if path.suffix[1:].lower() in MEDIA_EXTENSIONS}
    texts = defaultdict(list)
    for path in paths:
        if path.suffix.lower() in extensions:
            owner = path.stem
            while owner and owner not in stems:
                owner = owner.rpartition(".")[0]
            texts[owner or path.stem].append(path)
    return texts
