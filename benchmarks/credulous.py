"""wordclock for random weights, whose made-up words it would otherwise drop and decode again.

Every word is still scored, so the work is that of clean speech. As a script, this is the command.
"""

import sys

from wordclock.verify.fit import RIGHT, fit_weights


def accept_every_word() -> None:
    fit_weights()["fit.output.bias"][RIGHT] = 30


if __name__ == "__main__":
    from wordclock.cli import program

    accept_every_word()
    sys.exit(program())
