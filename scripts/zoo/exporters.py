"""Writes a model of Hugging Face as ONNX, with the tools that its publishers would use."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from .samples import Inputs

EXPORTERS = ("torchscript", "dynamo")


def download(repository: str, file: str, path: Path) -> None:
    """Copies the repository's own ONNX file."""
    from huggingface_hub import hf_hub_download

    shutil.copyfile(hf_hub_download(repository, file), path)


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


def _run_tool(module: str, arguments: list[str], first: list[str]) -> None:
    """Runs a module as a program, with some folders of packages before the others."""
    package = module.partition(".")[0]
    if not PathFinder.find_spec(package, first + sys.path):
        raise ModuleNotFoundError(name=package)
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(first)}
    command = [sys.executable, "-m", module, *arguments]
    subprocess.run(command, env=environment, stdout=sys.stderr, check=True)


def optimum(repository: str, options: str, files: dict[str, str], path: Path) -> None:
    """Exports with Optimum, and keeps some of its files under other names, beside `path`.

    It needs an older Transformers, so it may have a folder of its own in the environment.
    """
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        arguments = ["--model", repository, *options.split(), folder]
        _run_tool("optimum.exporters.onnx", arguments, [f"{sys.prefix}/optimum"])
        for file, name in files.items():
            Path(folder, file).replace(path.with_name(name))


def model_builder(repository: str, path: Path) -> None:
    """Builds a 4-bit decoder with onnxruntime-genai."""
    from huggingface_hub.constants import HF_HUB_CACHE

    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        arguments = ["-m", repository, "-o", folder, "-p", "int4", "-e", "cpu", "-c", HF_HUB_CACHE]
        extras = ["--extra_options", "hf_token=false", f"filename={path.name}"]
        _run_tool("onnxruntime_genai.models.builder", arguments + extras, [])
        for file in Path(folder).glob(f"{path.name}*"):
            file.replace(path.with_name(file.name))
