#include "pubhouse/records/table_name.h"

#include <stdlib.h>

#define HOW_TO_ESCAPE "for a brace in a name, write two"

/* Takes over `text`, and leaves it empty. */
static void add_text(ph_table_name *name, ph_buf *text)
{
    size_t count = name->placeholder_count;
    PH_APPEND(name->texts, count, ph_buf_text(text));
    *text = (ph_buf){0};
}

/* `at` is the opening brace. Returns the position after the closing one, or NULL. */
static const char *read_placeholder(const char *at, ph_source *source, ph_error *error)
{
    const char *end = strpbrk(at + 1, "{}");
    if (*at != '{' || !end || *end != '}') {
        ph_fail(error, "has a %c without its partner; " HOW_TO_ESCAPE, *at);
        return NULL;
    }
    char *spelling = ph_str_copy(ph_str_between(at + 1, end));
    bool is_source = ph_source_parse(spelling, source);
    if (is_source && (source->kind == PH_SOURCE_UNKNOWN_FIELDS || source->kind == PH_SOURCE_NONE)) {
        free(source->text);
        is_source = false;
    }
    if (!is_source)
        ph_fail(error,
                "{%.80s} is not a placeholder such as {/type}, {message:/source/table} or"
                " {attribute:kind}; " HOW_TO_ESCAPE,
                spelling);
    free(spelling);
    return is_source ? end + 1 : NULL;
}

static char *pattern_of(const ph_table_name *name)
{
    ph_buf pattern = {0};
    for (size_t i = 0; i <= name->placeholder_count; i++) {
        if (i > 0)
            ph_buf_add_text(&pattern, "?*");
        ph_buf_add_as_pattern(&pattern, name->texts[i]);
    }
    return ph_buf_text(&pattern);
}

static bool check_fixed_text(const ph_table_name *name, ph_error *error)
{
    size_t size = 0;
    for (size_t i = 0; i <= name->placeholder_count; i++)
        size += strlen(name->texts[i]);
    if (size == 0)
        return ph_fail(error, "needs fixed text beside its placeholder, as in events_{/type}, so"
                              " that a message cannot choose just any table");
    return size + name->placeholder_count <= PH_MAX_TABLE_NAME ||
           ph_fail(error, "leaves no room for values in a name of %d bytes", PH_MAX_TABLE_NAME);
}

bool ph_table_name_parse(ph_table_name *name, const char *spelling, ph_error *error)
{
    *name = (ph_table_name){0};
    ph_buf text = {0};
    const char *at = spelling;
    while (at && *at) {
        bool is_brace = *at == '{' || *at == '}';
        if (!is_brace || at[1] == at[0]) {
            ph_buf_add(&text, at, 1);
            at += is_brace ? 2 : 1;
            continue;
        }
        ph_source source;
        at = read_placeholder(at, &source, error);
        if (at) {
            add_text(name, &text);
            PH_APPEND(name->placeholders, name->placeholder_count, source);
        }
    }
    add_text(name, &text);
    name->pattern = pattern_of(name);
    return at && (name->placeholder_count == 0 || check_fixed_text(name, error));
}

ph_table_name ph_table_name_of(const char *text)
{
    ph_table_name name = {0};
    ph_buf copy = {0};
    ph_buf_add_text(&copy, text);
    add_text(&name, &copy);
    name.pattern = pattern_of(&name);
    return name;
}

void ph_table_name_done(ph_table_name *name)
{
    for (size_t i = 0; name->texts && i <= name->placeholder_count; i++)
        free(name->texts[i]);
    for (size_t i = 0; i < name->placeholder_count; i++)
        free(name->placeholders[i].text);
    free((void *)name->texts);
    free(name->placeholders);
    free(name->pattern);
    *name = (ph_table_name){0};
}

char *ph_table_name_example(const ph_table_name *name)
{
    ph_buf example = {0};
    for (size_t i = 0; i <= name->placeholder_count; i++)
        ph_buf_printf(&example, "%s%s", i ? "x" : "", name->texts[i]);
    return ph_buf_text(&example);
}

const char *ph_why_table_is_reserved(const char *name, bool is_of_dead_letters, bool is_of_view)
{
    if (is_of_dead_letters)
        return "the record names the dead-letter table";
    if (is_of_view || ph_starts_with(name, ".inner"))
        return "the record names a view, or the table that a view writes to";
    return NULL;
}
