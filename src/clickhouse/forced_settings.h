/* Server settings that must not be left to the user's profile, and what that profile says of them.
 * A setting that the server does not know, or that the profile locks, fails the whole request, so
 * these are sent only where the profile allows it. */
#pragma once

#include "pubhouse/config.h"
#include "wire.h"

#define JSON_AS_STRING "input_format_binary_read_json_as_string"

typedef enum {
    FOR_DESCRIBE = 1 << 0,
    FOR_INSERT = 1 << 1,
    FOR_SELECT = 1 << 2,
    FOR_VIEWS = 1 << 3, /* an INSERT into a table that has some */
    FOR_LONG_QUERY = 1 << 4,
    /* These are for job_set_row_settings(). */
    FOR_ROWS = 1 << 5,   /* any, since a view or a DEFAULT can make JSON of a string */
    FOR_JSON = 1 << 6,   /* rows that can hold JSON */
    UNLESS_SET = 1 << 7, /* with either: a value in clickHouseSettings wins */
} statement_kind;

typedef struct {
    const char *name;
    const char *value;   /* NULL: it depends on the request */
    unsigned statements; /* the kinds that it is sent with */
    const char *harm;    /* what another value can do; NULL if that is not worth a warning */
} forced_setting;

/* Ends with a NULL name. */
extern const forced_setting forced_settings[];

enum {
    MOST_FORCED_SETTINGS = 72
};

typedef struct {
    bool is_known;
    bool is_locked;
    char value[24];
    double min, max;
} profile_entry;

/* An entry for each of `forced_settings`. All zero allows nothing. */
typedef struct {
    profile_entry entries[MOST_FORCED_SETTINGS];
} user_profile;

/* Adds the last column of a SELECT, and its FROM and WHERE. profile_read() reads that column. */
void profile_add_query(ph_buf *sql);
void profile_read(user_profile *profile, row_reader *reader);

bool profile_allows(const user_profile *profile, const char *name, const char *value);
/* Whether a request of this kind ends up with the values of all its settings. */
bool profile_allows_all(const user_profile *profile, statement_kind kind);
/* The value that a request ends up with if it wants `value`; "" for an unknown setting. With a
 * NULL `value`, the profile's own. */
const char *profile_result(const user_profile *profile, const char *name, const char *value);

/* The value that a request with rows wants, given the user's own settings. NULL if the setting is
 * not for those rows, or the server does not have it. */
const char *value_for_rows(const forced_setting *setting, bool has_json,
                           const user_profile *profile, const ph_pairs *users_own);
