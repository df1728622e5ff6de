#include "pubhouse/sql/type.h"

#include <stdlib.h>

void ph_type_free(ph_type *type)
{
    if (!type)
        return;
    for (size_t i = 0; i < type->child_count; i++)
        ph_type_free(type->children[i]);
    for (size_t i = 0; i < type->member_count; i++)
        free((char *)type->members[i].name.data);
    for (size_t i = 0; i < type->path_count; i++)
        ph_type_free(type->paths[i]);
    free(type->children);
    free(type->paths);
    free(type->members);
    free(type->members_by_name);
    free(type->unfillable);
    free(type->field);
    free(type->name);
    free(type);
}

const char *ph_type_opening(const ph_type *type)
{
    if (type->is_resolved)
        return NULL;
    switch (type->kind) {
    case PH_TYPE_ARRAY:
        return type->is_nested ? "Nested(" : "Array(";
    case PH_TYPE_MAP:
        return "Map(";
    case PH_TYPE_NULLABLE:
        return "Nullable(";
    case PH_TYPE_TUPLE:
        return "Tuple(";
    default:
        return NULL;
    }
}

int ph_enum_compare_values(const void *left, const void *right)
{
    return ((const ph_enum_member *)left)->value - ((const ph_enum_member *)right)->value;
}

int ph_enum_compare_names(const void *left, const void *right)
{
    return ph_str_compare(((const ph_enum_member *)left)->name,
                          ((const ph_enum_member *)right)->name);
}
