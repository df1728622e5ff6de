#include "definitions.h"

#include "pubhouse/convert/layout.h"

#define METADATA                                                                                   \
    PH_MESSAGE_ID_COLUMN " String, " PH_PUBLISH_TIME_COLUMN                                        \
                         " DateTime64(6, 'UTC'), " PH_ORDERING_KEY_COLUMN                          \
                         " String, " PH_ATTRIBUTES_COLUMN " Map(String, String)"
#define SORTED_BY(time)                                                                            \
    " ENGINE = MergeTree PARTITION BY toYYYYMM(" time ") ORDER BY " time                           \
    " SETTINGS non_replicated_deduplication_window = 1000"

/* A raw payload has no fields, so it needs a column from the start. */
char *definition_of_target(const ph_config *config, const ph_target *target)
{
    if (!ph_texts_equal(target->create_table, PH_STANDARD_TABLE))
        return ph_strdup_or_null(target->create_table);
    const ph_payload_settings *payload = &config->payload;
    return ph_format("(" METADATA "%s%s)" SORTED_BY(PH_PUBLISH_TIME_COLUMN),
                     payload->split ? ", " PH_RECORD_INDEX_COLUMN " UInt32" : "",
                     payload->format == PH_FORMAT_RAW ? ", " PH_RAW_MESSAGE_COLUMN " String" : "");
}

/* As config/dead-letters.sql has it. */
char *definition_of_dead_letters(const ph_config *config)
{
    if (!ph_config_creates_standard_tables(config))
        return NULL;
    return ph_strdup("(raw_message String, error_message String, stack_trace String,"
                     " failed_at DateTime, " METADATA ")" SORTED_BY("failed_at"));
}
