"""Reading the examples in the manual, so that tests can follow them."""

import re
import shlex
from pathlib import Path

from .clickhouse import ClickHouse

ROOT = Path(__file__).resolve().parents[2]
Table = list[list[str]]  # the header, then the rows


def sections(page: str) -> dict[str, str]:
    """The text under each `##` heading. That before the first is under ""."""
    parts = ["", *re.split(r"(?m)^## (.*)\n", (ROOT / page).read_text())]
    return dict(zip(parts[::2], parts[1::2]))


def blocks(text: str, language: str) -> list[str]:
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```$", text)


def commands(text: str, program: str) -> list[list[str]]:
    """The arguments of each call of `program` in the shell blocks."""
    script = "".join(blocks(text, "sh")).replace("\\\n", "")
    calls = re.findall(rf"(?m)^{program} ((?:'[^']*'|[^'\n])*)", script)
    return [shlex.split(call, comments=True) for call in calls]


def option(arguments: list[str], name: str) -> str:
    """What gcloud takes for --NAME=VALUE or --NAME VALUE: the last one, or else ""."""
    value = ""
    for each, following in zip(arguments, [*arguments[1:], ""]):
        if each == f"--{name}":
            value = following
        elif each.startswith(f"--{name}="):
            value = each.partition("=")[2]
    return value


def pairs(value: str) -> dict[str, str]:
    """A gcloud list of KEY=VALUE. Commas divide it, or SEPARATOR if it begins with ^SEPARATOR^."""
    separator = ","
    if other := re.fullmatch(r"(?s)\^([^^]+)\^(.*)", value):
        separator, value = other.groups()
    return dict(pair.split("=", 1) for pair in value.split(separator)) if value else {}


def create_tables(clickhouse: ClickHouse, text: str) -> None:
    for block in blocks(text, "sql"):
        for statement in re.findall(r"(?ms)^(?:CREATE|ALTER) .*?;$", block):
            clickhouse.execute(statement)


def tables(text: str) -> list[Table]:
    return [[[cell.strip() for cell in line.split("|")[1:-1]]
             for line in table.splitlines() if not line.startswith("|---")]
            for table in re.findall(r"(?m)(?:^\|.*\n)+", text)]


def result(clickhouse: ClickHouse, query: str) -> Table:
    """What the server answers, as the manual would show it."""
    reply = clickhouse.execute(query, default_format="TabSeparatedRawWithNames",
                               format_tsv_null_representation="NULL")
    return [line.split("\t") for line in reply.decode().splitlines()]


def manual_grants(database: str, uses: list[str]) -> list[str]:
    """Those for all, and in the rows of the manual's table whose first cell has one of `uses`."""
    (text, table), = ((text, table) for text in sections("docs/google-cloud.md").values()
                      for table in tables(text) if table[0][0] == "To use")
    rows = [row for use in uses for row in table if use in row[0]]
    assert len(rows) == len(uses)
    grants = re.findall(r"(?m)^GRANT (.*?) TO pubhouse;", text) + [
        grant for row in rows for grant in re.findall(r"`GRANT (.*?) TO pubhouse`", row[1])]
    return [grant.replace("analytics", database) for grant in grants]


def prose_words(page: Path) -> int:
    """The words outside code blocks, those in tables and in `backticks` included."""
    prose = re.sub(r"(?ms)^ *```.*?^ *```", "", page.read_text())
    return sum(bool(re.search(r"\w", word)) for word in prose.split())
