"""Regular expressions that a test expects to match."""

import re
from typing import AnyStr


def find(pattern: AnyStr, text: AnyStr, flags: int = 0) -> re.Match[AnyStr]:
    """As re.search(), but it fails the test if there is no match."""
    match = re.search(pattern, text, flags)
    assert match, f"{pattern!r} is not in {text!r}"
    return match
