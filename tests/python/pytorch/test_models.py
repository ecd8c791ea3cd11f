"""Published models, with nothing left to PyTorch."""

import published
import pytest
import tenon
import tenon.torch
import torch


def assert_close(found, wanted):
    """Within a ten-thousandth of the largest value."""
    torch.testing.assert_close(found, wanted, rtol=0, atol=1e-4 * wanted.abs().max().item())


def backends_of(explanation, *ops):
    return {node.backend for nodes in explanation.segments for node in nodes if node.op in ops}


@pytest.mark.parametrize(("name", "freeze"), [("resnet50", False), ("vit", True)])
def test_a_classifier_agrees(compiled, name, freeze):
    model, inputs = published.load(name)
    with tenon.torch.explaining() as explanation:
        assert_close(compiled(model, freeze=freeze)(**inputs).logits, model(**inputs).logits)
    assert backends_of(explanation, "Conv", "Gemm", "Attention") == {"onednn"}


def test_bert_agrees_on_onednn_and_on_a_plugin_of_1_0(compiled, files):
    model, inputs = published.load("bert", 16)
    inputs["attention_mask"][0, 12:] = 0
    fast, wanted = compiled(model, freeze=True), model(**inputs).last_hidden_state
    tenon.load_plugin(files.build / "tests/fixtures/python_1_0_old.so")
    try:
        for backend in "onednn", "old":
            with tenon.backend(backend), tenon.profile() as profile:
                assert_close(fast(**inputs).last_hidden_state, wanted)
            layers = [each for each in profile.entries if each.node.startswith("linear")]
            assert len(layers) >= 73 and {each.backend for each in layers} == {backend}
    finally:
        tenon.unload_plugin("old")


def test_smollm2_generates_the_same_text(compiled):
    model, inputs = published.load("smollm2", 12)
    wanted = published.generate(model, inputs, 12)
    model.forward = compiled(model.forward, dynamic=True)
    with tenon.torch.explaining() as explanation:
        found = published.generate(model, inputs, 12)
    assert found.sequences.equal(wanted.sequences)
    assert_close(torch.cat(found.logits), torch.cat(wanted.logits))
    assert (explanation.graphs, len(explanation.segments)) == (2, 2)  # the prompt, and all tokens
    assert backends_of(explanation, "Gemm", "Attention", "RMSNormalization") == {"onednn"}
