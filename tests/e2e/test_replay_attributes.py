"""A replayed message has the attributes that the settings read, or is not replayed."""

import pytest

from support.replays import add_dead_letters, counts, dead_letter

DEAD_LETTERS = "SELECT * FROM dead_letters"
MAP = "_attributes Map(String, String)"
ERROR = 'column "id" (UInt8) cannot take 300: it is outside the range 0 to 255'
ODD_TEXTS = ["", " a b ", "a=b", "%41%", "\\n\\", "x\nat attribute kind=order", "\r\t\0\x7f",
             "é\u2028\x85😀", "\"'`", "\nat message 1\nat subscription other"]
# Payloads and traces, as the first two releases stored them.
OLD_DEAD_LETTERS = {
    "first release": (
        {"id": 300},
        "at $.id\nat byte 7\nat stage convert\nat table {database}.events\nat message 1"
        "\nat subscription {subscription}"),
    "second release": (
        [{"id": 1}, {"id": 300}],
        f"at $[1].id\nat byte 19\nat stage convert\nat record 1: {ERROR}\nat failed records 1 of 2"
        "\nat table {database}.events\nat message 1\nat subscription {subscription}"),
}


def route_by(*names):
    """Orders are stored, and all else is dropped."""
    return [{"when": {f"attribute:{name}": "order" for name in names}, "table": "events"},
            {"drop": True}]


def widen(clickhouse, type="UInt16"):
    clickhouse.execute(f"ALTER TABLE events MODIFY COLUMN id {type}")


def trace_of(clickhouse):
    return clickhouse.value("SELECT stack_trace FROM dead_letters")


def assert_is_kept(pubhouse, clickhouse, name, *arguments):
    before = clickhouse.rows(DEAD_LETTERS), clickhouse.ids()
    process = pubhouse.run("replay", "--delete", *arguments)
    assert (process.status, counts(process)["still failing"]) == (1, 1)
    assert f"--attribute {name}=VALUE, or --attribute {name} if" in process.stdout.decode()
    assert (clickhouse.rows(DEAD_LETTERS), clickhouse.ids()) == before


def assert_is_replayed(pubhouse, clickhouse, ids, *arguments):
    assert pubhouse.run("replay", "--delete", *arguments).status == 0
    assert (clickhouse.ids(), clickhouse.rows(DEAD_LETTERS)) == (ids, [])


@pytest.fixture(autouse=True)
def routed(pubhouse, clickhouse):
    clickhouse.create_table("id UInt8")
    pubhouse.settings.update(routes=route_by("kind"), splitMessages=True)


@pytest.mark.parametrize("column, is_in_trace", [
    ("", True), (MAP, False), ("_attributes String", False),
    ("_attributes Map(String, UInt8)", True)])
def test_a_dead_letter_goes_by_its_route(pubhouse, broker, clickhouse, column, is_in_trace):
    clickhouse.create_dead_letter_table(column)
    broker.publish({"id": 300}, attributes={"kind": "order", "token": "secret"})
    dead_letter(pubhouse, broker)
    trace = trace_of(clickhouse)
    assert ("\nat attribute kind=order\n" in trace) == is_in_trace and "secret" not in trace
    widen(clickhouse)
    assert_is_replayed(pubhouse, clickhouse, [300], "--attribute=kind=other")


def test_any_name_and_value_come_back_exactly(pubhouse, broker, clickhouse):
    attributes = {f"{text}#": text for text in ODD_TEXTS}
    clickhouse.create_table(f"id UInt8, {MAP}")
    pubhouse.settings["routes"] = None
    broker.publish({"id": 300}, attributes=attributes)
    dead_letter(pubhouse, broker)
    lines = trace_of(clickhouse).splitlines()
    assert sum(line.startswith("at attribute ") for line in lines) == len(attributes)
    assert sum(line.startswith("at message ") for line in lines) == 1
    widen(clickhouse)
    assert_is_replayed(pubhouse, clickhouse, [300])
    assert clickhouse.value("SELECT _attributes FROM events") == attributes


def test_what_columns_and_the_codec_read_is_kept(pubhouse, broker, clickhouse):
    clickhouse.create_table("id UInt8, a String, b Nullable(String)")
    pubhouse.settings.update(routes=None, columns={"a": "attribute:a=", "b": "attribute:b"})
    broker.publish({"id": 300}, attributes={"a=": "1", "c": "3", "content-encoding": "identity"})
    dead_letter(pubhouse, broker)
    assert "content-encoding=identity" in trace_of(clickhouse)
    widen(clickhouse)
    assert_is_replayed(pubhouse, clickhouse, [300], "--attribute=b=2")
    assert clickhouse.rows("SELECT a, b FROM events") == [("1", None)]


