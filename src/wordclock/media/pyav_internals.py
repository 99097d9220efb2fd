"""Every use of PyAV's internals, and every difference between its versions."""

import gc

import av
from av.filter import Graph

# Keywords for av.open. PyAV 18 refuses tags that are not UTF-8 without this one, and 19 does not have it.
LENIENT_TAGS: dict = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}


def free_resampler(resampler: av.AudioResampler) -> None:
    """Break the reference cycle in a resampler's filter graph, which holds threads and a megabyte."""
    graphs = [part for part in gc.get_referents(resampler) if isinstance(part, Graph)]
    for filters in gc.get_referents(*graphs):
        if isinstance(filters, list | dict):
            filters.clear()


def free_encoder(encoder: av.CodecContext) -> None:
    """Do the same for the resampler inside an audio encoder."""
    for part in gc.get_referents(encoder):
        if isinstance(part, av.AudioResampler):
            free_resampler(part)
