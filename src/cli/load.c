/* pubhouse load: a service for files, and the report at its end. */
#include "commands.h"
#include "print.h"
#include "process.h"
#include "pubhouse/service/sources/files.h"

#define INCOMPLETE "the load is incomplete"

/* Returns the exit status. */
static int print_report(const struct call *call, const ph_load_report *report)
{
    const ph_job_report *job = &report->job;
    print_count(report->messages_read, "messages read");
    print_count(job->progress.inserted, "inserted");
    print_count_if_any(job->records_dropped, "dropped, as the settings say");
    if (call->config->deduplicate_messages)
        print_count(job->duplicates_skipped, "skipped as duplicates");
    print_count(job->progress.failed, "dead letters");
    print_count_if_any(report->unsettled, "messages not known to be stored");
    if (report->files_done == call->input_count)
        return job->progress.failed ? CLI_FAILURE : CLI_SUCCESS;
    putchar('\n');
    print_line("Incomplete: ", call->inputs[report->files_done],
               call->config->deduplicate_messages
                   ? "once the cause is removed, the same command goes on"
                   : "loading it again repeats any rows that are stored");
    if (report->files_done + 1 < call->input_count)
        puts("The inputs after it may be incomplete too.");
    log_early_end(INCOMPLETE, job);
    return CLI_FAILURE;
}

int load_command(const struct call *call)
{
    if (!call->input_count) {
        print_note("load needs a file, or - for the standard input");
        return CLI_MISUSE;
    }
    ph_load_options options = {
        .paths = call->inputs, .count = call->input_count, .input = input_settings_of(call)};
    ph_load_report report = {0};
    ph_error error;
    ph_message_source *source =
        ph_file_source_new(&options, &report, call->config->deduplicate_messages, &error);
    if (!source) {
        print_note("%s", error.text);
        return CLI_MISUSE;
    }
    print_lacking_attributes(ph_lacking_attributes(call->config, NULL, NULL, &call->attributes));
    bool has_begun = process_run_job(call->config, source, &report.job, INCOMPLETE);
    return has_begun ? print_report(call, &report) : CLI_FAILURE;
}
