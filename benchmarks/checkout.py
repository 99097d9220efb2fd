"""Importing this lets a benchmark run from a checkout in which nothing is installed."""

import sys
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[1] / "src"
sys.path.insert(0, str(SOURCE))
