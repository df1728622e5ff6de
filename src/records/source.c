#include "pubhouse/records/source.h"

char *ph_source_spelling(const ph_source *source)
{
    static const char *const prefixes[] = {
        [PH_SOURCE_POINTER] = "",
        [PH_SOURCE_RECORD] = "record",
        [PH_SOURCE_MESSAGE_POINTER] = "message:",
        [PH_SOURCE_ATTRIBUTE] = "attribute:",
        [PH_SOURCE_UNKNOWN_FIELDS] = "unknownFields",
        [PH_SOURCE_NONE] = "none",
    };
    return ph_format("%s%s", prefixes[source->kind], source->text);
}
