#include "problems.h"

enum {
    MAX_NAME_SIZE = 80
};

ph_str showable_name(const char *name)
{
    static const char *const source_prefixes[] = {"attribute:", "message:"};
    size_t size = 0;
    for (size_t i = 0; i < PH_COUNT(source_prefixes); i++)
        if (strncmp(name, source_prefixes[i], strlen(source_prefixes[i])) == 0)
            size = strlen(source_prefixes[i]);
    return ph_str_cut((ph_str){name, size + strcspn(name + size, ":= \t")}, MAX_NAME_SIZE);
}

place place_within(const place *parent, const char *name, size_t line)
{
    place at = *parent;
    at.line = line;
    if (name) {
        ph_str shown = showable_name(name);
        size_t used = strlen(at.name);
        snprintf(at.name + used, sizeof at.name - used, "%s%.*s", used ? "." : "", (int)shown.size,
                 shown.data);
    }
    return at;
}

static void add_place(ph_buf *out, const place *at)
{
    if (at->is_flag) {
        ph_buf_add_str(out, PH_STR("--"));
    } else if (at->path) {
        ph_buf_add_printable(out, ph_str_of(at->path));
        if (at->line)
            ph_buf_printf(out, ":%zu", at->line);
        ph_buf_add_str(out, *at->name ? PH_STR(": ") : PH_STR(""));
    }
    ph_buf_add_printable(out, ph_str_of(at->name));
}

bool report(const place *at, const char *format, ...)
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

void add_warning(const place *at, const char *advice)
{
    ph_buf where = {0};
    add_place(&where, at);
    ph_pairs_add(at->warnings, ph_buf_str(&where), ph_str_of(advice));
    ph_buf_done(&where);
}
