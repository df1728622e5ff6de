#include "pubhouse/json/builder.h"

#include <inttypes.h>
#include <stdlib.h>

#define FIRST_ROOM ((size_t)1024)
/* Printing takes quadratic time, and no column holds over 32 bytes. */
#define MAX_DECIMAL_SIZE 128
#define MAX_DECIMAL_DIGITS (MAX_DECIMAL_SIZE * 5 / 2)

/* ---- Room ---- */

static void make_room(ph_builder *self, size_t used, size_t wanted)
{
    ph_buf *text = &self->json->text;
    if (text->capacity < wanted + PH_DOCUMENT_PADDING) {
        text->capacity = PH_MIN(2 * wanted, self->limit) + PH_DOCUMENT_PADDING;
        text->data = ph_resize(text->data, text->capacity, 1);
    }
    self->at = text->data + used;
    self->end = text->data + PH_MIN(text->capacity - PH_DOCUMENT_PADDING, self->limit);
}

ph_builder ph_build_start(ph_document *document, size_t limit)
{
    ph_builder self = {.json = &document->json, .limit = PH_MIN(limit, PH_MAX_DOCUMENT_SIZE)};
    ph_document_release(document);
    self.json->text.size = 0;
    self.json->branches.size = 0;
    self.json->has_typed_values = false;
    self.json->doubts = (ph_json_doubts){0};
    make_room(&self, 0, PH_MIN(FIRST_ROOM, self.limit));
    return self;
}

bool ph_build_set_limit(ph_builder *self, size_t limit)
{
    size_t used = ph_build_mark(self).size;
    if (used > limit)
        return false;
    self->limit = PH_MIN(limit, PH_MAX_DOCUMENT_SIZE);
    make_room(self, used, used);
    return true;
}

static bool has_room(ph_builder *self, size_t size)
{
    if (ph_build_mark(self).size + self->json->branches.size + size <= self->limit)
        return true;
    self->failure = "it is too large once decoded";
    return false;
}

bool ph_build_grow(ph_builder *self, size_t size)
{
    if (!has_room(self, size))
        return false;
    size_t used = ph_build_mark(self).size;
    make_room(self, used, used + size);
    return true;
}

bool ph_build_grow_branches(ph_builder *self)
{
    if (!has_room(self, sizeof(ph_json_branch)))
        return false;
    ph_buf_grow(&self->json->branches, sizeof(ph_json_branch));
    return true;
}

bool ph_build_finish(ph_builder *self, ph_error *error)
{
    if (self->failure || !has_room(self, 0))
        return ph_fail(error, "the record cannot be read: %s", self->failure);
    assert(self->depth == 0 && self->at[-1] == ',');
    self->json->text.size = ph_build_mark(self).size - 1;
    ph_json_index(self->json, true);
    return true;
}

/* ---- Saving ---- */

/* The text and the branches follow it. */
struct saved {
    size_t text_size, branches_size;
    const char *branch_names;
    ph_json_doubts doubts;
};

void ph_build_save(const ph_document *document, ph_buf *store)
{
    const ph_json *json = &document->json;
    struct saved saved = {
        .text_size = json->text.size,
        .branches_size = json->branches.size,
        .branch_names = json->branch_names,
        .doubts = json->doubts,
    };
    ph_buf_add(store, &saved, sizeof saved);
    ph_buf_add_str(store, ph_buf_str(&json->text));
    ph_buf_add_str(store, ph_buf_str(&json->branches));
}

static void restore_buffer(ph_buf *buffer, ph_str *store, size_t size)
{
    buffer->size = 0;
    ph_buf_add(buffer, store->data, size);
    *store = ph_str_after(*store, size);
}

void ph_build_restore(ph_document *document, ph_str *store)
{
    ph_json *json = &document->json;
    struct saved saved;
    memcpy(&saved, store->data, sizeof saved);
    *store = ph_str_after(*store, sizeof saved);
    ph_document_release(document);
    restore_buffer(&json->text, store, saved.text_size);
    restore_buffer(&json->branches, store, saved.branches_size);
    json->branch_names = saved.branch_names;
    json->doubts = saved.doubts;
    ph_json_index(json, true);
}

/* ---- Names ---- */

ph_member_name ph_member_name_new(ph_str name)
{
    ph_buf text = {0};
    ph_buf_add_json_string(&text, name);
    ph_buf_add_byte(&text, ':');
    memset(ph_buf_reserve(&text, PH_SHORT_NAME), 0, PH_SHORT_NAME);
    return (ph_member_name){.text = text.data, .size = text.size};
}

void ph_member_name_free(ph_member_name name)
{
    free(name.text);
}

