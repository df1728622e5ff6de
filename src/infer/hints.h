/* The settings that records suggest, and notes for the reader of a statement. */
#pragma once

#include "pubhouse/json/fields.h"
#include "pubhouse/records/message.h"
#include "pubhouse/records/settings.h"
#include "values.h"

#define DEFAULT_TABLE "events" /* for a statement, where the settings name none */

/* Adds one line of SQL comment, whatever the arguments hold. */
PH_PRINTF(2, 3) void notes_add(ph_buf *notes, const char *format, ...);

/* Names from messages, in words. It shows only the first few. All zero is empty. */
struct name_list {
    ph_buf words;
    size_t count;
};

void name_list_add(struct name_list *list, ph_str name);
/* Adds a note that ends with the names, if there are any, and empties the list. */
void name_list_move_to_note(struct name_list *list, ph_buf *notes, const char *beginning);

/* For a message that was refused as JSON: the setting that would read it, or NULL. `payload` is
 * unpacked. */
const char *hint_for_format(const ph_payload_settings *settings, const ph_message *message,
                            ph_str payload, bool is_line);

/* These two look for records in an envelope. With a table, they are where its columns' fields are.
 * Without one, only the envelope's looks can tell. */

/* The settings that lead to the object inside the record with most of the fields that are wanted
 * from it; NULL if none has any. The record is the value of `wanted`, and is itself at the pointer
 * `records_at`. The caller frees the result. */
char *hint_for_wanted_fields(ph_json *json, const ph_json_field *wanted, const char *records_at);
void hint_at_envelope(ph_buf *notes, const struct members *fields, ph_json *json);

/* Notes the fields whose names `fieldNames: loose` would match. */
void hint_at_loose_names(ph_buf *notes, const struct values *records, const struct members *fields,
                         ph_json *json);
/* Whether a column's name and numbers look like those of times since 1970. */
bool hint_sees_epochs(const struct member *column, ph_json *json);
