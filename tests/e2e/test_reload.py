"""HUP reads the settings again: what starts, what stops, and what is left alone."""

import signal
import subprocess

import pytest
from grpc import StatusCode

from support.broker import Refusal
from support.proxy import answer, any_request, rows_for
from support.pubhouse import NOWHERE
from support.subscription import numbered
from support.waiting import wait_until


def hold(process, pipelines, name, subscription, *bounds):
    subscription.publish_all(numbered(*bounds))
    process.wait_until(lambda: pipelines.status()[name]["messagesHeld"] == len(range(*bounds)))


def test_new_ones_start_those_gone_drain_and_changed_ones_do_both(pipelines, pubhouse, clickhouse):
    subscriptions = {name: pipelines.add(name, batchRowCount=1000)
                     for name in ("same", "gone", "changed")}
    process = pipelines.start()
    for name, subscription in subscriptions.items():
        hold(process, pipelines, name, subscription, 3)

    clickhouse.create_table("id UInt64", "other")
    new = pipelines.add("new")
    del pipelines.settings["gone"]
    pipelines.settings["changed"].update(clickHouseTable="other", batchRowCount=1)
    pipelines.settings["same"]["maxRetries"] = 5  # the default
    assert pubhouse.reload(process) == 0

    assert pipelines.states() == dict.fromkeys(["same", "changed", "new"], "running")
    assert [clickhouse.count(name) for name in subscriptions] == [0, 3, 3]
    assert [each.unacked_count for each in subscriptions.values()] == [3, 0, 0]
    assert len(subscriptions["same"].calls_of("StreamingPull")) == 4
    assert process.events(msg="settings changed", pipeline="changed",
                          settings="clickHouseTable, batchRowCount")
    for subscription in new, subscriptions["changed"]:
        subscription.publish({"id": 7})
        subscription.wait_acked()
    assert clickhouse.ids("new") == clickhouse.ids("other") == [7]
    process.wait_until(lambda: not subscriptions["gone"].streams)


def test_a_file_without_pipelines_is_read_again_too(pubhouse, broker, clickhouse):
    for table in "events", "other":
        clickhouse.create_table("id UInt64", table)
    process = pubhouse.start()
    pubhouse.write_settings(process.settings_file, clickHouseTable="other")
    process.signal(signal.SIGHUP)
    process.wait_event(msg="reloaded")
    broker.publish({"id": 1})
    broker.wait_acked()
    assert pubhouse.reload(process, pipelines={"named": {}}) == 0
    broker.publish({"id": 2})
    broker.wait_acked()
    assert (clickhouse.ids("other"), clickhouse.ids()) == ([1], [2])


def test_flags_still_win(pubhouse, broker, clickhouse):
    clickhouse.create_table("id UInt64")
    process = pubhouse.start("--clickHouseTable=events")
    assert pubhouse.reload(process, clickHouseTable="absent") == 0
    assert not process.events(msg="stopping")


def test_a_wrong_file_is_logged_with_all_its_errors_and_changes_nothing(pipelines, pubhouse):
    kept = pipelines.add("kept")
    process = pipelines.start()
    pipelines.add("new")
    pipelines.add("wrong", windowSeconds="soon", clickHouseTabel="t")
    del pipelines.settings["kept"]
    assert pubhouse.reload(process, logLevel="error") == 1
    assert len(process.events(r"yaml:\d+: pipelines\.wrong\.", level="error")) == 2
    for spoil in lambda file: file.write_text(""), lambda file: file.unlink():
        spoil(process.settings_file)
        assert pubhouse.call("reload", process.pid).status == 1
    assert process.events("No such file", level="error")

    kept.publish("broken")
    process.wait_event(msg="dead letter")
    assert pipelines.states() == {"kept": "running"}
    assert not process.events("msg=(stopping|reloaded)")


@pytest.mark.parametrize("change", [
    {"clickHouseTable": "misspelt"}, {"inputSubscription": "projects/test/subscriptions/misspelt"},
    {"clickHouseUrl": f"http://{NOWHERE}"}], ids=lambda change: next(iter(change)))
def test_the_old_settings_go_on_if_the_changed_ones_cannot_start(
        pipelines, pubhouse, clickhouse, change):
    orders = pipelines.add("orders")
    process = pipelines.start()
    pipelines.settings["orders"].update(change)
    assert pubhouse.reload(process) == 1
    assert process.events(msg="cannot start", pipeline="orders")
    assert process.events("the old ones go on", pipeline="orders")
    orders.publish({"id": 1})
    orders.wait_acked()
    assert clickhouse.ids("orders") == [1] and pipelines.get("/readyz").status == 200
    assert not process.events(msg="stopping")


