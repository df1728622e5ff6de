#include "pubhouse/convert/metadata_columns.h"

const ph_metadata_column ph_metadata_columns[PH_METADATA_COUNT] = {
    {PH_MESSAGE_ID_COLUMN, "the message id", PH_METADATA_MESSAGE_ID, true},
    {PH_PUBLISH_TIME_COLUMN, "the publish time", PH_METADATA_PUBLISH_TIME, true},
    {PH_ORDERING_KEY_COLUMN, "the ordering key", PH_METADATA_ORDERING_KEY, true},
    {PH_ATTRIBUTES_COLUMN, "the attributes", PH_METADATA_ATTRIBUTES, true},
    {PH_RAW_MESSAGE_COLUMN, "the message's bytes", PH_METADATA_RAW_MESSAGE, false},
    {PH_RECORD_INDEX_COLUMN, "the record's number", PH_METADATA_RECORD_INDEX, false},
};

const ph_metadata_column *ph_metadata_column_named(const char *name)
{
    for (size_t i = 0; i < PH_METADATA_COUNT; i++)
        if (strcmp(ph_metadata_columns[i].name, name) == 0)
            return &ph_metadata_columns[i];
    return NULL;
}
