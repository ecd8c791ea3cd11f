"""Each test starts with nothing compiled, and without gradients."""

import pytest
import tenon.torch
import torch

# An installed copy has an entry point for this, and the build tree has none.
torch._dynamo.register_backend(tenon.torch.backend, "tenon")


@pytest.fixture(autouse=True)
def fresh():
    torch._dynamo.reset()
    torch.manual_seed(0)
    with torch.no_grad():
        yield


@pytest.fixture
def compiled():
    """torch.compile, by default with everything in one graph and nothing left to PyTorch."""

    def compile_(model, dynamic=None, fullgraph=True, **options):
        options = {"fallback": False} | options
        return torch.compile(
            model, backend="tenon", dynamic=dynamic, fullgraph=fullgraph, options=options
        )

    return compile_


@pytest.fixture
def agrees(compiled):
    """Runs a function both ways. Results, their strides, and the inputs afterwards must agree."""

    def check(function, *inputs, **options):
        twins = [x.clone() if isinstance(x, torch.Tensor) else x for x in inputs]
        with tenon.torch.explaining() as explanation:
            found = compiled(function, **options)(*inputs)
        torch.testing.assert_close(found, function(*twins), equal_nan=True, check_stride=True)
        torch.testing.assert_close(list(inputs), twins, equal_nan=True)
        assert explanation.segments
        return explanation

    return check
