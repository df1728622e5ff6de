"""For tests with several servers in clickHouseUrl."""

import contextlib
from typing import Iterable, Iterator

from .clickhouse import ClickHouse
from .proxy import Proxy
from .pubhouse import Process, Pubhouse

MOVE = "moving to another server"


@contextlib.contextmanager
def behind_proxies(cli: Pubhouse, servers: Iterable[ClickHouse]) -> Iterator[list[Proxy]]:
    """Has `cli` reach each through a proxy. With maxRetries: 0, any failure that counts stalls."""
    proxies = [Proxy(server.port) for server in servers]
    cli.settings.update(clickHouseUrl=[proxy.url for proxy in proxies], batchRowCount=100,
                        maxRetries=0)
    yield proxies
    for process in cli.processes:
        process.finish()
    for proxy in proxies:
        proxy.close()


def moves(process: Process) -> list[tuple[str, str]]:
    return [(event["from"], event["to"]) for event in process.events(MOVE)]


def assert_sent_again(first: Proxy, second: Proxy, within: float) -> None:
    """The second has got the very batch that the first had, so many seconds later."""
    tried, retried = first.inserts()[0], second.inserts()[0]
    assert tried.token and (retried.token, retried.body) == (tried.token, tried.body)
    seconds = second.seconds_to_first_insert(max(tried.time, tried.waited_until))
    assert seconds < within, f"the retry came after {seconds:.1f} s"
