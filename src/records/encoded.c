#include "encoded.h"

#include "decoding/decoding.h"

#include <stdlib.h>

/* A few bytes can stand for thousands of values, so the work of checking a payload needs a bound
 * of its own. It is counted in decoded bytes, of which so many take about a second. */
#define MAX_WORK (512 * PH_MIB)
#define WORK_OF_VALUE 32
#define MAX_SAVED (480 * PH_KIB) /* of decoded values, which the budget does not count */

/* Where the reading of a payload stands. */
struct position {
    ph_str rest;        /* after the values that have been decoded */
    size_t values_left; /* of a delimited run, just whether there are any */
    ph_str value;       /* the one that is in the document, as it was encoded */
};

struct encoded {
    const ph_payload_settings *settings;
    ph_document *document;
    ph_splitter *splitter;
    ph_document *text; /* these two find the values of the JSON encoding, with splitMessages */
    ph_splitter *text_splitter;

    struct encoded_payload payload;
    struct position at;
    uint32_t records_left; /* in the value in hand */

    ph_buf saved;      /* the first values: for each, the position after it and its document */
    ph_str to_restore; /* of those */
};

struct encoded *encoded_new(const ph_payload_settings *settings, ph_document *document,
                            ph_splitter *splitter)
{
    struct encoded *self = PH_NEW(struct encoded);
    *self = (struct encoded){.settings = settings, .document = document, .splitter = splitter};
    return self;
}

void encoded_free(struct encoded *self)
{
    if (!self)
        return;
    ph_document_free(self->text);
    ph_splitter_free(self->text_splitter);
    ph_buf_done(&self->saved);
    free(self);
}

ph_document *encoded_text(struct encoded *self)
{
    if (!self->text) {
        self->text = ph_document_new();
        self->text_splitter = ph_splitter_new(NULL, 0);
    }
    return self->text;
}

static bool is_json_run(const struct encoded *self)
{
    return self->payload.encoding == PH_PAYLOAD_ENCODING_JSON && self->settings->split;
}

static bool holds_several(const struct encoded *self)
{
    return self->payload.encoding == PH_PAYLOAD_ENCODING_CONTAINER ||
           self->payload.encoding == PH_PAYLOAD_ENCODING_DELIMITED || is_json_run(self);
}

static bool takes_array(const struct encoded *self)
{
    ph_shape_kind kind = self->payload.schema->shape->kind;
    return kind == PH_SHAPE_ARRAY || kind == PH_SHAPE_ANY;
}

/* ---- Values ---- */

static bool open_json_run(struct encoded *self, ph_refusal *refusal)
{
    if (!ph_splitter_open(self->text_splitter, self->text,
                          takes_array(self) ? PH_SPLIT_VALUES : PH_SPLIT_ARRAYS, refusal))
        return false;
    self->at.values_left = ph_splitter_left(self->text_splitter);
    return true;
}

static bool go_to_start(struct encoded *self, ph_refusal *refusal)
{
    self->at.rest = self->payload.bytes;
    self->records_left = 0;
    self->to_restore = ph_buf_str(&self->saved);
    if (is_json_run(self))
        return open_json_run(self, refusal);
    if (self->payload.encoding == PH_PAYLOAD_ENCODING_CONTAINER)
        self->at.values_left = self->payload.container_count;
    else
        self->at.values_left = !holds_several(self) || self->at.rest.size > 0;
    return true;
}

static bool refuse(ph_refusal *refusal, const ph_error *error)
{
    return ph_refuse_with(refusal, error->text, ph_error_summary(error));
}

/* Takes a value off the front of `input`. */
static bool read_binary(struct encoded *self, ph_str *input, ph_refusal *refusal)
{
    ph_error error;
    self->at.value = *input;
    if (!ph_message_schema_read_binary(self->payload.schema, input, self->payload.limit,
                                       self->document, &error))
        return refuse(refusal, &error);
    self->at.value.size -= input->size;
    return true;
}

static bool read_delimited(struct encoded *self, ph_refusal *refusal)
{
    size_t start = 0;
    uint64_t size;
    if (!ph_read_varint(self->at.rest, &start, &size) || size > self->at.rest.size - start)
        return ph_refuse_with(refusal,
                              "cannot read delimited Protobuf: a message's length goes past the "
                              "end of the payload",
                              "the payload is not Protobuf of its schema");
    ph_str message = {self->at.rest.data + start, size};
    self->at.rest = ph_str_after(self->at.rest, start + size);
    self->at.values_left = self->at.rest.size > 0;
    return read_binary(self, &message, refusal);
}

static bool is_array_of_values(const struct encoded *self)
{
    ph_str text = ph_str_trim(ph_str_without_bom(self->at.value));
    return ph_str_starts_with(text, PH_STR("[")) && !takes_array(self);
}

static bool read_json(struct encoded *self, ph_refusal *refusal)
{
    ph_record text = {.bytes = self->at.rest};
    if (is_json_run(self) && !ph_splitter_next(self->text_splitter, &text, refusal))
        return false;
    self->at.value = text.bytes;
    ph_error error;
    ph_json_record_result result = ph_message_schema_read_json(
        self->payload.schema, self->at.value, self->payload.limit, self->document, &error);
    if (result == PH_JSON_RECORD_READ)
        return true;
    refuse(refusal, &error);
    if (!self->settings->split && (result == PH_JSON_RECORD_NOT_ALONE || is_array_of_values(self)))
        ph_refusal_add_hint(refusal, PH_SPLIT_HINT);
    return false;
}

