"""Several pipelines in one process: what they share, what they do not, and how they are shown."""

import json
import re
import subprocess

import pytest

from support.network import fetch, reserve_port
from support.proxy import answer, any_request, rows_for, server_error
from support.pubhouse import NOWHERE
from support.subscription import numbered

MIB = 1 << 20


def test_each_has_its_own_settings_on_top_of_the_file_s(pipelines, clickhouse):
    orders, logs = pipelines.add("orders"), pipelines.add("logs", unknownFields="ignore")
    pipelines.settings["logs"]["maxBufferedBytes"] = "64MiB"
    process = pipelines.start(unknownFields="deadLetter")
    for subscription in orders, logs:
        subscription.publish_all([{"id": 1}, {"id": 2, "more": 0}])
        subscription.wait_acked()
    assert (clickhouse.ids("orders"), clickhouse.ids("logs")) == ([1], [1, 2])
    assert len(clickhouse.dead_letters()) == 1
    assert process.stop() == 0
    assert process.metrics("orders").items() >= {
        "messages-acked": 2, "dead-letters-written": 1, "bytes-limit": 128 * MIB}.items()
    assert process.metrics("logs").items() >= {
        "messages-acked": 2, "dead-letters-written": 0, "bytes-limit": 64 * MIB}.items()


@pytest.mark.parametrize("form", ["text", "json"])
def test_every_line_about_a_pipeline_names_it(pipelines, proxy, form):
    subscriptions = {name: pipelines.add(name) for name in ("a", "B_2")}
    process = pipelines.start(logFormat=form, logLevel="debug", batchRowCount=None, windowSeconds=1)
    for name, subscription in subscriptions.items():
        proxy.inject(answer(503), rows_for(name), times=1)
        subscription.publish_all([{"id": 1, "extra": 1}, "broken"])
    for subscription in subscriptions.values():
        subscription.wait_acked()
    assert process.stop() == 0

    for message in "dead letter", "unknown field", "write failed; retrying", "stopping", "metrics":
        assert {event["pipeline"] for event in process.events(msg=message)} == {"a", "B_2"}
    for event in process.events():
        assert ("pipeline" in event) == (event["msg"] != "serving metrics")
        if event.get("table", "").rpartition(".")[2] in subscriptions:
            assert event["table"].endswith(event["pipeline"])
    severities = {(event["level"], event.get("severity")) for event in process.events()}
    assert {"text": ("warn", None), "json": ("warn", "WARNING")}[form] in severities


def test_every_series_about_a_pipeline_names_it(pipelines):
    orders = pipelines.add("orders")
    pipelines.add("logs")
    process = pipelines.start()
    orders.publish_all([*numbered(3), {"id": "x"}])
    process.wait_until(lambda: process.metrics("orders")["messages-acked"] == 4)
    page = pipelines.get("/metrics").body
    subprocess.run(["promtool", "check", "metrics"], input=page, check=True)
    samples = [line for line in page.decode().splitlines() if not line.startswith("#")]
    assert [line.partition("{")[0].split()[0] for line in samples if "{pipeline=" not in line] == [
        "pubhouse_log_lines_dropped_total", "pubhouse_build_info"]
    assert {'pubhouse_messages_acked_total{pipeline="orders"} 4',
            'pubhouse_messages_acked_total{pipeline="logs"} 0',
            'pubhouse_latency_seconds_bucket{pipeline="orders",le="+Inf"} 3',
            'pubhouse_dead_letters_by_cause_total{pipeline="orders",stage="convert",column="id"} 1',
            } <= set(samples)


