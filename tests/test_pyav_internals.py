"""What depends on PyAV's internals or version. A new PyAV must pass these before it is allowed."""

import gc

import av
from recordings import ffmpeg, recording
from speech import RATE, silence, write_wav

from wordclock.media import open_audio


def test_tags_that_are_not_utf8(tmp_path):
    write_wav(tmp_path / "plain.wav", silence(1))
    path = ffmpeg(tmp_path, "-i plain.wav -metadata title=cafX tagged.wav")
    path.write_bytes(path.read_bytes().replace(b"cafX", b"caf\xe9"))
    assert sum(map(len, open_audio(path).blocks())) == RATE


def test_a_resampler_is_freed_without_the_collector():
    gc.collect()
    gc.disable()
    try:
        list(open_audio(recording("mu-law")).blocks())
        next(open_audio(recording("mu-law")).blocks())
        assert not [thing for thing in gc.get_objects() if type(thing) is av.filter.Graph]
    finally:
        gc.enable()
