"""The OpInfo entries whose lowered samples may differ from eager mode, each with its reason."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Difference:
    reason: str
    output: int | None = None  # if it is only about one

    def covers(self, error):
        """Only values may differ: not a shape or a type, and nothing may be raised."""
        is_named = self.output is None or f"item [{self.output}]" in str(error)
        return is_named and isinstance(error, AssertionError) and "are not" in str(error)


UNDEFINED = Difference("its values are undefined")

EXCEPTIONS = {
    "empty": UNDEFINED,
    "empty_like": UNDEFINED,
    "empty_permuted": UNDEFINED,
    "empty_strided": UNDEFINED,
    "new_empty": UNDEFINED,
    "new_empty_strided": UNDEFINED,
    "topk": Difference("PyTorch leaves open which of equal values come first", output=1),
}
