"""The manual's page on Python."""

import re


def test_its_examples_run_in_order_and_print_what_their_comments_say(script, files):
    page = (files.root / "docs/python.md").read_text()
    code = "".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL))
    printed = script(f"import os\nos.chdir({str(files.root)!r})\n{code}").splitlines()
    promised = re.findall(r"^print\(.*\)  # (.*)$", code, re.MULTILINE)
    assert promised and set(promised) <= set(printed)
