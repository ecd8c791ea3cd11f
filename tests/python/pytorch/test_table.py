"""The table against eager mode and against the Core ATen set. opinfo.py has the whole sweep."""

import opinfo
import pytest
import tenon.torch
import torch
from tenon.torch import _table
from torch.nn import functional

aten = torch.ops.aten

# The Core ATen ops that stay in PyTorch.
NO_COMPLEX_TYPE = {"_fft_c2r", "_fft_r2c"}
RANDOM = {"rand", "randn", "randperm"}
NO_TENSOR = {"_local_scalar_dense"}
WRITING = {"_native_batch_norm_legit.default", "atan2.out", "resize_"}  # replaced before lowering


def test_the_core_aten_set_is_covered():
    names = (
        name[6:] for name in torch._C._dispatch_get_all_op_names() if name.startswith("aten::")
    )
    every = [_table.find_op(f"aten.{name}{'' if '.' in name else '.default'}") for name in names]
    composite = torch._C.DispatchKey.CompositeImplicitAutograd
    missing = {
        op.__name__ if op.__name__ in WRITING else op.__name__.removesuffix(".default")
        for op in every
        if torch.Tag.core in op.tags
        and str(op) not in _table.RULES
        and op not in _table.decompositions()
        and not op.has_kernel_for_dispatch_key(composite)
    }
    assert missing == NO_COMPLEX_TYPE | RANDOM | NO_TENSOR | WRITING


def beyond_opinfo(x, n):
    """Overloads that its samples do not reach."""
    image, index, small = x.view(2, 2, 6, 5), n[:2, :3] % 5, n % 4
    pooled, places = functional.max_pool2d(image, 2, return_indices=True)
    filters = x.flatten()[:16].view(4, 1, 2, 2)
    settings = [2, 1], [1, 0], [1, 2]
    spread = functional.conv2d(image, filters, None, *settings, 2)
    gathered = functional.conv_transpose2d(spread, filters, None, *settings[:2], 0, 2, settings[2])
    windows = [3, 2], [2, 2], [1, 0], True
    averaged = functional.avg_pool2d(image, *windows)
    every = [True] * 3
    return (
        (n << 2, n >> 1, n << small, n >> small, n & 5, n | 5, n ^ 5, n ^ small, ~n),
        [
            shift(a, b)
            for shift in (aten.bitwise_left_shift, aten.bitwise_right_shift)
            for a, b in ((n, small), (n, 2), (64, small))
        ],
        (aten.copysign.Scalar(x, -1), aten.div.Scalar_mode(x, 0.3, rounding_mode="floor")),
        (aten.floor_divide.Scalar(n, 3), aten.remainder.Scalar_Tensor(7, small + 1), n.any()),
        (aten.fill.Tensor(x, n[0, 0]), aten.native_dropout(x, 0.5, False), n.sort(stable=True)),
        (x.scatter(1, index, 2.0), aten.scatter.value_reduce(x, 1, index, 2.0, reduce="add")),
        aten.scatter.reduce(x, 1, index, x, reduce="multiply"),
        aten._embedding_bag(x, n[0] % 5, torch.tensor([0, 2, 2]), mode=1)[0],
        aten._scaled_dot_product_flash_attention_for_cpu(image, image, image, is_causal=True)[0],
        aten._native_batch_norm_legit.no_stats(image, None, None, True, 0.1, 1e-5),
        aten._adaptive_avg_pool2d_backward(image[..., :4, :3], image),
        [
            aten.avg_pool2d_backward(averaged, image, *windows, *rest)
            for rest in ((True, None), (False, None), (True, 3))
        ],
        aten.max_pool2d_with_indices_backward(pooled, image, [2], [2], [0], [1], False, places),
        aten.convolution_backward(spread, image, filters, [4], *settings, False, [0, 0], 2, every),
        aten.convolution_backward(
            gathered, spread, filters, [2], *settings, True, [0, 0], 2, every
        ),
    )


def test_the_overloads_beyond_opinfo_agree(compiled):
    inputs = torch.randn(12, 10), torch.randint(-50, 50, (3, 4))
    found = compiled(beyond_opinfo)(*inputs)
    torch.testing.assert_close(found, beyond_opinfo(*inputs), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(
    ("dtype", "dynamic", "share"),
    [
        (torch.float32, False, (0, 2)),
        (torch.int64, False, (1, 4)),
        (torch.bfloat16, False, (3, 4)),
        (torch.float32, True, (1, 8)),
    ],
)
def test_a_sample_of_opinfo_agrees(dtype, dynamic, share):
    tally = opinfo.sweep([dtype], most=1, dynamic=dynamic, share=share)
    assert tally.failures == []
    assert tally.agreed.total() > 250 / share[1]


def test_every_rule_is_for_an_op_that_exists():
    assert [str(_table.find_op(key)) for key in _table.RULES] == list(_table.RULES)
    assert tenon.torch.explain(torch.relu, torch.ones(2)).lowered == {"aten.relu.default": 1}
