/* Fills a document with one record, for the decoder of a binary format.
 *
 * A built document has JSON's brackets, commas and names, with typed values (typed.h) for its
 * scalars. So the code that finds fields and fills columns is the same for every format.
 *
 *     ph_builder builder = ph_build_start(document, limit);
 *     ph_build_begin_object(&builder);
 *     ph_build_name(&builder, id_name);
 *     ph_build_int(&builder, 7);
 *     ph_build_end_object(&builder);
 *     return ph_build_finish(&builder, error);
 *
 * Passing a limit sets `failure`, which stays set. Further calls are harmless, so only a decoder's
 * loops and recursion need to look at it. */
#pragma once

#include "pubhouse/json/document.h"

typedef struct {
    char *at;  /* every value so far is followed by a comma */
    char *end; /* of the room; a word may be stored past it */
    ph_json *json;
    size_t limit;
    unsigned depth;
    const char *failure; /* NULL, or a static phrase such as "it is nested more than 512 ..." */
} ph_builder;

/* Replaces the contents of `document`, which will hold at most `limit` bytes. */
ph_builder ph_build_start(ph_document *document, size_t limit);
/* False, with nothing changed, if the document holds more already. */
PH_MUST_CHECK bool ph_build_set_limit(ph_builder *self, size_t limit);
/* Makes the document readable, once it holds exactly one value. False if `failure` is set. */
PH_MUST_CHECK bool ph_build_finish(ph_builder *self, ph_error *error);

/* Adds a finished document to `store`, from which it can be restored faster than decoded again. */
void ph_build_save(const ph_document *document, ph_buf *store);
/* Takes the first off `store`. */
void ph_build_restore(ph_document *document, ph_str *store);

/* ---- What the functions below are made of ---- */

bool ph_build_grow(ph_builder *self, size_t size);
bool ph_build_grow_branches(ph_builder *self);

/* Adds `size` bytes and returns them to be filled, or NULL if they pass the limit. */
PH_INLINE char *ph_build_extend(ph_builder *self, size_t size)
{
    if (PH_UNLIKELY(size > (size_t)(self->end - self->at)) && !ph_build_grow(self, size))
        return NULL;
    self->at += size;
    return self->at - size;
}

PH_INLINE void ph_build_append(ph_builder *self, ph_str text)
{
    char *out = ph_build_extend(self, text.size);
    if (PH_LIKELY(out))
        memcpy(out, text.data, text.size);
}

/* Adds a typed value and returns its payload to be filled, or NULL. */
PH_INLINE char *ph_build_typed(ph_builder *self, ph_typed_tag tag, size_t size)
{
    size_t header = ph_typed_head_size(size);
    char *out = ph_build_extend(self, header + size + 1);
    if (PH_UNLIKELY(!out))
        return NULL;
    out[0] = (char)tag;
    out[1] = (char)PH_MIN(size, PH_TYPED_LONG);
    if (PH_UNLIKELY(size >= PH_TYPED_LONG))
        memcpy(out + 2, &(uint32_t){(uint32_t)size}, sizeof(uint32_t));
    out[header + size] = ',';
    return out + header;
}

PH_INLINE void ph_build_copy(ph_builder *self, ph_typed_tag tag, const void *payload, size_t size)
{
    char *out = ph_build_typed(self, tag, size);
    if (PH_LIKELY(out && size))
        memcpy(out, payload, size);
}

PH_INLINE void ph_build_bits(ph_builder *self, ph_typed_tag tag, uint64_t bits)
{
    size_t size = 8 - (unsigned)__builtin_clzll(bits | 1) / 8;
    char *out = ph_build_typed(self, tag, size);
    if (PH_LIKELY(out)) {
        memcpy(out, &bits, sizeof bits);
        out[size] = ',';
    }
}

PH_INLINE bool ph_build_open(ph_builder *self, ph_str bracket)
{
    if (PH_UNLIKELY(++self->depth > PH_JSON_MAX_DEPTH))
        self->failure = PH_JSON_TOO_DEEP;
    ph_build_append(self, bracket);
    return !self->failure;
}

PH_INLINE void ph_build_close(ph_builder *self, ph_str bracket_and_comma)
{
    self->depth--;
    if (PH_LIKELY(!self->failure) && self->at[-1] == ',')
        self->at--;
    ph_build_append(self, bracket_and_comma);
}

