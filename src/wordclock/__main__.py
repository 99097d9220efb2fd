"""`python -m wordclock`."""

import sys

from wordclock.cli import main

sys.exit(main())
