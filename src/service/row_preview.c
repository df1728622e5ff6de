#include "pubhouse/service/row_preview.h"

#include <stdlib.h>

#define MAX_ROWS 1000 /* in a request; of more, the Pretty formats leave some out */

struct ph_row_preview {
    ph_table *table;
    const ph_row_layout *layout;
    bool is_pretty;
    bool has_shown_names;

    ph_buf bytes;
    size_t *ends; /* of each row in `bytes` */
    size_t count;

    /* While it renders: */
    ph_buf *text;
    size_t sent_count;
    enum {
        SUCCEEDED, /* or there has been no request */
        UNDER_WAY,
        FAILED,
    } state;
    ph_error error;
};

ph_row_preview *ph_row_preview_new(ph_table *table, const ph_row_layout *layout, bool is_pretty)
{
    ph_row_preview *preview = PH_NEW(ph_row_preview);
    *preview = (ph_row_preview){.table = table, .layout = layout, .is_pretty = is_pretty};
    return preview;
}

static void forget_rows(ph_row_preview *self)
{
    free(self->ends);
    self->ends = NULL;
    self->count = self->sent_count = self->bytes.size = 0;
}

void ph_row_preview_free(ph_row_preview *preview)
{
    if (!preview)
        return;
    forget_rows(preview);
    ph_buf_done(&preview->bytes);
    free(preview);
}

void ph_row_preview_add(ph_row_preview *preview, ph_str row)
{
    ph_buf_add_str(&preview->bytes, row);
    PH_APPEND(preview->ends, preview->count, preview->bytes.size);
}

size_t ph_row_preview_count(const ph_row_preview *preview)
{
    return preview->count;
}

size_t ph_row_preview_size(const ph_row_preview *preview)
{
    return preview->bytes.size;
}

static const char *format_of(const ph_row_preview *self)
{
    if (self->is_pretty)
        return "PrettyCompactNoEscapesMonoBlock";
    return self->has_shown_names ? "TabSeparated" : "TabSeparatedWithNames";
}

static ph_str row_at(ph_row_preview *self, size_t index)
{
    size_t start = index ? self->ends[index - 1] : 0;
    return (ph_str){ph_buf_text(&self->bytes) + start, self->ends[index] - start};
}

static void on_rendered(void *context, const ph_outcome *outcome)
{
    ph_row_preview *self = context;
    self->state = outcome->kind == PH_DONE ? SUCCEEDED : FAILED;
    self->error = outcome->error;
}

/* Sends as many of the next rows as one request takes. */
static void ask(ph_row_preview *self)
{
    ph_str rows[MAX_ROWS];
    ph_preview request = {
        .layout = self->layout,
        .rows = rows,
        .count = PH_MIN(self->count - self->sent_count, MAX_ROWS),
        .format = format_of(self),
        .text = self->text,
    };
    for (size_t i = 0; i < request.count; i++)
        rows[i] = row_at(self, self->sent_count + i);
    self->state = UNDER_WAY;
    self->sent_count += ph_table_preview(self->table, &request, on_rendered, self);
    self->has_shown_names = true;
}

static ph_ms render(void *context)
{
    ph_row_preview *self = context;
    while (self->state == SUCCEEDED && self->sent_count < self->count)
        ask(self);
    if (self->state == UNDER_WAY)
        return PH_NEVER;
    forget_rows(self);
    return PH_ENDED;
}

ph_task ph_row_preview_render(ph_row_preview *preview, bool repeats_names, ph_buf *text)
{
    preview->text = text;
    preview->has_shown_names &= !repeats_names;
    return (ph_task){.context = preview, .step = render};
}

bool ph_row_preview_has_rendered(const ph_row_preview *preview, ph_error *error)
{
    if (preview->state == SUCCEEDED && preview->count == 0)
        return true;
    return ph_fail(error, "the server cannot show the rows: %s",
                   preview->state == FAILED ? preview->error.text : "stopped");
}
