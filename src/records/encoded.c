#include "encoded.h"

#include "lines.h"
#include "pubhouse/json/document.h"
#include "pubhouse/records/refusal.h"
#include "pubhouse/values/cursor.h"

/* A few bytes can stand for thousands of values, so the work of checking a payload needs a bound
 * of its own. It is counted in decoded bytes, of which so many take about a second. */
#define MAX_WORK (512 * PH_MIB)
#define WORK_OF_VALUE 32

static bool is_json_run(const ph_encoded *self)
{
    return self->payload.encoding == PH_PAYLOAD_ENCODING_JSON && self->settings->split;
}

static bool holds_several(const ph_encoded *self)
{
    return self->payload.encoding == PH_PAYLOAD_ENCODING_CONTAINER ||
           self->payload.encoding == PH_PAYLOAD_ENCODING_DELIMITED || is_json_run(self);
}

static bool takes_array(const ph_encoded *self)
{
    ph_shape_kind kind = self->payload.schema->shape->kind;
    return kind == PH_SHAPE_ARRAY || kind == PH_SHAPE_ANY;
}

/* Of a payload that could not be read. */
static bool needs_splitting(const ph_encoded *self, const ph_error *error)
{
    if (self->payload.encoding != PH_PAYLOAD_ENCODING_JSON || self->settings->split)
        return false;
    ph_str text = ph_trimmed(ph_without_bom(self->payload.bytes));
    return strstr(error->text, PH_JSON_TRAILING_TEXT) ||
           (text.size && *text.data == '[' && !takes_array(self));
}

static bool refuse(const ph_encoded *self, const ph_error *error, ph_refusal *refusal)
{
    const char *summary = self->payload.schema->summary;
    if (!summary)
        summary = self->settings->format == PH_FORMAT_AVRO
                      ? "the payload is not Avro of its schema"
                      : "the payload is not Protobuf of its schema";
    ph_refuse_with(refusal, error->text, summary);
    return ph_refusal_add_hint(refusal, needs_splitting(self, error) ? PH_SPLIT_HINT : NULL);
}

/* ---- Values ---- */

static bool open_json_run(ph_encoded *self, ph_refusal *refusal)
{
    if (!ph_splitter_open(self->text_splitter, self->text,
                          takes_array(self) ? PH_SPLIT_VALUES : PH_SPLIT_ARRAYS, refusal))
        return false;
    self->values_left = ph_splitter_left(self->text_splitter);
    return true;
}

static bool go_to_start(ph_encoded *self, ph_refusal *refusal)
{
    self->rest = self->payload.bytes;
    self->records_left = 0;
    if (is_json_run(self))
        return open_json_run(self, refusal);
    if (self->payload.encoding == PH_PAYLOAD_ENCODING_CONTAINER)
        self->values_left = self->payload.container_count;
    else
        self->values_left = !holds_several(self) || self->rest.size > 0;
    return true;
}

static bool read_binary(ph_encoded *self, ph_str *input, ph_error *error)
{
    ph_message_schema *schema = self->payload.schema;
    self->value = *input;
    if (!schema->read_binary(schema, input, self->payload.limit, self->document, error))
        return false;
    self->value.size -= input->size;
    return true;
}

static bool read_delimited(ph_encoded *self, ph_error *error)
{
    size_t start = 0;
    uint64_t size;
    if (!ph_read_varint(self->rest, &start, &size) || size > self->rest.size - start)
        return ph_fail(error, "cannot read delimited Protobuf: a message's length goes past the "
                              "end of the payload");
    ph_str message = {self->rest.data + start, size};
    self->rest = (ph_str){message.data + size, self->rest.size - start - size};
    self->values_left = self->rest.size > 0;
    return read_binary(self, &message, error);
}

static bool read_json(ph_encoded *self, ph_error *error)
{
    ph_message_schema *schema = self->payload.schema;
    return schema->read_json(schema, self->value, self->payload.limit, self->document, error);
}

