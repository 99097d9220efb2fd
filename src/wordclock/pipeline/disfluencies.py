"""The stage of `verbatim`: it puts back the fillers and repeats that a window's text left out."""

from collections.abc import Sequence
from dataclasses import replace

from wordclock.asr.base import Encoded, Recognizer
from wordclock.asr.passage import Passage
from wordclock.backends.base import passes
from wordclock.pipeline.base import Models
from wordclock.pipeline.drafting import request
from wordclock.pipeline.verification import score_words
from wordclock.pipeline.window import Draft, with_passages
from wordclock.text.fillers import mark_fillers
from wordclock.timing.aligners import force_align
from wordclock.timing.forced.search import acoustics_of
from wordclock.verbatim.by_sound import echoed_words, held_fillers, may_hesitate
from wordclock.verbatim.extents import fit_fillers
from wordclock.verbatim.held_sounds import held_sounds, with_lone_sounds
from wordclock.verbatim.hums import hums
from wordclock.verbatim.insertion import with_proposals
from wordclock.verbatim.proposals import Proposal, hesitant_text, proposals_from
from wordclock.verbatim.support import supported
from wordclock.verbatim.voice import Voice, voices_of


def restore_disfluencies(models: Models, batch: Encoded, drafts: Sequence[Draft]) -> list[Draft]:
    """Ask the model for what it left out, and then look for more in the sound."""
    wanted = [d for d in drafts if d.task.options.verbatim and d.passage.words]
    if not wanted:
        return list(drafts)
    marked = with_passages(wanted, [_marked(draft.passage) for draft in wanted])
    size = models.recognizer.backend.pass_size
    voices = [voice for group in passes(marked, size) for voice in _voices(models, batch, group)]
    held = list(map(held_sounds, voices))
    hesitant = [draft for draft, own in zip(marked, held, strict=True) if may_hesitate(draft.passage, own)]
    proposed = _by_decoding(models.recognizer, batch, hesitant)
    written = _with_supported(models, batch, marked, [proposed.get(draft, []) for draft in marked], voices)
    held = list(map(with_lone_sounds, held, voices, (draft.passage.untranscribed for draft in written)))
    echoes = _echoes(models, batch, written)
    by_sound = [
        sorted([*held_fillers(draft.passage, own), *echoes.get(draft, ())], key=lambda each: each.place)
        for draft, own in zip(written, held, strict=True)
    ]
    done = _with_supported(models, batch, written, by_sound, voices)
    for draft, sounds in zip(done, held, strict=True):
        fit_fillers(draft.passage, sounds)
    hummed = [
        with_proposals(draft.passage, list(hums(voice, draft.passage)), models.recognizer.tokenize)
        for draft, voice in zip(done, voices, strict=True)
    ]
    changed = dict(zip(wanted, with_passages(done, hummed), strict=True))
    return [changed.get(draft, draft) for draft in drafts]


def _marked(passage: Passage) -> Passage:
    passage = passage.copy()
    mark_fillers(passage.words, passage.language)
    return passage


def _by_decoding(
    recognizer: Recognizer, batch: Encoded, drafts: Sequence[Draft]
) -> dict[Draft, list[Proposal]]:
    """Decode again after a hesitant prompt, and compare the two texts."""
    requests = {
        draft: replace(
            request(draft),
            prompt=recognizer.tokenize(f" {text}"),
            options=replace(draft.task.options, temperature=(0.0,), beam_size=None, patience=None),
        )
        for draft in drafts
        if recognizer.has_other_texts and (text := hesitant_text(draft.passage.language))
    }
    texts = {
        draft: [word for line in found.lines for word in line.words]
        for draft, found in zip(requests, recognizer.transcribe(batch, list(requests.values())), strict=True)
    }
    return {d: list(proposals_from(d.passage.words, text, d.passage.language)) for d, text in texts.items()}


def _voices(models: Models, batch: Encoded, drafts: Sequence[Draft]) -> list[Voice]:
    backend, slots = models.recognizer.backend, [draft.slot for draft in drafts]
    halves = acoustics_of(backend, batch, slots).halves
    return voices_of(backend, [draft.clip for draft in drafts], batch.power[slots], halves)


def _echoes(models: Models, batch: Encoded, drafts: Sequence[Draft]) -> dict[Draft, list[Proposal]]:
    backend, found = models.recognizer.backend, dict[Draft, list[Proposal]]()
    for group in passes([draft for draft in drafts if draft.passage.untranscribed], backend.pass_size):
        acoustics = acoustics_of(backend, batch, [draft.slot for draft in group])
        found |= {
            draft: echoed_words(backend, acoustics, at, draft.passage) for at, draft in enumerate(group)
        }
    return found


def _with_supported(
    models: Models,
    batch: Encoded,
    drafts: Sequence[Draft],
    proposals: Sequence[list[Proposal]],
    voices: Sequence[Voice],
) -> list[Draft]:
    """Time each text with its proposals, and take out those that have no sound, until all have."""
    done, waiting = list(drafts), {at: own for at, own in enumerate(proposals) if own}
    while waiting:
        texts = [
            with_proposals(drafts[at].passage, own, models.recognizer.tokenize) for at, own in waiting.items()
        ]
        timed = with_passages([drafts[at] for at in waiting], force_align(models.recognizer, batch, texts))
        for (at, own), tried in zip(list(waiting.items()), score_words(models, timed), strict=True):
            waiting[at] = kept = supported(own, tried.passage, tried.classes, voices[at])
            if kept == own:
                done[at] = tried
            if kept in ([], own):
                del waiting[at]
    return done
