#include "json_column.h"

#include "cures.h"
#include "json_print.h"
#include "text.h"
#include "typed.h"

/* The typed paths that begin with the names that lead to some value. They are sorted, so they are
 * neighbours. */
typedef struct {
    const ph_encoder *first;
    size_t count;
    size_t matched; /* bytes of each path */
} path_range;

/* The index of the first path that goes on with something after `text`, or with `or_equal`, not
 * before it. */
static size_t search(path_range paths, ph_str text, bool or_equal)
{
    size_t low = 0;
    for (size_t high = paths.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        const char *rest = paths.first[middle].type->field + paths.matched;
        size_t size = strnlen(rest, text.size);
        int order = memcmp(rest, text.data, size);
        if (order < 0 || (order == 0 && (size < text.size || !or_equal)))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static path_range narrowed(path_range paths, ph_str text)
{
    if (!paths.count)
        return paths;
    size_t first = search(paths, text, true);
    return (path_range){paths.first + first, search(paths, text, false) - first,
                        paths.matched + text.size};
}

/* The encoder of the path that ends here, or NULL. */
static const ph_encoder *exact_path(path_range paths)
{
    return paths.count && !paths.first->type->field[paths.matched] ? paths.first : NULL;
}

/* ---- Writing ---- */

static const char *add_value(ph_writer *writer, const ph_type *type, const char *at,
                             path_range paths);

static void add_string(ph_buf *out, ph_json_value string)
{
    ph_buf_add(out, string.start, string.size);
    if (string.needs_normalizing)
        ph_json_replace_half_surrogates(out->data + out->size - string.size, string.size);
}

/* The server reads a number as a 64-bit integer or float. A decimal that needs more is quoted. */
static bool survives_as_number(ph_token decimal)
{
    ph_str text = decimal.payload;
    if (memchr(text.data, '.', text.size) || memchr(text.data, 'e', text.size))
        return ph_decimal_fits_float(decimal, sizeof(double));
    return ph_size_of_decimal(decimal).before_point < PH_UINT64_DIGITS;
}

static const char *add_scalar(ph_writer *writer, const ph_type *type, ph_json_value value)
{
    if (!ph_json_is_finite(value))
        return ph_refuse(writer, type, value.start, "JSON cannot hold NaN or an infinity");
    if (ph_is_token(value.start)) {
        ph_token token = ph_token_at(value.start);
        if (token.tag == PH_TOKEN_DECIMAL && !survives_as_number(token))
            token.tag = PH_TOKEN_TEXT;
        ph_token_add_json(token, &writer->out);
    } else {
        add_string(&writer->out, value);
    }
    return ph_json_end(value);
}

static const char *add_typed(ph_writer *writer, const ph_encoder *path, ph_json_value value)
{
    ph_buf *out = &writer->out;
    if (ph_counts_as_missing(writer->json, path, value)) {
        ph_buf_add_str(out, PH_STR("null"));
        return ph_json_end(value);
    }
    size_t start = out->size;
    ph_padding padding = writer->padding;
    writer->padding = PH_PADDING_WRITTEN; /* the bytes are about to be read */
    const char *end = path->write(writer, path, value);
    writer->padding = padding;
    if (!end)
        return NULL;

    writer->decoded.size = 0;
    if (!ph_print_as_json(path, (ph_str){out->data + start, out->size - start}, &writer->decoded))
        return ph_refuse(writer, path->type, value.start,
                         "JSON cannot hold bytes that are not UTF-8");
    out->size = start;
    ph_buf_add_str(out, ph_buf_str(&writer->decoded));
    return end;
}

static const char *add_member(ph_writer *writer, const ph_type *type, const char *at,
                              path_range paths)
{
    ph_json_value name = ph_json_name(writer->json, &at);
    add_string(&writer->out, name);
    ph_buf_add_byte(&writer->out, ':');
    if (!paths.count)
        return add_value(writer, type, at, paths);

    paths = narrowed(paths, ph_json_text(writer->json, name));
    const ph_encoder *path = exact_path(paths);
    path_range inner = narrowed(paths, PH_STR("."));
    if (path && !(*at == '{' && inner.count))
        return add_typed(writer, path, ph_json_peek(writer->json, at));
    return add_value(writer, type, at, inner);
}

static const char *add_value(ph_writer *writer, const ph_type *type, const char *at,
                             path_range paths)
{
    ph_json *json = writer->json;
    ph_json_value value = ph_json_peek(json, at);
    if (value.kind < PH_JSON_ARRAY)
        return add_scalar(writer, type, value);

    ph_buf_add(&writer->out, at, 1);
    const char *first = ph_json_first(json, value);
    for (at = first; *at != ']' && *at != '}'; at = ph_json_next(json, at)) {
        ph_buf_add(&writer->out, ",", at != first);
        at = value.kind == PH_JSON_OBJECT ? add_member(writer, type, at, paths)
                                          : add_value(writer, type, at, (path_range){0});
        if (!at || !ph_has_room(writer, 0))
            return NULL;
    }
    ph_buf_add(&writer->out, at, 1);
    return at + 1;
}

const char *ph_write_as_json(ph_writer *writer, const ph_encoder *self, ph_json_value value)
{
    size_t offset = writer->out.size;
    ph_buf_add_byte(&writer->out, 0);
    const char *end = add_value(writer, self->type, value.start,
                                (path_range){self->children, self->type->path_count, 0});
    if (end)
        ph_write_count_at(writer, offset, writer->out.size - offset - 1);
    return end;
}

static bool may_have_surrogates(ph_json_value value)
{
    const char *end = ph_json_end(value);
    for (const char *at = value.start; (at = memchr(at, '\\', (size_t)(end - at))); at += 2)
        if (at[1] == 'u' && (at[2] == 'd' || at[2] == 'D'))
            return true;
    return false;
}

const char *ph_write_json(ph_writer *writer, const ph_encoder *self, ph_json_value value)
{
    ph_json *json = writer->json;
    if (value.kind != PH_JSON_OBJECT)
        return ph_refuse_with_cure(writer, self, value, "it is not an object");
    if (self->type->path_count || json->has_tokens || json->saw_not_finite)
        return ph_write_as_json(writer, self, value);
    if (!value.size)
        value = ph_json_whole(json, value.start);
    return (may_have_surrogates(value) ? ph_write_as_json : ph_write_string)(writer, self, value);
}
