/* pubhouse replay: a service for the dead-letter table, and the report at its end. */
#include "commands.h"
#include "print.h"
#include "process.h"
#include "pubhouse/pipeline/dead_letter.h"
#include "pubhouse/service/sources/dead_letter_table.h"
#include "pubhouse/values/calendar.h"

#include <stdlib.h>

#define INCOMPLETE "the replay is incomplete"

/* ---- The report ---- */

static void print_deletions(const ph_replay_report *report, bool is_dry_run)
{
    print_count_if_any(report->deleted, is_dry_run ? "would be deleted" : "deleted");
    print_count_if_any(report->counts.replaced,
                       is_dry_run ? "would be replaced, by one for the records that still fail"
                                  : "replaced, by one for the records that still fail");
    print_count_if_any(report->not_found,
                       "not found to delete, since they were changed or removed meanwhile");
    print_count_if_any(report->undeleted, "not deleted, although their rows are stored");
}

static void print_counts(ph_replay_report *report, const ph_replay_options *options)
{
    ph_replay_counts *counts = &report->counts;
    if (!counts->read)
        puts("No dead letter was read.");
    print_count_if_any(counts->read, "dead letters read");
    print_count_if_any(report->job.progress.inserted,
                       options->is_dry_run ? "would be inserted" : "inserted");
    print_count_if_any(report->job.records_dropped, "dropped, as the settings say");
    print_count_if_any(report->job.duplicates_skipped + counts->duplicates,
                       "skipped as duplicates");
    print_count_if_any(counts->of_others, "left for other pipelines, unless --all is given");
    print_count_if_any(counts->unmatched, "left for another error, which --matching excludes");
    print_count_if_any(counts->view_failures,
                       "skipped as view failures, whose rows may be stored already");
    print_count_if_any(counts->failing.total, "still failing");
    if (options->deletes)
        print_deletions(report, options->is_dry_run);
    print_error_groups("Still failing, by error:", &counts->failing);
}

static void print_how_to_take_view_failures(void)
{
    char *mark = ph_mark_view_failure("");
    printf(
        "\nA materialized view lacks the rows of the view failures. Fix the view, and replay with"
        "\n    --include-view-failures --matching '%s'"
        "\nThat inserts them again, so the table may then have them twice.\n",
        mark);
    free(mark);
}

static void print_how_to_resume(const ph_replay_report *report, const ph_replay_options *options)
{
    fputs("\nThe replay is incomplete. To go on, run the same command again", stdout);
    if (options->is_dry_run || !report->counts.read) {
        puts(".");
        return;
    }
    if (options->deletes)
        puts(".\nThe rows of a dead letter that was stored and not yet deleted");
    else
        printf(" with --since %s\nThe rows that were already stored for dead letters from that time"
               " on\n",
               ph_format_time(report->done_until).text);
    puts("then repeat, unless deduplicateMessages finds them.");
}

/* Returns the exit status. */
static int print_report(ph_replay_report *report, const ph_replay_options *options)
{
    const ph_replay_counts *counts = &report->counts;
    bool is_incomplete = ph_job_has_problem(&report->job) || report->job.was_stopped;
    print_counts(report, options);
    if (counts->view_failures)
        print_how_to_take_view_failures();
    if (is_incomplete) {
        print_how_to_resume(report, options);
        log_early_end(INCOMPLETE, &report->job);
    }
    bool has_left_any = counts->failing.total || counts->view_failures || report->not_found;
    return is_incomplete || has_left_any ? CLI_FAILURE : CLI_SUCCESS;
}

/* ---- The arguments ---- */

/* A duration such as 3h stands for that long ago. */
static bool parse_time_ago(const char *text, ph_ms *time)
{
    ph_buf seconds = {0};
    bool is_duration = ph_parse_duration(ph_str_of(text), &seconds) == PH_TIME_OK;
    double ago = is_duration ? strtod(ph_buf_text(&seconds), NULL) * PH_SECOND : -1;
    ph_buf_done(&seconds);
    if (ago < 0)
        return false;
    ph_ms now = ph_wall_now();
    *time = now - (ph_ms)PH_MIN(ago, (double)now);
    return true;
}

static bool read_bound(const char *option, const char *text, ph_ms *time)
{
    ph_error error;
    if (!text || ph_parse_time(text, time, &error) || parse_time_ago(text, time))
        return true;
    fprintf(stderr, "%s: %s, nor a time ago, such as 90m, 3h or 2d\n", option, error.text);
    return false;
}

static bool read_options(const struct call *call, ph_replay_options *options)
{
    *options = call->replay;
    options->attributes = call->attributes;
    options->show_statement = print_statement;
    options->since = INT64_MIN;
    options->until = PH_NEVER;
    if (!read_bound("--since", call->since, &options->since) ||
        !read_bound("--until", call->until, &options->until))
        return false;
    if (!call->config->clickhouse_dead_letter_table)
        fputs("clickHouseDeadLetterTable: is required, since replay reads that table\n", stderr);
    else if (options->since >= options->until)
        fputs("--since: must be earlier than --until\n", stderr);
    else
        return true;
    return false;
}

/* ---- The command ---- */

int replay_command(const struct call *call)
{
    ph_replay_options options;
    if (!read_options(call, &options))
        return CLI_MISUSE;

    ph_replay_report report = {0};
    ph_message_source *source = ph_dead_letter_source_new(&options, &report);
    bool has_begun = process_run_job(call->config, source, &report.job, INCOMPLETE);
    int status = has_begun ? print_report(&report, &options) : CLI_FAILURE;
    ph_error_groups_done(&report.counts.failing);
    return status;
}
