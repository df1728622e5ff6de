/* The first line is read as a type and as a column list. The name that a type gets must give the
 * same type again. The rest is then offered as a value to each scalar type within it. */
#include "convert/encode/what_fits.h"
#include "pubhouse/sql/schema.h"
#include "pubhouse/sql/type_parser.h"
#include "pubhouse/values/number.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool condition)
{
    if (!condition)
        abort();
}

static void require_same(const ph_type *a, const ph_type *b)
{
    require(b && a->kind == b->kind && a->size == b->size && a->scale == b->scale);
    require(a->child_count == b->child_count && a->member_count == b->member_count);
    require(strcmp(a->name, b->name) == 0);
    for (size_t i = 0; i < a->child_count; i++)
        require_same(a->children[i], b->children[i]);
}

static void require_as_libc(const ph_type *type, ph_str number, const char *bytes)
{
    char *text = ph_str_copy(number);
    double wide = strtod(text, NULL);
    float narrow = strtof(text, NULL);
    const void *wanted = type->size == sizeof wide ? (void *)&wide : (void *)&narrow;
    require(type->size < sizeof narrow || memcmp(bytes, wanted, type->size) == 0);
    free(text);
}

static void offer(const ph_type *type, ph_str text)
{
    for (size_t i = 0; i < type->child_count; i++)
        offer(type->children[i], text);
    if (!ph_type_is_scalar(type))
        return;

    scalar_encode_fn *encode = what_fits(type).scalar;
    ph_number number;
    bool is_number = ph_number_parse(text, &number);
    char bytes[MAX_SCALAR_SIZE] = {0};
    struct scalar_out out = {.bytes = bytes};
    for (ph_epoch_unit unit = PH_EPOCH_AUTO; unit <= PH_EPOCH_NS; unit++) {
        struct scalar_rules rules = {.epoch_unit = unit, .is_own_unit = text.size % 2};
        encode(type, &(struct scalar){SCALAR_STRING, text, &rules}, &out);
        if (is_number)
            encode(type, &(struct scalar){SCALAR_NUMBER, text, &rules}, &out);
    }
    if (is_number && type->kind == PH_TYPE_FLOAT)
        require_as_libc(type, text, bytes);
}

static void try_type(const char *line, ph_str value)
{
    ph_error error;
    ph_type *type = ph_type_parse(line, &error);
    if (!type)
        return;
    ph_type *again = ph_type_parse(type->name, &error);
    require_same(type, again);
    offer(type, value);
    ph_type_free(again);
    ph_type_free(type);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *input = (const char *)data;
    const char *line_end = memchr(input, '\n', size);
    size_t line_size = line_end ? (size_t)(line_end - input) : size;
    char *line = ph_str_copy((ph_str){input, line_size});
    try_type(line, line_end ? (ph_str){line_end + 1, size - line_size - 1} : (ph_str){0});

    ph_schema schema = {0};
    ph_error error;
    require(ph_schema_parse(&schema, line, &error) || schema.count == 0);
    ph_schema_done(&schema);
    free(line);
    return 0;
}
