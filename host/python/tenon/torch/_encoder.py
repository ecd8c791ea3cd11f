"""The fused op behind nn.TransformerEncoderLayer, for which PyTorch has no decomposition."""

import torch
from torch import Tensor
from torch.nn import functional

_BY_KEY = 1  # a mask's kind: [batch, keys], as opposed to [queries, keys] or one for each head


def encoder_layer(
    x: Tensor,
    width: int,
    heads: int,
    in_weight: Tensor,
    in_bias: Tensor,
    out_weight: Tensor,
    out_bias: Tensor,
    uses_gelu: bool,
    normalizes_first: bool,
    epsilon: float,
    first_gain: Tensor,
    first_shift: Tensor,
    second_gain: Tensor,
    second_shift: Tensor,
    up_weight: Tensor,
    up_bias: Tensor,
    down_weight: Tensor,
    down_bias: Tensor,
    mask: Tensor | None = None,
    mask_kind: int | None = None,
) -> Tensor:
    seen = None if mask is None else mask == 0
    if seen is not None and mask_kind == _BY_KEY:
        seen = seen[:, None, None]

    def attend(given: Tensor) -> Tensor:
        packed = functional.linear(given, in_weight, in_bias).unflatten(-1, (3, heads, -1))
        mixed = functional.scaled_dot_product_attention(*packed.permute(2, 0, 3, 1, 4), seen)
        return functional.linear(mixed.transpose(1, 2).flatten(2), out_weight, out_bias)

    def feed_forward(given: Tensor) -> Tensor:
        activation = functional.gelu if uses_gelu else torch.relu
        hidden = activation(functional.linear(given, up_weight, up_bias))
        return functional.linear(hidden, down_weight, down_bias)

    for block, *norm in (
        (attend, first_gain, first_shift),
        (feed_forward, second_gain, second_shift),
    ):
        if normalizes_first:
            x = x + block(functional.layer_norm(x, [width], *norm, epsilon))
        else:
            x = functional.layer_norm(x + block(x), [width], *norm, epsilon)
    return x
