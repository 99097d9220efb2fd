"""The stage of `verbatim`: it puts back the fillers and repeats that a window's text left out."""

from collections.abc import Sequence
from dataclasses import replace

from wordclock.asr.base import Encoded, Recognizer
from wordclock.asr.passage import Passage
from wordclock.pipeline.base import Models
from wordclock.pipeline.drafting import request
from wordclock.pipeline.verification import score_words
from wordclock.pipeline.window import Draft, with_passages
from wordclock.timing.aligners import force_align
from wordclock.verbatim.fillers import mark_fillers
from wordclock.verbatim.insertion import with_proposals
from wordclock.verbatim.proposals import Proposal, filler_list, hesitant_text, proposals_from
from wordclock.verbatim.support import supported


def restore_disfluencies(models: Models, batch: Encoded, drafts: Sequence[Draft]) -> list[Draft]:
    wanted = [d for d in drafts if d.task.options.verbatim and d.passage.words]
    if not wanted:
        return list(drafts)
    done = with_passages(wanted, [_marked(draft.passage) for draft in wanted])
    done = _with_supported(models, batch, done, _by_decoding(models.recognizer, batch, done))
    changed = dict(zip(wanted, done, strict=True))
    return [changed.get(draft, draft) for draft in drafts]


def _marked(passage: Passage) -> Passage:
    passage = passage.copy()
    mark_fillers(passage.words, passage.language)
    return passage


def _by_decoding(recognizer: Recognizer, batch: Encoded, drafts: Sequence[Draft]) -> list[list[Proposal]]:
    """Decode again with a hesitant prompt, or with fillers as hotwords, and compare the two texts."""
    hint = hesitant_text if recognizer.has_other_texts else filler_list
    requests = {
        draft: replace(
            request(draft),
            prompt=recognizer.tokenize(f" {text}"),
            options=replace(draft.task.options, temperature=(0.0,), beam_size=None, patience=None),
        )
        for draft in drafts
        if (text := hint(draft.passage.language))
    }
    texts = {
        draft: [word for line in found.lines for word in line.words]
        for draft, found in zip(requests, recognizer.transcribe(batch, list(requests.values())), strict=True)
    }
    return [list(proposals_from(d.passage.words, texts.get(d, []), d.passage.language)) for d in drafts]


def _with_supported(
    models: Models, batch: Encoded, drafts: Sequence[Draft], proposals: Sequence[list[Proposal]]
) -> list[Draft]:
    """Time each text with its proposals, and take out those that have no sound, until all have."""
    waiting, done = {draft: own for draft, own in zip(drafts, proposals, strict=True) if own}, {}
    while waiting:
        texts = [with_proposals(d.passage, own, models.recognizer.tokenize) for d, own in waiting.items()]
        timed = score_words(
            models, with_passages(list(waiting), force_align(models.recognizer, batch, texts))
        )
        for (draft, own), tried in zip(list(waiting.items()), timed, strict=True):
            waiting[draft] = kept = supported(own, draft.passage, tried.passage, tried.classes)
            if len(kept) == len(own):
                done[draft] = tried
            if len(kept) in (0, len(own)):
                del waiting[draft]
    return [done.get(draft, draft) for draft in drafts]
