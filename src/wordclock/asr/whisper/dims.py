"""The sizes of a Whisper network."""

from dataclasses import dataclass

from wordclock.backends.encoder_decoder import Shape

Head = tuple[int, int]  # layer, head


@dataclass(frozen=True)
class Dims:
    """A Whisper network's shapes, under openai-whisper's names."""

    n_mels: int
    n_vocab: int
    n_audio_ctx: int
    n_audio_state: int
    n_audio_head: int
    n_audio_layer: int
    n_text_ctx: int
    n_text_state: int
    n_text_head: int
    n_text_layer: int

    @property
    def shape(self) -> Shape:
        return Shape(
            bands=self.n_mels,
            frames=self.n_audio_ctx,
            encoder_layers=self.n_audio_layer,
            vocabulary=self.n_vocab,
            positions=self.n_text_ctx,
            width=self.n_text_state,
            heads=self.n_text_head,
            layers=self.n_text_layer,
        )
