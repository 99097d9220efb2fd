"""openai-whisper's network with a checkpoint's weights, to compare ours against."""

import re
from functools import cache, partial

import torch
import whisper
from safetensors.torch import load_file

from wordclock.whisper.checkpoint import model_files, open_checkpoint
from wordclock.whisper.hub import MODELS, fetch

RENAMES = {
    r"^model\.": "",
    r"\.layers\.": ".blocks.",
    r"self_attn_layer_norm": "attn_ln",
    r"encoder_attn_layer_norm": "cross_attn_ln",
    r"final_layer_norm": "mlp_ln",
    r"self_attn": "attn",
    r"encoder_attn": "cross_attn",
    r"q_proj": "query",
    r"k_proj": "key",
    r"v_proj": "value",
    r"out_proj": "out",
    r"fc1": "mlp.0",
    r"fc2": "mlp.2",
    r"encoder\.layer_norm": "encoder.ln_post",
    r"decoder\.layer_norm": "decoder.ln",
    r"embed_positions\.weight": "positional_embedding",
    r"embed_tokens": "token_embedding",
}


def model_folder(size):
    return fetch(MODELS[size], partial(model_files, size))


def renamed(name):
    for pattern, replacement in RENAMES.items():
        name = re.sub(pattern, replacement, name)
    return name


@cache
def openai_model(size):
    checkpoint = open_checkpoint(size)
    model = whisper.Whisper(whisper.ModelDimensions(**vars(checkpoint.dims)))
    model.load_state_dict(
        {renamed(k): v for k, v in load_file(model_folder(size) / "model.safetensors").items()}
    )
    heads = torch.zeros(checkpoint.dims.n_text_layer, checkpoint.dims.n_text_head, dtype=torch.bool)
    for layer, head in checkpoint.alignment_heads:
        heads[layer, head] = True
    model.register_buffer("alignment_heads", heads.to_sparse(), persistent=False)
    return model.eval()
