"""Several pipelines in one process, each with a subscription and a table of its name."""

import json
from typing import Any

from .broker import Broker
from .clickhouse import ClickHouse
from .network import Reply, fetch, reserve_port
from .pubhouse import Process, Pubhouse


class Pipelines:
    def __init__(self, pubhouse: Pubhouse, broker: Broker, clickhouse: ClickHouse) -> None:
        self._pubhouse, self._broker, self._clickhouse = pubhouse, broker, clickhouse
        self.port = reserve_port()
        self.settings: dict[str, dict[str, Any]] = {}  # from the next start or reload on
        pubhouse.settings.update(
            pipelines=self.settings, inputSubscription=None, clickHouseTable=None,
            windowSeconds=None, batchRowCount=1, metricsListen=f"127.0.0.1:{self.port}")

    def add(self, name: str, **settings: Any) -> Broker:
        """Returns its subscription."""
        subscription = self._broker.add_subscription(name)
        self._clickhouse.create_table("id UInt64", name)
        self.settings[name] = {
            "inputSubscription": subscription.subscription, "clickHouseTable": name, **settings}
        return subscription

    def start(self, *names: str, **settings: Any) -> Process:
        """`pubhouse run`, once these are up; by default, all."""
        process = self._pubhouse.spawn("run", **settings)
        for name in names or self.settings:
            process.wait_event(msg="started", pipeline=name)
        return process

    def get(self, path: str) -> Reply:
        return fetch(self.port, "GET", path)

    def status(self) -> dict[str, dict[str, Any]]:
        return {each["name"]: each for each in json.loads(self.get("/status").body)["pipelines"]}

    def states(self) -> dict[str, str]:
        return {name: status["state"] for name, status in self.status().items()}
