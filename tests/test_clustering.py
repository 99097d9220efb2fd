"""Clustering made-up embeddings, and choosing the speakers of words."""

import numpy as np
import pytest
from dialogue import dialogue

from wordclock.speakers.bandwidth import is_narrowband
from wordclock.speakers.clustering import cluster, unit
from wordclock.speakers.evidence import Evidence
from wordclock.speakers.word_speakers import Spoken, likeliest_speakers


def evidence(truth, seed=0, frames=(40, 200), links=None):
    """Each embedding is its speaker's voice and noise, of which a short subsegment has more."""
    random = np.random.default_rng(seed)
    neighbours = [
        (at, other) for at in range(len(truth)) for other in (at - 1, at + 1) if 0 <= other < len(truth)
    ]
    links = links or [(one, other, 0.5) for one, other in neighbours]
    lengths = random.integers(*frames, len(truth))
    voices = unit(random.normal(size=(max(truth) + 1, 192)) + 0.4 * random.normal(size=192))
    noise = unit(random.normal(size=(len(truth), 192))) * np.sqrt(150 / lengths)[:, None]
    spans, links = (
        np.column_stack([lengths.cumsum() - lengths, lengths.cumsum()]),
        np.reshape(links, (-1, 3)).T,
    )
    embeddings = unit(voices[truth] + noise).astype(np.float32)
    return Evidence(
        spans, np.zeros(len(truth), bool), embeddings, links[:2].astype(int), links[2].astype(np.float32)
    )


def agreeing(truth, found):
    return sum(np.bincount(found[truth == speaker]).max() for speaker in set(truth)) / len(truth)


@pytest.mark.parametrize(("speakers", "subsegments"), [(1, 1), (1, 3000), (2, 20), (8, 3000), (30, 26_000)])
def test_the_speakers_are_found_in_seconds_or_in_ten_hours(speakers, subsegments):
    truth = np.random.default_rng(1).integers(speakers, size=subsegments)
    found = cluster(evidence(truth))
    assert len(found.seconds) == speakers and agreeing(truth, found.speakers[:, 0]) > 0.99


def test_one_sentence_in_an_hour_has_its_own_speaker_but_laughter_has_none():
    truth = np.arange(2500) // 10 % 2
    truth[1000:1004] = 2
    assert len(cluster(evidence(truth, frames=(100, 200))).seconds) == 3
    assert len(cluster(evidence(truth, frames=(100, 200)), worded=np.float32(truth < 2)).seconds) == 2


def test_a_word_that_is_said_again_and_again_is_no_speaker():
    truth = np.arange(2500) // 10 % 2
    truth[5::100] = 2
    given = evidence(truth, frames=(40, 80))
    given.embeddings[5::100] = unit(
        given.embeddings[5] + 0.7 * unit(given.embeddings[truth == 0].sum(axis=0))
    )
    assert len(cluster(given).seconds) == 2


def test_a_telephone_line_is_noticed():
    wide, spans = dialogue(1)[0], np.arange(100, 400, 50)[:, None] + [0, 50]
    spectrum = np.fft.rfft(wide)
    spectrum[len(spectrum) // 2 :] = 0
    assert is_narrowband(np.fft.irfft(spectrum), spans) and not is_narrowband(wide, spans)


@pytest.mark.parametrize("seed", range(12))
def test_any_bounds_are_obeyed_as_far_as_there_are_subsegments(seed):
    random = np.random.default_rng(seed)
    truth, (least, most) = random.integers(4, size=random.integers(1, 60)), np.sort(random.integers(1, 9, 2))
    found = cluster(evidence(truth, seed, (10, 200)), least, most)
    assert min(least, len(truth)) <= len(found.seconds) <= most
    assert set(found.speakers[:, 0]) == set(range(len(found.seconds)))


def test_the_segmentation_decides_what_an_embedding_cannot():
    truth = np.arange(40) // 10 % 2
    for neighbour, other in (9, 11), (11, 9):
        given = evidence(truth, frames=(100, 200), links=[(10, neighbour, 1), (10, other, 0)])
        given.embeddings[10] = unit(given.embeddings[1:9].sum(axis=0) + given.embeddings[12:20].sum(axis=0))
        found = cluster(given).speakers[:, 0]
        assert found[10] == found[neighbour] != found[other]


def test_an_overlap_gets_both_of_its_speakers():
    given = evidence(np.arange(30) // 10, frames=(100, 200))
    given.overlapped[5], given.embeddings[5] = True, unit(given.embeddings[5] + given.embeddings[25])
    found = cluster(given).speakers
    assert set(found[5]) == {found[0, 0], found[25, 0]} and np.count_nonzero(found[:, 1] >= 0) == 1


def speakers(text, *speech):
    """Each word takes 0.3 s, and so does the pause that a dash stands for."""
    words = [Spoken(0.3 * at, 0.3 * at + 0.3, word) for at, word in enumerate(text.split()) if word != "-"]
    return "".join("AB"[k] for k in likeliest_speakers(words, [np.array(own, float) for own in speech]))


def test_one_word_in_mid_clause_stays_but_a_short_reply_does_not():
    speech = [(0, 0.6), (0.9, 1.5)], [(0.6, 0.9)]
    assert speakers("we went to the shop.", *speech) == "AAAAA"
    assert speakers("You went? Yes. I see.", *speech) == "AABAA"
    assert speakers("you - yes - so", [(0, 0.3), (1.2, 1.5)], [(0.6, 0.9)]) == "ABA"


def test_a_change_moves_to_the_end_of_a_sentence_nearby():
    assert speakers("That is all. Thank you very much.", [(0, 1.1)], [(1.1, 2.1)]) == "AAABBBB"
    assert speakers("That is all. Thank you very much.", [(0, 1.6)], [(0.5, 2.1)]) == "AAABBBB"
    assert speakers("and so I really do not think so", [(0, 1.2)], [(1.2, 2.4)]) == "AAAABBBB"
    assert speakers("Hello. - - - - - Bye.", [(0, 0.3)], [(2.3, 3)]) == "AB"
