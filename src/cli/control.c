/* pubhouse status and pubhouse reload, which speak to a running process. */
#include "commands.h"
#include "print.h"
#include "process.h"
#include "pubhouse/monitor/status_query.h"

#include <limits.h>
#include <stdlib.h>

/* ---- status ---- */

static void add_row(struct grid *grid, const ph_status_row *row)
{
    char *numbers[] = {
        ph_format("%.0f", row->rate),
        ph_format("%.1f s", row->lag_seconds),
        ph_format("%.0f", row->messages_held),
        row->since_last_insert_seconds < 0
            ? ph_strdup("none")
            : ph_format("%.0f s ago", row->since_last_insert_seconds),
        ph_format("%.0f%s%s%s%s", row->dead_letters, *row->commonest_stage ? ", commonest: " : "",
                  row->commonest_stage, *row->commonest_column ? " " : "", row->commonest_column),
    };
    GRID_ADD(grid, row->name, row->state, row->server, numbers[0], numbers[1], numbers[2],
             numbers[3], numbers[4]);
    for (size_t i = 0; i < PH_COUNT(numbers); i++)
        free(numbers[i]);
}

static bool is_chosen(const struct call *call, const ph_status_row *row)
{
    return !call->settings->source.pipeline ||
           strcmp(call->settings->source.pipeline, row->name) == 0;
}

static int print_rows(const struct call *call, const ph_status_row *rows, size_t count)
{
    size_t chosen = 0, running = 0;
    struct grid grid = {.is_page = true};
    GRID_ADD(&grid, "PIPELINE", "STATE", "SERVER", "MESSAGES/S", "LAG", "HELD", "LAST INSERT",
             "DEAD LETTERS");
    for (const ph_status_row *row = rows; row < rows + count; row++) {
        if (is_chosen(call, row)) {
            add_row(&grid, row);
            chosen++;
            running += row->is_running;
        }
    }
    grid_print(&grid);
    for (const ph_status_row *row = rows; row < rows + count; row++)
        if (is_chosen(call, row) && *row->stall)
            print_line("error", row->name, row->stall);
    if (!chosen)
        print_note("the process has no such pipeline");
    return chosen && running == chosen ? CLI_SUCCESS : CLI_FAILURE;
}

static ph_ms await_answer(void *query)
{
    return ph_status_query_has_ended(query) ? PH_ENDED : PH_NEVER;
}

int status_command(const struct call *call)
{
    const char *listen = call->config->metrics_listen;
    if (!listen || ph_str_ends_with(ph_str_of(listen), PH_STR(":0"))) {
        print_note("metricsListen: status needs the address and the port at which pubhouse "
                   "listens, such as 127.0.0.1:9464");
        return CLI_MISUSE;
    }
    struct process process;
    process_init(&process);
    ph_status_query *query = ph_status_query_new(process.loop, listen);
    process_await(&process, (ph_task){.context = query, .step = await_answer});
    size_t count;
    ph_error error;
    const ph_status_row *rows = ph_status_query_rows(query, &count, &error);
    int status = rows ? print_rows(call, rows, count) : CLI_FAILURE;
    if (!rows)
        print_note("no pubhouse answers at %s (metricsListen): %s", listen, error.text);
    ph_status_query_free(query);
    process_done(&process);
    return status;
}

/* ---- reload ---- */

int reload_command(const struct call *call)
{
    char *end = NULL;
    long pid = call->input_count ? strtol(first_input(call), &end, 10) : 0;
    if (pid < 1 || pid > INT_MAX || *end) {
        print_note("reload needs the process id of a running pubhouse");
        return CLI_MISUSE;
    }
    ph_error error;
    if (ph_ask_to_reload((pid_t)pid, &error))
        return CLI_SUCCESS;
    print_note("%s", error.text);
    return CLI_FAILURE;
}
