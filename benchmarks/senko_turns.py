"""Runs senko in its own environment, and prints as JSON each file's turns and the seconds that it took."""

import json
import sys
import time

import senko

diarizer, found = senko.Diarizer(device="cpu", warmup=False, quiet=True), []
for path in sys.argv[1:]:
    began = time.perf_counter()
    # Its merged segments, which score a little better on the real conversations than its raw ones.
    segments = (diarizer.diarize(path) or {}).get("merged_segments", ())
    turns = [(segment["start"], segment["end"], segment["speaker"]) for segment in segments]
    found.append({"turns": turns, "seconds": time.perf_counter() - began})
print(json.dumps(found, default=float))
