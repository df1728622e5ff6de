#include "decoding.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

#define MAX_PATH_SHOWN 300
#define MAX_FIELDS_SHOWN 100

static void prepend_step(ph_buf *path, ph_str step)
{
    ph_buf longer = {0};
    ph_buf_add_str(&longer, step);
    ph_buf_add_str(&longer, ph_str_cut(ph_buf_str(path), 2 * MAX_PATH_SHOWN));
    ph_buf_done(path);
    *path = longer;
}

bool decoding_fail_in(struct decoding *self, ph_buf step, const char *wildcard)
{
    prepend_step(&self->path, ph_buf_str(&step));
    prepend_step(&self->fields, wildcard ? ph_str_of(wildcard) : ph_buf_str(&step));
    ph_buf_done(&step);
    return false;
}

bool decoding_fail_in_item(struct decoding *self, size_t index)
{
    ph_buf step = {0};
    ph_buf_printf(&step, "[%zu]", index);
    return decoding_fail_in(self, step, "[*]");
}

static const char *shorten(ph_buf *path, size_t limit)
{
    if (path->size > limit) {
        path->size = ph_str_cut(ph_buf_str(path), limit).size;
        ph_buf_add_text(path, "...");
    }
    return ph_buf_text(path);
}

bool decoding_refuse(struct decoding *self, decoding_place_fn *add_place)
{
    ph_error summary;
    ph_fail(&summary, "%s", ph_error_summary(self->error));
    add_place(self->error, shorten(&self->path, MAX_PATH_SHOWN));
    add_place(&summary, shorten(&self->fields, MAX_FIELDS_SHOWN));
    decoding_abandon(self);
    return ph_summarize(self->error, "%s", summary.text);
}

void decoding_abandon(struct decoding *self)
{
    ph_buf_done(&self->path);
    ph_buf_done(&self->fields);
}

bool decoding_is_not_finite(ph_str text)
{
    return ph_str_is(text, "NaN") || ph_str_is(text, "Infinity") || ph_str_is(text, "-Infinity");
}

bool decoding_parse_real(ph_str text, bool is_float32, ph_buf *scratch, double *real)
{
    scratch->size = 0;
    ph_buf_add_str(scratch, text);
    const char *terminated = ph_buf_text(scratch);
    errno = 0;
    *real = is_float32 ? strtof(terminated, NULL) : strtod(terminated, NULL);
    return errno != ERANGE || !isinf(*real);
}
