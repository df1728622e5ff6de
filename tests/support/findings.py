"""Reading what `pubhouse check` prints."""

import re

from .pubhouse import Process


def findings(process: Process, kind: str, about: str = "") -> list[str]:
    """Those that mention `about`, each with the fix that follows it."""
    found = re.findall(rf"^{kind} +(.*(?:\n +fix: .*)?)", process.stdout.decode(), re.MULTILINE)
    return [finding for finding in found if about in finding]


def statements(finding: str) -> list[str]:
    """The SQL in its fix, as a person would copy it."""
    return re.findall(r"(?:ALTER TABLE|GRANT) [^;]*;", finding)
