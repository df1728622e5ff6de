"""The README's first screen and the guide's tasks, taken from the pages. Only addresses differ."""

import re

import yaml

from support import manual
from support.network import reserve_port
from support.replays import allow_deletes, counts

FIRST_SCREEN = manual.sections("README.md")[""]
GUIDE = manual.sections("docs/guide.md")
MESSAGE = manual.blocks(FIRST_SCREEN, "json")[0]


def save_settings(cli, broker, text, **addresses):
    settings = yaml.safe_load(manual.blocks(text, "yaml")[0]) | addresses
    (cli.folder / "pubhouse.yaml").write_text(yaml.safe_dump(settings))
    cli.env["PUBSUB_EMULATOR_HOST"] = broker.address
    return settings


def test_one_command_leads_from_a_message_to_its_row(cli, broker, clickhouse):
    run, = manual.commands(FIRST_SCREEN, "pubhouse")
    broker.subscription = manual.option(run, "inputSubscription")
    cli.env["PUBSUB_EMULATOR_HOST"] = broker.address
    broker.publish(MESSAGE)
    cli.launch(*run, "-c", manual.ROOT / "config/pubhouse.yaml",  # as the package installs it
               f"--clickHouseUrl={clickhouse.url}", f"--clickHouseDatabase={clickhouse.database}")
    broker.wait_acked()
    stored = manual.result(clickhouse, "SELECT id, at, total FROM events")
    assert [stored] == manual.tables(FIRST_SCREEN)


def test_a_table_of_your_own(cli, broker, clickhouse):
    text = GUIDE["Fill a table of your own"]
    save_settings(cli, broker, text, inputSubscription=broker.subscription,
                  clickHouseUrl=clickhouse.url, clickHouseDatabase=clickhouse.database)
    broker.publish_all([MESSAGE] * 1000)  # a full sample and a full batch, so nothing waits

    (*infer, redirection, file), check, run = manual.commands(text, "pubhouse")
    assert (infer[0], redirection, check[0], run[0]) == ("infer", ">", "check", "run")
    inferred = cli.call(*infer)
    assert inferred.status == 0
    assert manual.commands(text, "clickhouse-client") == [["--queries-file", file]]
    clickhouse.execute(inferred.stdout.decode())

    cli.env["CLICKHOUSE_PASSWORD"] = ""
    checked = cli.call(*check)
    assert checked.status == 0 and "19.99" in checked.output, checked.output
    assert clickhouse.column("SHOW TABLES") == ["events"] and not broker.acked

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


def test_two_pipelines_with_failover_and_growing_tables(cli, broker, replicas):
    first, second = replicas.servers
    text = GUIDE["Run two pipelines, with failover and growing tables"]
    text = text.replace("CLUSTER main", "CLUSTER pair").replace("analytics", first.database)
    text = text.replace("my-project", "test")
    for server in replicas.servers:
        server.execute("DROP TABLE dead_letters SYNC")
        server.add_user("pubhouse", "secret", re.findall(r"GRANT ON CLUSTER pair (.*) TO ", text))
    first.execute(re.findall(r"(?ms)^CREATE TABLE .*?;$", text)[0])
    settings = save_settings(cli, broker, text, clickHouseUrl=[first.url, second.url],
                             insertQuorum=None, metricsListen=f"127.0.0.1:{reserve_port()}")
    cli.env["CLICKHOUSE_PASSWORD"] = "secret"
    sources = {name: broker.add_subscription(name) for name in settings["pipelines"]}

    def store(*messages):
        for source in sources.values():
            source.publish_all(messages)
        for source in sources.values():
            source.wait_acked()

    check, run, status = manual.commands(text, "pubhouse")
    checked = cli.call(*check)
    assert checked.status == 0, checked.output
    cli.launch(*run)
    store({"id": 1})
    assert cli.call(*status).status == 0
    assert [replicas.ids(name) for name in sources] == [[1], [1]]
    first.kill()
    store({"id": 2, "coupon": "WINTER"}, {"id": "three"})
    for name in sources:
        assert second.rows(f"SELECT id, coupon FROM {name} ORDER BY id") == [
            (1, None), (2, "WINTER")]

    allow_deletes(second)
    second.execute("ALTER TABLE orders MODIFY COLUMN id Nullable(String) SETTINGS alter_sync = 1")
    replay = manual.commands(GUIDE["Store what has failed"], "pubhouse")[-1]
    assert counts(cli.call(*replay, "--pipeline=orders"))["deleted"] == 1


def test_what_has_failed_is_found_and_stored(pubhouse, broker, clickhouse):
    text = GUIDE["Store what has failed"]
    clickhouse.create_table("id UInt8")
    broker.publish_all([{"id": 300}, {"id": 400}])
    pubhouse.start()
    broker.wait_acked()
    assert [row[0] for row in clickhouse.rows(manual.blocks(text, "sql")[0])] == [2]
    clickhouse.execute("ALTER TABLE events MODIFY COLUMN id UInt16")
    pubhouse.write_settings(pubhouse.folder / "pubhouse.yaml")
    assert [pubhouse.call(*call).status for call in manual.commands(text, "pubhouse")] == [0, 0]
    assert (clickhouse.ids(), clickhouse.count("dead_letters")) == ([300, 400], 0)


def test_the_proof_lists_just_the_message_that_has_not_arrived(pubhouse, broker, clickhouse):
    query = manual.blocks(GUIDE["Prove that every message arrived"], "sql")[0]
    clickhouse.create_table("id UInt8, _message_id String")
    clickhouse.execute("ALTER TABLE dead_letters ADD COLUMN _message_id String")
    clickhouse.create_table("id String", "published")
    ids = [message.id for message in broker.publish_all([{"id": 1}, {"id": 300}])]
    process = pubhouse.start()
    broker.wait_acked()
    assert process.stop() == 0
    ids.append(broker.publish({"id": 2}).id)
    clickhouse.execute("INSERT INTO published FORMAT TSV", "\n".join(ids).encode())
    assert clickhouse.column(query) == ids[2:]


def test_personal_data_is_not_stored(pubhouse, broker, clickhouse):
    manual.create_tables(clickhouse, GUIDE["Keep personal data out"])
    broker.publish_all([{"email": "someone@example.com"}, {"email": "someone"}])
    process = pubhouse.start(clickHouseTable="signups", unknownFields="addColumn", logLevel="debug")
    broker.wait_acked()
    assert sorted(clickhouse.rows("SELECT * EXCEPT _publish_time FROM signups")) == [
        ("",), ("example.com",)]
    assert "someone" not in process.output
    assert "TTL failed_at" in clickhouse.value("SHOW CREATE dead_letters")
