"""`python -m wordclock`."""

import sys

from wordclock.cli import program

sys.exit(program())
