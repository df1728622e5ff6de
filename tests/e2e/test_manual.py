"""The manual and the examples say what the program does."""

import re
import subprocess

import pytest

from support.manual import ROOT, blocks, prose_words
from support.patterns import find

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def read(path):
    return (ROOT / path).read_text()


def names_in(table):
    """Those in the first column."""
    return set(re.findall(r"`(.*?)`", "".join(re.findall(r"^\| (`.*?) \|", table, re.M))))


@pytest.fixture
def defaults(cli):
    """Every setting with its default, or with "" if it has none."""
    listing = cli.call("help", "settings").output
    found = dict(re.findall(r"^  (?:--)?(\w+)[=:].*?(?:\(default: (.*)\))?$", listing, re.M))
    assert found["maxRetries"] == "5" and found["columns"] == ""
    return found


def test_the_reference_has_every_setting_with_its_default(defaults):
    reference = read("docs/configuration.md").partition("\n## Settings")[2].split("\n## ")[0]
    rows = dict(re.findall(r"^\| `(\w+)`[^|]*\| ([^|]*?) ?\|", reference, re.M))
    assert rows.keys() == defaults.keys()
    assert all(rows[name] == f"`{value}`" for name, value in defaults.items() if value)


def test_the_example_has_every_setting_with_its_default(defaults):
    lines = dict(re.findall(r"^#?(\w+): ?(.*)", read("config/pubhouse.yaml"), re.M))
    assert lines.keys() == defaults.keys()
    assert all(lines[name] == value for name, value in defaults.items() if value)


def test_the_man_page_names_every_setting(defaults):
    assert [name for name in defaults if name not in read("docs/pubhouse.1")] == []


def test_the_manual_is_short():
    assert sum(map(prose_words, PAGES)) <= 24_000


def test_every_line_of_the_example_is_valid_once_uncommented(cli, tmp_path):
    text = re.sub(r"(?m)^#(\w|  )", r"\1", read("config/pubhouse.yaml"))
    (tmp_path / "all.yaml").write_text(re.sub(r"(?m)^clickHousePasswordFile.*", "", text))
    process = cli.call("check", "--offline", "-c", "all.yaml")
    assert process.status == 0


@pytest.mark.parametrize("page, section", [
    ("configuration", "Columns"), ("configuration", "Server settings"), ("messages", "Routes"),
    ("formats", "Avro and Protobuf")])
def test_the_examples_in_the_reference_are_valid(cli, tmp_path, page, section):
    text = read(f"docs/{page}.md").rpartition(f"# {section}\n")[2]
    (tmp_path / "s.yaml").write_text(find(r"```yaml\n(.*?)```", text, re.S)[1])
    problems = cli.call("run", "-c", "s.yaml").stderr.splitlines()
    assert problems and all(": is required" in line for line in problems)


@pytest.mark.parametrize("number", [0, 1])
def test_a_whole_example_is_valid(cli, tmp_path, number):
    (tmp_path / "s.yaml").write_text(blocks(read("docs/guide.md"), "yaml")[number])
    assert cli.call("check", "--offline", "-c", "s.yaml").status == 0


def test_every_member_of_the_status_is_described(pipelines):
    pipelines.add("a")
    pipelines.start()
    table = read("docs/pipelines.md").partition("| Member of a pipeline")[2]
    assert names_in(table) == pipelines.status()["a"].keys()


def test_the_man_page_renders_and_has_every_command_and_option(cli):
    page = subprocess.run(["groff", "-man", "-ww", "-Tascii", "-P-cbou", ROOT / "docs/pubhouse.1"],
                          capture_output=True, text=True, check=True)
    assert page.stderr == ""
    for command in re.findall(r"^  pubhouse (\w+)", cli.call("--help").output, re.M):
        options = cli.call(command, "--help").output.partition("\nSettings")[0]
        for text in f"pubhouse {command}", *re.findall(r"--[a-z-]+\b(?!=)", options):
            assert text in page.stdout


def test_every_metric_is_described(pubhouse, clickhouse):
    clickhouse.create_table("id UInt64")
    names = {name.partition(".")[0] for name in pubhouse.start().metrics()}
    section = read("docs/operations.md").partition("\n## Metrics")[2].split("\n#")[0]
    assert names_in(section) == names


def described_log_lines():
    section = read("docs/operations.md").partition("\n### What the log says")[2].split("\n#")[0]
    return tuple(names_in(section.replace("| `msg` |", "")))


def test_the_log_lines_in_the_manual_exist():
    code = "".join(path.read_text() for path in (ROOT / "src").rglob("*.c"))
    messages = described_log_lines()
    assert messages and [message for message in messages if f'"{message}' not in code] == []


def test_every_warning_and_error_of_run_is_described():
    of_other_commands = {"replay", "dead_letter_table", "ledger", "deleter", "sample"}
    code = "".join(path.read_text() for path in (ROOT / "src").rglob("*.c")
                   if path.stem not in of_other_commands or path.parent.name == "clickhouse")
    calls = re.findall(r"\bph_(?:(?:warn|alert)(?:_counted)?\(|log(?:_counted)?\((?!PH_LOG_INFO))"
                       r"(.*?)(?:PH_(?!LOG)|\);)", code, re.S)
    logged = [message for call in calls for message in re.findall(r'(?:^|[,?:])\s*"(.*?)"', call)]
    macros = re.findall(r"#define (\w+)\(.*ph_log", read("include/pubhouse/base/log.h"))
    assert macros
    assert [name for name in macros
            if not re.fullmatch(r"ph_(debug|info|(warn|alert)(_counted)?)", name)] == []
    described = described_log_lines()
    assert logged and [message for message in logged if not message.startswith(described)] == []


@pytest.mark.parametrize("page", [path.relative_to(ROOT) for path in PAGES], ids=str)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([\w./@-]*)(?:#([\w-]+))?\)", read(page)):
        path = ROOT / (page.parent / target if target else page)
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


def test_the_architecture_names_files_and_functions_that_exist():
    page = read("docs/architecture.md")
    files = [path for tree in ("src", "include") for path in (ROOT / tree).rglob("*.[ch]")]
    code = "".join(path.read_text() for path in files)
    names = re.findall(r"`([\w/]+\.[ch])`", page)
    assert names and [name for name in names if not any(path.match(name) for path in files)] == []
    calls = re.findall(r"`(?!yaml_)(\w+\()\)`", page)  # but for libyaml's
    assert calls and [call for call in calls if call not in code] == []
