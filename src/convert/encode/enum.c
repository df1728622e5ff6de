#include "enum.h"

#include "integer.h"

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

const char *ph_put_enum_by_name(const ph_type *type, ph_str name, char *out)
{
    ph_enum_member wanted = {.name = name};
    const ph_enum_member *member = bsearch(&wanted, type->members_by_name, type->member_count,
                                           sizeof wanted, ph_enum_compare_names);
    return member ? ph_put(member->value, out) : "it is not the name of a member";
}

static bool is_member(const ph_type *type, int64_t number)
{
    ph_enum_member wanted = {.value = (int16_t)number};
    return wanted.value == number && bsearch(&wanted, type->members, type->member_count,
                                             sizeof wanted, ph_enum_compare_values);
}

const char *ph_encode_enum(const ph_type *type, const ph_scalar *value, char *out)
{
    if (ph_scalar_is_string(value))
        return ph_put_enum_by_name(type, value->text, out);
    int64_t number;
    if (ph_scalar_int64(value, &number) && is_member(type, number))
        return ph_put(number, out);
    return "it is not the value of a member";
}
