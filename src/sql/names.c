#include "pubhouse/sql/names.h"

bool ph_names_have(const ph_buf *names, const char *name)
{
    for (size_t at = 0; at < names->size; at += strlen(names->data + at) + 1)
        if (strcmp(names->data + at, name) == 0)
            return true;
    return false;
}

void ph_names_add(ph_buf *names, const char *name)
{
    if (!ph_names_have(names, name))
        ph_buf_add(names, name, strlen(name) + 1);
}
