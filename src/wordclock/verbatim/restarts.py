"""Words that a speaker says and then says again, as in "we, we had, we had a problem"."""

from collections.abc import Sequence
from os.path import commonprefix

LONGEST_RESTART = 8  # words


def is_restart(added: Sequence[str], words: Sequence[str], place: int) -> bool:
    """Return whether words, put before the one at `place`, only repeat those beside them.

    They may begin the following words several times over. All are given as `word_key` writes them.
    """
    added, following = list(added), list(words[place : place + LONGEST_RESTART])
    for before in reversed(words[max(place - LONGEST_RESTART, 0) : place]):
        if not added or before != added[-1]:
            break
        # "we had [we had] a" is the same text as "[we had] we had a".
        added, following = [before, *added[:-1]], [before, *following]
    while added and (shared := len(commonprefix([added, following]))):
        added = added[shared:]
    return not added
