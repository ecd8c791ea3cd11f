"""decoders.py PEER THREADS PROMPT TOKENS: does in a peer what `tenon bench --prompt` does, and
prints the same two figures."""

import ctypes
import json
import logging
import os
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from harness import BUILD, MODEL_FOLDER, ROOT

sys.path.append(str(ROOT / "scripts"))
from zoo.samples import SMOLLM2

Step = Callable[[list[int], int], None]  # takes tokens, and how many came before them
GGUF = BUILD / "smollm2-q4_0.gguf"
RUNS = 3


def onnx_runtime(threads: int, capacity: int) -> Step:
    """The cache is one buffer for past and present, as in onnxruntime-genai."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(MODEL_FOLDER / "smollm2-q4.onnx", options)
    binding = session.io_binding()
    binding.bind_output("logits")
    caches = {}
    for port in session.get_inputs():
        if port.name.startswith("past_key_values"):
            zeros = np.zeros((1, port.shape[1], capacity, 64), np.float32)
            cache = caches[port.name] = onnxruntime.OrtValue.ortvalue_from_numpy(zeros)
            binding.bind_ortvalue_input(port.name, cache)
            binding.bind_ortvalue_output(port.name.replace("past_key_values", "present"), cache)

    def step(tokens: list[int], before: int, _: object = caches) -> None:
        ids, mask = np.array([tokens], np.int64), np.ones((1, before + len(tokens)), np.int64)
        binding.bind_cpu_input("input_ids", ids)
        binding.bind_cpu_input("attention_mask", mask)
        binding.bind_output("logits")
        session.run_with_iobinding(binding)

    return step


def write_gguf(path: Path) -> None:
    """SmolLM2 with all its matrices in Q4_0, and no vocabulary. Only its speed is used, so the rows
    of the queries and keys are not put in llama.cpp's order."""
    import gguf
    import transformers

    model = transformers.AutoModelForCausalLM.from_pretrained(SMOLLM2)
    config = model.config
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_vocab_size(config.vocab_size)
    writer.add_tokenizer_model("none")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for name, parameter in model.named_parameters():
        values = parameter.detach().float().numpy()
        kind = gguf.GGMLQuantizationType["Q4_0" if values.ndim == 2 else "F32"]
        known_as = names.get_name(name, try_suffixes=(".weight",))
        writer.add_tensor(known_as, gguf.quants.quantize(values, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def llama(threads: int, capacity: int, *, repacks: bool) -> Step:
    """Its prompt gives only the last token's logits."""
    import llama_cpp

    logging.getLogger("llama-cpp-python").setLevel(logging.CRITICAL + 1)

    llama_cpp.llama_backend_init()
    options = llama_cpp.llama_model_default_params()
    options.use_extra_bufts = repacks
    model = llama_cpp.llama_model_load_from_file(os.fsencode(GGUF), options)
    settings = llama_cpp.llama_context_default_params()
    settings.n_ctx, settings.n_threads, settings.n_threads_batch = capacity, threads, threads
    context = llama_cpp.llama_init_from_model(model, settings)

    def step(tokens: list[int], before: int) -> None:
        if before == 0:
            llama_cpp.llama_memory_clear(llama_cpp.llama_get_memory(context), False)
        ids = (ctypes.c_int32 * len(tokens))(*tokens)
        if llama_cpp.llama_decode(context, llama_cpp.llama_batch_get_one(ids, len(tokens))) != 0:
            raise RuntimeError("llama.cpp failed")
        llama_cpp.llama_get_logits(context)

    return step


PEERS: dict[str, Callable[[int, int], Step]] = {
    "ONNX Runtime": onnx_runtime,
    "llama.cpp": lambda *sizes: llama(*sizes, repacks=True),
    "llama.cpp, not repacked": lambda *sizes: llama(*sizes, repacks=False),
}


def converse(step: Step, prompt: int, tokens: int) -> tuple[float, float]:
    start = time.perf_counter()
    step([1 + i % 16 for i in range(prompt)], 0)
    middle = time.perf_counter()
    for before in range(prompt, prompt + tokens):
        step([1], before)
    return (middle - start) * 1e3, (time.perf_counter() - middle) * 1e3 / tokens


if __name__ == "__main__":
    threads, prompt, tokens = map(int, sys.argv[2:])
    step = PEERS[sys.argv[1]](threads, prompt + tokens)
    times = [converse(step, prompt, tokens) for _ in range(1 + RUNS)][1:]
    medians = map(statistics.median, zip(*times, strict=True))
    print(json.dumps(dict(zip(("prompt_ms", "ms_per_token"), medians, strict=True))))
