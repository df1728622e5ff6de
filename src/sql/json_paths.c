/* The parameters of JSON: JSON(max_dynamic_paths = 8, a.b UInt8, SKIP c, SKIP REGEXP 'd.*'). Only
 * the typed paths, the skipped ones and max_dynamic_types matter here. */
#include "type_syntax.h"

#include <stdlib.h>

static bool skip_parameter(ph_sql_text *text)
{
    while (ph_sql_peek(text) != ',' && ph_sql_peek(text) != ')')
        if (!ph_sql_skip(text))
            return false;
    return true;
}

/* The caller frees it. NULL on failure. */
static char *read_path(ph_sql_text *text)
{
    ph_buf path = {0};
    do {
        char *name = ph_sql_read_name(text);
        if (!name) {
            ph_buf_done(&path);
            return NULL;
        }
        ph_buf_printf(&path, "%s%s", path.size ? "." : "", name);
        free(name);
    } while (ph_sql_take(text, '.'));
    return ph_buf_text(&path);
}

static ph_type *new_skipped_type(void)
{
    ph_type *type = PH_NEW(ph_type);
    type->kind = PH_TYPE_OPAQUE;
    type->name = ph_strdup("SKIP");
    return type;
}

static bool read_dynamic_types(ph_sql_text *text, ph_type *json)
{
    long count;
    if (!ph_sql_read_integer(text, "a number of types", 0, UINT8_MAX, &count))
        return false;
    json->dynamic_types = (unsigned)count;
    return true;
}

static bool read_parameter(ph_sql_text *text, ph_type *json)
{
    bool is_skipped = ph_sql_take_words(text, "SKIP");
    if (is_skipped && ph_sql_take_words(text, "REGEXP"))
        return skip_parameter(text);
    char *path = read_path(text);
    if (!path)
        return false;
    if (ph_sql_take(text, '=')) {
        bool is_about_types = strcmp(path, "max_dynamic_types") == 0;
        free(path);
        return is_about_types ? read_dynamic_types(text, json) : skip_parameter(text);
    }
    ph_type *type = is_skipped ? new_skipped_type() : ph_type_read(text);
    if (!type) {
        free(path);
        return false;
    }
    type->field = path;
    if (type->unfillable) { /* it is left to the server */
        ph_type_free(type);
        return true;
    }
    json->paths = ph_resize(json->paths, json->path_count + 1, sizeof *json->paths);
    json->paths[json->path_count++] = type;
    return true;
}

static int compare_paths(const void *left, const void *right)
{
    return strcmp((*(ph_type *const *)left)->field, (*(ph_type *const *)right)->field);
}

bool ph_read_json(ph_sql_text *text, ph_type *type)
{
    ph_sql_text inside = *text;
    if (!ph_read_verbatim(text, type))
        return false;
    if (!ph_sql_take(&inside, '('))
        return true;
    while (ph_sql_peek(&inside) != ')') {
        if (!read_parameter(&inside, type))
            return false;
        if (!ph_sql_take(&inside, ','))
            break;
    }
    if (type->path_count)
        qsort(type->paths, type->path_count, sizeof *type->paths, compare_paths);
    return ph_sql_expect(&inside, ')');
}
