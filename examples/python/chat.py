"""Chats with SmolLM2, whose cache Tenon keeps between the tokens.

pip install "tokenizers<1"
python chat.py ~/.cache/tenon/models/smollm2.onnx    # which `scripts/get-model smollm2` makes
"""

import argparse
import sys
from collections.abc import Iterator

import numpy as np
import tenon
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
END = "<|im_end|>"
SYSTEM = "<|im_start|>system\nYou are a helpful assistant."


class Chat:
    """A conversation. The model has heard all of it but its last token."""

    def __init__(self, path: str, capacity: int) -> None:
        self.tokenizer = Tokenizer.from_pretrained(REPOSITORY)
        self.decoder = tenon.load_model(path, cache_capacity=capacity).variables()
        self.room = capacity
        self.unheard = self.tokenizer.encode(SYSTEM).ids

    def answer(self, question: str, longest: int) -> Iterator[str]:
        """The answer, piece by piece. Each token is the likeliest one."""
        turn = f"{END}\n<|im_start|>user\n{question}{END}\n<|im_start|>assistant\n"
        self.unheard += self.tokenizer.encode(turn).ids
        text = DecodeStream(skip_special_tokens=True)
        for _ in range(longest):
            self.room -= len(self.unheard)
            if self.room < 0:
                sys.exit("\nThe conversation has filled the cache: raise --capacity.")
            token = int(np.asarray(self.decoder([self.unheard]))[0, -1].argmax())
            self.unheard = [] if token == self.tokenizer.token_to_id(END) else [token]
            if not self.unheard:
                return
            yield text.step(self.tokenizer, token) or ""


def main() -> None:
    """Answers each line of the standard input."""
    parser = argparse.ArgumentParser(description="Chats with SmolLM2, a line at a time.")
    parser.add_argument("model", help="its ONNX file")
    parser.add_argument("--backend")
    parser.add_argument("--capacity", type=int, default=1024, help="of the cache, in tokens")
    parser.add_argument("--longest", type=int, default=200, help="answer, in tokens")
    args = parser.parse_args()
    with tenon.backend(args.backend):
        chat = Chat(args.model, args.capacity)
        print("Ask something, and end with Ctrl-D.", file=sys.stderr)
        for line in sys.stdin:
            for piece in chat.answer(line.strip(), args.longest):
                print(piece, end="", flush=True)
            print()


if __name__ == "__main__":
    main()
