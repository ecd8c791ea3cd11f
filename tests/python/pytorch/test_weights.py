"""Weights are never stale, and frozen ones are packed once."""

import gc
import weakref

import pytest
import tenon
import tenon.torch
import torch
from torch import nn


def network():
    layers = nn.Conv2d(3, 16, 3), nn.BatchNorm2d(16), nn.ReLU(), nn.Flatten(), nn.Linear(576, 40)
    return nn.Sequential(*layers).eval()


def train_statistics(model):
    model.train()(torch.rand(4, 3, 8, 8))
    model.eval()


def take_a_step(model):
    with torch.enable_grad():
        model(torch.rand(4, 3, 8, 8)).sum().backward()
    torch.optim.SGD(model.parameters(), 0.01, fused=True).step()


COUNTED_WRITES = {
    "load_state_dict": lambda model: model.load_state_dict(network().state_dict()),
    "assignment": lambda model: model.load_state_dict(network().state_dict(), assign=True),
    "in place": lambda model: model[0].weight.mul_(2),
    "through a view": lambda model: model[4].weight[3].zero_(),
    "other memory": lambda model: setattr(model[4].weight, "data", torch.rand(40, 576)),
    "other strides": lambda model: setattr(model[0].weight, "data", model[0].weight.data.mT),
    "shared memory": lambda model: model.share_memory()[0].bias.add_(1),
    "batch statistics": train_statistics,
    "optimiser": take_a_step,
}
HIDDEN_WRITES = {
    ".data": lambda model: model[0].weight.data.mul_(2),
    "NumPy": lambda model: model[4].weight.detach().numpy().fill(0.01),
}


@pytest.mark.parametrize("freeze", [False, True])
def test_each_run_sees_what_was_written(compiled, freeze):
    model, x = network(), torch.rand(2, 3, 8, 8)
    fast = compiled(model, freeze=freeze)
    for name, write in (COUNTED_WRITES | ({} if freeze else HIDDEN_WRITES)).items():
        before = fast(x)
        write(model)
        assert not torch.allclose(before, model(x)), name
        torch.testing.assert_close(fast(x), model(x), rtol=1e-4, atol=1e-4, msg=name)


def test_a_weight_that_is_cut_short_is_frozen_anew(compiled):
    layer, x = nn.Linear(8, 8, bias=False), torch.rand(3, 8)
    fast = compiled(layer, freeze=True)
    fast(x)
    layer.weight.data = layer.weight.data[:4]
    torch.testing.assert_close(fast(x), layer(x))


@pytest.mark.parametrize(
    "cure", [torch.autograd.graph.increment_version, lambda _: torch.compiler.reset()]
)
def test_a_hidden_write_can_be_made_known(compiled, cure):
    layer, x = nn.Linear(64, 64), torch.rand(8, 64)
    fast = compiled(layer, freeze=True)
    fast(x)
    layer.weight.data.mul_(2)
    cure(layer.weight)
    torch.testing.assert_close(fast(x), layer(x))


def test_instances_share_a_graph_but_not_their_frozen_weights(compiled):
    models, x = [network(), network()], torch.rand(2, 3, 8, 8)
    pairs = [(compiled(model, freeze=True), model) for model in models]
    with tenon.torch.explaining() as explanation:
        for fast, model in pairs * 3:
            torch.testing.assert_close(fast(x), model(x))
    assert (explanation.graphs, len(explanation.segments)) == (1, 2)


def test_frozen_weights_are_packed_once_for_all_graphs(compiled):
    model = nn.Linear(512, 512)
    fast = compiled(model, freeze=True)
    before = tenon.holdings()
    fast(torch.rand(2, 512))
    packed = tenon.holdings(since=before)
    assert sum(each.bytes for each in packed if each.holder == "onednn") >= model.weight.nbytes
    before = tenon.holdings()
    fast(torch.rand(3, 2, 512))
    assert sum(each.bytes for each in tenon.holdings(since=before)) < model.weight.nbytes / 4


def test_frozen_weights_go_with_their_model(compiled):
    model = nn.Linear(512, 512)
    compiled(model, freeze=True)(torch.rand(2, 512))
    storage = weakref.ref(model.weight.untyped_storage())
    del model
    gc.collect()
    tenon.synchronize()
    assert storage() is None


class Counting(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer, self.total = nn.Linear(4, 4), nn.Buffer(torch.zeros(4))

    def forward(self, x, *, adds=False):
        if adds:
            self.total.add_(x)
        return self.layer(x) + self.total


@pytest.mark.parametrize("freeze", [False, True])
def test_a_buffer_that_the_model_writes_is_written(compiled, freeze):
    model, x = Counting(), torch.ones(4)
    fast = compiled(model, freeze=freeze)
    with tenon.torch.explaining() as explanation:
        for turn in 1, 2, 3:
            torch.testing.assert_close(fast(x, adds=True), model.layer(x) + turn)
    assert (model.total.tolist(), len(explanation.segments)) == ([3] * 4, 1)


@pytest.mark.parametrize(
    "change", [lambda m: m.total.add_(1), lambda m: setattr(m, "total", m.total + 1)]
)
def test_a_buffer_that_keeps_changing_stops_being_frozen(compiled, change):
    model, x = Counting(), torch.ones(4)
    fast = compiled(model, freeze=True)
    with tenon.torch.explaining() as explanation:
        for _ in range(20):
            change(model)
            torch.testing.assert_close(fast(x), model(x))
    assert len(explanation.segments) == 4


def test_weights_without_a_version_counter_are_not_frozen(compiled):
    with torch.inference_mode():
        model, x = nn.Linear(64, 64), torch.rand(8, 64)
        fast = compiled(model, freeze=True)
        fast(x)
        model.weight.mul_(2)
        torch.testing.assert_close(fast(x), model(x))
