"""A compiled model on the Level Zero test driver."""

import published
import tenon
import tenon.torch
import torch


@torch.no_grad()
def test_bert_agrees_and_its_frozen_weights_cross_once():
    model, inputs = published.load("bert", 16)
    options = {"backend": "level_zero", "fallback": False, "freeze": True}
    fast = torch.compile(model, backend=tenon.torch.backend, fullgraph=True, options=options)
    (nodes,) = tenon.torch.explain(fast, **inputs).segments
    layers = ("Gemm", "Attention", "LayerNormalization")
    assert {node.backend for node in nodes if node.op in layers} == {"level_zero"}

    before = tenon.memory()["level_zero:0"].bytes_in
    found, wanted = fast(**inputs).last_hidden_state, model(**inputs).last_hidden_state
    torch.testing.assert_close(found, wanted, rtol=0, atol=1e-4 * wanted.abs().max().item())
    assert tenon.memory()["level_zero:0"].bytes_in - before < 1 << 16