/* ---- Objects and arrays ----
 * The two that begin one return false if `failure` is set, which bounds a decoder's recursion. */

PH_INLINE bool ph_build_begin_object(ph_builder *self)
{
    return ph_build_open(self, PH_STR("{"));
}

PH_INLINE void ph_build_end_object(ph_builder *self)
{
    ph_build_close(self, PH_STR("},"));
}

PH_INLINE bool ph_build_begin_array(ph_builder *self)
{
    return ph_build_open(self, PH_STR("["));
}

PH_INLINE void ph_build_end_array(ph_builder *self)
{
    ph_build_close(self, PH_STR("],"));
}

/* ---- Names ----
 * One comes before each value in an object. Of a repeated name, the last value counts. */

#define PH_SHORT_NAME 16 /* copied whole, whatever its size */

/* A name that is prepared once for a schema. */
typedef struct {
    char *text; /* `"name":`, in at least PH_SHORT_NAME bytes */
    size_t size;
} ph_member_name;

ph_member_name ph_member_name_new(ph_str name);
void ph_member_name_free(ph_member_name name); /* takes one that is all zero */

PH_INLINE void ph_build_name(ph_builder *self, ph_member_name name)
{
    char *out = ph_build_extend(self, name.size);
    if (PH_LIKELY(out && name.size <= PH_SHORT_NAME))
        memcpy(out, name.text, PH_SHORT_NAME);
    else if (out)
        memcpy(out, name.text, name.size);
}

/* The key of a map: UTF-8 that the decoder has checked, or a number. */
void ph_build_key(ph_builder *self, ph_str key);
void ph_build_int_key(ph_builder *self, int64_t key);
void ph_build_uint_key(ph_builder *self, uint64_t key);
/* The name "#N", for a field number that the schema lacks. A value follows, such as its bytes. */
void ph_build_unknown_name(ph_builder *self, uint32_t number);

/* ---- Values ---- */

PH_INLINE void ph_build_null(ph_builder *self)
{
    ph_build_append(self, PH_STR("null,"));
}

PH_INLINE void ph_build_bool(ph_builder *self, bool value)
{
    if (value)
        ph_build_append(self, PH_STR("true,"));
    else
        ph_build_append(self, PH_STR("false,"));
}

PH_INLINE void ph_build_uint(ph_builder *self, uint64_t value)
{
    ph_build_bits(self, PH_TYPED_UNSIGNED, value);
}

PH_INLINE void ph_build_int(ph_builder *self, int64_t value)
{
    ph_build_bits(self, value < 0 ? PH_TYPED_NEGATIVE : PH_TYPED_UNSIGNED,
                  value < 0 ? ~(uint64_t)value : (uint64_t)value);
}

PH_INLINE void ph_build_float32(ph_builder *self, float value)
{
    ph_build_copy(self, PH_TYPED_FLOAT32, &(double){value}, sizeof(double));
}

PH_INLINE void ph_build_float64(ph_builder *self, double value)
{
    ph_build_copy(self, PH_TYPED_FLOAT64, &value, sizeof value);
}

/* UTF-8 that the decoder has checked. */
PH_INLINE void ph_build_text(ph_builder *self, ph_str text)
{
    ph_build_copy(self, PH_TYPED_TEXT, text.data, text.size);
}

/* The same for text that is yet to be checked. False, with nothing added, unless it is UTF-8. */
PH_INLINE bool ph_build_if_text(ph_builder *self, ph_str text)
{
    char *out = ph_build_typed(self, PH_TYPED_TEXT, text.size);
    if (PH_LIKELY(out && ph_is_ascii(text, out)) || ph_is_utf8(text))
        return true;
    if (out)
        self->at = out - ph_typed_head_size(text.size);
    return false;
}

PH_INLINE void ph_build_bytes(ph_builder *self, ph_str bytes)
{
    ph_build_copy(self, PH_TYPED_BYTES, bytes.data, bytes.size);
}

/* Sixteen bytes, in the order of the UUID's text. One that comes as text is built as text. */
PH_INLINE void ph_build_uuid(ph_builder *self, const void *bytes)
{
    ph_build_copy(self, PH_TYPED_UUID, bytes, PH_UUID_SIZE);
}

