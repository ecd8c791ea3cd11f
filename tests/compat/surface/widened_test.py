#!/usr/bin/env -S python3 -B
"""The surface check takes a wider type for an addition, and a narrower one for a break."""

import unittest

from widened import broken

NARROW_AND_WIDE = [
    ("Literal['int', 'float']", "Literal['int', 'strings', 'float']"),
    ("Literal['int']", "Optional[Literal['int', 'float']]"),
    ("Literal[1]", "Literal[1, True]"),
    ("str", "str | None"),
    ("bool | int", "Union[int, float, bool]"),
    ("tuple[int | str, ...] | None", "tuple[int | str | None, ...] | None"),
]
CHANGED = [
    ("Literal['int', 'float']", "Literal['int', 'real']"),
    ("Literal['int']", "int"),
    ("tuple[int, ...]", "list[int]"),
    ("tuple[int]", "tuple[int, int]"),
    ("by name, default None", "by name, default 0"),
    ("class", "property"),
]


def is_kept(old, new, name="tenon.A.x"):
    return not broken([f"tenon.A.x: {old}"], [f"{name}: {new}"])


class Widening(unittest.TestCase):
    def test_a_widened_type_is_an_addition(self):
        for narrow, wide in NARROW_AND_WIDE:
            self.assertTrue(is_kept(narrow, wide), wide)

    def test_a_narrowed_type_is_a_break(self):
        for narrow, wide in NARROW_AND_WIDE:
            self.assertFalse(is_kept(wide, narrow), narrow)

    def test_any_other_change_is_a_break(self):
        for old, new in CHANGED:
            self.assertFalse(is_kept(old, new), new)

    def test_another_name_keeps_no_promise(self):
        self.assertFalse(is_kept("str", "str | None", name="tenon.A.y"))


if __name__ == "__main__":
    unittest.main()
