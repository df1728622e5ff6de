/* The records of one value: where the pointers of recordsAt lead, through each element at a `*`,
 * and through the JSON text of a string.
 *
 * In the value, and again in each element, the first pointer that leads somewhere counts. */
#pragma once

#include "pubhouse/records/record.h"

struct walk;

/* Without pointers, a value is its own record. */
struct walk *walk_new(char *const *pointers, size_t count);
void walk_free(struct walk *self);

/* Checks the value at `at`. Returns the position after it, or NULL on a syntax error. Unless it
 * `splits`, an array is one record, and `*` is only a name. */
const char *walk_begin(struct walk *self, ph_document *document, const char *at, bool splits);

enum walk_result {
    WALK_RECORD,
    WALK_FAILED, /* in place of a record; see walk_refuse() */
    WALK_ENDED,
};

/* Sets all of `record` but its message and number. Its parents are valid until the next call.
 * `kept_levels` is how many of them the record before it had too. */
enum walk_result walk_next(struct walk *self, ph_record *record, uint32_t *kept_levels);
/* Says why the last has failed, and returns false. */
bool walk_refuse(const struct walk *self, ph_refusal *refusal);
