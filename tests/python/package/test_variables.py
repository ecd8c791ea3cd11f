"""State that a model carries from one run to the next."""

import numpy as np
import pytest
import tenon
from numpy.testing import assert_allclose
from tenon import ops

CAPACITY, WIDTH = 5, 4
TOKENS = np.random.default_rng(0).normal(size=(CAPACITY, 1, 1, WIDTH)).astype(np.float32)


@pytest.fixture
def decoder():
    """Each token attends to itself and to those before it."""
    graph = tenon.GraphBuilder()
    token = graph.input("token", "float32", (1, 1, WIDTH))
    cache = graph.input("cache", "float32", (1, CAPACITY, WIDTH))
    length = graph.input("length", "int64", (1,))
    cache = ops.TensorScatter(cache, token, length)
    length = ops.Add(length, 1)
    scores = ops.MatMul(token, ops.Transpose(cache, perm=[0, 2, 1]))
    scores = ops.Where(ops.Less(np.arange(CAPACITY), length), scores, -np.inf)
    model = graph.build(next_cache=cache, y=ops.MatMul(ops.Softmax(scores), cache), count=length)
    model.tie("cache", "next_cache")
    model.tie("length", "count")
    return model


def attend(tokens):
    seen = tokens.reshape(-1, WIDTH).astype(np.float64)
    weights = np.exp(seen @ seen[-1])
    return (weights / weights.sum() @ seen).reshape(1, 1, WIDTH)


def test_a_decoder_plans_once(each_backend, decoder):
    state = decoder.variables()
    state(TOKENS[0])
    plans = tenon.counters().plans
    for count in range(2, CAPACITY + 1):
        assert_allclose(state(TOKENS[count - 1]), attend(TOKENS[:count]), atol=1e-5)
    assert tenon.counters().plans == plans


@pytest.mark.parametrize("backend", ["reference", "onednn"])
def test_a_token_makes_no_copy_of_the_cache(decoder, backend):
    state, events = decoder.variables(), []
    with tenon.backend(backend):
        state(TOKENS[0])
        with tenon.register_hook(events.append):
            state(TOKENS[1])
    made = [event for event in events if event.kind == "create"]
    assert made and all(event.bytes < TOKENS.nbytes for event in made)


def test_a_full_cache_is_an_error_and_loses_nothing(each_backend, decoder):
    state = decoder.variables()
    for token in TOKENS:
        state(token)
    with pytest.raises(tenon.InvalidArgumentError, match="the cache is full"):
        state(TOKENS[0])
    assert state["length"].tolist() == [CAPACITY]
    assert np.array_equal(state["cache"], TOKENS.reshape(1, CAPACITY, WIDTH))
    state["length"] = [2]
    assert_allclose(state(TOKENS[2]), attend(TOKENS[:3]), atol=1e-5)


def test_sets_are_independent_and_hand_out_copies(decoder):
    first, second = decoder.variables(), decoder.variables()
    first(TOKENS[0])
    for name in first:
        second[name] = first[name]
    before = first["cache"]
    first(TOKENS[3])
    assert not before.numpy()[0, 1].any()
    assert_allclose(second(TOKENS[1]), attend(TOKENS[:2]), atol=1e-5)


def test_variables_are_called_like_their_model_without_the_tied_ports(decoder):
    assert decoder.ties == {"cache": "next_cache", "length": "count"}
    state, target = decoder.variables(), np.zeros((1, 1, WIDTH), np.float32)
    assert repr(state) == "<tenon.Variables (token: float32[1, 1, 4]) -> (y: any)>"
    assert list(state.run({"token": TOKENS[0]}, out={"y": target})) == ["y"]
    assert_allclose(target, TOKENS[0])
    assert len(decoder(TOKENS[0], state["cache"], [0])) == 3
    with pytest.raises(TypeError, match="no input 'cache'"):
        state(TOKENS[0], cache=target)
    with pytest.raises(KeyError, match="no variable 'token'"):
        state["token"]
    with pytest.raises(tenon.InvalidArgumentError, match="'cache'"):
        state["cache"] = target


def growing(**port):
    graph = tenon.GraphBuilder()
    past = graph.input("past", "int64", ("length",), **port)
    return graph.build(present=ops.Concat(past, graph.input("x", "int64"), axis=0))


def test_a_variable_starts_as_its_preset_and_may_grow():
    model = growing(preset=[7])
    model.tie("past", "present")
    state = model.variables()
    del model
    assert state([8]) == state([9]) == ()
    assert state["past"].tolist() == [7, 8, 9]


def test_a_variable_of_open_shape_must_be_set():
    model = growing()
    model.tie("past", "present")
    with pytest.raises(tenon.Error, match="'past' has no value yet"):
        model.variables()([1])


def test_a_wrong_tie_is_named():
    model = growing()
    with pytest.raises(tenon.InvalidArgumentError, match="no output 'future'"):
        model.tie("past", "future")
    model.tie("past", "present")
    with pytest.raises(tenon.InvalidArgumentError, match="tied already"):
        model.tie("x", "present")
    model([1], [2])
    with pytest.raises(tenon.Error, match="no longer change"):
        model.tie("x", "present")


def test_a_set_serves_one_call_at_once(decoder):
    state = decoder.variables()
    with (
        tenon.register_kernel("Softmax", lambda x, axis: state["cache"]),
        pytest.raises(tenon.Error, match="in use by another call"),
    ):
        state(TOKENS[0])
    assert state["length"].tolist() == [0]
