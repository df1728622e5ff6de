#include "replay_report.h"

static void print_deletions(const replay_result *result)
{
    const replay_counts *counts = result->counts;
    bool dry_run = result->call->dry_run;
    cli_print_count(counts->done_with - result->undeleted,
                    dry_run ? "would be deleted" : "deleted");
    if (counts->replaced && !result->undeleted)
        cli_print_count(counts->replaced,
                        dry_run ? "would be replaced, by one for the records that still fail"
                                : "replaced, by one for the records that still fail");
    if (result->undeleted)
        cli_print_count(result->undeleted, "not deleted, although their rows are stored");
}

static void print_counts(const replay_result *result)
{
    const cli_call *call = result->call;
    replay_counts *counts = result->counts;
    const ph_stats *stats = result->stats;
    cli_print_count(counts->read, "dead letters read");
    cli_print_count(stats->rows_inserted, call->dry_run ? "would be inserted" : "inserted");
    if (stats->records_dropped)
        cli_print_count(stats->records_dropped, "dropped, as the settings say");
    cli_print_count(stats->duplicates_skipped + counts->duplicates, "skipped as duplicates");
    cli_print_count(counts->of_others, "left for other pipelines, unless --all is given");
    if (call->matching)
        cli_print_count(counts->unmatched, "left for another error, which --matching excludes");
    cli_print_count(counts->view_failures,
                    "skipped as view failures, whose rows may be stored already");
    cli_print_count(counts->failing.total, "still failing");
    if (call->deletes)
        print_deletions(result);
    if (counts->failing.total) {
        puts("\nStill failing, by error:");
        cli_error_groups_print(&counts->failing);
    }
}

static void print_how_to_resume(const replay_result *result)
{
    const cli_call *call = result->call;
    fputs("\nThe replay is incomplete. To go on, run the same command again", stdout);
    if (call->dry_run || !result->counts->read) {
        puts(".");
        return;
    }
    if (call->deletes)
        puts(".\nThe rows of a dead letter that was stored and not yet deleted");
    else
        printf(" with --since %s\nThe rows that were already stored for dead letters from that time"
               " on\n",
               ph_format_time(result->done_until).text);
    puts("then repeat, unless deduplicateMessages finds them.");
}

static void print_how_to_take_view_failures(void)
{
    puts("\nA materialized view lacks the rows of the view failures. Fix the view, and replay with"
         "\n    --include-view-failures --matching '" PH_VIEW_FAILURE_PREFIX "'"
         "\nThat inserts them again, so the table may then have them twice.");
}

int replay_report(const replay_result *result)
{
    const replay_counts *counts = result->counts;
    bool is_incomplete = result->error || result->was_stopped;
    print_counts(result);
    if (counts->view_failures)
        print_how_to_take_view_failures();
    if (is_incomplete)
        print_how_to_resume(result);
    fflush(stdout);

    if (result->error)
        ph_alert("the replay is incomplete", PH_TEXT("error", result->error),
                 result->advice ? PH_TEXT("fix", result->advice) : PH_NO_FIELD);
    else if (result->was_stopped)
        ph_warn("the replay is incomplete", PH_TEXT("reason", "it was stopped"));
    return is_incomplete || counts->failing.total || counts->view_failures ? CLI_FAILURE
                                                                           : CLI_SUCCESS;
}
