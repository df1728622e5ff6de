"""Arguments, exit statuses, and the settings file as people save it."""

import re

import pytest
import yaml

from support.subscription import numbered

COMMANDS = ["run", "check", "convert", "infer", "replay", "load", "status", "reload"]
SECRET = "hunter2-Xq7"


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help_and_version_need_no_settings(cli, command):
    shown = cli.call(*command.split(), "--help")
    assert (shown.status, shown.stderr) == (0, "")
    assert re.findall(r"^  pubhouse (\w+)", shown.output, re.M) == (command.split() or COMMANDS)
    lines = shown.output.splitlines()
    assert len(lines) <= 45 and max(map(len, lines)) <= 80
    assert ("batchRowCount" in shown.output) == (command in ("", "run", "check", "replay", "load"))

    version = cli.call(*command.split(), "--version")
    assert version.status == 0 and re.fullmatch(rb"pubhouse \d+\.\d+\.\d+\n", version.stdout)


@pytest.mark.parametrize("value", [[], ["true"], ["(id UInt8) ENGINE = MergeTree ORDER BY id"]])
def test_a_file_may_follow_the_flag_that_creates_tables(pubhouse, clickhouse, tmp_path, value):
    (tmp_path / "a.jsonl").write_text('{"id": 1}')
    assert pubhouse.run("load", "--createTable", *value, "a.jsonl").status == 0
    assert clickhouse.ids() == [1]


UNSET = "${UNSET}"
GOOGLE = dict(credentialsFile=UNSET, pubsubCaFile=UNSET, metricsListen=UNSET)
PUBSUB = dict(GOOGLE, inputSubscription=UNSET, deadLetterTopic=UNSET)
CLICKHOUSE = dict(clickHouseUrl=UNSET, clickHouseUsername=UNSET, clickHousePassword=UNSET,
                  clickHouseCaFile="/absent", clickHouseSettings={"log_comment": UNSET})


@pytest.mark.parametrize("call, unused", [
    ("infer -", PUBSUB | CLICKHOUSE),
    ("infer --sample=1", CLICKHOUSE | dict(deadLetterTopic=UNSET, batchRowCount=UNSET)),
    ("convert --quiet --structure=id\tUInt8", PUBSUB | CLICKHOUSE),
    ("convert --show", PUBSUB),
    ("replay", GOOGLE | dict(deadLetterTopic=UNSET)),
    ("load -", GOOGLE),
])
def test_a_command_asks_only_for_what_it_uses(pubhouse, broker, clickhouse, call, unused):
    clickhouse.create_table("id UInt64")
    broker.publish({"id": 1})
    assert pubhouse.run(*call.split(" "), stdin=b'{"id": 1}', **unused).status == 0
    assert pubhouse.run("run", **unused).status == 2


@pytest.mark.parametrize("call", ["infer", "load -"])
def test_googles_settings_are_asked_for_once_they_are_needed(pubhouse, broker, clickhouse, call):
    clickhouse.create_table("id UInt64")
    process = pubhouse.run(*call.split(), stdin=b'{"id": 1}', credentialsFile=UNSET,
                           deadLetterTopic="projects/p/topics/bad")
    assert process.status != 0 and clickhouse.count() == 0
    assert "credentialsFile: the environment variable UNSET is not set" in process.stderr


@pytest.mark.parametrize("arguments, complaint", [
    ("", "Usage:"),
    ("start", "start: unknown command"),
    ("run settings.yaml", "such as -c FILE"),
    ("run -c", "-c: needs a value"),
    ("run -c absent.yaml", "absent.yaml: No such file"),
    ("run -c .", "Is a directory"),
    ("run -c /dev/zero", "/dev/zero"),
    ("run --batch-row-count=5", "did you mean --batchRowCount?"),
    ("run --batchRowCount", "--batchRowCount: needs a value"),
    ("run -c /dev/null --batchRowCount=0", '--batchRowCount: "0" is not a whole number'),
    ("run -c /dev/null --columns=a", "in the file only"),
    ("run -c /dev/null", "inputSubscription: is required"),
    ("run --whole", "--whole: goes after `pubhouse convert`"),
    ("replay --dry-run=no", "--dry-run: takes no value"),
    ("convert --structure a UInt8, b String", "in quotes"),
])
def test_a_wrong_call_is_explained(cli, arguments, complaint):
    process = cli.call(*arguments.split())
    assert (process.status, process.stdout) == (2, b"")
    assert complaint in process.stderr


@pytest.mark.parametrize("arguments", [
    f"run --clickHousePasword={SECRET}",
    f"run --clickHousePasword {SECRET}",
    f"run --clickHousePassword:{SECRET}",
    f"run --clickHousePassword= {SECRET}",
    f"run -clickHousePassword={SECRET}",
    f"run -p{SECRET}",
    f"run clickHousePassword={SECRET}",
    f"clickHousePassword={SECRET} run",
    f"--password {SECRET} run",
    f"run --clickHouseUrl=http://user:{SECRET}@127.0.0.1:1",
    f"run --batchRowCount clickHousePassword={SECRET}",
])
def test_a_mistyped_call_does_not_show_the_password(cli, arguments):
    process = cli.call(*arguments.split())
    assert process.status == 2 and process.stderr
    assert SECRET not in process.output


