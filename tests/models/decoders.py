"""Small decoders, in each way that exporters write them, opened with their cache as variables."""

import itertools
import os
import sys
import unittest

import numpy as np
import onnxruntime
from compare import BUILD
from onnx import TensorProto, helper, numpy_helper

sys.path.insert(0, os.fspath(BUILD / "python"))
import tenon

HEADS, SIZE, WORDS, CAPACITY = 2, 16, 11, 12
WIDTH = HEADS * SIZE
PASTS = "past_key_values.0.key", "past_key_values.0.value"
PRESENTS = "present.0.key", "present.0.value"
onnxruntime.set_default_logger_severity(4)


class Decoder:
    """One layer, whose attention is a method's."""

    def __init__(self, attention, dtype=np.float32):
        self.nodes, self.weights, self.dtype = [], [], dtype
        self.rng = np.random.default_rng(0)
        x = self.op("Gather", self.reals(WORDS, WIDTH), "input_ids")
        x = self.op("Add", x, self.op("Gather", self.reals(2 * CAPACITY, WIDTH), "position_ids"))
        heard = attention(self, *(self.op("MatMul", x, self.reals(WIDTH, WIDTH)) for _ in "qkv"))
        self.op("MatMul", heard, self.reals(WIDTH, WORDS), outputs=["logits"])
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        port = helper.make_tensor_value_info
        inputs = [
            port("input_ids", TensorProto.INT64, ["batch", "steps"]),
            port("attention_mask", TensorProto.INT64, ["batch", "total"]),
            port("position_ids", TensorProto.INT64, ["batch", "steps"]),
            *(port(name, kind, ["batch", HEADS, "past", SIZE]) for name in PASTS),
        ]
        outputs = [port(name, kind, None) for name in ("logits", *PRESENTS)]
        graph = helper.make_graph(self.nodes, "decoder", inputs, outputs, self.weights)
        opsets = [helper.make_opsetid("", 23), helper.make_opsetid("com.microsoft", 1)]
        self.data = helper.make_model(
            graph, opset_imports=opsets, ir_version=11
        ).SerializeToString()

    def reals(self, *shape):
        return (self.rng.standard_normal(shape) / 3).astype(self.dtype)

    def name_of(self, value):
        if isinstance(value, str):
            return value
        self.weights.append(numpy_helper.from_array(np.array(value), f"w{len(self.weights)}"))
        return self.weights[-1].name

    def op(self, op, *inputs, outputs=None, **attrs):
        domain, _, op = op.rpartition(".")
        outputs = outputs or [f"v{len(self.nodes)}"]
        inputs = map(self.name_of, inputs)
        self.nodes.append(helper.make_node(op, inputs, outputs, domain=domain, **attrs))
        return outputs[0]

    def split(self, x):
        return self.op("Transpose", self.op("Reshape", x, [0, 0, HEADS, SIZE]), perm=[0, 2, 1, 3])

    def merge(self, x):
        return self.op("Reshape", self.op("Transpose", x, perm=[0, 2, 1, 3]), [0, 0, WIDTH])

    def size(self, x, axis):
        return self.op("Gather", self.op("Shape", x), axis)

    def mask(self):
        past = self.size(PASTS[0], 2)
        queries = self.op("Range", past, self.op("Add", past, self.size("input_ids", 1)), 1)
        keys = self.op("Range", 0, self.size("attention_mask", 1), 1)
        causal = self.op("LessOrEqual", keys, self.op("Unsqueeze", queries, [1]))
        given = self.op("Cast", self.op("Unsqueeze", "attention_mask", [1, 2]), to=TensorProto.BOOL)
        return self.op("Where", self.op("And", causal, given), self.dtype(0), self.dtype(-1e4))

    def spelled_out(self, q, k, v, casts=()):
        k = self.op("Concat", PASTS[0], self.split(k), axis=-2, outputs=PRESENTS[:1])
        v = self.op("Concat", PASTS[1], self.split(v), axis=-2, outputs=PRESENTS[1:])
        scores = self.op("MatMul", self.split(q), self.op("Transpose", k, perm=[0, 1, 3, 2]))
        for kind in casts:
            scores = self.op("Cast", scores, to=kind)
        scores = self.op("Add", self.op("Mul", scores, self.dtype(0.25)), self.mask())
        return self.merge(self.op("MatMul", self.op("Softmax", scores), v))

    def standard(self, q, k, v):
        inputs = *map(self.split, (q, k, v)), self.mask(), *PASTS
        return self.merge(self.op("Attention", *inputs, outputs=["heard", *PRESENTS]))

    def group_query(self, q, k, v):
        last = self.op("Sub", self.op("ReduceSum", "attention_mask", [1], keepdims=0), [1])
        lengths = (
            self.op("Cast", x, to=TensorProto.INT32) for x in (last, self.size("attention_mask", 1))
        )
        heads = {"num_heads": HEADS, "kv_num_heads": HEADS, "outputs": ["heard", *PRESENTS]}
        return self.op("com.microsoft.GroupQueryAttention", q, k, v, *PASTS, *lengths, **heads)

    def multi_head(self, q, k, v):
        inputs = q, k, v, "", "", self.mask(), *PASTS
        heads = {"num_heads": HEADS, "outputs": ["heard", *PRESENTS]}
        return self.op("com.microsoft.MultiHeadAttention", *inputs, **heads)

    def truncating_its_scores(self, q, k, v):
        return self.spelled_out(q, k, v, (TensorProto.INT32, TensorProto.FLOAT))

    def looking_at_its_cache(self, q, k, v):
        """The mean would count the room that is still empty."""
        return self.op(
            "Add", self.spelled_out(q, k, v), self.op("ReduceMean", PRESENTS[0], keepdims=0)
        )


