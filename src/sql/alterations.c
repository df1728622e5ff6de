#include "pubhouse/sql/alterations.h"

#include "pubhouse/sql/casts.h"

bool ph_schema_narrows(const ph_schema *old, const ph_schema *new)
{
    for (const ph_column *column = old->columns; column < old->columns + old->count; column++) {
        const ph_column *namesake = ph_schema_find(new, column->name);
        if (namesake && !ph_type_holds(namesake->type, column->type))
            return true;
    }
    return false;
}

/* How many of the columns before `column` are in `other` too. */
static size_t place_among_kept(const ph_schema *own, const ph_column *column,
                               const ph_schema *other)
{
    size_t place = 0;
    for (const ph_column *before = own->columns; before < column; before++)
        place += ph_schema_find(other, before->name) != NULL;
    return place;
}

/* A rename keeps a column's type, kind and place. */
bool ph_schema_may_be_renamed(const ph_schema *old, const ph_schema *new, const ph_column *column)
{
    for (const ph_column *gone = old->columns; gone < old->columns + old->count; gone++)
        if (gone->kind == column->kind && strcmp(gone->type, column->type) == 0 &&
            !ph_schema_find(new, gone->name) &&
            place_among_kept(old, gone, new) == place_among_kept(new, column, old))
            return true;
    return false;
}

/* Whether `added` can be `former` under a new name, whatever else was altered afterwards: it may
 * have moved or changed its type, and another column may have got its old name. */
static bool may_descend_from(const ph_schema *old, const ph_column *former, const ph_schema *new,
                             const ph_column *added)
{
    size_t place = place_among_kept(old, former, new);
    bool keeps_type = strcmp(former->type, added->type) == 0;
    bool keeps_place =
        place == place_among_kept(new, added, old) || former - old->columns == added - new->columns;
    const ph_column *namesake = ph_schema_find(new, former->name);
    if (!namesake)
        return keeps_place || keeps_type;
    return keeps_place && (place_among_kept(new, namesake, old) != place ||
                           (keeps_type && strcmp(former->type, namesake->type) != 0));
}

size_t ph_schema_count_gone(const ph_schema *old, const ph_schema *new)
{
    return old->count - place_among_kept(old, old->columns + old->count, new);
}

/* The first of its columns from `index` on that is in `other` too. */
static size_t next_kept(const ph_schema *own, size_t index, const ph_schema *other)
{
    while (index < own->count && !ph_schema_find(other, own->columns[index].name))
        index++;
    return index;
}

/* Columns that exchange names leave the types where they were. One that takes the name of a dropped
 * one seems to have gone, and the other to have moved. */
static bool may_have_exchanged_names(const ph_schema *old, const ph_schema *new)
{
    bool is_one_gone = ph_schema_count_gone(old, new) > 0;
    for (size_t i = next_kept(old, 0, new), j = next_kept(new, 0, old);
         i < old->count && j < new->count;
         i = next_kept(old, i + 1, new), j = next_kept(new, j + 1, old))
        if (strcmp(old->columns[i].name, new->columns[j].name) != 0 &&
            (is_one_gone || strcmp(old->columns[i].type, new->columns[j].type) == 0))
            return true;
    return false;
}

bool ph_schema_may_hide_rename(const ph_schema *old, const ph_schema *new)
{
    for (const ph_column *added = new->columns; added < new->columns + new->count; added++) {
        if (ph_schema_find(old, added->name))
            continue;
        for (const ph_column *former = old->columns; former < old->columns + old->count; former++)
            if (may_descend_from(old, former, new, added))
                return true;
    }
    return may_have_exchanged_names(old, new);
}
