#!/usr/bin/env python3
"""Fetches a published model from Hugging Face as ONNX, or exports one, with sample inputs.

    get_model.py minilm models/

writes models/minilm.onnx, and one models/minilm.INPUT.npy for each of the model's inputs, or one
.npz for a decoder's many. The batch size, and a text model's sequence length, stay free. A model
that is already there is kept.
The exit status is 3 if a Python package is missing, and 4 if the download fails.
"""

from __future__ import annotations

import argparse
import contextlib
import os
import shlex
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from zoo import conversions, exporters, samples, untrained
from zoo.exporters import timm_module, transformers_module
from zoo.samples import MINILM, PIPER, SMOLLM2, WHISPER, Inputs, images, photos, question, tokens

MOST_INPUT_FILES = 4
Sampler = Callable[[int, int], Inputs]  # from a batch size and a sequence length


@dataclass(frozen=True)
class Written:
    """A model that is downloaded, or that a tool writes from its repository."""

    inputs: Sampler
    write: Callable[[Path], None]


@dataclass(frozen=True)
class Exported:
    """A PyTorch module, for either of PyTorch's exporters."""

    inputs: Sampler
    repository: str
    module: Callable[[str], Any]
    exporter: str = "torchscript"


@dataclass(frozen=True)
class Converted:
    """A model that is made of another one."""

    inputs: Sampler
    source: str
    convert: Callable[[Path, Path], None]


def downloaded(inputs: Sampler, repository: str, file: str) -> Written:
    """The repository's own ONNX file."""
    return Written(inputs, partial(exporters.download, repository, file))


def quantized(source: str, convert: Callable[..., None], **options: str) -> Converted:
    """A classifier in 8 bits."""
    return Converted(lambda b, _: photos("image", b), source, partial(convert, **options))


def vision(name: str, module: untrained.Factory, exporter: str, size: int = 224) -> Exported:
    """An untrained network of images."""
    return Exported(lambda b, _: images("image", b, size), name, module, exporter)


def torchvision(name: str, exporter: str, size: int = 224, **options: Any) -> Exported:
    """One of torchvision's."""
    return vision(name, untrained.torchvision(size, **options), exporter, size)


write_whisper = partial(
    exporters.optimum,
    WHISPER,
    "--task automatic-speech-recognition-with-past",
    {
        "encoder_model.onnx": "whisper-tiny-encoder.onnx",
        "decoder_model_merged.onnx": "whisper-tiny.onnx",
    },
)

MODELS: dict[str, Written | Exported | Converted] = {
    "minilm": downloaded(lambda b, n: tokens(b, n, types=True), MINILM, "onnx/model.onnx"),
    "minilm-int8": downloaded(samples.sentences, MINILM, "onnx/model_quantized.onnx"),
    "minilm-fp16": Converted(samples.sentences, "minilm", conversions.to_float16),
    "minilm-q4": Converted(samples.sentences, "minilm", conversions.to_4_bits),
    "minilm-optimized": Converted(samples.sentences, "minilm", conversions.optimize_bert),
    "distilgpt2": Exported(
        lambda b, n: tokens(b, n, types=False),
        "distilbert/distilgpt2",
        transformers_module(
            "AutoModelForCausalLM", ["input_ids", "attention_mask"], use_cache=False
        ),
        exporter="dynamo",
    ),
    "smollm2": Written(
        lambda b, _: question(b),
        partial(
            exporters.optimum,
            SMOLLM2,
            "--task text-generation-with-past",
            {"model.onnx": "smollm2.onnx"},
        ),
    ),
    "smollm2-fp16": Converted(
        lambda b, _: question(b, np.float16),
        "smollm2",
        partial(conversions.to_float16, keep_ports=False),
    ),
    "smollm2-int8": Converted(
        lambda b, _: question(b), "smollm2", conversions.quantize_dynamically
    ),
    "smollm2-q4": Written(
        lambda b, _: question(b, positions=False), partial(exporters.model_builder, SMOLLM2)
    ),
    "whisper-tiny": Written(lambda b, _: samples.heard_speech(b), write_whisper),
    "whisper-tiny-encoder": Written(lambda b, _: samples.speech(b), write_whisper),
    "piper": downloaded(lambda b, _: samples.phonemes(b), PIPER, samples.VOICE),
    "resnet18": Exported(lambda b, _: images("image", b), "timm/resnet18.a1_in1k", timm_module),
    "resnet18-qdq": quantized("resnet18", conversions.quantize_statically, form="QDQ"),
    "resnet18-qoperator": quantized("resnet18", conversions.quantize_statically, form="QOperator"),
    "resnet18-dynamic": quantized("resnet18", conversions.quantize_dynamically, weights="QUInt8"),
    "resnet50": Exported(lambda b, _: images("image", b), "timm/resnet50.a1_in1k", timm_module),
    "resnet50-qdq": quantized("resnet50", conversions.quantize_statically, form="QDQ"),
    "mobilenetv2": Exported(
        lambda b, _: photos("image", b), "timm/mobilenetv2_100.ra_in1k", timm_module
    ),
    "mobilenetv2-qdq": quantized("mobilenetv2", conversions.quantize_statically, form="QDQ"),
    "vit": Exported(
        lambda b, _: images("pixel_values", b),
        "google/vit-base-patch16-224",
        transformers_module("AutoModelForImageClassification", ["pixel_values"]),
    ),
    "detr": Written(
        lambda b, _: photos("pixel_values", b, (320, 480)),
        partial(
            exporters.optimum,
            "facebook/detr-resnet-50",
            "--task object-detection",
            {"model.onnx": "detr.onnx"},
        ),
    ),
    # The rest are untrained, and good only for measuring speed.
    "mobilenetv3": torchvision("mobilenet_v3_large", "dynamo"),
    "efficientnet": vision("tf_efficientnet_b0", untrained.timm, "torchscript"),
    "shufflenet": torchvision("shufflenet_v2_x1_0", "torchscript"),
    "densenet": torchvision("densenet121", "torchscript"),
    "inception": torchvision("inception_v3", "dynamo", 299, aux_logits=False, init_weights=False),
    "convnext": torchvision("convnext_tiny", "dynamo"),
    "swin": vision("swin_tiny_patch4_window7_224", untrained.timm, "torchscript"),
    "ssdlite": torchvision(
        "ssdlite320_mobilenet_v3_large",
        "torchscript",
        320,
        forward=untrained.boxes_and_scores,
        weights_backbone=None,
    ),
    "deeplab": torchvision(
        "deeplabv3_mobilenet_v3_large",
        "torchscript",
        512,
        forward=lambda model, image: model(image)["out"],
        weights_backbone=None,
    ),
    "unet": vision("", untrained.unet, "dynamo", 256),
    "wav2vec2": Exported(
        lambda b, _: samples.noise(b),
        "Wav2Vec2ForCTC",
        untrained.transformers("Wav2Vec2Config", num_hidden_layers=4),
    ),
    "regnet": torchvision("regnet_y_1_6gf", "torchscript"),
    "mobilevit": vision("mobilevit_s", untrained.timm, "dynamo", 256),
    "segformer": vision(
        "SegformerForSemanticSegmentation",
        untrained.transformers("SegformerConfig", num_labels=19),
        "torchscript",
        512,
    ),
    "t5-encoder": Exported(
        lambda b, n: tokens(b, n, types=False),
        "T5EncoderModel",
        untrained.transformers("T5Config"),
        "dynamo",
    ),
}


