"""Programs that people use, with no change but the provider's name."""

import json
from pathlib import Path

import numpy as np
import onnxruntime
import tenon
from huggingface_hub import hf_hub_download, snapshot_download
from sessions import CPU, HOST

VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
TEXTS = ["A tenon is cut to fit its mortise.", "The ferry leaves at noon, or a little after that."]


def ops_on_onednn(work):
    """The work's result, and how many nodes ran on the backend. Once it is planned, none
    goes to another."""
    work()
    with tenon.profile() as profile:
        result = work()
    kernels = [entry for entry in profile.entries if entry.kind == "kernel"]
    assert {entry.backend for entry in kernels} == {"onednn"}
    return result, sum(entry.nodes * entry.count for entry in kernels)


def test_fastembed():
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    name = "Xenova/all-MiniLM-L6-v2"
    folder = snapshot_download(name, allow_patterns=["*.json", "onnx/model.onnx"])
    TextEmbedding.add_custom_model(
        name, PoolingType.MEAN, True, ModelSource(hf=name), dim=384, model_file="onnx/model.onnx"
    )

    def embedder(provider):
        model = TextEmbedding(name, providers=[provider], specific_model_path=folder)
        return lambda: list(model.embed(TEXTS))

    ours, nodes = ops_on_onednn(embedder(HOST))
    assert nodes > 100
    np.testing.assert_allclose(ours, embedder(CPU)(), atol=1e-5)


def test_piper():
    from piper import PiperConfig, PiperVoice, SynthesisConfig

    path = hf_hub_download("rhasspy/piper-voices", VOICE)
    settings = Path(hf_hub_download("rhasspy/piper-voices", f"{VOICE}.json")).read_bytes()

    def speaker(provider):
        """As PiperVoice.load does, which has the provider's name written into it."""
        session = onnxruntime.InferenceSession(path, providers=[provider])
        voice = PiperVoice(session, PiperConfig.from_dict(json.loads(settings)))
        text, calm = " ".join(TEXTS), SynthesisConfig(noise_scale=0, noise_w_scale=0)
        return lambda: np.concatenate([c.audio_float_array for c in voice.synthesize(text, calm)])

    ours, nodes = ops_on_onednn(speaker(HOST))
    assert nodes > 200 and ours.size > 22050
    np.testing.assert_allclose(ours, speaker(CPU)(), atol=1e-3)
