"""Models that the commands under test share, so that each is loaded once."""

from functools import cache

from wordclock.pipeline.scheduler import Scheduler, load_scheduler

_load = cache(load_scheduler)


def load_once(options, loader):
    return Scheduler(_load(options).models, loader, options.batch_size)
