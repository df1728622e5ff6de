/* Server settings that must not be left to the user's profile, and what that profile says of them.
 * A setting that the server does not know, or that the profile locks, fails the whole request, so
 * these are sent only where the profile allows it. */
#pragma once

#include "wire.h"

typedef enum {
    FOR_DESCRIBE = 1 << 0,
    FOR_INSERT = 1 << 1,
    FOR_SELECT = 1 << 2,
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
    MOST_FORCED_SETTINGS = 48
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
/* The value that a request ends up with if it wants `value`; "" for an unknown setting. With a
 * NULL `value`, the profile's own. */
const char *profile_result(const user_profile *profile, const char *name, const char *value);
