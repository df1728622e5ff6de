#include "enum.h"

#include "integer.h"

#include <stdlib.h>

const char *ph_encode_bool(const ph_type *type, const ph_scalar *value, char *out)
{
    (void)type;
    if (!ph_scalar_has_text(value))
        return ph_put(value->kind == PH_SCALAR_TRUE, out);
    if (ph_is_word(value->text, "true"))
        return ph_put(1, out);
    if (ph_is_word(value->text, "false"))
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
    const char *refusal = "it is not the value of a member";
    if (ph_scalar_is_string(value)) {
        refusal = ph_put_enum_by_name(type, value->text, out);
        if (!refusal || value->rules->is_strict)
            return refusal;
    }
    int64_t number;
    return ph_scalar_int64(value, &number) && is_member(type, number) ? ph_put(number, out)
                                                                      : refusal;
}
