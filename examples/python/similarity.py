"""Ranks sentences by their similarity to the first, with MiniLM.

pip install "tokenizers<1" huggingface_hub
python similarity.py "A cat is sleeping." "Interest rates rose." "A kitten naps on the couch."
"""

import argparse

import numpy as np
import tenon
from huggingface_hub import hf_hub_download
from tenon import ops
from tokenizers import Tokenizer

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
LONGEST = 256  # tokens, as the model was trained
SENTENCES = [
    "How do I make my program faster?",
    "The soup needs more salt.",
    "Profile the code before you optimise it.",
    "The train to Lyon leaves at noon.",
    "A compiler can vectorise simple loops.",
]


def embed(model: tenon.Model, tokenizer: Tokenizer, sentences: list[str]) -> tenon.Tensor:
    """A unit vector for each sentence: the mean of its tokens' vectors, without the padding."""
    encodings = tokenizer.encode_batch(sentences)
    mask = np.array([each.attention_mask for each in encodings])
    tokens = model(
        input_ids=[each.ids for each in encodings],
        attention_mask=mask,
        token_type_ids=[each.type_ids for each in encodings],
    )
    sums = ops.ReduceSum(ops.Mul(tokens, mask[..., None].astype(np.float32)), [1], keepdims=0)
    unit: tenon.Tensor = ops.Div(sums, ops.Sqrt(ops.ReduceSum(ops.Mul(sums, sums), [1])))
    return unit


def main() -> None:
    """Prints the other sentences, the most similar first."""
    parser = argparse.ArgumentParser(description="Ranks sentences by similarity to the first.")
    parser.add_argument("sentences", nargs="*", default=SENTENCES)
    parser.add_argument("--model", help="MiniLM's ONNX file; it is downloaded by default")
    parser.add_argument("--backend")
    args = parser.parse_args()
    if len(args.sentences) < 2:
        parser.error("give a sentence, and at least one to compare it with")

    tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
    tokenizer.enable_truncation(LONGEST)
    tokenizer.enable_padding()
    model = tenon.load_model(args.model or hf_hub_download(REPOSITORY, "onnx/model.onnx"))
    with tenon.backend(args.backend):
        vectors = embed(model, tokenizer, args.sentences).numpy()
    scores = vectors[1:] @ vectors[0]
    for score, sentence in sorted(zip(scores, args.sentences[1:], strict=True), reverse=True):
        print(f"{score:6.3f}  {sentence}")


if __name__ == "__main__":
    main()
