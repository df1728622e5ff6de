#include "problems.h"

#include <stdio.h>

enum {
    MAX_NAME_SIZE = 80
};

ph_str place_showable_name(const char *name)
{
    static const ph_source_kind with_colon[] = {PH_SOURCE_ATTRIBUTE, PH_SOURCE_MESSAGE_POINTER};
    size_t size = 0;
    for (size_t i = 0; i < PH_COUNT(with_colon); i++)
        if (ph_starts_with(name, ph_source_prefix(with_colon[i])))
            size = strlen(ph_source_prefix(with_colon[i]));
    return ph_str_cut((ph_str){name, size + strcspn(name + size, ":= \t")}, MAX_NAME_SIZE);
}

struct place place_within(const struct place *parent, const char *name, size_t line)
{
    struct place at = *parent;
    at.line = line;
    if (name) {
        ph_str shown = place_showable_name(name);
        size_t used = strlen(at.name);
        snprintf(at.name + used, sizeof at.name - used, "%s%.*s", used ? "." : "", (int)shown.size,
                 shown.data);
    }
    return at;
}

static void add_place(ph_buf *out, const struct place *at)
{
    if (at->is_flag) {
        ph_buf_add_str(out, PH_STR("--"));
    } else if (at->path) {
        ph_buf_add_printable(out, ph_str_of(at->path));
        if (at->line)
            ph_buf_printf(out, ":%zu", at->line);
        if (*at->name)
            ph_buf_add_text(out, ": ");
    }
    ph_buf_add_printable(out, ph_str_of(at->name));
}

bool place_report(const struct place *at, const char *format, ...)
{
    ph_error problem;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem.text, sizeof problem.text, format, arguments);
    va_end(arguments);

    add_place(at->problems, at);
    ph_buf_add_str(at->problems, PH_STR(": "));
    ph_buf_add_printable(at->problems, ph_str_of(problem.text));
    ph_buf_add_byte(at->problems, '\n');
    return false;
}

void place_warn(const struct place *at, const char *advice)
{
    ph_buf where = {0};
    add_place(&where, at);
    ph_pairs_add(at->warnings, ph_buf_str(&where), ph_str_of(advice));
    ph_buf_done(&where);
}
