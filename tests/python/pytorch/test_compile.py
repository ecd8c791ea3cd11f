"""The backend's options, what stays in PyTorch, gradients, and plugins that change."""

import re
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest
import tenon
import tenon.torch
import torch
from torch import nn
from torch._dynamo.exc import BackendCompilerFailed
from torch.nn import functional


def nodes(explanation):
    return [node for segment in explanation.segments for node in segment]


def partly_lowered(x):
    return torch.lgamma(x.exp()) + x.tanh()


def test_importing_tenon_loads_no_pytorch(script):
    assert script("import sys, tenon; print('torch' in sys.modules)") == "False"


def test_the_option_chooses_the_backend_and_else_the_block_does(compiled):
    def backends(fast):
        return {node.backend for node in nodes(tenon.torch.explain(fast, torch.rand(64, 64)))}

    named, unnamed = compiled(torch.exp, backend="reference"), compiled(torch.exp)
    assert (backends(named), backends(unnamed)) == ({"reference"}, {"onednn"})
    with tenon.backend("reference"):
        assert backends(unnamed) == {"reference"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"frieze": True}, "no option 'frieze'; there are backend, fallback, freeze"),
        ({"freeze": "no"}, "'freeze' takes True or False"),
        ({"backend": "absent"}, "absent"),
    ],
)
def test_a_wrong_option_is_named(compiled, options, message):
    with pytest.raises(BackendCompilerFailed, match=message):
        compiled(torch.exp, **options)(torch.ones(2))


def test_what_cannot_be_lowered_stays_and_is_explained(agrees):
    explanation = agrees(partly_lowered, torch.rand(5), fallback=True)
    (left,) = explanation.left
    assert (left.op, left.reason) == ("aten.lgamma.default", "it has no lowering")
    assert left.source == f"{__file__}:{partly_lowered.__code__.co_firstlineno + 1}"
    assert str(left) in str(explanation)
    assert [[node.op for node in each] for each in explanation.segments] == [
        ["Exp", "Tanh"],
        ["Add"],
    ]
    assert tenon.torch.explain(partly_lowered, torch.rand(5)).left == [left]


def test_without_fallback_that_is_an_error(compiled):
    with pytest.raises(BackendCompilerFailed, match=r"lgamma.*test_compile.py.*no lowering"):
        compiled(partly_lowered)(torch.rand(5))


def test_complex_numbers_stay(agrees):
    explanation = agrees(lambda x: torch.fft.rfft(x * 2).abs() + 1, torch.rand(8), fallback=True)
    assert {left.reason for left in explanation.left} == {"Tenon has no type complex64"}


def test_random_numbers_follow_pytorchs_seed(compiled):
    def noisy(x):
        return functional.dropout(x.exp().lgamma().exp(), 0.5) + torch.randn(9) * torch.rand(9)

    results = []
    for function in noisy, compiled(noisy, fallback=True):
        torch.manual_seed(1)
        results.append(function(torch.ones(9)))
    torch.testing.assert_close(*results)


def test_a_branch_on_data_stays(agrees):
    def branch(x):
        return torch.cond(x.sum() > 0, lambda y: y.sin(), lambda y: y.cos(), (x * 2,)) + 1

    assert [left.op for left in agrees(branch, torch.rand(3), fallback=True).left] == ["cond"]


def test_gradients_come_from_pytorch_with_one_warning(compiled):
    layer, x = nn.Linear(4, 4), torch.rand(2, 4)

    def model(x):
        y = layer(x)
        torch._dynamo.graph_break()
        return layer(y).sum()

    fast = compiled(model, fullgraph=False, fallback=True)
    with torch.enable_grad(), warnings.catch_warnings(record=True) as heard:
        warnings.simplefilter("always")
        found = [torch.autograd.grad(f(x), layer.weight) for f in (fast, fast, model)]
    assert sum("runs in PyTorch" in str(each.message) for each in heard) == 1
    torch.testing.assert_close(found[0], found[2])
    assert not tenon.torch.explain(fast, x).left


def test_gradients_that_a_model_turns_on_itself_are_kept(compiled):
    def model(x):
        with torch.enable_grad():
            return x * 3

    with pytest.warns(UserWarning, match="gradients are needed"):
        assert compiled(model, fallback=True)(torch.ones(2, requires_grad=True)).grad_fn


