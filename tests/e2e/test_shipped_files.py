"""The alert rules, the dashboard and the Kubernetes file in config/."""

import json
import re
from pathlib import Path

import pytest
import yaml

from support.network import fetch
from support.prometheus import ANY_PORT, port_of, promtool, scrape

ROOT = Path(__file__).resolve().parents[2]
WITH_AND_WITHOUT_PIPELINES = pytest.mark.parametrize(
    "names", [[], ["orders", "logs"]], ids=["plain", "pipelines"])


def read(path):
    return (ROOT / path).read_text()


@pytest.fixture
def serve(pubhouse, broker, clickhouse):
    """Runs the pipelines with these names, or a file without any, and returns the port."""
    def start(names):
        clickhouse.create_table("id UInt64")
        pipelines = {name: {"inputSubscription": broker.add_subscription(name).subscription}
                     for name in names}
        process = pubhouse.start(metricsListen=ANY_PORT, pipelines=pipelines or None)
        for name in names:
            process.wait_event(msg="started", pipeline=name)
        return port_of(process)
    return start


# ---- The alerts ----

def alert_rules():
    return yaml.safe_load(read("config/alerts.yaml"))["groups"][0]["rules"]


@WITH_AND_WITHOUT_PIPELINES
def test_the_alert_rules_use_real_metrics(serve, names):
    used = {name for rule in alert_rules() for name in re.findall(r"pubhouse_\w+", rule["expr"])}
    assert used and used <= scrape(serve(names)).keys()


def test_the_alerts_fire():
    promtool("check", "rules", "--lint-fatal", ROOT / "config/alerts.yaml")
    promtool("test", "rules", ROOT / "tests/e2e/alert_cases.yaml")


def test_every_alert_about_a_pipeline_names_it_in_the_same_way():
    """alert_cases.yaml shows how one of them reads."""
    subjects = {rule["annotations"]["summary"].partition("pubhouse")[0]
                for rule in alert_rules() if "pubhouse_" in rule["expr"]}
    assert len(subjects) == 1 and "$labels.pipeline" in subjects.pop()


# ---- The dashboard ----

DASHBOARD = json.loads(read("config/dashboard.json"))
VARIABLES = {each["name"]: each for each in DASHBOARD["templating"]["list"]}
TARGETS = [target for panel in DASHBOARD["panels"] for target in panel["targets"]]


def query_of(target, pipeline=VARIABLES["pipeline"]["allValue"]):
    """As Grafana sends it."""
    return (target["expr"].replace("$__rate_interval", "5m").replace("$pipeline", pipeline)
            .replace("$instance", VARIABLES["instance"]["allValue"]))


def assert_counts(port, folder, counts):
    """How many series each query gives, once Prometheus has seen all that the port shows rise."""
    page = fetch(port, "GET", "/metrics").body.decode()
    series = [{"series": f'{name}{{instance="a",{labels}}}', "values": "1+1x5"}
              for name, labels in re.findall(r"(?m)^(\w+)(?:\{(.*)\})? \S+$", page)]
    cases = [{"expr": f"count({query}) or vector(0)", "eval_time": "5m",
              "exp_samples": [{"labels": "{}", "value": count}]} for query, count in counts.items()]
    (folder / "cases.yaml").write_text(yaml.safe_dump(
        {"tests": [{"interval": "1m", "input_series": series, "promql_expr_test": cases}]}))
    promtool("test", "rules", folder / "cases.yaml")


@WITH_AND_WITHOUT_PIPELINES
def test_every_panel_shows_data_with_the_labels_of_its_legend(serve, tmp_path, names):
    counts = {}
    for target in TARGETS:
        query, labels = query_of(target), re.findall(r"{{(\w+)}}", target.get("legendFormat", ""))
        is_split = names and "pipeline" in labels
        counts[f"count by (pipeline) ({query})"] = len(names) if is_split else 1
        grouped = re.findall(r"\w+", " ".join(re.findall(r" by \((.*?)\)", query)))
        assert not grouped or set(grouped) - {"le"} == set(labels), query
        for label in set(labels) - {"pipeline"}:
            counts[f"count(count by ({label}) ({query}) unless on ({label}) vector(0))"] = 1
    assert_counts(serve(names), tmp_path, counts)


