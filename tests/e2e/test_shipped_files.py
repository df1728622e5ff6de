"""The alert rules, the dashboard and the Kubernetes file in config/."""

import json
import re
from pathlib import Path

import pytest
import yaml

from support.network import fetch
from support.prometheus import ANY_PORT, port_of, promtool, scrape

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(autouse=True)
def table(clickhouse):
    clickhouse.create_table("id UInt64")


def read(path):
    return (ROOT / path).read_text()


def test_the_alert_rules_use_real_metrics_and_fire(pubhouse):
    rules = yaml.safe_load((ROOT / "config/alerts.yaml").read_text())["groups"][0]["rules"]
    used = {name for rule in rules for name in re.findall(r"pubhouse_\w+", rule["expr"])}
    assert used <= scrape(port_of(pubhouse.start(metricsListen=ANY_PORT))).keys()
    promtool("check", "rules", "--lint-fatal", ROOT / "config/alerts.yaml")
    promtool("test", "rules", ROOT / "tests/e2e/alert_cases.yaml")


def test_the_dashboards_queries_parse_and_name_what_exists(pubhouse, tmp_path):
    dashboard = json.loads((ROOT / "config/dashboard.json").read_text())
    queries = [target["expr"].replace("$__rate_interval", "5m")
               for panel in dashboard["panels"] for target in panel["targets"]]
    rules = [{"record": f"query{number}", "expr": query} for number, query in enumerate(queries)]
    file = tmp_path / "rules.yaml"
    file.write_text(yaml.safe_dump({"groups": [{"name": "dashboard", "rules": rules}]}))
    promtool("check", "rules", file)

    page = fetch(port_of(pubhouse.start(metricsListen=ANY_PORT)), "GET", "/metrics").body.decode()
    for query in [*queries, dashboard["templating"]["list"][1]["query"]]:
        names = re.findall(r"pubhouse_\w+", query)
        labels = re.findall(r"\w+", " ".join(re.findall(r" by \((.*?)\)", query)))
        assert names, query
        for name in names:
            assert re.search(rf"^{name}[ {{]", page, re.M), name
            for series in re.findall(rf"^{name}[ {{].*", page, re.M):
                assert all(f'{label}="' in series for label in labels), query


def test_the_settings_in_the_kubernetes_example_are_valid(cli, tmp_path):
    objects = {each["kind"]: each for each in yaml.safe_load_all(read("config/kubernetes.yaml"))}
    (tmp_path / "pod.yaml").write_text(objects["ConfigMap"]["data"]["pubhouse.yaml"])
    assert cli.call("convert", "-c", "pod.yaml", "--structure=id UInt8").status == 0
