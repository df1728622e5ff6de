/* Server settings that must not be left to the user's profile, and what that profile says of them.
 * A setting that the server does not know, or that the profile locks, fails the whole request, so
 * these are sent only where the profile allows it. */
#pragma once

#include "pubhouse/config.h"
#include "row_binary.h"

#define JSON_AS_STRING "input_format_binary_read_json_as_string"

enum statement_kind {
    FOR_DESCRIBE = 1 << 0,
    FOR_INSERT = 1 << 1,
    FOR_SELECT = 1 << 2,
    FOR_VIEWS = 1 << 3, /* an INSERT into a table that has some */
    FOR_LONG_QUERY = 1 << 4,
    /* These are for profile_value_for_rows(). */
    FOR_ROWS = 1 << 5,   /* any, since a view or a DEFAULT can make JSON of a string */
    FOR_JSON = 1 << 6,   /* rows that can hold JSON */
    UNLESS_SET = 1 << 7, /* with either: a value in clickHouseSettings wins */
};

struct forced_setting {
    const char *name;
    const char *value;   /* NULL: it depends on the request */
    unsigned statements; /* the kinds that it is sent with */
    const char *harm;    /* what another value can do; NULL if that is not worth a warning */
};

/* Ends with a NULL name. */
extern const struct forced_setting forced_settings[];

enum {
    MOST_FORCED_SETTINGS = 72
};

struct setting_number {
    char text[16];
};

struct setting_number setting_number_of(unsigned value);

/* An entry for each of `forced_settings`. All zero allows nothing. */
struct profile {
    struct profile_entry {
        bool is_known;
        bool is_locked;
        char value[24];
        double min, max;
    } entries[MOST_FORCED_SETTINGS];
};

/* Adds the last column of a SELECT, and its FROM and WHERE. profile_read() reads that column. */
void profile_add_query(ph_buf *sql);
void profile_read(struct profile *profile, struct row_reader *reader);

bool profile_allows(const struct profile *profile, const char *name, const char *value);
/* The value that a request ends up with if it wants `value`; "" for an unknown setting. With a
 * NULL `value`, the profile's own. */
const char *profile_result(const struct profile *profile, const char *name, const char *value);
/* Whether the server has the setting, and keeps it at another value. */
bool profile_overrides(const struct profile *profile, const char *name, const char *value);
/* Whether a request of this kind ends up with the values of all its settings. */
bool profile_allows_all(const struct profile *profile, enum statement_kind kind);

/* The value that a request with rows wants, given the user's own settings. NULL if the setting is
 * not for those rows, or the server does not have it. */
const char *profile_value_for_rows(const struct profile *profile,
                                   const struct forced_setting *setting, bool has_json,
                                   const ph_pairs *users_own);
