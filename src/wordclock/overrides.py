"""Changing, for a while, a setting of a library that offers no argument for it."""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

FROZEN_BY_PYTHON = 1000  # objects; 3.12 freezes a few hundred by itself, and a program thousands


@contextmanager
def attribute_set(owner: Any, name: str, value: Any) -> Iterator[None]:
    before = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, before)


@contextmanager
def no_garbage() -> Iterator[None]:
    """Spare the collector from looking over the objects that are made meanwhile, which are there to stay."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if gc.get_freeze_count() < FROZEN_BY_PYTHON:  # or this would undo the calling program's own freeze
            gc.freeze()
            gc.unfreeze()  # into the oldest generation
        if was_enabled:
            gc.enable()


@contextmanager
def quick_thread_switches() -> Iterator[None]:
    """Spare a thread that needs the GIL often, but briefly, from waiting 5 ms for it each time."""
    before = sys.getswitchinterval()
    sys.setswitchinterval(min(before, 0.0005))
    try:
        yield
    finally:
        sys.setswitchinterval(before)


@contextmanager
def environment_set(**variables: str) -> Iterator[None]:
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            os.environ.pop(name, None)
        os.environ.update(before)