def test_the_old_settings_come_back_if_the_new_ones_fail_after_their_checks(
        pipelines, pubhouse, clickhouse):
    orders = pipelines.add("orders")
    process = pipelines.start()

    def refuse_new_settings(call):
        if call.method == "StreamingPull" and call.request.stream_ack_deadline_seconds == 77:
            raise Refusal(StatusCode.PERMISSION_DENIED)
    orders.on_call = refuse_new_settings
    assert pubhouse.reload(process, ackDeadlineSeconds=77) == 1
    assert process.events(msg="stopping") and pipelines.states() == {"orders": "running"}
    orders.publish({"id": 1})
    orders.wait_acked()


def test_a_new_one_that_cannot_start_fails_the_reload_and_can_be_corrected(pipelines, pubhouse):
    pipelines.add("old")
    process = pipelines.start()
    pipelines.add("new", clickHouseTable="misspelt")
    assert pubhouse.reload(process) == 1
    assert pipelines.states() == {"old": "running", "new": "starting"}
    pipelines.settings["new"]["clickHouseTable"] = "new"
    assert pubhouse.reload(process) == 0
    assert pipelines.get("/readyz").status == 200


def test_a_later_reload_overtakes_one_that_hangs(pipelines, pubhouse, proxy, clickhouse):
    orders = pipelines.add("orders", clickHouseUrl=clickhouse.url)
    process = pipelines.start()
    gate = proxy.hold(any_request)
    pipelines.settings["orders"]["clickHouseUrl"] = proxy.url
    pubhouse.write_settings(process.settings_file)
    first = pubhouse.launch("reload", process.pid)
    process.wait_until(lambda: gate.arrived)
    orders.publish({"id": 1})
    orders.wait_acked()
    assert first.running

    pipelines.settings["orders"]["clickHouseUrl"] = clickhouse.url
    assert pubhouse.reload(process) == 0 and first.wait() == 0
    assert not process.events(msg="stopping")


def test_one_that_comes_back_while_it_drains_starts_again(pipelines, pubhouse, proxy, clickhouse):
    pipelines.add("other")
    orders = pipelines.add("orders")
    process = pipelines.start()
    gate = proxy.hold(rows_for("orders"))
    hold(process, pipelines, "orders", orders, 1)
    settings = pipelines.settings.pop("orders")
    pubhouse.write_settings(process.settings_file)
    process.signal(signal.SIGHUP)
    process.wait_until(lambda: pipelines.states()["orders"] == "stopping")
    assert pipelines.get("/readyz").status == 200

    pipelines.settings["orders"] = settings
    pubhouse.write_settings(process.settings_file, metricsIntervalSeconds=1)
    reload = pubhouse.launch("reload", process.pid)
    process.wait_event("needs a restart")
    gate.open()
    assert reload.wait() == 0
    orders.publish({"id": 1})
    orders.wait_acked()
    assert clickhouse.ids("orders") == [0, 1]


def test_a_stalled_one_is_mended_by_a_reload(pipelines, pubhouse, proxy, clickhouse):
    orders = pipelines.add("orders", maxRetries=0)
    process = pipelines.start()
    proxy.inject(answer(503), any_request)
    orders.publish_all(numbered(5))
    process.wait_until(lambda: pipelines.states() == {"orders": "stalled"})
    assert pubhouse.reload(process, clickHouseUrl=clickhouse.url, shutdownSeconds=1) == 0
    orders.wait_acked()
    assert clickhouse.ids("orders") == list(range(5))


def test_a_stop_during_a_reload_ends_both(pipelines, pubhouse, proxy, clickhouse):
    orders = pipelines.add("orders", clickHouseUrl=clickhouse.url, batchRowCount=1000)
    process = pipelines.start()
    hold(process, pipelines, "orders", orders, 3)
    gate = proxy.hold(any_request)
    del pipelines.settings["orders"]["clickHouseUrl"]
    pubhouse.write_settings(process.settings_file)
    reload = pubhouse.launch("reload", process.pid)
    process.wait_until(lambda: gate.arrived)
    assert process.stop() == 0 and reload.wait() == 1
    assert clickhouse.count("orders") == 3 and orders.unacked_count == 0


