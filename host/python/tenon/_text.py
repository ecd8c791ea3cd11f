"""Keeps text from plugins and models plain, in what the package writes for people to read."""


def plain(text: str) -> str:
    """The text, with each character that is not printable escaped as in a literal."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)
