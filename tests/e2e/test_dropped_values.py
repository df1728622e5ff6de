"""Under `onError: missing` a fault is put into words only where these are shown."""

import json

COLUMNS = {"t": {"onError": "missing"}, "v": {"onError": "missing", "as": "json"}}
HINT = 'timeFormat: [auto, "%d/%m/%Y"]'


def test_each_cause_is_logged_once_with_its_hint_and_then_counted(pubhouse, broker, clickhouse):
    clickhouse.create_table("id UInt8, t Nullable(DateTime), v Array(UInt8)")
    process = pubhouse.start(batchRowCount=6, columns=COLUMNS)
    broker.publish_all([*({"id": i, "t": "25/12/2026", "v": "[1, 300]"} for i in range(5)),
                        {"id": 5, "t": [], "v": "[1]"}])
    broker.wait_acked()
    rows = clickhouse.rows("SELECT t, v FROM events ORDER BY id")
    assert rows == [(None, [])] * 5 + [(None, [1])]
    assert process.metrics()["values-dropped"] == 11
    process.stop()
    lines = process.events(msg="value dropped")
    assert sorted((each["column"], int(each.get("repeated", 0))) for each in lines) == [
        ("t", 0), ("t", 0), ("t", 4), ("v", 0), ("v", 4)]


def convert(cli, structure, record):
    (cli.folder / "drop.yaml").write_text(json.dumps({"columns": COLUMNS}))
    return cli.call("convert", "-c", cli.folder / "drop.yaml", f"--structure={structure}",
                    stdin=json.dumps(record).encode())


def test_the_words_of_a_dropped_value_are_whole(cli):
    process = convert(cli, "t Nullable(Date), v Array(UInt8)", {"t": "25/12/2026", "v": "[1, 300]"})
    assert (process.status, process.stdout) == (0, b"\1\0")
    first, second = process.events(msg="value dropped")
    assert HINT in first["error"]
    assert "$[1] is 300" in second["error"]


def test_so_are_those_of_a_value_whose_column_cannot_be_missing(cli):
    process = convert(cli, "v Array(UInt8), t Date", {"t": "25/12/2026", "v": "[1, 300]"})
    assert (process.status, process.stdout) == (1, b"")
    assert HINT in process.stderr