def test_gradients_that_flow_into_a_written_input_are_kept(compiled):
    target, source = torch.zeros(2), torch.ones(2, requires_grad=True)

    def model(target, source):
        target[:] = source

    with torch.enable_grad(), pytest.warns(UserWarning, match="gradients are needed"):
        compiled(model, fallback=True)(target, source)
    assert target.grad_fn


def test_a_model_that_needs_no_gradients_runs_in_tenon_even_with_them_on(agrees):
    with torch.enable_grad():
        agrees(nn.Linear(4, 4).requires_grad_(False), torch.rand(2, 4))


def test_without_fallback_gradients_are_an_error(compiled):
    with torch.enable_grad(), pytest.raises(BackendCompilerFailed, match="no_grad"):
        compiled(nn.Linear(4, 4))(torch.rand(2, 4))


def test_a_replaced_plugin_serves_a_compiled_model_at_once(compiled, files):
    x, fast = torch.rand(3), compiled(torch.tanh, backend="reference")
    torch.testing.assert_close(fast(x), x.tanh())
    with torch.compiler.set_stance("fail_on_recompile"):
        tenon.load_plugin(files.doubler)  # whose Tanh multiplies
        try:
            assert fast(x).equal(x * 2)
            tenon.replace_plugin(files.tripler)
            assert fast(x).equal(x * 3)
        finally:
            tenon.unload_plugin("scale")
        torch.testing.assert_close(fast(x), x.tanh())


def test_a_device_sees_inputs_and_weights_as_they_are(compiled, files):
    tenon.load_plugin(files.toy)
    try:
        model, x = nn.Sequential(nn.Linear(8, 8), nn.ReLU()), torch.rand(4, 8)
        unaligned = torch.frombuffer(bytearray(257), dtype=torch.float32, offset=1)
        model[0].weight.data = unaligned.view(8, 8).copy_(model[0].weight)
        fast = compiled(model, backend="toy")
        assert "toy" in {node.backend for node in nodes(tenon.torch.explain(fast, x))}
        for _ in range(2):
            model[0].weight.data += 1
            torch.testing.assert_close(fast(x.mul_(2)), model(x))
    finally:
        tenon.unload_plugin("toy")


def test_it_uses_as_many_threads_as_pytorch(compiled):
    counts, before = [], torch.get_num_threads()
    fast = compiled(torch.tanh)
    with tenon.register_kernel("Tanh", lambda x: counts.append(tenon.current_threads()) or x):
        for count in 1, before:
            torch.set_num_threads(count)
            fast(torch.ones(2))
    assert counts == [1, before]


def test_threads_share_a_compiled_model(compiled):
    model = nn.Linear(32, 32).requires_grad_(False)
    fast, inputs = compiled(model, freeze=True), torch.rand(64, 4, 32).unbind()
    fast(inputs[0])
    with ThreadPoolExecutor(4) as pool:
        torch.testing.assert_close(
            list(pool.map(torch.no_grad()(fast), inputs)), list(map(model, inputs))
        )


def test_layers_arrive_whole(agrees):
    weight = torch.rand(16)
    encoder = nn.TransformerEncoderLayer(16, 2, 32, batch_first=True).eval()
    norms = nn.Sequential(
        nn.GroupNorm(2, 6), nn.InstanceNorm1d(6), nn.BatchNorm1d(6), nn.RMSNorm(16)
    )
    norms.eval()

    def model(x):
        x = norms(encoder(x))
        return weight * (x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6))

    ops = [
        node.op for node in nodes(agrees(model, torch.rand(2, 6, 16))) if node.placement != "view"
    ]
    assert [op for op in ops if op not in ("Add", "Relu", "Expand")] == [
        *["Gemm", "Attention", "Gemm", "LayerNormalization", "Gemm", "Gemm", "LayerNormalization"],
        *(f"{kind}Normalization" for kind in ("Group", "Instance", "Batch", "RMS", "RMS")),
    ]


def test_the_manuals_examples_run_and_explain_as_it_says(files, capsys):
    page = (files.root / "docs/pytorch.md").read_text()
    code = "".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL))
    exec(compile(code, "example.py", "exec"), {})
    (promised,) = re.findall(r"```\n(graphs.*?)```", page, re.DOTALL)
    assert promised in re.sub(r"example.py:\d+", "example.py:3", capsys.readouterr().out)
