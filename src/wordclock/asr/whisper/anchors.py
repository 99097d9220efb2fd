"""Where in the audio the decoder looks while it reads each sound of a spelled text."""

from collections.abc import Sequence

from wordclock.asr.whisper.dims import Head
from wordclock.asr.whisper.model import Whisper, WhisperBatch
from wordclock.asr.whisper.spelling import Spelling
from wordclock.backends.base import Array, passes, rectangle

SHARPNESS = 2.0  # scales the logits
FAINT = 0.02  # a frame with less attention than this in all says little about which token it belongs to
FLOOR = 0.05  # the share of a frame from which a sound starts to gain


def sound_maps(
    whisper: Whisper,
    batch: WhisperBatch,
    slots: Sequence[int],
    spellings: Sequence[Spelling],
    heads: Sequence[Head],
) -> Array:
    """Return what each sound gains in each 20 ms frame: (passages, frames, sounds). A pause gains nothing."""
    backend, xp = whisper.backend, whisper.backend.xp
    maps = token_maps(whisper, batch, slots, spellings, heads)
    maps /= xp.sqrt((maps * maps).sum(axis=1, keepdims=True)) + FAINT
    totals = xp.cumsum(maps, axis=1)
    passages = xp.arange(len(slots), device=backend.device)[:, None]
    first, stop = (backend.array(rectangle([each.spans[:, side] for each in spellings])) for side in (0, 1))
    shares = xp.clip(totals[passages, stop] - totals[passages, first], 0, 1)
    return xp.swapaxes(xp.log(shares / FLOOR + 1), 1, 2)


def token_maps(
    whisper: Whisper,
    batch: WhisperBatch,
    slots: Sequence[int],
    spellings: Sequence[Spelling],
    heads: Sequence[Head],
) -> Array:
    """Return the heads' mean attention, after one row of zeros: (passages, 1 + tokens, frames)."""
    backend = whisper.backend
    parts, longest = [], 0
    for passage, spelling in enumerate(spellings):
        row = 1
        for part in spelling.parts:
            parts.append((passage, row, part))
            row += part.rows
        longest = max(longest, row)
    shape = len(slots), longest, whisper.dims.n_audio_ctx
    maps = backend.xp.zeros(shape, dtype=backend.xp.float32, device=backend.device)
    for chosen in passes(parts, backend.pass_size):
        texts = [part.tokens for _, _, part in chosen]
        logits = whisper.force(batch, [slots[passage] for passage, _, _ in chosen], texts, heads).attention
        means = backend.softmax(logits, SHARPNESS).mean(axis=1)
        for index, (passage, row, (tokens, count)) in enumerate(chosen):
            maps[passage, row : row + count] = means[index, len(tokens) - count : len(tokens)]
    return maps
