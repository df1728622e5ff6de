/* Enums, and Bool, which is one in effect. */
#include "encoders.h"

#include <stdlib.h>
#include <strings.h>

static bool is_word(ph_str text, ph_str word)
{
    return text.size == word.size && strncasecmp(text.data, word.data, word.size) == 0;
}

const char *ph_encode_bool(const ph_type *type, const ph_scalar *value, char *out)
{
    (void)type;
    if (!ph_scalar_has_text(value))
        return ph_put(value->kind == PH_SCALAR_TRUE, out);
    if (is_word(value->text, PH_STR("true")))
        return ph_put(1, out);
    if (is_word(value->text, PH_STR("false")))
        return ph_put(0, out);

    int64_t number;
    if (ph_scalar_int64(value, &number) && (number == 0 || number == 1))
        return ph_put(number, out);
    return "it is not true, false, 0 or 1";
}

int ph_enum_compare_values(const void *left, const void *right)
{
    return ((const ph_enum_member *)left)->value - ((const ph_enum_member *)right)->value;
}

int ph_enum_compare_names(const void *left, const void *right)
{
    ph_str a = ((const ph_enum_member *)left)->name;
    ph_str b = ((const ph_enum_member *)right)->name;
    if (a.size != b.size)
        return a.size < b.size ? -1 : 1;
    return a.size == 0 ? 0 : memcmp(a.data, b.data, a.size);
}

const char *ph_encode_enum(const ph_type *type, const ph_scalar *value, char *out)
{
    const ph_enum_member *member = NULL;
    int64_t number;
    if (ph_scalar_is_string(value)) {
        ph_enum_member wanted = {.name = value->text};
        member = bsearch(&wanted, type->members_by_name, type->member_count, sizeof wanted,
                         ph_enum_compare_names);
        return member ? ph_put(member->value, out) : "it is not the name of a member";
    }
    if (ph_scalar_int64(value, &number) && number >= INT16_MIN && number <= INT16_MAX) {
        ph_enum_member wanted = {.value = (int16_t)number};
        member = bsearch(&wanted, type->members, type->member_count, sizeof wanted,
                         ph_enum_compare_values);
    }
    return member ? ph_put(member->value, out) : "it is not the value of a member";
}