/* An empty buffer for text on its way into the document. */
static ph_buf *scratch_of(ph_builder *self)
{
    self->json->scratch.size = 0;
    return &self->json->scratch;
}

void ph_build_key(ph_builder *self, ph_str key)
{
    ph_buf *text = scratch_of(self);
    ph_buf_add_json_string(text, key);
    ph_buf_add_byte(text, ':');
    ph_build_append(self, ph_buf_str(text));
}

static void add_numeric_name(ph_builder *self, const char *prefix, uint64_t number)
{
    ph_buf *text = scratch_of(self);
    ph_buf_printf(text, "\"%s%" PRIu64 "\":", prefix, number);
    ph_build_append(self, ph_buf_str(text));
}

void ph_build_int_key(ph_builder *self, int64_t key)
{
    add_numeric_name(self, key < 0 ? "-" : "", key < 0 ? -(uint64_t)key : (uint64_t)key);
}

void ph_build_uint_key(ph_builder *self, uint64_t key)
{
    add_numeric_name(self, "", key);
}

void ph_build_unknown_name(ph_builder *self, uint32_t number)
{
    add_numeric_name(self, "#", number);
}

/* ---- Decimals ----
 * Unlike ph_add_scaled(), this keeps the zeros that end the fraction, and takes over 256 bits. */

/* Writes the digits of the magnitude so that they end at `end`, and returns the first. Zero has
 * none. `bytes` is big-endian, and each of them is inverted if the number is negative. */
static char *write_magnitude(ph_str bytes, bool is_negative, char *end)
{
    char *first = end;
    for (size_t i = 0; i < bytes.size;) {
        uint64_t carry = 0;
        unsigned shift = 0;
        for (; i < bytes.size && shift < 56; i++, shift += 8)
            carry = carry << 8 | (uint8_t)(is_negative ? ~bytes.data[i] : bytes.data[i]);
        carry += is_negative && i == bytes.size;
        for (char *digit = end; digit-- > first; carry /= 10) {
            carry += (uint64_t)(*digit - '0') << shift;
            *digit = (char)('0' + carry % 10);
        }
        for (; carry; carry /= 10)
            *--first = (char)('0' + carry % 10);
    }
    return first;
}

void ph_build_decimal(ph_builder *self, ph_str unscaled, int32_t scale)
{
    bool is_negative = unscaled.size && (uint8_t)unscaled.data[0] >= 0x80;
    while (unscaled.size > 1 && (uint8_t)unscaled.data[0] == (is_negative ? 0xff : 0))
        unscaled = ph_str_after(unscaled, 1);
    if (unscaled.size > MAX_DECIMAL_SIZE) {
        self->failure = "a decimal has more than 300 digits";
        return;
    }
    char digits[MAX_DECIMAL_DIGITS];
    char *end = digits + sizeof digits;
    char *first = write_magnitude(unscaled, is_negative, end);
    size_t places = scale > 0 && scale < MAX_DECIMAL_DIGITS ? (size_t)scale : 0;
    while ((size_t)(end - first) <= places)
        *--first = '0';

    ph_buf *text = scratch_of(self);
    if (is_negative)
        ph_buf_add_byte(text, '-');
    ph_buf_add(text, first, (size_t)(end - first) - places);
    if (places > 0)
        ph_buf_add_byte(text, '.');
    ph_buf_add(text, end - places, places);
    if (scale && !places)
        ph_buf_printf(text, "e%" PRId64, -(int64_t)scale);
    ph_build_copy(self, PH_TYPED_DECIMAL, text->data, text->size);
}

/* ---- Times ---- */

void ph_build_keep_count(ph_builder *self, int64_t count)
{
    if (self->failure || !ph_build_extend(self, sizeof count))
        return;
    char *payload = self->at - 1 - sizeof count - sizeof(ph_typed_time);
    payload[-1] = (char)(sizeof(ph_typed_time) + sizeof count);
    memcpy(payload + sizeof(ph_typed_time), &count, sizeof count);
    self->at[-1] = ',';
}

/* ---- JSON text ---- */

/* It is checked in a scanner of its own, which takes no typed values. */
void ph_build_json(ph_builder *self, ph_str text)
{
    if (self->failure || !ph_build_grow(self, text.size))
        return;
    ph_json json = {0};
    ph_json_value value;
    const char *start = ph_json_load(&json, text);
    const char *at = ph_json_read(&json, ph_json_skip_space(&json, start), self->depth, &value);
    if (ph_json_expect_end(&json, at)) {
        ph_build_append(self, (ph_str){value.start, value.size});
        ph_build_append(self, PH_STR(","));
    } else {
        self->failure =
            at ? "more text follows a JSON value" : ph_syntax_error_in_words(json.syntax_error);
    }
    ph_json_done(&json);
}
