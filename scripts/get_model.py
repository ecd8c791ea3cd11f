#!/usr/bin/env python3
"""Fetches a published model from Hugging Face as ONNX, exporting it if need be, with sample inputs.

    get_model.py minilm models/

writes models/minilm.onnx, and one models/minilm.INPUT.npy for each of the model's inputs. The batch
size, and a text model's sequence length, stay free. A model that is already there is kept.
The exit status is 3 if a Python package is missing, and 4 if the download fails.
"""

from __future__ import annotations

import argparse
import contextlib
import shlex
import shutil
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Inputs = dict[str, NDArray[Any]]
EXPORTERS = ("torchscript", "dynamo")


def images(name: str, batch: int) -> Inputs:
    """Random images of 224 by 224 pixels, as they are after normalisation."""
    return {name: np.random.default_rng(0).standard_normal((batch, 3, 224, 224), dtype=np.float32)}


def tokens(batch: int, length: int, *, types: bool) -> Inputs:
    """Random tokens. Every row but the first ends in padding, so that the mask matters."""
    ids = np.random.default_rng(0).integers(1000, 30000, (batch, length), dtype=np.int64)
    mask = np.ones_like(ids)
    mask[1:, length - length // 4 :] = 0
    inputs = {"input_ids": ids, "attention_mask": mask}
    return {**inputs, "token_type_ids": np.zeros_like(ids)} if types else inputs


def timm_module(repository: str) -> Any:
    """A timm classifier with its published weights."""
    import timm

    return timm.create_model(repository.removeprefix("timm/"), pretrained=True)


def transformers_module(class_name: str, names: list[str], **options: bool) -> Callable[[str], Any]:
    """Loads a Transformers model, wrapped to take positional inputs and return its logits."""

    def load(repository: str) -> Any:
        import torch
        import transformers

        def forward(self: Any, *values: Any) -> Any:
            return self.model(**dict(zip(names, values, strict=True)), **options).logits

        wrapper = type("Logits", (torch.nn.Module,), {"forward": forward})()
        wrapper.model = getattr(transformers, class_name).from_pretrained(
            repository, attn_implementation="eager"
        )
        return wrapper

    return load


@dataclass(frozen=True)
class Model:
    """Where a model comes from, and what it takes."""

    repository: str
    inputs: Callable[[int, int], Inputs]  # from a batch size and a sequence length
    module: Callable[[str], Any] | None = None  # None if the repository has an ONNX file
    exporter: str = "torchscript"


MODELS = {
    "minilm": Model("Xenova/all-MiniLM-L6-v2", lambda b, n: tokens(b, n, types=True)),
    "resnet18": Model("timm/resnet18.a1_in1k", lambda b, _: images("image", b), timm_module),
    "resnet50": Model("timm/resnet50.a1_in1k", lambda b, _: images("image", b), timm_module),
    "distilgpt2": Model(
        "distilbert/distilgpt2",
        lambda b, n: tokens(b, n, types=False),
        transformers_module(
            "AutoModelForCausalLM", ["input_ids", "attention_mask"], use_cache=False
        ),
        exporter="dynamo",
    ),
    "vit": Model(
        "google/vit-base-patch16-224",
        lambda b, _: images("pixel_values", b),
        transformers_module("AutoModelForImageClassification", ["pixel_values"]),
    ),
}


def download(model: Model, path: Path) -> None:
    """Copies the repository's own ONNX file."""
    from huggingface_hub import hf_hub_download

    shutil.copyfile(hf_hub_download(model.repository, "onnx/model.onnx"), path)


def export(module: Any, inputs: Inputs, exporter: str, path: Path) -> None:
    """Exports a PyTorch module, leaving the batch size and the sequence length free."""
    import torch

    axes = {
        name: {0: "batch", 1: "length"} if array.ndim == 2 else {0: "batch"}
        for name, array in inputs.items()
    }
    torch.onnx.export(
        module.eval(),
        tuple(torch.from_numpy(array) for array in inputs.values()),
        path,
        input_names=list(inputs),
        output_names=["logits"],
        dynamo=exporter == "dynamo",
        **free_sizes(module, axes, exporter),
    )


def free_sizes(module: Any, axes: dict[str, dict[int, str]], exporter: str) -> dict[str, Any]:
    """Says which sizes are free, in the way that the exporter wants it said."""
    if exporter == "torchscript":
        return {"dynamic_axes": {**axes, "logits": {0: "batch"}}}
    shapes = tuple(axes.values())
    is_wrapper = hasattr(module, "model")  # its one parameter is the tuple of all inputs
    return {"dynamic_shapes": (shapes,) if is_wrapper else shapes}


def get_model(name: str, folder: Path, exporter: str | None = None) -> Path:
    """Returns the model's file in the folder, making it first if it is not there."""
    model = MODELS[name]
    exporter = exporter or model.exporter
    path = folder / (f"{name}.onnx" if exporter == model.exporter else f"{name}-{exporter}.onnx")
    if path.exists():
        return path
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        draft = Path(scratch) / path.name
        with contextlib.redirect_stdout(sys.stderr):
            if model.module is None:
                download(model, draft)
            else:
                export(model.module(model.repository), model.inputs(2, 16), exporter, draft)
        # The model goes last, so that one that is there has its external data beside it.
        for file in sorted(Path(scratch).iterdir(), key=lambda file: file == draft):
            file.replace(folder / file.name)
    return path


def write_inputs(name: str, folder: Path, batch: int, length: int) -> dict[str, Path]:
    """Writes sample inputs, and returns their files by input name."""
    files = {}
    for key, array in MODELS[name].inputs(batch, length).items():
        files[key] = folder / f"{name}.{key}.npy"
        np.save(files[key], array)
    return files


def main() -> None:
    """Gets one model, and prints the command that runs it."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("name", choices=MODELS)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--exporter", choices=EXPORTERS, help="which of PyTorch's two to use")
    parser.add_argument("--batch", type=int, default=1, help="of the sample inputs (1)")
    parser.add_argument("--length", type=int, default=128, help="of the sample text (128 tokens)")
    args = parser.parse_args()
    if args.exporter and MODELS[args.name].module is None:
        parser.error(f"{args.name} is published as ONNX, so it needs no exporter")
    try:
        path = get_model(args.name, args.folder, args.exporter)
    except ModuleNotFoundError as error:
        parser.exit(3, f"{args.name} needs the Python module {error.name}\n")
    except OSError as error:
        parser.exit(4, f"cannot get {MODELS[args.name].repository}: {error}\n")
    files = write_inputs(args.name, args.folder, args.batch, args.length)
    inputs = [word for key, file in files.items() for word in ("-i", f"{key}={file}")]
    print(shlex.join(["tenon", "run", str(path), *inputs]))


if __name__ == "__main__":
    main()