/* False if there is no room. A run of JSON is in a splitter, which could not go on after it. */
static bool save_value(struct encoded *self)
{
    const ph_json *json = &self->document->json;
    if (is_json_run(self) || self->saved.size + json->text.size + json->branches.size > MAX_SAVED)
        return false;
    ph_buf_add(&self->saved, &self->at, sizeof self->at);
    ph_build_save(self->document, &self->saved);
    return true;
}

static void restore_value(struct encoded *self)
{
    memcpy(&self->at, self->to_restore.data, sizeof self->at);
    self->to_restore = ph_str_after(self->to_restore, sizeof self->at);
    ph_build_restore(self->document, &self->to_restore);
}

/* Puts the next value in the document. */
static bool read_value(struct encoded *self, ph_refusal *refusal)
{
    if (self->to_restore.size) {
        restore_value(self);
        return true;
    }
    self->at.values_left--;
    switch (self->payload.encoding) {
    case PH_PAYLOAD_ENCODING_JSON:
        return read_json(self, refusal);
    case PH_PAYLOAD_ENCODING_DELIMITED:
        return read_delimited(self, refusal);
    default:
        return read_binary(self, &self->at.rest, refusal);
    }
}

/* ---- Records ---- */

static bool is_split(const struct encoded *self)
{
    return self->settings->records_at_count ||
           (self->settings->split && *self->document->json.text.data == '[');
}

/* Decodes the next value, and sets how many records it has. */
static bool open_value(struct encoded *self, ph_refusal *refusal)
{
    if (!read_value(self, refusal))
        return false;
    self->records_left = 1;
    if (!is_split(self))
        return true;
    ph_split split = self->settings->split ? PH_SPLIT_ARRAYS : PH_SPLIT_NOTHING;
    bool is_open = ph_splitter_open(self->splitter, self->document, split, refusal);
    self->records_left = is_open ? ph_splitter_left(self->splitter) : 0;
    return is_open;
}

/* A JSON value that does not fit the schema is one failed record, since the text around it can
 * still be trusted. */
static bool count_records(struct encoded *self, struct encoded_sizes *sizes, ph_refusal *refusal)
{
    size_t work = 0;
    bool saves = holds_several(self);
    for (size_t number = 0; self->at.values_left; number++) {
        bool is_open = open_value(self, refusal);
        if (!is_open && !is_json_run(self)) {
            ph_error place;
            ph_fail(&place, "it is value %zu of the payload, counting from 0", number);
            return ph_refusal_add_hint(refusal, holds_several(self) ? place.text : NULL);
        }
        saves = saves && save_value(self);
        const ph_json *json = &self->document->json;
        size_t size = is_open ? json->text.size : ph_document_memory(self->document);
        sizes->record_count += is_open ? self->records_left : 1;
        sizes->largest_value =
            PH_MAX(sizes->largest_value, size + (is_open ? json->branches.size : 0));
        work += size + WORK_OF_VALUE;
        if (work > MAX_WORK)
            return ph_refuse_payload(refusal, "the payload is over 512 MiB once decoded", NULL);
    }
    return true;
}

static bool check_end(const struct encoded *self, ph_refusal *refusal)
{
    if (self->payload.encoding == PH_PAYLOAD_ENCODING_JSON || self->at.rest.size == 0)
        return true;
    ph_error detail;
    ph_fail(&detail, "%zu of %zu; another schema may have written them", self->at.rest.size,
            self->payload.bytes.size);
    return ph_refuse_payload(refusal, "bytes are left over after the Avro record", detail.text);
}

bool encoded_open(struct encoded *self, const struct encoded_payload *payload,
                  struct encoded_sizes *sizes, ph_refusal *refusal)
{
    self->payload = *payload;
    self->saved.size = 0;
    *sizes = (struct encoded_sizes){0};
    return go_to_start(self, refusal) && count_records(self, sizes, refusal) &&
           check_end(self, refusal) && (!holds_several(self) || go_to_start(self, refusal));
}

bool encoded_next(struct encoded *self, ph_record *record, ph_refusal *refusal)
{
    while (self->records_left == 0)
        if (!open_value(self, refusal))
            return false;
    self->records_left--;
    if (!is_split(self)) {
        *record = (ph_record){.document = self->document, .is_whole = !holds_several(self)};
    } else if (!ph_splitter_next(self->splitter, record, refusal)) {
        return false;
    } else if (record->document != self->document) {
        return true;
    } else if (record->offset > 0) {
        record->bytes = (ph_str){0};
        return true;
    }
    record->bytes = self->at.value;
    return self->at.value.size <= PH_MAX_MESSAGE_SIZE || ph_refuse_too_large(refusal, "record");
}

void encoded_close(struct encoded *self)
{
    if (self->text)
        ph_document_trim(self->text);
    if (self->saved.capacity > 2 * DECODING_KEPT_MEMORY)
        ph_buf_done(&self->saved);
}