/* Puts the next value in the document. */
static bool read_value(ph_encoded *self, ph_refusal *refusal)
{
    ph_error error;
    bool is_read;
    self->values_left--;
    self->payload.schema->summary = NULL;
    if (self->payload.encoding == PH_PAYLOAD_ENCODING_JSON) {
        ph_record text = {.bytes = self->rest};
        if (is_json_run(self) && !ph_splitter_next(self->text_splitter, &text, refusal))
            return false;
        self->value = text.bytes;
        is_read = read_json(self, &error);
    } else if (self->payload.encoding == PH_PAYLOAD_ENCODING_DELIMITED) {
        is_read = read_delimited(self, &error);
    } else {
        is_read = read_binary(self, &self->rest, &error);
    }
    return is_read || refuse(self, &error, refusal);
}

/* ---- Records ---- */

static bool is_split(const ph_encoded *self)
{
    return self->settings->records_at_count ||
           (self->settings->split && *self->document->json.text.data == '[');
}

/* Decodes the next value, and sets how many records it has. */
static bool open_value(ph_encoded *self, ph_refusal *refusal)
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
static bool count_records(ph_encoded *self, ph_refusal *refusal)
{
    size_t work = 0;
    for (size_t number = 0; self->values_left; number++) {
        bool is_open = open_value(self, refusal);
        if (!is_open && !is_json_run(self)) {
            ph_error place;
            ph_fail(&place, "it is value %zu of the payload, counting from 0", number);
            return ph_refusal_add_hint(refusal, holds_several(self) ? place.text : NULL);
        }
        const ph_json *json = &self->document->json;
        size_t size = is_open ? json->text.size : ph_document_memory(self->document);
        self->count += is_open ? self->records_left : 1;
        self->largest = PH_MAX(self->largest, size + (is_open ? json->branches.size : 0));
        if ((work += size + WORK_OF_VALUE) > MAX_WORK)
            return ph_refuse_payload(refusal, "the payload is over 512 MiB once decoded", NULL);
    }
    return true;
}

static bool check_end(const ph_encoded *self, ph_refusal *refusal)
{
    if (self->payload.encoding == PH_PAYLOAD_ENCODING_JSON || self->rest.size == 0)
        return true;
    ph_error detail;
    ph_fail(&detail, "%zu of %zu; another schema may have written them", self->rest.size,
            self->payload.bytes.size);
    return ph_refuse_payload(refusal, "bytes are left over after the Avro record", detail.text);
}

ph_document *ph_encoded_text(ph_encoded *self)
{
    if (!self->text) {
        self->text = ph_document_new();
        self->text_splitter = ph_splitter_new(NULL, 0);
    }
    return self->text;
}

bool ph_encoded_open(ph_encoded *self, const ph_encoded_payload *payload, ph_refusal *refusal)
{
    self->payload = *payload;
    self->count = 0;
    self->largest = 0;
    return go_to_start(self, refusal) && count_records(self, refusal) && check_end(self, refusal) &&
           (!holds_several(self) || go_to_start(self, refusal));
}

/* A part of a value has no encoded bytes of its own, so it gets its JSON form. */
static bool render(ph_encoded *self, ph_record *record, ph_refusal *refusal)
{
    ph_json *json = &self->document->json;
    self->rendered.size = 0;
    bool is_whole = ph_json_render_within(json, ph_json_whole(json, record->bytes.data),
                                          PH_MAX_MESSAGE_SIZE, &self->rendered);
    record->bytes = ph_buf_str(&self->rendered);
    return is_whole || ph_refuse_large_record(refusal);
}

bool ph_encoded_next(ph_encoded *self, ph_record *record, ph_refusal *refusal)
{
    while (self->records_left == 0)
        if (!open_value(self, refusal))
            return false;
    self->records_left--;
    if (!is_split(self)) {
        *record = (ph_record){.document = self->document, .is_whole = !holds_several(self)};
    } else if (!ph_splitter_next(self->splitter, record, refusal)) {
        return false;
    } else if (record->offset > 0) {
        return render(self, record, refusal);
    }
    record->bytes = self->value;
    return self->value.size <= PH_MAX_MESSAGE_SIZE || ph_refuse_large_record(refusal);
}

void ph_encoded_close(ph_encoded *self)
{
    ph_buf_done(&self->rendered);
    if (self->text)
        ph_document_trim(self->text);
}

void ph_encoded_done(ph_encoded *self)
{
    ph_buf_done(&self->rendered);
    ph_document_free(self->text);
    ph_splitter_free(self->text_splitter);
}
