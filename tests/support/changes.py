"""For tests in which pubhouse adds columns and creates tables."""

from .clickhouse import ClickHouse, quote_name
from .proxy import Request


def is_alter(request: Request) -> bool:
    return "ADD COLUMN IF NOT EXISTS" in request.sql


def is_creation(request: Request) -> bool:
    return request.sql.startswith("CREATE TABLE IF NOT EXISTS")


def types(server: ClickHouse, table: str = "events") -> dict[str, str]:
    return {row[0]: " ".join(row[1].split()) for row in server.rows(
        f"DESCRIBE {quote_name(table)}", print_pretty_type_names=0)}


def tables(server: ClickHouse) -> set[str]:
    return set(server.column("SHOW TABLES")) - {"dead_letters"}
