"""Waiting for another thread or process."""

import time

import pytest


def until(condition):
    for _ in range(3000):
        if condition():
            return
        time.sleep(0.02)
    pytest.fail("it never happened")