@pytest.mark.parametrize("column", ["", MAP])
@pytest.mark.parametrize("attributes", [{}, {"other": "x"}], ids=["none", "another"])
def test_an_attribute_that_the_message_lacked_stays_missing(pubhouse, broker, clickhouse, column,
                                                            attributes):
    clickhouse.create_dead_letter_table(column)
    pubhouse.settings["routes"] = [{"when": {"attribute:kind": "noise"}, "drop": True}]
    broker.publish({"id": 300}, attributes=attributes)
    dead_letter(pubhouse, broker)
    widen(clickhouse)
    assert_is_replayed(pubhouse, clickhouse, [300], "--attribute=kind=noise")


def test_a_new_route_may_read_what_was_not_kept(pubhouse, broker, clickhouse):
    broker.publish({"id": 300}, attributes={"kind": "order", "a": "order", "b": "order"})
    dead_letter(pubhouse, broker)
    widen(clickhouse)
    pubhouse.settings["routes"] = route_by("kind", "a", "b")
    assert_is_kept(pubhouse, clickhouse, "a")
    assert_is_kept(pubhouse, clickhouse, "b", "--attribute", "a=order")
    assert_is_replayed(pubhouse, clickhouse, [300], "--attribute", "a=order", "--attribute=b=order")


@pytest.mark.parametrize("column", ["", MAP])
@pytest.mark.parametrize("release", OLD_DEAD_LETTERS)
def test_an_older_dead_letter_needs_its_attribute(pubhouse, broker, clickhouse, release, column):
    payload, trace = OLD_DEAD_LETTERS[release]
    add_dead_letters(clickhouse, [payload], ERROR, trace=trace.format(
        database=clickhouse.database, subscription=broker.subscription))
    if column:
        clickhouse.execute(f"ALTER TABLE dead_letters ADD COLUMN {column}")
    widen(clickhouse)
    assert_is_kept(pubhouse, clickhouse, "kind")
    assert_is_replayed(pubhouse, clickhouse, [300], "--attribute=kind=order")


@pytest.mark.parametrize("arguments, want", [
    (["--attribute", "kind"], "missing"), (["--attribute=kind="], "empty"),
    (["--attribute=kind=order", "--attribute=kind"], "missing")])
def test_a_name_alone_says_that_there_was_no_such_attribute(pubhouse, clickhouse, arguments, want):
    add_dead_letters(clickhouse, [{"id": 1}], ERROR)
    clickhouse.execute("ALTER TABLE events ADD COLUMN route String")
    pubhouse.settings["routes"] = [
        {"when": {"attribute:kind": value}, "table": "events",
         "columns": {"route": {"value": name}}}
        for name, value in [("missing", None), ("empty", "")]]
    assert_is_replayed(pubhouse, clickhouse, [1], *arguments)
    assert clickhouse.value("SELECT route FROM events") == want


def test_an_older_dead_letter_with_attributes_has_them_all(pubhouse, clickhouse):
    clickhouse.create_dead_letter_table(MAP)
    clickhouse.execute("""INSERT INTO dead_letters (raw_message, _attributes)
        VALUES ('{"id": 1}', {'kind': 'order'}), ('{"id": 2}', {'other': 'x'})""")
    assert_is_replayed(pubhouse, clickhouse, [1], "--attribute=kind=order")


def test_a_column_whose_attribute_is_unknown_is_warned_of(pubhouse, clickhouse):
    clickhouse.create_table("id UInt8, region Nullable(String)")
    clickhouse.create_dead_letter_table(MAP)
    pubhouse.settings.update(routes=None, columns={"region": "attribute:r"})
    add_dead_letters(clickhouse, [{"id": 1}])
    assert pubhouse.run("replay").events("lacks an attribute", attribute="r")
    assert not pubhouse.run("replay", "--attribute=r=eu").events("lacks an attribute")
    assert set(clickhouse.column("SELECT region FROM events")) == {None, "eu"}


@pytest.mark.parametrize("added_column", ["_message_id String", MAP], ids=["id", "attributes"])
def test_a_replacement_knows_what_the_old_one_knew(pubhouse, broker, clickhouse, added_column):
    pubhouse.settings["routes"] = [{"when": {"attribute:test": "yes"}, "drop": True},
                                   *route_by("kind")]
    broker.publish('{"id": 300} {"id": 70000}', attributes={"kind": "order", "a": "order"})
    dead_letter(pubhouse, broker)
    clickhouse.execute(f"ALTER TABLE dead_letters ADD COLUMN {added_column}")
    widen(clickhouse)
    assert counts(pubhouse.run("replay", "--delete"))["replaced"] == 1
    widen(clickhouse, "UInt32")
    pubhouse.settings["routes"][1:] = route_by("kind", "a")
    assert_is_kept(pubhouse, clickhouse, "a")
    assert_is_replayed(pubhouse, clickhouse, [300, 70000], "--attribute=a=order")