def write_model(name: str, folder: Path, exporter: str | None, draft: Path) -> None:
    """Writes the model as `draft`. One that it is made of goes into the folder."""
    model = MODELS[name]
    if isinstance(model, Written):
        model.write(draft)
    elif isinstance(model, Converted):
        model.convert(get_model(model.source, folder), draft)
    else:
        module = model.module(model.repository)
        exporters.export(module, model.inputs(2, 16), exporter or model.exporter, draft)


def get_model(name: str, folder: Path, exporter: str | None = None) -> Path:
    """Returns the model's file in the folder, making it first if it is not there."""
    is_usual = exporter in (None, getattr(MODELS[name], "exporter", None))
    path = folder / (f"{name}.onnx" if is_usual else f"{name}-{exporter}.onnx")
    if path.exists():
        return path
    if sys.stderr.isatty():
        print(f"Getting {name}", file=sys.stderr)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        draft = Path(scratch) / path.name
        with contextlib.redirect_stdout(sys.stderr):
            write_model(name, folder, exporter, draft)
        # The model goes last, so that one that is there has its external data beside it.
        for file in sorted(Path(scratch).iterdir(), key=lambda file: file == draft):
            file.replace(folder / file.name)
    return path


def write_inputs(name: str, folder: Path, batch: int, length: int) -> list[str]:
    """Writes sample inputs, and returns them as values of the command's -i."""
    inputs: dict[str, Any] = MODELS[name].inputs(batch, length)
    if len(inputs) > MOST_INPUT_FILES:
        np.savez(folder / f"{name}.npz", **inputs)
        return [f"{folder / name}.npz"]
    for key, array in inputs.items():
        np.save(folder / f"{name}.{key}.npy", array)
    return [f"{key}={folder / name}.{key}.npy" for key in inputs]


def main() -> None:
    """Gets one model, and prints the command that runs it."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("name", choices=MODELS)
    parser.add_argument("folder", type=Path)
    parser.add_argument(
        "--exporter", choices=exporters.EXPORTERS, help="which of PyTorch's two to use"
    )
    parser.add_argument("--batch", type=int, default=1, help="of the sample inputs (1)")
    parser.add_argument("--length", type=int, default=128, help="of the sample text (128 tokens)")
    args = parser.parse_args()
    if args.exporter and not isinstance(MODELS[args.name], Exported):
        parser.error(f"{args.name} has no choice of exporter")
    if not sys.stderr.isatty():  # some of the exporters' bars would fill a log
        os.environ.update(HF_HUB_DISABLE_PROGRESS_BARS="1", TQDM_DISABLE="1")
    try:
        path = get_model(args.name, args.folder, args.exporter)
        files = write_inputs(args.name, args.folder, args.batch, args.length)
    except ImportError as error:
        parser.exit(3, f"{args.name} needs a Python module: {error.name or error}\n")
    except OSError as error:
        parser.exit(4, f"cannot get {args.name}: {error}\n")
    inputs = [word for file in files for word in ("-i", file)]
    print(shlex.join(["tenon", "run", str(path), *inputs]))


if __name__ == "__main__":
    main()
