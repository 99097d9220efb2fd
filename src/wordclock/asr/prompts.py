"""The text that each window is taken to follow."""

from wordclock.asr.base import Recognizer
from wordclock.options import Options
from wordclock.transcript import Notice, Segment


class Prompts:
    def __init__(self, recognizer: Recognizer, options: Options) -> None:
        def tokens(text: str | None) -> list[int]:
            return recognizer.tokenize(f" {text.strip()}") if text and text.strip() else []

        self.options, self.room = options, recognizer.prompt_room
        hotwords, initial = tokens(options.hotwords), tokens(options.initial_prompt)
        self.overflow = len(hotwords) + len(initial) - self.room
        hotwords = hotwords[: self.room]
        initial = last(initial, self.room - len(hotwords))
        self.always = hotwords + initial if options.carry_initial_prompt else hotwords
        self.recent = [] if options.carry_initial_prompt else initial

    def current(self) -> list[int]:
        return self.always + last(self.recent, self.room - len(self.always))

    def take(self) -> list[int]:
        """Return the prompt of the next window."""
        prompt = self.current()
        if not self.options.condition_on_previous_text:
            self.recent = []
        return prompt

    def follow(self, segments: list[Segment]) -> None:
        if self.options.condition_on_previous_text:
            for segment in segments:
                # Text that needed a high temperature is likely wrong, and would lead the next window astray.
                self.recent = (
                    last(self.recent + segment["tokens"], self.room) if segment["temperature"] <= 0.5 else []
                )

    def notices(self) -> list[Notice]:
        message = (
            f"the prompt and hotwords are {self.overflow} tokens longer than the {self.room} that fit; "
            "the prompt's beginning is left out, and then the last hotwords"
        )
        return [Notice(kind="prompt", start=0.0, end=0.0, message=message)] if self.overflow > 0 else []


def last(tokens: list[int], count: int) -> list[int]:
    return tokens[-count:] if count > 0 else []
