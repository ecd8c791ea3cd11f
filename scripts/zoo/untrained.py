"""Published architectures with random weights, for the benchmark. Nothing is downloaded."""

from collections.abc import Callable
from typing import Any

Factory = Callable[[str], Any]


def _randomise(module: Any, size: int) -> Any:
    """Leaves no parameter level, which an exporter would share or drop. An image network's
    normalisations are calibrated, or its values would fade into denormals, which are slow."""
    import torch

    with torch.no_grad():
        for parameter in module.parameters():
            if parameter.min() == parameter.max():
                scale = 0.2 if parameter.max() != 0 else 1
                parameter.add_(torch.rand_like(parameter) * 0.5 * scale)
        norms = [part for part in module.modules() if isinstance(part, torch.nn.BatchNorm2d)]
        module.eval()
        for norm in norms:
            norm.momentum = None
            norm.reset_running_stats()
            norm.train()
        if norms:
            module(torch.randn(4, 3, size, size))
        for norm in norms:  # a channel that hardly varies would magnify every rounding
            norm.running_var.add_(norm.running_var.mean())
    return module


def _wrapped(make: Callable[[], Any], forward: Callable[..., Any], size: int) -> Any:
    """A module with one result, from one that may have many."""
    import torch

    torch.manual_seed(0)
    methods = {"forward": lambda self, *values: forward(self.model, *values)}
    wrapper = type("Untrained", (torch.nn.Module,), methods)()
    wrapper.model = make()
    return _randomise(wrapper, size)


def timm(name: str) -> Any:
    """A classifier of timm."""
    import timm

    return _wrapped(lambda: timm.create_model(name), lambda model, x: model(x), 224)


def torchvision(size: int, forward: Callable[..., Any] | None = None, **options: Any) -> Factory:
    """A model of torchvision, for images of that size."""

    def load(name: str) -> Any:
        from torchvision.models import get_model

        run = forward or (lambda model, x: model(x))
        return _wrapped(lambda: get_model(name, weights=None, **options), run, size)

    return load


def boxes_and_scores(model: Any, image: Any) -> Any:
    """A single-shot detector up to its raw predictions, as such models are usually deployed."""
    import torch

    heads = model.head(list(model.backbone(image).values()))
    return torch.cat([heads["bbox_regression"], heads["cls_logits"].sigmoid()], -1)


def transformers(config: str, **options: Any) -> Factory:
    """A model of Transformers, from its configuration's defaults and these options."""

    def load(name: str) -> Any:
        import transformers

        settings = getattr(transformers, config)(attn_implementation="eager", **options)
        make = getattr(transformers, name)
        return _wrapped(lambda: make(settings), lambda model, *values: model(*values)[0], 224)

    return load


def unet(_: str) -> Any:
    """U-Net with a quarter of the original's channels, and padded convolutions."""
    import torch
    from torch import nn

    def block(inputs: int, outputs: int) -> Any:
        layers = [
            (nn.Conv2d(channels, outputs, 3, padding=1), nn.BatchNorm2d(outputs), nn.ReLU())
            for channels in (inputs, outputs)
        ]
        return nn.Sequential(*layers[0], *layers[1])

    def make() -> Any:
        widths = [16, 32, 64, 128, 256]
        parts = {
            "down": map(block, [3, *widths], widths),
            "up": (nn.ConvTranspose2d(2 * width, width, 2, 2) for width in widths[-2::-1]),
            "merge": (block(2 * width, width) for width in widths[-2::-1]),
            "head": [nn.Conv2d(widths[0], 4, 1)],
        }
        return nn.ModuleDict({name: nn.ModuleList(list(part)) for name, part in parts.items()})

    def forward(model: Any, x: Any) -> Any:
        skips = [model["down"][0](x)]
        for down in model["down"][1:]:
            skips.append(down(nn.functional.max_pool2d(skips[-1], 2)))
        x = skips.pop()
        for up, merge in zip(model["up"], model["merge"], strict=True):
            x = merge(torch.cat([skips.pop(), up(x)], 1))
        return model["head"][0](x).softmax(1)

    return _wrapped(make, forward, 256)
