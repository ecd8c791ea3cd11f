"""Sample inputs. Each function imports what it needs, so that no model pays for another's tools."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Inputs = dict[str, NDArray[Any]]

MINILM = "Xenova/all-MiniLM-L6-v2"
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
WHISPER = "openai/whisper-tiny"
PIPER = "rhasspy/piper-voices"
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"

SENTENCES = (
    "A tenon is cut to fit its mortise, and the joint holds without a nail.",
    "The ferry leaves at noon.",
    "How long should bread rise before it is baked?",
)
QUESTION = "What is the capital of France, and which river runs through it?"
SPOKEN = "Hello world. This is a test of speech."
PHONEMES = "həlˈoʊ wˈɜːld. ðɪs ɪz ɐ tˈɛst ʌv spˈiːtʃ."  # noqa: RUF001
TRANSCRIBE_ENGLISH = (50258, 50259, 50359, 50363)  # Whisper's first tokens


def images(name: str, batch: int, size: int = 224) -> Inputs:
    """Random square images, as they are after normalisation."""
    shape = batch, 3, size, size
    return {name: np.random.default_rng(0).standard_normal(shape, dtype=np.float32)}


def noise(batch: int) -> Inputs:
    """Two seconds of it, at 16 kHz."""
    return {"sound": np.random.default_rng(0).standard_normal((batch, 32000), dtype=np.float32)}


def tokens(batch: int, length: int, *, types: bool) -> Inputs:
    """Random tokens. Every row but the first ends in padding, so that the mask matters."""
    ids = np.random.default_rng(0).integers(1000, 30000, (batch, length), dtype=np.int64)
    mask = np.ones_like(ids)
    mask[1:, length - length // 4 :] = 0
    inputs = {"input_ids": ids, "attention_mask": mask}
    return {**inputs, "token_type_ids": np.zeros_like(ids)} if types else inputs


def tokenizer(repository: str) -> Any:
    """The model's own tokenizer."""
    from tokenizers import Tokenizer

    return Tokenizer.from_pretrained(repository)


def sentences(batch: int, length: int) -> Inputs:
    """Sentences for MiniLM, cut or padded to the length."""
    words = tokenizer(MINILM)
    words.enable_padding(length=length)
    words.enable_truncation(length)
    rows = words.encode_batch([SENTENCES[row % len(SENTENCES)] for row in range(batch)])
    ids = np.array([row.ids for row in rows], np.int64)
    mask = np.array([row.attention_mask for row in rows], np.int64)
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}


def photos(name: str, batch: int, size: tuple[int, int] = (224, 224)) -> Inputs:
    """The photographs that come with scikit-image, normalised as for ImageNet."""
    from skimage import data, transform

    originals = data.chelsea, data.coffee, data.astronaut
    pixels = np.stack([transform.resize(originals[row % 3](), size) for row in range(batch)])
    pixels = (pixels - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    return {name: np.ascontiguousarray(pixels.transpose(0, 3, 1, 2), np.float32)}


def question(batch: int, dtype: type = np.float32, *, positions: bool = True) -> Inputs:
    """The first turn of a chat with SmolLM2, and its empty cache."""
    text = f"<|im_start|>user\n{QUESTION}<|im_end|>\n<|im_start|>assistant\n"
    ids = np.array([tokenizer(SMOLLM2).encode(text).ids] * batch, np.int64)
    inputs: Inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids)}
    if positions:
        inputs["position_ids"] = np.ones_like(ids).cumsum(axis=1) - 1
    for layer in range(30):
        for kind in "key", "value":
            inputs[f"past_key_values.{layer}.{kind}"] = np.zeros((batch, 3, 0, 64), dtype)
    return inputs


def phonemes(batch: int) -> Inputs:
    """A sentence for piper. Its noise is off, so that two runs can be compared."""
    from huggingface_hub import hf_hub_download

    ids = json.loads(Path(hf_hub_download(PIPER, f"{VOICE}.json")).read_bytes())["phoneme_id_map"]
    row = [ids[symbol][0] for symbol in "_".join(f"^{PHONEMES}$")]
    return {
        "input": np.array([row] * batch, np.int64),
        "input_lengths": np.full(batch, len(row), np.int64),
        "scales": np.array([0, 1, 0], np.float32),
    }


def speech(batch: int) -> Inputs:
    """The spectrogram of that sentence, as piper speaks it."""
    from huggingface_hub import hf_hub_download
    from onnxruntime import InferenceSession
    from transformers import WhisperFeatureExtractor

    sound = InferenceSession(hf_hub_download(PIPER, VOICE)).run(None, phonemes(1))[0].ravel()
    sound = np.interp(np.arange(0, len(sound), 22050 / 16000), np.arange(len(sound)), sound)
    features = WhisperFeatureExtractor()([sound] * batch, sampling_rate=16000, return_tensors="np")
    return {"input_features": features["input_features"]}


def heard_speech(batch: int) -> Inputs:
    """The first step of its transcription: what the encoder made of it, and an empty cache."""
    import torch
    from transformers import WhisperModel

    features = torch.from_numpy(speech(batch)["input_features"])
    states = WhisperModel.from_pretrained(WHISPER).encoder(features).last_hidden_state
    inputs = {
        "input_ids": np.array([TRANSCRIBE_ENGLISH] * batch, np.int64),
        "encoder_hidden_states": states.detach().numpy(),
        "use_cache_branch": np.array([False]),
    }
    for layer in range(4):
        for kind in "decoder.key", "decoder.value", "encoder.key", "encoder.value":
            inputs[f"past_key_values.{layer}.{kind}"] = np.zeros((batch, 6, 0, 64), np.float32)
    return inputs
