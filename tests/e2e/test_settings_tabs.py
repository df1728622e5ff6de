"""Tabs in the settings file."""

import re
import subprocess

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
    ("columns:\n  s:\n    value: |\n      a\n\t\n      b\n", 5),
    ("columns:\n  s:\n    value: |\n      \t# a\n", 4),
    ("routes:\n-\twhen: {/a: 1}\n  drop: true\n", 2),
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


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("text, want", [
    ("fieldNames: loose\n\t\ncolumns: {s: {value: a}}\n\t", "a"),
    ("\t\n\t# größe\ncolumns:\r\n \t \t\r\n  s:\n\t\t#\tb\n    value: 'a'\n\t# c", "a"),
    ("# \u2028\n\t\ncolumns:\n  s:\n    value: |-\n      a\n      \t\n      \t# b\n# c\n\t# d\n",
     "a\n\t\n\t# b"),
    ("\t\n" * 300 + "#" * 40000 + "\n\t\ncolumns: {s: {value: 'a\n\t# b\t'}}\n\t\n", "a # b\t"),
], ids=["blank", "comments", "block scalar", "long"])
def test_a_blank_line_or_a_comment_may_begin_with_a_tab(cli, text, want, encoding):
    process = convert(cli, text, encoding)
    assert (process.status, process.stdout[1:].decode()) == (0, want)


def test_a_mistake_after_a_line_of_tabs_has_its_line(cli):
    assert "tabs.yaml:4: a tab cannot" in convert(cli, "\t\ncolumns:\n\t#\n\ts: /a\n").stderr


@pytest.mark.parametrize("text", [
    "columns:\n\ts:\n\t\tvalue: a\tb\n",
    "columns:\n  s:\n\tvalue: a\tb\n",
    "columns:\n    s:\n\tvalue: a\tb\n",
    "routes:\n\t- when: {/a: 1}\n\t\tdrop: true\ncolumns:\n\ts: {value: a\tb}\n",
])
def test_the_suggested_command_mends_the_file(cli, text):
    for_lists, for_others = re.findall("`(expand .*?)`", convert(cli, text).stderr)
    command = for_lists if "- " in text else for_others
    mended = subprocess.check_output(command.split(), input=text, text=True)
    assert convert(cli, mended).stdout[1:] == b"a\tb"
