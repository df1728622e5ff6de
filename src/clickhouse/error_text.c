#include "error_text.h"

#include "codes.h"

#include <ctype.h>

#define CONSTRAINT_MARK "Constraint "
#define COLUMN_MARK " to destination column "

enum {
    /* A longer error quotes something, and may have lost the end that says so. */
    LONGEST_PLAIN_ERROR = 16 * 1024,
    /* Of a gateway's notice, such as "no healthy upstream". */
    LONGEST_NOTICE = 256,
    LONGEST_WORD = 20,
    MOST_DIGITS = 3,
};

bool error_text_rows_hold(const ph_insert *rows, const char *phrase)
{
    for (size_t i = 0; i < rows->count; i++)
        if (ph_str_find(rows->rows[i], phrase))
            return true;
    return false;
}

/* A long text loses its middle, since the end names the code and the view. */
static void quote(ph_error *error, ph_str text)
{
    enum {
        HEAD = 400,
        TAIL = 200
    };
    const char *version = exception_find_last(text, " (version ");
    if (version)
        text = ph_str_between(text.data, version);
    while (text.size && text.data[text.size - 1] == '\n')
        text.size--;

    ph_buf line = {0};
    if (text.size > HEAD + TAIL) {
        ph_buf_add_printable(&line, ph_str_cut(text, HEAD));
        ph_buf_add_str(&line, PH_STR(" ... "));
        text = ph_str_after(text, ph_str_cut(text, text.size - TAIL).size);
    }
    ph_buf_add_printable(&line, text);
    ph_fail(error, "%s", ph_buf_text(&line));
    ph_buf_done(&line);
}

/* ---- What an exception names ----
 * A value that imitates the server's phrases could at worst make this name the wrong thing. */

/* The parts of an error that begin with a name. One that it lacks is empty. */
struct mentions {
    ph_str constraint;
    ph_str call; /* with its arguments */
    ph_str column;
    ph_str view;
};

/* `at` is where the text has the mark, or NULL. */
static ph_str after(ph_str text, const char *at, const char *mark)
{
    return ph_str_after(text, at ? (size_t)(at - text.data) + strlen(mark) : text.size);
}

static ph_str after_last(ph_str text, const char *mark)
{
    return after(text, exception_find_last(text, mark), mark);
}

/* A constraint is named before the values, and all else after them. */
static struct mentions mentions_in(int code, ph_str text)
{
    struct mentions found = {.view = after_last(text, VIEW_MARK " ")};
    if (code == CODE_VIOLATED_CONSTRAINT) {
        found.constraint = after(text, ph_str_find(text, CONSTRAINT_MARK), CONSTRAINT_MARK);
        return found;
    }
    found.column = after_last(text, COLUMN_MARK);
    found.call = after_last(text, FUNCTION_MARK " ");
    const char *result = ph_str_find(found.call, " -> ");
    found.call.size = result ? (size_t)(result - found.call.data) : 0;
    return found;
}

static bool is_in_word(char byte)
{
    return isalnum((uint8_t)byte) || byte == '_';
}

/* Takes `name`, which either side may have in backquotes, off the front of `text`. */
static bool take_name(ph_str *text, ph_str name)
{
    if (name.size > 2 && *name.data == '`')
        name = (ph_str){name.data + 1, name.size - 2};
    ph_str_take_prefix(text, PH_STR("`"));
    if (!name.size || !ph_str_take_prefix(text, name))
        return false;
    bool is_whole = !text->size || !is_in_word(*text->data);
    ph_str_take_prefix(text, PH_STR("`"));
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
            begins_with_name(ph_str_after(text, at), name))
            return text.data + at;
    return NULL;
}

/* Several definitions can have one name. */
static void add_once(ph_buf *out, const char *kind, ph_str name)
{
    ph_buf words = {0};
    ph_buf_printf(&words, ", %s ", kind);
    ph_buf_add_printable(&words, name);
    ph_str list = ph_str_of(ph_buf_text(out));
    const char *at = exception_find_last(list, ph_buf_text(&words));
    ph_str rest = after(list, at, words.data);
    if (!at || (rest.size && *rest.data != ','))
        ph_buf_add_str(out, ph_buf_str(&words));
    ph_buf_done(&words);
}

static void add_view(ph_buf *out, const struct mentions *found, const struct definition *table)
{
    ph_str rest = found->view;
    if (!take_name(&rest, table->text.database))
        return;
    ph_str_take_prefix(&rest, PH_STR("."));
    if (take_name(&rest, table->text.name))
        add_once(out, "view", table->text.name);
}

static void add_constraint(ph_buf *out, const struct mentions *found,
                           const struct definition *table)
{
    for (size_t i = 0; i < table->constraint_count; i++)
        if (begins_with_name(found->constraint, table->constraints[i].name))
            add_once(out, "constraint", table->constraints[i].name);
}

