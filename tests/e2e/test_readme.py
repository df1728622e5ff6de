"""The README's example and its path for a new user, taken from the page."""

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


def test_infer_check_and_run(cli, broker, clickhouse, tmp_path):
    """Only the addresses differ from the page. A file of queries goes to the server over HTTP."""
    text = README["Install and run"]
    settings = yaml.safe_load(manual.blocks(text, "yaml")[0])
    settings.update(inputSubscription=broker.subscription, clickHouseUrl=clickhouse.url,
                    clickHouseDatabase=clickhouse.database)
    (tmp_path / "pubhouse.yaml").write_text(yaml.safe_dump(settings))
    (tmp_path / "config").symlink_to(manual.ROOT / "config")
    cli.env.update(PUBSUB_EMULATOR_HOST=broker.address, CLICKHOUSE_PASSWORD="")
    broker.publish_all([MESSAGE] * 1000)  # a full sample and a full batch, so nothing waits

    infer, check, run = manual.commands(text, "pubhouse")
    *arguments, redirection, file = infer
    assert (arguments[0], redirection, check[0], run[0]) == ("infer", ">", "check", "run")
    inferred = cli.call(*arguments)
    assert inferred.status == 0
    (tmp_path / file).write_bytes(inferred.stdout)
    for option, file in manual.commands(text, "clickhouse-client"):
        assert option == "--queries-file"
        clickhouse.execute((tmp_path / file).read_text())

    checked = cli.call(*check)
    assert checked.status == 0 and "19.99" in checked.output, checked.output
    assert clickhouse.count() == 0 and not broker.acked

    process = cli.launch(*run)
    broker.wait_acked()
    assert process.stop() == 0
    stored = clickhouse.rows("SELECT toString(id), toUnixTimestamp64Milli(at), toString(total),"
                             " count() FROM events GROUP BY ALL")
    assert stored == [("42", 1768478400250, "19.99", 1000)]
