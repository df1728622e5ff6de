/* A value that imitates the server's phrases could at worst make this name the wrong thing. */
#include "culprits.h"

#include "codes.h"
#include "pubhouse/sql/ddl.h"
#include "reply.h"

#include <ctype.h>

#define CONSTRAINT_MARK "Constraint "
#define COLUMN_MARK " to destination column "

/* The parts of an error that begin with a name. One that it lacks is empty. */
typedef struct {
    ph_str constraint;
    ph_str call; /* with its arguments */
    ph_str column;
    ph_str view;
} clues;

static ph_str after(ph_str text, const char *at, const char *mark)
{
    size_t start = at ? (size_t)(at - text.data) + strlen(mark) : text.size;
    return (ph_str){text.data + start, text.size - start};
}

static ph_str after_last(ph_str text, const char *mark)
{
    return after(text, find_last(text, mark), mark);
}

/* A constraint is named before the values, and all else after them. */
static clues clues_in(int code, ph_str error)
{
    clues found = {.view = after_last(error, VIEW_MARK " ")};
    if (code == CODE_VIOLATED_CONSTRAINT) {
        const char *at = memmem(error.data, error.size, CONSTRAINT_MARK, strlen(CONSTRAINT_MARK));
        found.constraint = after(error, at, CONSTRAINT_MARK);
        return found;
    }
    found.column = after_last(error, COLUMN_MARK);
    found.call = after_last(error, FUNCTION_MARK " ");
    const char *result = memmem(found.call.data, found.call.size, " -> ", strlen(" -> "));
    found.call.size = result ? (size_t)(result - found.call.data) : 0;
    return found;
}

static bool is_in_word(char letter)
{
    return isalnum((uint8_t)letter) || letter == '_';
}

static void skip(ph_str *text, char letter)
{
    if (text->size && *text->data == letter)
        *text = (ph_str){text->data + 1, text->size - 1};
}

/* Takes `name`, which either side may have in backquotes, off the front of `text`. */
static bool take_name(ph_str *text, ph_str name)
{
    if (name.size > 2 && *name.data == '`')
        name = (ph_str){name.data + 1, name.size - 2};
    skip(text, '`');
    if (!name.size || text->size < name.size || memcmp(text->data, name.data, name.size) != 0)
        return false;
    *text = (ph_str){text->data + name.size, text->size - name.size};
    bool is_whole = !text->size || !is_in_word(*text->data);
    skip(text, '`');
    return is_whole;
}

static bool begins_with_name(ph_str text, ph_str name)
{
    return take_name(&text, name);
}

/* Where `text` has the word `name`, or NULL. */
static const char *find_name(ph_str text, ph_str name)
{
    for (size_t at = 0; at < text.size; at++)
        if ((at == 0 || !is_in_word(text.data[at - 1])) && text.data[at] != '`' &&
            begins_with_name((ph_str){text.data + at, text.size - at}, name))
            return text.data + at;
    return NULL;
}

/* Several definitions can have one name. */
static void add_once(ph_buf *out, const char *kind, ph_str name)
{
    ph_buf words = {0};
    ph_buf_printf(&words, ", %s ", kind);
    ph_buf_add_printable(&words, name);
    ph_str rest = after_last((ph_str){ph_buf_text(out), out->size}, ph_buf_text(&words));
    if (!strstr(ph_buf_text(out), words.data) || (rest.size && *rest.data != ','))
        ph_buf_add_str(out, ph_buf_str(&words));
    ph_buf_done(&words);
}

static void add_constraint(ph_buf *out, const clues *found, const table_definition *table)
{
    if (!found->constraint.size)
        return;
    ph_ddl_constraint each;
    for (size_t i = 0; (each = ph_ddl_check_constraint(table->create, i)).condition.size; i++)
        if (begins_with_name(found->constraint, each.name))
            add_once(out, "constraint", each.name);
}

static void add_function(ph_buf *out, const clues *found, const table_definition *table)
{
    ph_str name = {found->call.data, 0};
    while (name.size < found->call.size && is_in_word(name.data[name.size]))
        name.size++;
    const char *known = find_name(table->create, name);
    if (known)
        add_once(out, "function", (ph_str){known, name.size});
}

static void add_columns(ph_buf *out, const clues *found, const table_definition *table)
{
    if (!found->call.size && !found->column.size)
        return;
    ph_schema schema = ph_ddl_columns(table->create);
    for (size_t i = 0; i < schema.count; i++) {
        ph_str name = ph_str_of(schema.columns[i].name);
        if (begins_with_name(found->column, name) || find_name(found->call, name))
            add_once(out, "column", name);
    }
    ph_schema_done(&schema);
}

static void add_view(ph_buf *out, const clues *found, const table_definition *table)
{
    ph_str rest = found->view;
    if (!take_name(&rest, table->database))
        return;
    skip(&rest, '.');
    if (take_name(&rest, table->name))
        add_once(out, "view", table->name);
}

void add_culprits(ph_buf *out, const ph_table *table, int code, ph_str error)
{
    static void (*const adders[])(ph_buf *, const clues *, const table_definition *) = {
        add_view, add_constraint, add_function, add_columns};
    clues found = clues_in(code, error);
    for (size_t i = 0; i < PH_COUNT(adders); i++) {
        for (const catalog_entry *entry = table->catalog.entries; entry; entry = entry->next) {
            row_reader reader = {.rest = ph_buf_str(&entry->definitions)};
            table_definition definition = catalog_read_definition(&reader);
            if (!reader.ran_out)
                adders[i](out, &found, &definition);
        }
    }
}
