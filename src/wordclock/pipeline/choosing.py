"""Where a draft is in doubt, write the window in other ways, and keep the text that fits its sound best."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from wordclock.asr.base import Encoded
from wordclock.asr.passage import word_times
from wordclock.pipeline.base import Models
from wordclock.pipeline.drafting import decode, draft_of, time_and_score
from wordclock.pipeline.window import Draft, WindowTask
from wordclock.text.repeats import Repeat, find_repeats
from wordclock.verify.counting import as_chant, may_be_one_copy, may_be_too_many, recounted
from wordclock.verify.fit import ABSENT, RIGHT
from wordclock.verify.hallucinations import ABSENT_WORD
from wordclock.verify.language_fit import language_features, language_probabilities

SURE = 0.95  # the probability of a language
DOUBTFUL_WORDS = 2.0  # expected errors among any five in a row
MISSED_SECONDS = 0.3  # of speech without words, beside a repeated phrase
ABSENT_COST = 0.2  # seconds of right words that one absent word outweighs
NEAR_SECONDS = 1.0
NOISE = 0.5  # the probability of being absent, if nearly all words have it
BEAMS = 5


def in_best_language(models: Models, batch: Encoded, drafts: Sequence[Draft]) -> list[Draft]:
    """Where language ID is unsure or the text does not fit, decode the next likeliest languages too."""
    unsure = _open_to_doubt(models, [d for d in drafts if len(d.candidates) > 1 and _is_unsure(d)])
    others = [replace(d, language=code) for d in unsure for code in d.candidates if code != d.language]
    rivals = by_task(time_and_score(models, batch, decode(models, batch, others, temperature=(0.0,))))
    return [_likeliest([d, *rivals[d.task]]) if d.task in rivals else d for d in drafts]


def _open_to_doubt(models: Models, drafts: Sequence[Draft]) -> list[Draft]:
    """Return the drafts that are worth other texts. Among many texts for a noise, one would pass by luck."""
    if not models.recognizer.has_other_texts:
        return []
    return [d for d in drafts if not d.task.is_hurried and not _is_noise(d)]


def _is_noise(draft: Draft) -> bool:
    return bool(np.count_nonzero(draft.classes[:, ABSENT] > NOISE) > 0.8 * len(draft.classes))


def _is_unsure(draft: Draft) -> bool:
    return draft.language_prob < SURE or is_doubtful(draft)


def _likeliest(rivals: Sequence[Draft]) -> Draft:
    priors = np.array([rival.candidates[rival.language] for rival in rivals])
    probabilities = language_probabilities(priors, np.array([language_features(r.passage) for r in rivals]))
    return replace(rivals[int(probabilities.argmax())], language_prob=float(probabilities.max()))


def with_best_text(models: Models, batch: Encoded, drafts: Sequence[Draft]) -> list[Draft]:
    """Weigh each draft against the model's other tries, a beam search, and other counts of its repeats."""
    open_to_doubt = _open_to_doubt(models, drafts)
    others = [draft_of(draft, found) for draft in open_to_doubt for found in draft.recognition.others]
    greedy = [
        d
        for d in open_to_doubt
        if is_doubtful(d) and not d.recognition.others and not d.task.options.beam_size
    ]
    others += decode(models, batch, greedy, beam_size=BEAMS, temperature=(0.0,))
    rivals = [*open_to_doubt, *time_and_score(models, batch, others)]
    choices = by_task([*rivals, *_recounts(models, batch, rivals)])
    return [max(choices[d.task], key=merit) if choices[d.task][1:] else d for d in drafts]


def _recounts(models: Models, batch: Encoded, drafts: Sequence[Draft]) -> list[Draft]:
    """Return the drafts whose phrases the acoustic model counts otherwise, with its counts."""
    recognizer, suspects = models.recognizer, []
    for draft in drafts:
        if repeats := miscounts(draft):
            suspects.append((draft, draft.passage, repeats))
            if chant := as_chant(draft.passage, repeats, recognizer.tokenize):
                suspects.append((draft, *chant))
    passages = recounted(recognizer, batch, [suspect[1:] for suspect in suspects])
    pairs = zip(suspects, passages, strict=True)
    changed = [replace(draft, passage=new) for (draft, *_), new in pairs if new is not draft.passage]
    return time_and_score(models, batch, changed)


def is_doubtful(draft: Draft) -> bool:
    """Return whether the words that would stay have a run of likely errors."""
    errors = (1 - draft.classes[:, RIGHT]) * (draft.classes[:, ABSENT] <= ABSENT_WORD)
    return bool(len(errors)) and bool(
        np.convolve(errors, np.ones(5)).max() >= min(DOUBTFUL_WORDS, len(errors) / 2)
    )


def miscounts(draft: Draft) -> list[Repeat]:
    """Return the repeats that are long, fit badly, or have speech without words beside them."""
    words, sounds = draft.passage.words, draft.passage.untranscribed
    missed = [sound for sound in sounds if sound["end"] - sound["start"] >= MISSED_SECONDS]

    def is_suspect(repeat: Repeat) -> bool:
        start, end = words[repeat.first]["start"] - NEAR_SECONDS, words[repeat.stop - 1]["end"] + NEAR_SECONDS
        return may_be_too_many(words, repeat) or any(start < s["end"] and s["start"] < end for s in missed)

    if draft.task.options.task == "translate":
        return []
    repeats = list(filter(is_suspect, find_repeats([word["word"] for word in words], 2)))
    return repeats or ([Repeat(0, len(words), 1)] if may_be_one_copy(draft.passage) else [])


def merit(draft: Draft) -> float:
    """Return the seconds of speech that a draft is expected to have right, less a cost for absent words."""
    starts, ends = word_times(draft.passage.words)
    return float((ends - starts) @ draft.classes[:, RIGHT] - ABSENT_COST * draft.classes[:, ABSENT].sum())


def by_task(drafts: Iterable[Draft]) -> dict[WindowTask, list[Draft]]:
    groups = defaultdict(list)
    for draft in drafts:
        groups[draft.task].append(draft)
    return groups