/* `name` is empty for a number that has none. */
PH_INLINE void ph_build_enum(ph_builder *self, ph_str name, int32_t number)
{
    char *out = ph_build_typed(self, PH_TYPED_ENUM, sizeof number + name.size);
    if (PH_LIKELY(out))
        memcpy(out, &number, sizeof number);
    if (PH_LIKELY(out && name.size))
        memcpy(out + sizeof number, name.data, name.size);
}

/* Big-endian two's complement, divided by 10^`scale`. */
void ph_build_decimal(ph_builder *self, ph_str unscaled, int32_t scale);

/* The sum of `seconds` and `nanoseconds`, which may each have either sign. */
PH_INLINE void ph_build_seconds(ph_builder *self, ph_typed_tag tag, int64_t seconds,
                                int32_t nanoseconds)
{
    int32_t carry = nanoseconds / PH_NANOS_PER_SECOND - (nanoseconds % PH_NANOS_PER_SECOND < 0);
    if (PH_UNLIKELY(__builtin_add_overflow(seconds, carry, &seconds)))
        self->failure = "a time has more seconds than 64 bits hold";
    ph_typed_time time = {.seconds = seconds,
                          .nanoseconds =
                              (uint32_t)(nanoseconds - (int64_t)carry * PH_NANOS_PER_SECOND)};
    ph_build_copy(self, tag, &time, sizeof time);
}

PH_INLINE void ph_build_date(ph_builder *self, int32_t days_since_1970)
{
    ph_build_seconds(self, PH_TYPED_DATE, (int64_t)days_since_1970 * 86400, 0);
}

/* Since midnight. */
PH_INLINE void ph_build_time(ph_builder *self, int64_t seconds, int32_t nanoseconds)
{
    ph_build_seconds(self, PH_TYPED_TIME, seconds, nanoseconds);
}

/* Since 1970 in UTC. */
PH_INLINE void ph_build_timestamp(ph_builder *self, int64_t seconds, int32_t nanoseconds)
{
    ph_build_seconds(self, PH_TYPED_TIMESTAMP, seconds, nanoseconds);
}

/* Since 1970 on a local clock. */
PH_INLINE void ph_build_local_timestamp(ph_builder *self, int64_t seconds, int32_t nanoseconds)
{
    ph_build_seconds(self, PH_TYPED_LOCAL_TIMESTAMP, seconds, nanoseconds);
}

PH_INLINE void ph_build_duration(ph_builder *self, int64_t seconds, int32_t nanoseconds)
{
    ph_build_seconds(self, PH_TYPED_DURATION, seconds, nanoseconds);
}

/* Adds to the time that was built last the count of units that it was made from. */
void ph_build_keep_count(ph_builder *self, int64_t count);

/* One JSON value. It is checked, and sets `failure` if it is anything else. */
void ph_build_json(ph_builder *self, ph_str text);

/* ---- Unions ----
 * A union is its branch's value. The branch is noted beside the text, so that only a step which
 * names it has to know. The notes count towards the limit, and cannot be taken back. */

/* `names` must last as long as the document's contents. */
PH_INLINE void ph_build_set_branch_names(ph_builder *self, const char *names)
{
    self->json->branch_names = names;
}

/* The next value is the branch whose name is at that offset of the names. */
PH_INLINE void ph_build_branch(ph_builder *self, uint32_t name_at)
{
    ph_json *json = self->json;
    size_t size = json->branches.size;
    if (PH_UNLIKELY(size + sizeof(ph_json_branch) > json->branches.capacity) &&
        !ph_build_grow_branches(self))
        return;
    ph_json_branch *branch = (void *)(json->branches.data + size);
    *branch =
        (ph_json_branch){.offset = (uint32_t)(self->at - json->text.data), .name_at = name_at};
    json->branches.size = size + sizeof *branch;
}

/* ---- Going back ---- */

typedef struct {
    size_t size;
    unsigned depth;
} ph_build_position;

PH_INLINE ph_build_position ph_build_mark(const ph_builder *self)
{
    return (ph_build_position){.size = (size_t)(self->at - self->json->text.data),
                               .depth = self->depth};
}

/* Takes back all that came after `mark`. What was open at the mark must not have been ended. */
PH_INLINE void ph_build_rewind(ph_builder *self, ph_build_position mark)
{
    self->at = self->json->text.data + mark.size;
    self->depth = mark.depth;
}