def test_without_pipelines_nothing_names_one_but_the_status(pubhouse, clickhouse):
    clickhouse.create_table("id UInt64")
    port = reserve_port()
    process = pubhouse.start(metricsListen=f"127.0.0.1:{port}")
    assert b"pipeline=" not in fetch(port, "GET", "/metrics").body
    status = json.loads(fetch(port, "GET", "/status").body)
    assert [(each["name"], each["state"]) for each in status["pipelines"]] == [
        ("default", "running")]
    assert pubhouse.run("status", "--pipeline=default", metricsListen=f":{port}").status == 0
    assert process.stop() == 0 and not process.events("pipeline=")


# ---- One pipeline's trouble is its own ----

@pytest.mark.heavy
def test_an_outage_and_a_full_budget_delay_no_other(pipelines, proxy, clickhouse):
    stuck = pipelines.add("stuck", maxBufferedBytes="32MiB", maxRetries=0, unknownFields="ignore")
    fine = pipelines.add("fine")
    process = pipelines.start(shutdownSeconds=0)
    proxy.inject(answer(503, "down"), lambda request: request.is_insert and request.names("stuck"))
    stuck.publish_all(numbered(100, padding="x" * 500_000))
    process.wait_until(lambda: pipelines.states()["stuck"] == "stalled")
    fine.publish_all(numbered(20))
    fine.wait_acked()
    assert clickhouse.ids("fine") == list(range(20)) and stuck.unacked_count == 100

    ready = pipelines.get("/readyz")
    assert ready.status == 503 and re.fullmatch(rb"stuck: stalled for .*down.*\n", ready.body)
    proxy.heal()
    stuck.wait_acked()
    process.wait_until(lambda: pipelines.get("/readyz").status == 200)


def test_a_slow_start_delays_no_other(pipelines, proxy, clickhouse):
    slow = pipelines.add("a_slow")
    quick = pipelines.add("quick", clickHouseUrl=clickhouse.url)
    gate = proxy.hold(any_request)
    process = pipelines.start("quick")
    quick.publish({"id": 1})
    quick.wait_acked()
    assert pipelines.states() == {"a_slow": "starting", "quick": "running"}
    gate.open()
    slow.publish({"id": 2})
    slow.wait_acked()
    assert process.stop() == 0


def test_one_that_cannot_start_is_tried_again(pipelines, clickhouse):
    pipelines.add("fine")
    late = pipelines.add("late", clickHouseTable="not_yet")
    process = pipelines.start("fine")
    process.wait_event("not_yet", msg="cannot start", pipeline="late")
    ready = pipelines.get("/readyz")
    assert ready.status == 503 and re.match(rb"late: starting .*not_yet", ready.body)
    assert pipelines.states() == {"fine": "running", "late": "starting"}
    assert process.metrics("late")["stalled-seconds"] > 0  # which the alert goes by

    clickhouse.create_table("id UInt64", "not_yet")
    late.publish({"id": 1})
    late.wait_acked()
    assert pipelines.get("/readyz").status == 200
    assert len(process.events(msg="cannot start")) == 1


def test_it_exits_only_if_none_can_start(pipelines, pubhouse):
    pipelines.add("a", clickHouseTable="absent")
    pipelines.add("b", clickHouseUrl=f"http://{NOWHERE}")
    process = pubhouse.run("run")
    assert process.status == 1
    assert {event["pipeline"] for event in process.events(msg="cannot start")} == {"a", "b"}


def test_a_stop_stores_what_each_holds(pipelines, clickhouse):
    subscriptions = {name: pipelines.add(name, batchRowCount=1000) for name in "abc"}
    process = pipelines.start()
    for name, subscription in subscriptions.items():
        subscription.publish_all(numbered(5))
        process.wait_until(lambda: pipelines.status()[name]["messagesHeld"] == 5)
    assert process.stop() == 0
    assert [clickhouse.count(name) for name in subscriptions] == [5, 5, 5]
    assert [each.unacked_count for each in subscriptions.values()] == [0, 0, 0]


