/* Notes for the reader, as SQL comments, and the settings that a sample suggests. */
#pragma once

#include "pubhouse/records/decoder.h"
#include "values.h"

/* Adds one line of comment, whatever the arguments hold. */
PH_PRINTF(2, 3) void ph_add_note(ph_buf *notes, const char *format, ...);
/* Adds a name from a message to a list in words. After a few, it adds only "...". */
void ph_add_to_list(ph_buf *list, size_t index, ph_str name);

/* For a message that was refused as JSON: the setting that would read it, or NULL. `payload` is
 * unpacked. */
const char *ph_suggest_format(const ph_payload_settings *settings, const ph_message *message,
                              ph_str payload, bool is_line);
/* Notes what `recordsAt` would take out of these records, if they look like envelopes. */
void ph_suggest_records_at(ph_buf *notes, const ph_members *fields, ph_json *json);
/* Notes fields whose names `fieldNames: loose` would match. */
void ph_suggest_loose_names(ph_buf *notes, const ph_values *records, const ph_members *fields,
                            ph_json *json);
