#include "preview.h"

#include "pubhouse/service/settings.h"

#include <stdlib.h>

#define MAX_ROWS 1000 /* in a request; of more, the Pretty formats leave some out */

ph_converter *cli_preview_converter(const ph_config *config, const ph_target *target,
                                    const ph_table *table, ph_error *error)
{
    ph_record_rules rules = ph_record_rules_of(config);
    ph_table_info info = *ph_table_info_of(table);
    info.defaults = PH_DEFAULTS_OMITTED;
    return ph_target_converter(&target->mapping, &rules, &info, error);
}

void cli_preview_end_row(cli_preview *preview)
{
    if (preview->count % MAX_ROWS == 0)
        preview->ends = ph_resize(preview->ends, preview->count + MAX_ROWS, sizeof *preview->ends);
    preview->ends[preview->count++] = preview->bytes.size;
}

typedef struct {
    bool has_come;
    ph_outcome outcome;
} answer;

static void on_answer(void *context, const ph_outcome *outcome)
{
    *(answer *)context = (answer){true, *outcome};
}

static const char *format_of(const cli_preview *self)
{
    if (self->is_pretty)
        return "PrettyCompactNoEscapesMonoBlock";
    return self->has_header ? "TabSeparated" : "TabSeparatedWithNames";
}

/* Renders the rows from `*first` on, as many as one request takes, and moves `*first` past them. */
static bool render_some(cli_preview *self, cli_session *session, size_t *first, ph_buf *text,
                        ph_error *error)
{
    ph_str rows[MAX_ROWS];
    ph_preview request = {self->layout, rows, PH_MIN(self->count - *first, MAX_ROWS),
                          format_of(self), text};
    for (size_t i = 0; i < request.count; i++) {
        size_t start = *first + i ? self->ends[*first + i - 1] : 0;
        rows[i] = (ph_str){ph_buf_text(&self->bytes) + start, self->ends[*first + i] - start};
    }
    answer reply = {.outcome = {.kind = PH_TRY_LATER, .error = {.text = "stopped"}}};
    *first += ph_table_preview(self->table, &request, on_answer, &reply);
    self->has_header = true;
    if (cli_wait(session, &reply.has_come) && reply.outcome.kind == PH_DONE)
        return true;
    return ph_fail(error, "the server cannot show the rows: %s", reply.outcome.error.text);
}

bool cli_preview_render(cli_preview *preview, cli_session *session, ph_buf *text, ph_error *error)
{
    bool good = true;
    for (size_t first = 0; good && first < preview->count;)
        good = render_some(preview, session, &first, text, error);
    preview->bytes.size = preview->count = 0;
    return good;
}

void cli_preview_done(cli_preview *preview)
{
    ph_buf_done(&preview->bytes);
    free(preview->ends);
}