def greedy_steps(decoder, mask):
    """What ONNX Runtime is given at each step, up to the capacity, and its logits."""
    peer = onnxruntime.InferenceSession(decoder.data)
    ids = np.random.default_rng(1).integers(0, WORDS, mask.shape)
    cache = [np.zeros((len(mask), HEADS, 0, SIZE), decoder.dtype)] * 2
    while mask.shape[1] <= CAPACITY:
        positions = np.maximum(mask.cumsum(1) - 1, 0)[:, -ids.shape[1] :]
        feeds = {"input_ids": ids, "attention_mask": mask, "position_ids": positions}
        logits, *cache = peer.run(None, feeds | dict(zip(PASTS, cache, strict=True)))
        yield feeds, logits
        ids, mask = logits[:, -1:].argmax(-1), np.pad(mask, ((0, 0), (0, 1)), constant_values=1)


def open_cache(decoder):
    return tenon.load_model(decoder.data, cache_capacity=CAPACITY)


def caches_made(state, *totals):
    """The tensors as large as a cache that some steps make."""
    events = []
    with tenon.register_hook(events.append):
        for total in totals:
            state([[1]], [[1] * total])
    return [
        each for each in events if each.kind == "create" and np.prod(each.shape) >= 1000 * WIDTH
    ]


FIXED = Decoder.spelled_out, Decoder.standard, Decoder.group_query
GROWING = Decoder.multi_head, Decoder.looking_at_its_cache
WHOLE = np.ones((2, 4), np.int64)
PADDED = np.array([[1, 1, 1, 1], [0, 0, 1, 1]])


class Caches(unittest.TestCase):
    def follow(self, decoder, mask, given):
        """`given` picks the inputs of a step."""
        allowed = 1e-5 if decoder.dtype == np.float32 else 1e-2
        state = open_cache(decoder).variables()
        for step, (feeds, wanted) in enumerate(greedy_steps(decoder, mask)):
            got = np.asarray(state(given(step, feeds)))
            np.testing.assert_allclose(got[:, -1], wanted[:, -1], 0, allowed * np.abs(wanted).max())
        return state

    def test_the_tokens_alone_suffice(self):
        for attention, dtype in itertools.product(FIXED + GROWING, (np.float32, np.float16)):
            with self.subTest(attention.__name__, dtype=dtype):
                decoder = Decoder(attention, dtype)
                state = self.follow(
                    decoder, WHOLE, lambda _, feeds: {"input_ids": feeds["input_ids"]}
                )
                assert ("past_key_values.length" in state) == (attention in FIXED)

    def test_a_cast_that_changes_values_stays(self):
        self.follow(Decoder(Decoder.truncating_its_scores), WHOLE, lambda _, feeds: feeds)

    def test_a_mask_is_given_always_or_only_once(self):
        def only_once(step, feeds):
            return {key: feeds[key] for key in ["input_ids", "attention_mask"][: 1 + (step == 0)]}

        for attention in Decoder.spelled_out, Decoder.standard, *GROWING:
            with self.subTest(attention.__name__):
                self.follow(Decoder(attention), PADDED, lambda _, feeds: feeds)
                self.follow(Decoder(attention), PADDED, only_once)

    def test_a_token_makes_no_plan_and_copies_no_cache(self):
        """On `reference`, since elsewhere the pieces of the mask's Range count as a plan."""
        for attention, dtype in itertools.product(FIXED, (np.float32, np.float16)):
            with self.subTest(attention.__name__, dtype=dtype), tenon.backend("reference"):
                model = tenon.load_model(Decoder(attention, dtype).data, cache_capacity=1000)
                state = model.variables()
                self.assertTrue(caches_made(state, 1, 2))
                plans = tenon.counters().plans
                is_converted = (attention, dtype) == (Decoder.group_query, np.float16)
                self.assertEqual(bool(caches_made(state, 3, 4, 5)), is_converted)
                self.assertEqual(tenon.counters().plans, plans)

    def test_a_full_cache_is_refused_and_stays_as_it_was(self):
        for attention in FIXED + GROWING:
            with self.subTest(attention.__name__):
                state = self.follow(Decoder(attention), WHOLE, lambda _, feeds: feeds)
                before = {name: np.asarray(state[name]) for name in state}
                with self.assertRaisesRegex(tenon.InvalidArgumentError, "the cache is full"):
                    state([[1], [2]])
                for name, value in before.items():
                    np.testing.assert_array_equal(state[name], value)

    def test_a_mask_that_is_too_long_is_refused(self):
        state = open_cache(Decoder(Decoder.spelled_out)).variables()
        with self.assertRaisesRegex(tenon.InvalidArgumentError, "longer than all the tokens"):
            state([[1]], [[1, 1]])
        with self.assertRaisesRegex(tenon.InvalidArgumentError, "there is room for 12"):
            state([[1]], [[1] * 13])


if __name__ == "__main__":
    unittest.main()