@pytest.mark.slow
def test_200_run_within_their_memory_and_the_usual_limit_of_descriptors(
        pipelines, pubhouse, broker, clickhouse, release_binary):
    clickhouse.create_table("id UInt64")
    subscriptions = [broker.add_subscription(f"s{number}") for number in range(200)]
    pipelines.settings.update({f"p{number}": {"inputSubscription": each.subscription}
                               for number, each in enumerate(subscriptions)})
    pubhouse.binary, pubhouse.wrapper = release_binary, ["prlimit", "--nofile=1024:"]
    process = pubhouse.start(clickHouseTable="events", pullStreams=1)
    for number, subscription in enumerate(subscriptions):
        subscription.publish({"id": number})
    for subscription in subscriptions:
        subscription.wait_acked(timeout=120)
    assert clickhouse.ids() == list(range(200))
    assert process.memory("VmHWM") < (48 + 199 * 2) * MIB


# ---- Status ----

def test_the_status_tells_how_each_is_doing_without_a_value(pipelines, pubhouse, proxy):
    fine, stuck = pipelines.add("fine"), pipelines.add("stuck", maxRetries=0)
    process = pipelines.start(logValues=True, shutdownSeconds=0)
    fine.publish_all([*numbered(4), {"id": "s3cret"}, {"id": "s3cret"}, "s3cret"])
    process.wait_until(lambda: process.metrics("fine")["messages-acked"] == 7)
    table = pubhouse.run("status")
    assert table.status == 0
    assert re.search(rf"\nfine +running +{proxy.url} .* 3, commonest: convert id\n", table.output)

    proxy.inject(server_error(99999, "Cannot take s3cret"), rows_for("stuck"))
    proxy.inject(answer(503, "down \x1b[2J"), lambda request: request.is_insert)
    stuck.publish({"id": 1})
    process.wait_until(lambda: pipelines.states()["stuck"] == "stalled")
    page = pipelines.get("/status")
    assert page.headers["content-type"] == "application/json" and b"s3cret" not in page.body
    assert json.loads(page.body)["version"] in pubhouse.call("--version").output
    status = pipelines.status()
    assert status["fine"].items() >= {
        "subscription": fine.subscription, "server": proxy.url, "rowsInserted": 4, "stall": None,
        "messagesHeld": 0, "lagSeconds": 0, "deadLetterCauses": [
            {"stage": "convert", "column": "id", "count": 2},
            {"stage": "parse", "column": None, "count": 1}]}.items()
    assert status["fine"]["lastInsert"] and status["stuck"]["lastInsert"] is None
    assert status["stuck"]["messagesHeld"] == 1 and status["stuck"]["lagSeconds"] > 0

    table = pubhouse.run("status", env={"http_proxy": f"http://{NOWHERE}"})
    assert table.status == 1 and "\x1b" not in table.output
    assert re.search(r"^error +stuck: cannot write to", table.output, re.M)
    assert pubhouse.run("status", "--pipeline=fine").status == 0
    assert pubhouse.run("status", "--pipeline=other").status == 1


def test_the_status_has_the_present_rate(pipelines):
    busy = pipelines.add("busy")
    process = pipelines.start()
    busy.publish_all(numbered(30))
    process.wait_until(lambda: pipelines.status()["busy"]["messagesPerSecond"] > 0)
    process.wait_until(lambda: pipelines.status()["busy"]["messagesPerSecond"] == 0)


def test_status_needs_only_the_address(cli):
    nobody = cli.run("status", metricsListen=NOWHERE, clickHouseUrl="${UNSET}")
    assert nobody.status == 1 and f"no pubhouse answers at {NOWHERE}" in nobody.stderr
    unset = cli.run("status", windowSeconds=1)
    assert unset.status == 2 and unset.stderr.startswith("metricsListen")


# ---- The other commands ----

