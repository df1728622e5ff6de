"""Tabs in the settings file."""

import pytest


def convert(cli, text, encoding="utf-8"):
    (cli.folder / "tabs.yaml").write_text(text, encoding=encoding)
    return cli.call("convert", "-c", cli.folder / "tabs.yaml", "--structure=s String", stdin=b"{}")


def test_a_tab_in_a_block_scalar_stays_a_tab(cli):
    process = convert(cli, "columns:\n  s:\n    value: |-\n      a\tb\n      \tc\n       \t\td\n")
    assert process.stdout[1:] == b"a\tb\n\tc\n \t\td"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("text, line", [
    ("columns:\n\ts: /a\n", 2),
    ("columns:\n  größe: /a\n\n  \ts: /b\n", 4),
    ("columns:\r\n  a: '/a'\r\n\ts: /b\r\n", 3),
    ("columns:\n  s:\n    value: |\n      a\n\tb\n", 5),
    ("routes:\n\t- when: {/a: 1}\n\t  drop: true\n", 2),
])
def test_a_tab_that_indents_is_an_error_that_names_its_line(cli, text, line, encoding):
    process = convert(cli, text, encoding)
    assert process.status == 2
    assert f"tabs.yaml:{line}: a tab cannot indent" in process.stderr
    assert "`expand " in process.stderr


def test_a_tab_is_not_blamed_for_another_mistake(cli):
    process = convert(cli, '{\n\t"columns": {"s": "/a"}\n\t"logLevel": "info"\n}')
    assert "tabs.yaml:3: " in process.stderr
    assert "a tab" not in process.stderr
