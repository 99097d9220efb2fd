"""A byte-pair model as an encoder of text, with the tokenizers library before or from 1.0."""

import json
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from threading import Thread
from typing import Any

import tokenizers

from wordclock.errors import ModelError

COMPILES = hasattr(tokenizers, "CompiledTokenizer")  # from 1.0 on, only a compiled tokenizer encodes


def start_encoder(name: str, model: dict[str, Any], pre_tokenizer: dict[str, Any]) -> Callable[[], Any]:
    """Begin to build an encoder from these parts of a tokenizer.json. Call the result to wait for it.

    For Whisper that takes a fifth of a short job, mostly without the GIL.
    """
    text = json.dumps({"model": model, "pre_tokenizer": pre_tokenizer})  # every version reads this alike

    @cache
    def build() -> Any:
        try:
            encoder: Any = tokenizers.Tokenizer.from_str(text)
            return encoder.compile() if COMPILES else encoder
        except Exception as error:  # the library raises nothing narrower
            raise ModelError(f"{name}: cannot load the model: its tokenizer is damaged ({error})") from error

    def build_early() -> None:
        with suppress(ModelError):
            build()

    @cache
    def wait() -> Any:
        thread.join()
        return build()  # again, if it failed or its thread stayed behind in a fork

    (thread := Thread(target=build_early, name="wordclock-start")).start()
    return wait
