"""The README's example and its path for a new user, taken from the page."""

import pytest
import yaml

from support import manual

README = manual.sections("README.md")
MESSAGE = manual.blocks(README[""], "json")[0]


def test_the_message_becomes_the_row(pubhouse, broker, clickhouse):
    manual.create_tables(clickhouse, README[""])
    broker.publish(MESSAGE)
    pubhouse.start()
    broker.wait_acked()
    assert [manual.result(clickhouse, "SELECT * FROM events")] == manual.tables(README[""])


@pytest.mark.parametrize("infers", [False, True])
def test_the_first_run(cli, broker, clickhouse, tmp_path, infers):
    """Only the addresses differ from the page. A file of queries goes to the server over HTTP."""
    text = README["Install and run"]
    settings = yaml.safe_load(manual.blocks(text, "yaml")[0])
    settings.update(inputSubscription=broker.subscription, clickHouseUrl=clickhouse.url,
                    clickHouseDatabase=clickhouse.database)
    (tmp_path / "pubhouse.yaml").write_text(yaml.safe_dump(settings))
    cli.env.update(PUBSUB_EMULATOR_HOST=broker.address, CLICKHOUSE_PASSWORD="")
    broker.publish_all([MESSAGE] * 1000)  # a full sample and a full batch, so nothing waits

    check, run, (*infer, redirection, file) = manual.commands(text, "pubhouse")
    assert (check[0], run[0], infer[0], redirection) == ("check", "run", "infer", ">")
    if infers:
        inferred = cli.call(*infer)
        assert inferred.status == 0
        assert manual.commands(text, "clickhouse-client") == [["--queries-file", file]]
        clickhouse.execute(inferred.stdout.decode())

    checked = cli.call(*check)
    assert checked.status == 0 and "19.99" in checked.output, checked.output
    assert clickhouse.column("SHOW TABLES") == ["events"] * infers and not broker.acked

    process = cli.launch(*run)
    broker.wait_acked()
    assert process.stop() == 0
    stored = clickhouse.rows("SELECT toString(id), toUnixTimestamp64Milli(at), toString(total),"
                             " count() FROM events GROUP BY ALL")
    assert stored == [("42", 1768478400250, "19.99", 1000)]

    clickhouse.execute("RENAME TABLE dead_letters TO created")
    clickhouse.execute((manual.ROOT / "config/dead-letters.sql").read_text())
    created, shipped = (clickhouse.value(f"SHOW CREATE {name}").partition("\n")[2]
                        for name in ("created", "dead_letters"))
    assert created == shipped
