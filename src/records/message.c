#include "pubhouse/records/message.h"

const ph_str *ph_find_attribute(const ph_message *message, const char *name)
{
    ph_str wanted = ph_str_of(name);
    for (size_t i = message->attribute_count; i > 0; i--)
        if (ph_str_equal(message->attributes[i - 1].name, wanted))
            return &message->attributes[i - 1].value;
    return NULL;
}
