"""While it has to wait, pubhouse sleeps."""

import time

from support.subscription import numbered


def test_a_full_budget_does_not_make_it_spin(pubhouse, broker, proxy, clickhouse):
    clickhouse.create_table("id UInt64, text String")
    broker.ignore_flow_control = True
    gate = proxy.hold()
    process = pubhouse.start(maxBufferedBytes="32MiB")
    broker.publish_all(numbered(400, text="t" * 100_000))
    process.wait_metric("bytes-held", 28 << 20)

    def sleeps():
        before = process.cpu_seconds()
        time.sleep(1)
        return process.cpu_seconds() - before < 0.025

    process.wait_until(sleeps, "a second of sleep", timeout=15)
    gate.open()
    broker.wait_acked()
    assert clickhouse.ids() == list(range(400))
