"""Speaker embeddings in float16, beside the CPU's."""

import numpy as np
from dialogue import dialogue

from wordclock.backends.cpu.backend import CpuBackend
from wordclock.backends.gpu.backend import TorchBackend
from wordclock.options import ModelOptions
from wordclock.speakers.loading import SpeakerModel


def test_embeddings_are_those_of_the_cpu(device, speaker_folder):
    sounds, spans = [dialogue(1)[0][:32_000]] * 2, [np.array([[50, 130], [130, 141]]), np.array([[140, 200]])]
    backends = CpuBackend("full"), TorchBackend(device, triton=device != "cpu")
    found = [
        np.concatenate(SpeakerModel(each, ModelOptions()).encoder().embed(sounds, spans)) for each in backends
    ]
    assert (found[0] * found[1]).sum(axis=1).min() > 0.999
