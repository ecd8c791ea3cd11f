"""Sizes, views, writes and narrow types mean what they do in eager mode."""

import math

import pytest
import tenon
import tenon.torch
import torch
from torch import nn
from torch.nn import functional

SPECIAL = torch.tensor([0.0, -0.0, 1, -1, 0.5, -2.5, 7, 1e-6, 1e30, math.inf, -math.inf, math.nan])


def test_one_graph_and_one_model_serve_all_lengths(compiled):
    layer = nn.Linear(8, 8)

    def model(x):
        n = x.shape[1]
        y = layer(x) + torch.arange(n)[:, None] / math.sqrt(n)
        y = functional.scaled_dot_product_attention(y, y, y, is_causal=True)
        return y[:, n // 2 :].reshape(-1, 4) * n, functional.pad(y, (0, 0, 0, n % 3)), n + 1

    fast = compiled(model, dynamic=True)
    with tenon.torch.explaining() as explanation:
        for length in range(9, 30):
            x = torch.rand(3, length, 8)
            torch.testing.assert_close(fast(x), model(x), rtol=1e-4, atol=1e-4)
    assert (explanation.graphs, len(explanation.segments)) == (1, 1)


def test_a_number_that_changes_is_an_input(compiled):
    fast, x = compiled(lambda x, n, f: x[n] * f + n, dynamic=True), torch.rand(9, 4)
    with tenon.torch.explaining() as explanation:
        for n in range(2, 8):
            torch.testing.assert_close(fast(x, n, n / 7), x[n] * (n / 7) + n)
    assert explanation.graphs == 1


def test_sizes_may_depend_on_the_data(compiled):
    def model(x):
        places = (x > 0).nonzero()
        return (
            places,
            x[places[:, 0], places[:, 1]].exp(),
            torch.ones(int((x > 1).sum().item())) * 2,
        )

    fast = compiled(model)
    for x in torch.randn(4, 5), torch.randn(4, 5), -torch.ones(4, 5):
        torch.testing.assert_close(fast(x), model(x))


def test_results_alias_as_in_eager_mode(compiled):
    def model(x):
        y = x.t() + 1
        return y, y.t()[1:], x[1], x.clone(), y + 0

    x = torch.rand(3, 4)
    results, expected = compiled(model)(x), model(x)
    torch.testing.assert_close(results, expected, check_stride=True)
    storages = [each.untyped_storage().data_ptr() for each in (*results, x)]
    assert [storages.index(each) for each in storages] == [0, 0, 2, 3, 4, 2]
    results[3].resize_(1000)


def test_inputs_are_written_through_their_views(agrees):
    def model(x, y):
        x[:, 1::2].mul_(2)
        x.diagonal().add_(y[0])
        x.t()[2].copy_(y)
        y[y > 0.5] = 0
        return x.sum(0), x[1:]

    agrees(model, torch.rand(4, 6), torch.rand(4))


def test_inputs_may_alias_each_other(compiled):
    def model(a, b):
        a.add_(1)
        return a.sum() + b * 2

    bases = torch.arange(12.0), torch.arange(12.0)
    results = [
        f(x[2:8], x[4:10])
        for f, x in zip((model, compiled(model, fallback=True)), bases, strict=True)
    ]
    torch.testing.assert_close(*results)
    torch.testing.assert_close(*bases)


def test_inputs_may_lie_in_any_way(compiled):
    base = torch.rand(6, 8)
    unaligned = torch.frombuffer(bytearray(range(20)), dtype=torch.float32, offset=1, count=4)
    fast = compiled(lambda x: x * 2 + 1)
    for x in base.t(), base[1::2, 3:], base[0].expand(3, 8), base[:0], base._neg_view(), unaligned:
        torch.testing.assert_close(fast(x), x * 2 + 1)


def test_channels_last_stays_so(agrees):
    model = nn.Sequential(nn.Conv2d(3, 8, 3), nn.ReLU()).to(memory_format=torch.channels_last)
    agrees(model, torch.rand(2, 3, 9, 9).to(memory_format=torch.channels_last))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_narrow_floats_are_rounded_after_each_op(compiled, dtype):
    def model(x):
        return (
            (x + 4096) - 4096,
            (x * 300) * 300 / 1000,
            x * 1e-6 * 1e5,
            x == 0.1,
            x.sum(),
            x % 0.1,
            x.fmod(0.07),
        )

    x = torch.tensor([0.1, 1, 3, 0.3], dtype=dtype)
    torch.testing.assert_close(compiled(model)(x), model(x), rtol=0, atol=0)


def test_a_backend_gets_bfloat16_where_it_has_a_kernel(agrees):
    layer, w = nn.Linear(32, 32).bfloat16(), torch.rand(32, 32).bfloat16()
    explanation = agrees(lambda x: torch.addmm(w[0], layer(x), w), torch.rand(4, 32).bfloat16())
    products = [node for node in explanation.segments[0] if node.op == "Gemm"]
    assert [(n.backend, n.outputs.partition("[")[0]) for n in products] == [
        ("onednn", "bfloat16"),
        ("onednn", "float32"),
    ]


def test_autocast_is_followed(agrees):
    with torch.autocast("cpu", torch.bfloat16):
        agrees(nn.Sequential(nn.Linear(8, 8), nn.ReLU(), nn.LayerNorm(8)), torch.rand(4, 8))


@pytest.mark.parametrize("name", ["e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz"])
def test_float8_is_converted_alike(agrees, name):
    dtype = getattr(torch, f"float8_{name}")
    agrees(lambda x: x.to(dtype).float(), torch.cat([SPECIAL, torch.randn(50) * 200]))


@pytest.mark.parametrize("backend", ["reference", "onednn"])
def test_special_values_go_through_alike(agrees, backend):
    unary = "relu sign trunc rsqrt sigmoid tanh exp log1p abs floor round isinf".split()  # noqa: SIM905
    binary = "atan2 maximum fmin floor_divide remainder fmod hypot copysign pow ge".split()  # noqa: SIM905

    def model(x, y):
        return {
            **{name: getattr(torch, name)(x) for name in unary},
            **{name: getattr(torch, name)(x, y) for name in binary},
            "clamp": x.clamp(-1, 1),
            "sort": y.sort(descending=True, stable=True),
            "max": (y.max(1), y.amin(1), y.argmin(1), y[:, :-1].max(1)),
            "pool": functional.max_pool1d(y, 2),
            "softmax": y[:, 5:-1:5].softmax(1),
        }

    agrees(
        model,
        *(x.contiguous() for x in torch.meshgrid(SPECIAL, SPECIAL, indexing="ij")),
        backend=backend,
    )


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_nearest_resizing_picks_the_same_pixels(compiled, layout):
    def model(x, size):
        return functional.interpolate(x, size=size)

    fast = compiled(model, dynamic=True)
    for old, new in (26, 22), (14, 46), (2, 82), (6, 74), (9, 18), (7, 7):
        x = torch.rand(2, 8, old, old).contiguous(memory_format=layout)
        assert fast(x, new).equal(model(x, new))


def test_a_query_that_sees_no_key_gives_zeros(agrees):
    mask = torch.ones(5, 5, dtype=torch.bool).tril(-1)
    agrees(functional.scaled_dot_product_attention, *torch.rand(3, 1, 2, 5, 8).unbind(), mask)


@pytest.mark.parametrize("index", [-1, 5])
def test_an_embedding_refuses_an_index_out_of_range(compiled, index):
    with pytest.raises(tenon.InvalidArgumentError, match="index"):
        compiled(nn.Embedding(5, 3))(torch.tensor([index]))


@pytest.mark.parametrize("first", [False, True])
def test_the_fused_encoder_layer_keeps_its_masks(agrees, first):
    layer = nn.TransformerEncoderLayer(
        16, 2, 32, activation="gelu", batch_first=True, norm_first=first
    )
    padding = torch.arange(5) >= torch.tensor([[5], [3]])
    future = torch.ones(5, 5, dtype=torch.bool).triu(1)
    layer.eval()
    agrees(
        lambda x: (layer(x, None, padding), layer(x, future), layer(x, future, padding)),
        torch.rand(2, 5, 16),
    )
