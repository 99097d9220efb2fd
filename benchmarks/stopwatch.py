"""Run a command and print its seconds and peak bytes.

A child's peak memory starts at its parent's, so the parent has to be a process as small as this one.
"""

import resource
import subprocess
import sys
import time

if __name__ == "__main__":
    began = time.perf_counter()
    status = subprocess.run(sys.argv[1:], stdout=sys.stderr).returncode
    seconds = time.perf_counter() - began
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    print(seconds, peak if sys.platform == "darwin" else peak * 1024)
    sys.exit(status)