def test_the_log_follows_and_what_needs_a_restart_is_named(pipelines, pubhouse):
    pipelines.add("orders")
    process = pipelines.start()
    assert pubhouse.reload(process, logFormat="json", metricsListen="127.0.0.1:0") == 0
    assert process.events(severity="WARNING", setting="metricsListen")
    assert pipelines.states() == {"orders": "running"} and not process.events(msg="stopping")


def test_another_schema_in_the_same_file_is_a_change(pipelines, pubhouse, clickhouse, tmp_path):
    def write_schema(*names):
        fields = ", ".join(f'{{"name": "{name}", "type": "long"}}' for name in names)
        (tmp_path / "s.avsc").write_text(f'{{"type": "record", "name": "R", "fields": [{fields}]}}')
    write_schema("id", "n")
    orders = pipelines.add("orders", payloadFormat="avro", schemaFile="s.avsc")
    process = pipelines.start()
    write_schema("n", "id")
    assert pubhouse.reload(process) == 0
    orders.publish(b"\x02\x04")
    orders.wait_acked()
    assert clickhouse.ids("orders") == [2]


def test_another_schema_in_an_imported_file_is_a_change(pipelines, pubhouse, clickhouse, tmp_path):
    def write_import(fields):
        (tmp_path / "row.proto").write_text(f'syntax = "proto3"; message Row {{ {fields} }}')
    (tmp_path / "s.proto").write_text('import "row.proto"; message M { optional Row row = 1; }')
    write_import("int32 id = 1; int32 n = 2;")
    orders = pipelines.add("orders", payloadFormat="protobuf", schemaFile="s.proto",
                           recordsAt="/row")
    process = pipelines.start()
    assert pubhouse.reload(process) == 0 and not process.events(msg="stopping")
    write_import("int32 id = 2; int32 n = 1;")
    assert pubhouse.reload(process) == 0
    wait_until(lambda: len(process.events(msg="started")) == 2, "the second start")
    write_import("broken")
    assert pubhouse.reload(process) != 0
    orders.publish(b"\n\x04\x08\x01\x10\x02")
    orders.wait_acked()
    assert clickhouse.ids("orders") == [2]


def test_settings_from_a_pipe_are_read_only_once(pubhouse, clickhouse, tmp_path):
    clickhouse.create_table("id UInt64")
    pubhouse.write_settings(tmp_path / "piped.yaml")
    pubhouse.wrapper = ["bash", "-c", 'exec "$@" -c <(cat piped.yaml)', "bash"]
    process = pubhouse.launch("run")
    process.wait_event(msg="started")
    pubhouse.wrapper = []
    assert pubhouse.call("reload", process.pid).status == 0


@pytest.mark.parametrize("argument", [[], ["0"], ["12x"], ["--", "-1"],
                                      ["--pipeline=a", "2147483647"]], ids=str)
def test_reload_needs_a_process_id_alone(cli, argument):
    assert cli.call("reload", *argument).status == 2


def test_reload_leaves_another_program_alone(cli):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as other:
        assert "no pubhouse has the process id" in cli.call("reload", other.pid).stderr
    assert other.returncode == 0


@pytest.mark.slow
@pytest.mark.parametrize("build", ["sanitized", "release"])
def test_100_reloads_lose_nothing_and_leave_memory_and_descriptors_flat(
        pipelines, pubhouse, clickhouse, release_binary, build):
    if build == "release":
        pubhouse.binary = release_binary
    changing = pipelines.add("changing", batchRowCount=1000)
    pipelines.add("steady")
    pipelines.add("fleeting")
    fleeting = pipelines.settings.pop("fleeting")
    process = pipelines.start(pullStreams=1)

    def reload(number):
        changing.publish({"id": number})
        changing.wait_leased(1)
        pipelines.settings["changing"]["maxRetries"] = 6 + number
        pipelines.settings.pop(f"fleeting{number - 1}", None)
        pipelines.settings[f"fleeting{number}"] = fleeting
        assert pubhouse.reload(process, pullStreams=1) == 0
        changing.wait_acked()

    for number in range(20):
        reload(number)
    memory, descriptors = process.memory(), process.descriptors()
    for number in range(20, 120 if build == "release" else 100):
        reload(number)
    assert process.descriptors() <= descriptors + 3  # idle connections come and go
    assert build == "sanitized" or process.memory() < memory + (1 << 20)
    assert process.stop() == 0
    assert clickhouse.ids("changing") == list(range(number + 1))
    assert len(process.events(msg="started", pipeline="steady")) == 1