def test_a_wrong_file_gets_all_its_errors_at_once(cli, tmp_path):
    (tmp_path / "s.yaml").write_text(
        "inputSubscription: events\nclickHouseUrl: http://127.0.0.1:1\nclickHouseDatabase: d\n"
        "clickHouseTabel: t\nclickHouseUsername: ${UNSET}\nclickHousePassword:\n"
        "clickHouseDeadLetterTable: dead\nclickHouseDatabase: e\n")
    process = cli.call("run", "-c", "s.yaml")
    assert process.status == 2
    assert [line.split(": ")[:2] for line in process.stderr.splitlines()] == [
        ["s.yaml:1", "inputSubscription"], ["s.yaml:4", "clickHouseTabel"],
        ["s.yaml:5", "clickHouseUsername"], ["s.yaml:8", "clickHouseDatabase"],
        ["s.yaml", "clickHouseTable"]]


@pytest.mark.parametrize("lines, complaint", [
    (f"clickHouseUsername: u\n clickHousePassword={SECRET}", "1: clickHouseUsername: runs on"),
    (f"clickHousePassword: {SECRET}\n  windowSeconds:5", "1: clickHousePassword: runs on"),
    ("clickHouseTable: t windowSeconds=5", "1: clickHouseTable: runs on"),
    ("columns:\n  a: 'attribute: region'", '2: columns.a: "attribute: region" is not'),
    ("columns:\n  a: {form: /b}", "2: columns.a.form: unknown key; did you mean from?"),
    ("routes:\n- when: {type: a}\n  drop: true", '2: routes.when.type: "type" is not a JSON'),
    ("payloadFormat: raw\nrecordsAt: /a", "2: recordsAt: has no effect with payloadFormat: raw"),
    ("clickHousePasswordFile: ${CREDENTIALS_DIRECTORY}/p", "CREDENTIALS_DIRECTORY=/etc/pubhouse"),
])
def test_a_slip_in_the_file_is_explained(cli, tmp_path, lines, complaint):
    (tmp_path / "s.yaml").write_text(lines)
    needs_secret = "CREDENTIALS_DIRECTORY" in lines
    process = cli.call("convert", *["--structure=a UInt8"] * (not needs_secret), "-c", "s.yaml")
    assert process.status == 2
    assert complaint in process.stderr and SECRET not in process.stderr


@pytest.mark.parametrize("lines", [
    "metricsListen: no",
    "clickHousePassword: a long\n  one with x=1 and windowSeconds in it",
    "clickHousePassword: 'a windowSeconds=5'",
])
def test_what_only_looks_like_a_slip_is_taken(cli, tmp_path, lines):
    (tmp_path / "s.yaml").write_text(lines)
    problems = cli.call("run", "-c", "s.yaml").stderr.splitlines()
    assert problems and all(": is required" in line for line in problems)


def test_a_switch_takes_its_value_as_the_next_argument_too(pubhouse, broker, clickhouse, proxy):
    clickhouse.create_table("id UInt64")
    pubhouse.start("--insertDistributedSync", "False", "--insertDeduplicate", "--batchRowCount=1")
    broker.publish({"id": 7})
    broker.wait_acked()
    insert, = proxy.inserts()
    assert insert.params.items() >= {
        "distributed_foreground_insert": "0", "insert_deduplicate": "1"}.items()


def test_flags_alone_are_enough(pubhouse, broker, clickhouse):
    clickhouse.create_table("id UInt64")
    flags = [f"--{name}={value}" for name, value in pubhouse.settings.items()]
    pubhouse.launch("run", *flags, "--batchRowCount", 2).wait_event(msg="started")
    broker.publish_all(numbered(2))
    broker.wait_acked()
    assert clickhouse.ids() == [0, 1]


def test_a_flag_wins_over_the_file_and_may_use_the_environment(pubhouse, broker, clickhouse):
    clickhouse.create_table("id UInt64", name="other")
    pubhouse.start("--clickHouseTable=${TABLE}", "--batchRowCount=1", env={"TABLE": "other"})
    broker.publish({"id": 7})
    broker.wait_acked()
    assert clickhouse.ids("other") == [7]


SAVED_FORMS = {
    "Notepad": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "PowerShell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "tabs": lambda text: text.replace(": ", ":\t").rstrip().encode(),
    "quoted": lambda text: re.sub(r": (.+)", r': "\1"  # note', text).encode(),
    "by hand": lambda text: re.sub(r"(http://\S+)", r"\1/ ", text).replace("false", "No").encode(),
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_a_file_means_the_same_however_it_is_saved(pubhouse, broker, clickhouse, proxy, tmp_path,
                                                   form):
    clickhouse.create_table("id UInt64, `größe` UInt8")
    settings = {**pubhouse.settings, "clickHousePassword": None, "windowSeconds": 3600,
                "batchRowCount": 2, "insertDistributedSync": False,
                "columns": {"größe": "/maße/0"}, "clickHouseSettings": {"log_comment": "née"}}
    text = yaml.safe_dump(settings, allow_unicode=True).replace(" null", "")
    (tmp_path / "saved.yaml").write_bytes(SAVED_FORMS[form](text))

    pubhouse.launch("run", "-c", "saved.yaml").wait_event(msg="started")
    broker.publish_all([{"id": 1, "maße": [5]}, {"id": 2, "maße": [6]}])
    broker.wait_acked()
    assert clickhouse.rows("SELECT * FROM events ORDER BY id") == [(1, 5), (2, 6)]
    insert, = proxy.inserts()
    assert insert.params.items() >= {
        "log_comment": "née", "distributed_foreground_insert": "0"}.items()