def test_check_checks_all_or_the_chosen_one(pipelines, pubhouse):
    pipelines.add("bad", clickHouseTable="absent")
    pipelines.add("good")
    both = pubhouse.run("check")
    assert both.status == 1 and "fix the errors above, in bad.\n" in both.output
    assert re.search(r"Pipeline bad\n.*absent.*Pipeline good\nok ", both.output, re.S)
    one = pubhouse.run("check", "--pipeline", "good")
    assert one.status == 0 and "bad" not in one.output


def test_run_runs_the_chosen_one(pipelines, pubhouse):
    pipelines.add("a")
    pipelines.add("b")
    pubhouse.start("--pipeline=b")
    assert pipelines.states() == {"b": "running"}


@pytest.mark.parametrize("command", ["convert", "infer", "replay"])
def test_a_command_that_needs_one_lists_the_names(pipelines, pubhouse, command):
    pipelines.add("logs")
    pipelines.add("orders")
    for arguments in [], ["--pipeline=other"]:
        process = pubhouse.run(command, *arguments)
        assert process.status == 2 and process.stderr.endswith("there are logs, orders\n")
    reads_input = [] if command == "replay" else ["-"]
    assert pubhouse.run(command, "--pipeline=logs", *reads_input, stdin=b'{"id":1}').status == 0


def test_replay_takes_the_chosen_pipeline_s_dead_letters(pipelines, pubhouse, clickhouse):
    subscriptions = [pipelines.add(name) for name in "ab"]
    process = pipelines.start()
    for number, subscription in enumerate(subscriptions):
        subscription.publish({"key": number})
        subscription.wait_acked()
    assert process.stop() == 0
    assert pubhouse.run("replay", "--pipeline=b", columns={"id": "/key"}).status == 0
    assert (clickhouse.ids("a"), clickhouse.ids("b")) == ([], [1])


def test_two_on_one_subscription_get_a_warning(pipelines, pubhouse):
    pipelines.add("b", inputSubscription=pipelines.add("a").subscription)
    assert re.search(r"warning +\S+:\d+: pipelines.b: has the same subscription as the pipeline a",
                     pubhouse.run("check", "--offline").output)
    assert pipelines.start().events("same subscription", level="warn", pipeline="a")


def test_check_offline_needs_no_network_and_no_secret(cli, tmp_path):
    cli.settings.update(
        clickHouseUrl=f"https://{NOWHERE}", clickHouseDatabase="d", clickHouseUsername="${USER_}",
        clickHousePasswordFile="${CREDENTIALS_DIRECTORY}/password", clickHouseCaFile="/absent",
        credentialsFile="/absent", clickHouseTable="t", clickHouseDeadLetterTable="bad", pipelines={
            "a": {"inputSubscription": "projects/p/subscriptions/a", "clickHousePassword": "${PW}"},
            "b": {"inputSubscription": "projects/p/subscriptions/b", "payloadFormat": "avro",
                  "schemaFile": "b.avsc"}})
    schema = tmp_path / "b.avsc"
    schema.write_text('{"type": "record", "name": "B", "fields": [{"name": "a", "type": "int"}]}')
    assert cli.run("check", "--offline").status == 0
    assert cli.run("check", "--offline", windowSeconds=0).status == 2
    assert cli.run("check", "--offline", clickHousePasswordFile=None).status == 2
    assert cli.run("check", "--offline", "--sample=1").status == 2
    schema.write_text('{"type": "recrod"}')
    broken = cli.run("check", "--offline")
    assert broken.status == 1 and "recrod" in broken.output


def test_check_tries_the_metrics_port_and_serves_nothing(pipelines, pubhouse):
    pipelines.add("a")
    free = pubhouse.run("check")
    assert re.search(r"(?m)^ok +metrics: ", free.output) and "serving" not in free.output
    pipelines.start()
    assert re.search(r"(?m)^warning +metrics: cannot listen on ", pubhouse.run("check").output)


def test_a_second_settings_file_is_an_error(cli):
    process = cli.run("check", "-c", "/dev/null")
    assert process.status == 2 and "--config: is given twice" in process.stderr