static void add_function(ph_buf *out, const struct mentions *found, const struct definition *table)
{
    ph_str name = {found->call.data, 0};
    while (name.size < found->call.size && is_in_word(name.data[name.size]))
        name.size++;
    const char *known = find_name(table->text.create, name);
    if (known)
        add_once(out, "function", (ph_str){known, name.size});
}

static void add_columns(ph_buf *out, const struct mentions *found, const struct definition *table)
{
    for (size_t i = 0; i < table->columns.count; i++) {
        ph_str name = ph_str_of(table->columns.columns[i].name);
        if (begins_with_name(found->column, name) || find_name(found->call, name))
            add_once(out, "column", name);
    }
}

/* It copies only from the definitions, never from `text`. */
static void add_mentioned_names(ph_buf *out, int code, ph_str text, const struct catalog *catalog)
{
    typedef void add_fn(ph_buf *, const struct mentions *, const struct definition *);
    static add_fn *const adders[] = {add_view, add_constraint, add_function, add_columns};
    struct mentions found = mentions_in(code, text);
    for (size_t i = 0; i < PH_COUNT(adders); i++)
        for (const struct catalog_entry *entry = catalog->entries; entry; entry = entry->next)
            if (entry->definitions)
                adders[i](out, &found, entry->definitions);
}

/* ---- An exception ---- */

/* Whether the answer to rows is about the server, the user or a definition alone. The code decides;
 * a value that imitates a phrase can only turn the answer to no. */
static bool is_free_of_values(int code, ph_str text, const ph_insert *rows)
{
    if (exception_may_quote_value(code, text) || text.size > LONGEST_PLAIN_ERROR)
        return false;
    switch (code) {
    case CODE_NO_SUCH_COLUMN:
    case CODE_UNKNOWN_IDENTIFIER:
    case CODE_UNKNOWN_TABLE:
        return true;
    case CODE_INCORRECT_DATA:
        return ph_str_find(text, HEADER_MARK) && !error_text_rows_hold(rows, HEADER_MARK);
    case CODE_STD_EXCEPTION:
        return ph_str_find(text, SYSTEM_MARK) && !error_text_rows_hold(rows, SYSTEM_MARK);
    case CODE_LOGICAL_ERROR:
    case CODE_CHILD_FAILED:
    case CODE_REMOTE_SERVER_ERROR:
    case CODE_REMOTE_SERVER_BUSY:
        return false; /* these pass on any text */
    default:
        return exception_is_transient(code, text) || code_advice(code) ||
               code_kind_of(code) == CODE_KIND_DEFINITION;
    }
}

void error_text_of_exception(ph_error *error, int code, ph_str text, const ph_insert *rows,
                             const struct catalog *catalog)
{
    quote(error, text);
    if (!rows || is_free_of_values(code, text, rows))
        return;
    ph_buf summary = {0};
    ph_buf_printf(&summary, "Code: %d", code);
    if (code_name(code))
        ph_buf_printf(&summary, " (%s)", code_name(code));
    add_mentioned_names(&summary, code, text, catalog);
    ph_summarize(error, "%s", ph_buf_text(&summary));
    ph_buf_done(&summary);
}

/* ---- A gateway's reply ---- */

/* Too short to tell anything, or neither a long number, nor encoded bytes, nor in the rows. */
static bool is_harmless_word(ph_str word, const ph_insert *rows)
{
    size_t digits = 0;
    for (size_t i = 0; i < word.size; i++)
        digits += ph_is_digit(word.data[i]);
    if (word.size > LONGEST_WORD || digits > MOST_DIGITS)
        return false;
    char phrase[LONGEST_WORD + 1] = "";
    memcpy(phrase, word.data, word.size);
    return word.size < 3 || !error_text_rows_hold(rows, phrase);
}

/* Whether a gateway's text is a few words of its own. Rows are binary, so to quote them takes other
 * characters than these. */
static bool is_notice(ph_str text, const ph_insert *rows)
{
    if (text.size > LONGEST_NOTICE)
        return false;
    for (size_t at = 0; at < text.size; at++) {
        size_t start = at;
        while (at < text.size && isalnum((uint8_t)text.data[at]))
            at++;
        if (at < text.size && (!text.data[at] || !strchr(" \r\n.,:;!-/()<>", text.data[at])))
            return false;
        if (!is_harmless_word((ph_str){text.data + start, at - start}, rows))
            return false;
    }
    return true;
}

void error_text_of_gateway(ph_error *error, ph_str text, const ph_insert *rows)
{
    quote(error, text.size ? text : PH_STR("no text"));
    if (rows && !is_notice(text, rows))
        ph_summarize(error, "its text may quote the rows, so only logValues shows it");
}
