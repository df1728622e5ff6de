"""Runs the end-to-end tests that depend on ClickHouse's behaviour on other versions of it."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from support.clickhouse import ClickHouse
from support.clickhouse_builds import BUILDS, Build

TESTS = Path(__file__).resolve().parent
CANNOT_FETCH = 77

FULL = [f"test_{name}.py" for name in (
    "types", "columns", "defaults", "inserts", "schema_changes", "rejected_rows", "blame",
    "constraints", "server_limits", "views", "tokens", "deduplication", "shards", "replicas",
    "check", "replay", "replay_attributes", "replay_delete", "replay_outages", "replay_records",
    "replay_sizes", "replica_down", "publish_times", "second_look",
    "view_failures", "balancers", "replica_failover", "new_columns", "new_tables", "chosen_names",
    "changing_records", "changes_in_trouble", "replica_changes", "guide")]
SHORT = [
    "test_types.py::test_every_type_and_its_zero_are_read_back",
    "test_types.py::test_every_type_name_of_the_server_means_what_it_does_there",
    "test_defaults.py::test_ten_optional_columns_make_one_insert[current-analyzer]",
    "test_defaults.py::test_an_alter_that_overtakes_an_insert[False-float]",
    "test_defaults.py::test_a_lost_reply_repeats_nothing_and_bad_rows_are_found[plain]",
    "test_defaults.py::test_a_changed_type_is_never_misread[current]",
    "test_blame.py::test_a_view_that_an_alter_has_broken_is_an_outage",
    "test_second_look.py::test_a_view_that_is_made_anew_gets_every_row[after it-2-Null]",
    "test_view_failures.py::test_a_trial_computes_what_the_tables_would",
    "test_view_failures.py::test_a_view_that_makes_many_blocks_loses_no_row",
    "test_deduplication.py::test_a_publish_time_may_be_of_low_cardinality",
    "test_replay.py::test_after_an_alter_the_letters_that_fit_are_inserted",
    "test_replay.py::test_metadata_survives_and_a_second_replay_adds_nothing[Map(String, String)]",
    "test_replay_delete.py::test_only_what_is_stored_is_deleted[all]",
    "test_replay_delete.py::test_a_dead_letter_and_its_replacement_repeat_no_row",
    "test_new_columns.py::test_the_records_of_a_batch_choose_the_types_together",
    "test_chosen_names.py::test_no_name_of_a_field_does_harm[0-defaults]",
    "test_changing_records.py::test_avro_whose_revisions_add_fields[0]",
    "test_changes_in_trouble.py::test_the_manuals_grants_are_enough[standard]",
    "test_changes_in_trouble.py::test_a_missing_grant_ends_the_start[new_{/type}-ALTER ADD COLUMN]",
    "test_replica_changes.py::test_two_instances_alter_two_replicas_at_once",
    "test_replica_changes.py::test_the_other_replica_takes_over_a_new_table[CREATE]",
    "test_guide.py::test_two_pipelines_with_failover_and_growing_tables",
    "test_replicas.py::test_a_lookup_waits_for_a_lagging_replica",
    "test_replica_failover.py::test_the_other_replica_takes_over[deduplicateMessages-killed]",
    "test_replica_failover.py::test_the_other_replica_takes_over[view-reply_lost]",
    "test_replica_failover.py::test_equal_text_with_other_macros_is_refused",
]


def reported_version() -> str:
    with tempfile.TemporaryDirectory() as folder:
        server = ClickHouse(Path(folder))
        try:
            server.start()
            return server.value("SELECT version()")
        finally:
            server.kill()


def run(build: Build, tests: list[str], options: list[str]) -> tuple[bool, str]:
    """Whether they pass, and on what."""
    os.environ["CLICKHOUSE_VERSION"] = build.version
    version = reported_version()
    assert version.startswith(build.version + "."), f"{build.package} is ClickHouse {version}"
    subject = f"ClickHouse {version} ({'server' if build.has_server else 'engine only'})"
    print(f"\n{subject}, from {build.package}", flush=True)
    pytest = subprocess.run([sys.executable, "-m", "pytest", "--quiet", "--numprocesses=2",
                             "-c", "../pytest.ini", *tests, *options], cwd=TESTS / "e2e")
    return pytest.returncode == 0, subject


def main() -> int:
    parser = argparse.ArgumentParser("./dev versions", description=__doc__, epilog=(
        f"The exit code is {CANNOT_FETCH} if a build cannot be fetched from PyPI."))
    parser.add_argument("versions", nargs="*", metavar="VERSION",
                        help=f"any of {', '.join(BUILDS)}; by default all")
    parser.add_argument("--short", action="store_true", help="only a few tests of each kind")
    parser.add_argument("-k", metavar="WORDS", default="", help="only what pytest -k picks")
    arguments = parser.parse_args()
    if unknown := set(arguments.versions) - set(BUILDS):
        parser.error(f"there is no build of {', '.join(unknown)}; there are {', '.join(BUILDS)}")

    builds = [BUILDS[version] for version in arguments.versions or BUILDS]
    for build in builds:
        if not build.install():
            print(f"Cannot fetch {build.package} from PyPI", file=sys.stderr)
            return CANNOT_FETCH
    results = [run(build, SHORT if arguments.short else FULL, ["-k", arguments.k])
               for build in builds]
    for passed, subject in results:
        print("passed" if passed else "FAILED", "on", subject)
    return 0 if all(passed for passed, _ in results) else 1


if __name__ == "__main__":
    sys.exit(main())
