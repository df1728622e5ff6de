#include "storable_json.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

/* The server makes a type of each level, and limits the depth of types. */
#define MAX_DEPTH 32

typedef struct {
    ph_json *json;
    ph_buf paths; /* a hash of each member's */
    const char *reason;
} walk;

/* FNV-1a, by which "a.b" and "b" inside "a" have one hash, as they are one path to the server. */
static uint64_t extend_path(uint64_t hash, ph_str name)
{
    const uint64_t prime = 0x100000001b3;
    hash = (hash ^ '.') * prime;
    for (size_t i = 0; i < name.size; i++)
        hash = (hash ^ (uint8_t)name.data[i]) * prime;
    return hash;
}

static bool is_storable_number(ph_json_value number)
{
    if (number.kind == PH_JSON_REAL)
        return isfinite(strtod(number.start, NULL));
    errno = 0;
    bool is_zero = *number.start == '-' ? strtoll(number.start, NULL, 10) == 0
                                        : strtoull(number.start, NULL, 10) == 0;
    return is_zero || errno != ERANGE;
}

/* Returns the position after the value. */
static const char *visit(walk *self, const char *at, uint64_t path, unsigned depth)
{
    ph_json *json = self->json;
    ph_json_value value = ph_json_peek(json, at);
    if ((value.kind == PH_JSON_INTEGER || value.kind == PH_JSON_REAL) && !is_storable_number(value))
        self->reason = "it has a number that the JSON type cannot hold";
    if (value.kind < PH_JSON_ARRAY)
        return ph_json_end(value);
    if (depth == MAX_DEPTH) {
        self->reason = "it is nested too deeply for the JSON type";
        return ph_json_end(ph_json_whole(json, at));
    }
    for (at = ph_json_first(json, value); *at != ']' && *at != '}';) {
        uint64_t inner = (uintptr_t)at; /* each element has paths of its own */
        if (value.kind == PH_JSON_OBJECT) {
            inner = extend_path(path, ph_json_text(json, ph_json_name(json, &at)));
            ph_buf_add(&self->paths, &inner, sizeof inner);
        }
        at = ph_json_next(json, visit(self, at, inner, depth + 1));
    }
    return at + 1;
}

static int compare_hashes(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(uint64_t));
}

static bool has_repeats(ph_buf *hashes)
{
    const size_t size = sizeof(uint64_t);
    if (hashes->size)
        qsort(hashes->data, hashes->size / size, size, compare_hashes);
    for (size_t at = size; at < hashes->size; at += size)
        if (compare_hashes(hashes->data + at - size, hashes->data + at) == 0)
            return true;
    return false;
}

const char *ph_why_json_is_not_storable(ph_json *json, ph_json_value object)
{
    walk self = {.json = json};
    visit(&self, object.start, 0, 0);
    if (!self.reason && has_repeats(&self.paths))
        self.reason = "it has a path twice";
    ph_buf_done(&self.paths);
    return self.reason;
}
