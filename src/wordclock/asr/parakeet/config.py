"""The sizes of a Parakeet checkpoint."""

from dataclasses import dataclass
from typing import Any

from wordclock.media.mel import FRAME_RATE, WINDOW_FRAMES

HEAD_SIZES = 32, 64, 128  # that the attention kernels take
# What the network assumes, under transformers' names. No published checkpoint differs.
FIXED_JOINT = {"hidden_act": "relu"}
FIXED_ENCODER = {
    "hidden_act": "silu",
    "subsampler_hidden_act": "relu",
    "subsampling_conv_kernel_size": 3,
    "subsampling_conv_stride": 2,
}


@dataclass(frozen=True)
class ParakeetConfig:
    bands: int
    subsampling: int  # mel frames to one of the encoder's
    width: int
    heads: int
    layers: int
    scale_input: bool
    decoder_width: int
    decoder_layers: int
    vocabulary: int  # with the blank
    blank: int
    durations: tuple[int, ...]  # the frames that a step may skip
    most_symbols: int  # tokens in one frame

    @property
    def frame_seconds(self) -> float:
        return self.subsampling / FRAME_RATE

    @property
    def reach(self) -> int:
        """Return the most frames that the encoder takes: a window's, rounded up for the kernels."""
        return -(-WINDOW_FRAMES // self.subsampling // 32) * 32

    @property
    def halvings(self) -> int:
        return self.subsampling.bit_length() - 1


def read_config(config: dict[str, Any]) -> ParakeetConfig:
    """Read transformers' config.json. Raise ValueError for a variant that the network does not cover."""
    encoder = config["encoder_config"]
    heads = encoder["num_attention_heads"]
    require(config, FIXED_JOINT)
    require(encoder, FIXED_ENCODER | {"num_key_value_heads": heads})
    if encoder["hidden_size"] / heads not in HEAD_SIZES:
        raise ValueError(f"the size of its attention heads is not one of {HEAD_SIZES}")
    return ParakeetConfig(
        bands=encoder["num_mel_bins"],
        subsampling=encoder["subsampling_factor"],
        width=encoder["hidden_size"],
        heads=heads,
        layers=encoder["num_hidden_layers"],
        scale_input=encoder.get("scale_input", True),
        decoder_width=config["decoder_hidden_size"],
        decoder_layers=config["num_decoder_layers"],
        vocabulary=config["vocab_size"],
        blank=config["blank_token_id"],
        durations=tuple(config["durations"]),
        most_symbols=config.get("max_symbols_per_step", 10),
    )


def require(settings: dict[str, Any], wanted: dict[str, Any]) -> None:
    for name, value in wanted.items():
        if settings.get(name, value) != value:
            raise ValueError(f"its {name} is {settings[name]}, and only {value} is supported")