def test_the_selector_lists_the_pipelines_and_narrows_every_panel(serve, tmp_path):
    counts = {}
    for name, count in ("instance", 1), ("pipeline", 2):
        assert VARIABLES[name]["multi"] and VARIABLES[name]["includeAll"]
        series, label = re.findall(r"label_values\((.*), (\w+)\)", VARIABLES[name]["query"])[0]
        assert label == name
        counts[f"count by ({label}) ({query_of({'expr': series})})"] = count
    for target in TARGETS:
        if "pubhouse_build_info" not in target["expr"]:
            counts[f"count by (pipeline) ({query_of(target, 'orders')})"] = 1
            counts[query_of(target, "another")] = 0
    assert_counts(serve(["orders", "logs"]), tmp_path, counts)


def test_no_two_panels_share_an_id_or_a_place():
    ids = [panel["id"] for panel in DASHBOARD["panels"]]
    cells = [(place["x"] + x, place["y"] + y)
             for place in (panel["gridPos"] for panel in DASHBOARD["panels"])
             for x in range(place["w"]) for y in range(place["h"])]
    assert len(set(ids)) == len(ids) and len(set(cells)) == len(cells)


# ---- Kubernetes ----

def objects_in(text):
    return {each["kind"]: each for each in yaml.safe_load_all(text)}


OBJECTS = objects_in(read("config/kubernetes.yaml"))
SETTINGS = OBJECTS["ConfigMap"]["data"]["pubhouse.yaml"]
POD = OBJECTS["Deployment"]["spec"]["template"]
CONTAINER = POD["spec"]["containers"][0]


def test_the_settings_in_the_kubernetes_example_are_valid(cli, tmp_path):
    (tmp_path / "pod.yaml").write_text(SETTINGS)
    assert cli.call("check", "--offline", "-c", "pod.yaml").status == 0


def test_every_way_of_scraping_leads_to_the_pods_port_under_the_alerts_job():
    labels, annotations = POD["metadata"]["labels"], POD["metadata"]["annotations"]
    (port,) = CONTAINER["ports"]
    assert yaml.safe_load(SETTINGS)["metricsListen"] == f"0.0.0.0:{port['containerPort']}"
    assert annotations["prometheus.io/scrape"] == "true"
    assert annotations["prometheus.io/port"] == str(port["containerPort"])

    optional = objects_in(re.sub(r"(?m)^#(?! \w)", "", read("config/kubernetes.yaml")))
    assert optional.keys() - OBJECTS.keys() == {"PodMonitoring", "PodMonitor"}
    google, operator = optional["PodMonitoring"], optional["PodMonitor"]
    for spec, key in (google["spec"], "endpoints"), (operator["spec"], "podMetricsEndpoints"):
        assert spec["selector"]["matchLabels"].items() <= labels.items()
        assert [endpoint["port"] for endpoint in spec[key]] == [port["name"]]
    assert {labels["job"], google["metadata"]["name"], labels[operator["spec"]["jobLabel"]]} == set(
        re.findall(r'job="(.*?)"', read("config/alerts.yaml")))


def test_a_pod_with_a_wrong_pipeline_is_not_ready_but_lives_works_and_is_scraped(pubhouse, broker,
                                                                                 clickhouse):
    clickhouse.create_table("id UInt64")
    wrong = {"inputSubscription": broker.add_subscription("wrong").subscription,
             "clickHouseTable": "misspelt"}
    process = pubhouse.start(metricsListen=ANY_PORT, pipelines={"good": {}, "wrong": wrong})
    process.wait_until(lambda: process.metrics("wrong")["stalled-seconds"])

    def get(path):
        return fetch(port_of(process), "GET", path)

    assert get(CONTAINER["readinessProbe"]["httpGet"]["path"]).status == 503
    assert get(CONTAINER["livenessProbe"]["httpGet"]["path"]).status == 200
    page = get(POD["metadata"]["annotations"]["prometheus.io/path"]).body
    promtool("check", "metrics", stdin=page)
    stalls = re.findall(rb'(?m)^pubhouse_stalled_seconds\{pipeline="(\w+)"\} (.*)', page)
    assert {name: float(value) > 0 for name, value in stalls} == {b"good": False, b"wrong": True}
    broker.publish({"id": 1})
    broker.wait_acked()
    assert clickhouse.ids() == [1]
