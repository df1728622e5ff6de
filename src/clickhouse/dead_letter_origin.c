/* Tells whose a stored dead letter is, by the lines "at subscription S" and "at table DB.T" of its
 * stack trace. Names are there as printable text, so none can add a line. */
#include "pubhouse/clickhouse.h"

typedef enum {
    NONE_NAMED,
    OTHERS_NAMED,
    OURS_NAMED,
} naming;

static ph_str take_line(ph_str *text)
{
    const char *end = memchr(text->data, '\n', text->size);
    ph_str line = {text->data, end ? (size_t)(end - text->data) : text->size};
    size_t taken = line.size + (end != NULL);
    *text = (ph_str){text->data + taken, text->size - taken};
    while (line.size && (*line.data == ' ' || *line.data == '\t'))
        line = (ph_str){line.data + 1, line.size - 1};
    return line;
}

/* Looks for the line that is `label` and then the name, which has a dot if it has a `scope`. */
static naming find_name(ph_str trace, ph_str label, const char *scope, const char *name)
{
    ph_buf ours = {0};
    ph_buf_add_str(&ours, label);
    if (scope) {
        ph_buf_add_printable(&ours, ph_str_of(scope));
        ph_buf_add_byte(&ours, '.');
    }
    ph_buf_add_printable(&ours, ph_str_of(name));

    naming found = NONE_NAMED;
    while (trace.size && found != OURS_NAMED) {
        ph_str line = take_line(&trace);
        if (line.size > label.size && memcmp(line.data, label.data, label.size) == 0)
            found = ph_str_equal(line, ph_buf_str(&ours)) ? OURS_NAMED : OTHERS_NAMED;
    }
    ph_buf_done(&ours);
    return found;
}

bool ph_is_own_dead_letter(ph_str stack_trace, const char *subscription,
                           const ph_table_settings *table)
{
    if (subscription &&
        find_name(stack_trace, PH_STR("at subscription "), NULL, subscription) == OTHERS_NAMED)
        return false;
    return find_name(stack_trace, PH_STR("at table "), table->database, table->name) !=
           OTHERS_NAMED;
}
