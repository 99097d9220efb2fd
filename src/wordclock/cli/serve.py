"""`wordclock serve`: the OpenAI audio API."""

import os
from collections.abc import Sequence
from functools import partial
from importlib.util import find_spec

from wordclock.cli.arguments import Parser
from wordclock.errors import UsageError
from wordclock.options import VIDEO_OPTIONS, ModelOptions, Options, WriterOptions
from wordclock.server.heap import use_one_heap
from wordclock.server.settings import KEY_VARIABLE, ServerOptions

DESCRIPTION = """\
Offer the OpenAI audio API: transcriptions and translations, with word times and streaming.
It also offers Realtime transcription sessions, and a page of live captions at its own address.

  wordclock serve --model small --port 8000
  curl localhost:8000/v1/audio/transcriptions -F file=@talk.mp4 -F response_format=srt
"""
EVERYDAY = ("model", "host", "port", "api_key", "allow_origin", "language", "device")
OPTIONS = (
    *("language", "initial_prompt", "carry_initial_prompt", "hotwords", "condition_on_previous_text"),
    *("beam_size", "patience", "length_penalty", "best_of", "seed", "aligner", "verbatim", "phones"),
    *("compression_ratio_threshold", "logprob_threshold", "no_speech_threshold"),
)


def build_parser() -> Parser:
    parser = Parser("serve", DESCRIPTION, EVERYDAY, usage="wordclock serve [options]")
    parser.add_options(ServerOptions)
    parser.add_options(ModelOptions)
    parser.add_options(Options, only=OPTIONS)
    parser.add_options(WriterOptions, without=VIDEO_OPTIONS)
    return parser


def main(argv: Sequence[str]) -> int:
    values = vars(build_parser().parse(argv))
    values["api_key"] = values["api_key"] or os.environ.get(KEY_VARIABLE)
    settings, model = ServerOptions.pick(values), ModelOptions.pick(values)
    defaults, layout = Options.pick(values), WriterOptions.pick(values).without_recording()
    if not all(map(find_spec, ("fastapi", "python_multipart", "uvicorn", "websockets"))):
        raise UsageError("the server needs more packages: pip install 'wordclock[server]'")
    use_one_heap()  # before any thread starts

    from wordclock.pipeline.live_results import warm_up
    from wordclock.pipeline.scheduler import load_scheduler
    from wordclock.server.app import create_app
    from wordclock.server.listening import listen, serve
    from wordclock.windows.plan import plan

    with listen(settings) as listener:  # first, so that a port in use is known before a download
        warm_up(scheduler := load_scheduler(model), defaults)
        scheduler.loader.warm_up(partial(plan, options=defaults))
        serve(create_app(scheduler, settings, defaults, layout), listener, settings)
    return 0
