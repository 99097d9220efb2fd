name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

jobs:
  everything:
    runs-on: ubuntu-latest
    container: python:3.11-bookworm # Debian, whose Chromium is no snap
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: pip install uv
      - run: .ci/resolve
      - run: .ci/run
        env:
          PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu

  systems:
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-latest, ubuntu-24.04-arm, macos-latest, windows-latest]
        python: ["3.11", "3.15"]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: python -m pip install . pytest hypothesis
      - run: wordclock samples/hello.opus --model tiny -o out
      - run: grep "belongs to no word at all" out/hello.txt
      - run: python -m pytest --noconftest tests/test_kernels.py tests/test_pool.py tests/test_systems.py

  image:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - run: docker build --build-arg MODEL=tiny -t wordclock .
      - name: Transcribe offline, read-only and as another user
        run: |
          docker run --network none --read-only --tmpfs /tmp --user "$(id -u)" -v "$PWD:/data" \
            wordclock samples/hello.opus --model tiny -o out 2>&1 | tee messages
          grep "belongs to no word at all" out/hello.txt
          if grep -E "preparing|prepared anew" messages; then exit 1; fi
