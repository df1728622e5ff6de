/* Unpacks a payload, and hands it to the reader of its format. */
#include "pubhouse/records/decoder.h"

#include "avro/container.h"
#include "encoded.h"
#include "lines.h"
#include "pubhouse/records/refusal.h"

#include <stdlib.h>

/* A buffer up to this size is kept for the next payload, and is not worth counting. */
#define SMALL (256 * PH_KIB)

struct ph_decoder {
    const ph_payload_settings *settings;
    size_t max_unpacked;
    ph_unpacker *unpacker;
    ph_document *document;
    ph_splitter *splitter;
    ph_schema_store *schemas;
    ph_encoded encoded;
    bool has_warned_of_schema;

    /* The open message. */
    const ph_message *message;
    enum {
        FROM_WHOLE, /* one record, in `whole` */
        FROM_LINES,
        FROM_SPLITTER,
        FROM_ENCODED,
    } source;
    ph_str payload; /* unpacked; of lines, those that are left */
    ph_buf unpacked;
    size_t unpacked_size;
    ph_record whole;
    uint32_t count;
    uint32_t number; /* of the next record */
};

ph_decoder *ph_decoder_new(const ph_payload_settings *settings, size_t max_unpacked,
                           ph_error *error)
{
    ph_decoder *self = PH_NEW(ph_decoder);
    self->settings = settings;
    self->max_unpacked = PH_MIN(max_unpacked, PH_MAX_DOCUMENT_SIZE);
    self->unpacker = ph_unpacker_new();
    self->document = ph_document_new();
    self->splitter = ph_splitter_new(settings->records_at, settings->records_at_count);
    self->encoded =
        (ph_encoded){.settings = settings, .document = self->document, .splitter = self->splitter};
    self->schemas = ph_schema_store_new(settings, error);
    if (self->schemas)
        return self;
    ph_decoder_free(self);
    return NULL;
}

void ph_decoder_free(ph_decoder *decoder)
{
    if (!decoder)
        return;
    ph_unpacker_free(decoder->unpacker);
    ph_document_free(decoder->document);
    ph_splitter_free(decoder->splitter);
    ph_schema_store_free(decoder->schemas);
    ph_encoded_done(&decoder->encoded);
    ph_buf_done(&decoder->unpacked);
    free(decoder);
}

/* ---- Unpacking ---- */

static ph_codec codec_of(const ph_payload_settings *settings, ph_str data)
{
    bool is_json = settings->format == PH_FORMAT_JSON;
    if (data.size == 0) /* a tombstone, or a message of attributes, which nobody compresses */
        return is_json || settings->format == PH_FORMAT_RAW ||
                       settings->compression == PH_CODEC_AUTO
                   ? PH_CODEC_NONE
                   : settings->compression;
    if (settings->compression != PH_CODEC_AUTO)
        return settings->compression;
    return is_json && *data.data != '{' ? ph_codec_of(data) : PH_CODEC_NONE;
}

static ph_open_result refuse_too_big(const ph_decoder *self, size_t room, const ph_error *error,
                                     ph_refusal *refusal)
{
    if (room < self->max_unpacked)
        return PH_OPEN_NEEDS_ROOM;
    ph_refuse_for_error(refusal, "the payload unpacks to too much", error);
    if (room < PH_MAX_DOCUMENT_SIZE)
        ph_refusal_add_hint(refusal, "that is half of maxBufferedBytes");
    return PH_OPEN_BAD_COMPRESSION;
}

static ph_open_result unpack(ph_decoder *self, ph_codec codec, size_t room, ph_refusal *refusal)
{
    ph_error error;
    ph_unpack_result result =
        ph_unpack(self->unpacker, codec, self->payload, room, &self->unpacked, &error);
    if (result == PH_UNPACK_TOO_BIG)
        return refuse_too_big(self, room, &error, refusal);
    if (result == PH_UNPACK_FAILED) {
        ph_refuse_for_error(refusal, "the payload cannot be unpacked", &error);
        return PH_OPEN_BAD_COMPRESSION;
    }
    self->payload = ph_buf_str(&self->unpacked);
    self->unpacked_size = self->unpacked.size;
    return PH_OPENED;
}

/* ---- JSON and plain text ---- */

static bool is_one_record(const ph_payload_settings *settings)
{
    return !settings->split && !settings->records_at_count;
}

static bool drops(const ph_decoder *self)
{
    return self->settings->empty_message == PH_EMPTY_MESSAGE_DROP &&
           ph_is_empty_or_null(self->payload);
}

static void load_document(ph_decoder *self, ph_document *document)
{
    if (self->unpacked.size > SMALL)
        ph_document_take(document, &self->unpacked);
    else if (self->message->is_padded && self->payload.data == self->message->data.data)
        ph_document_borrow(document, self->payload);
    else
        ph_document_load(document, self->payload);
    self->payload = ph_document_text(document);
}

static bool open_json(ph_decoder *self, ph_refusal *refusal)
{
    const ph_payload_settings *settings = self->settings;
    load_document(self, self->document);
    /* This also names what is wrong with an empty payload, or one in UTF-16. */
    if (self->payload.size <= PH_MAX_MESSAGE_SIZE &&
        !ph_record_of_document(&self->whole, self->document, self->message, refusal))
        return false;
    if (is_one_record(settings))
        return true;
    ph_split split = settings->split ? PH_SPLIT_ARRAYS : PH_SPLIT_NOTHING;
    if (!ph_splitter_open(self->splitter, self->document, split, refusal))
        return false;
    self->source = FROM_SPLITTER;
    self->count = ph_splitter_left(self->splitter);
    return true;
}

static void open_raw(ph_decoder *self)
{
    if (!self->settings->split) {
        self->whole = (ph_record){self->message, .is_whole = true, .bytes = self->payload};
        return;
    }
    self->source = FROM_LINES;
    self->payload = ph_without_bom(self->payload);
    self->count = 0;
    for (ph_str rest = self->payload; ph_take_line(&rest).size > 0;)
        self->count++;
}

/* ---- Avro and Protobuf ---- */

/* A record can begin with any bytes, so these two are only for a payload that could not be read. */
static void suggest_compression(ph_str payload, ph_refusal *refusal)
{
    ph_codec codec = ph_codec_of(payload);
    if (codec == PH_CODEC_NONE)
        return;
    ph_error hint;
    ph_fail(&hint, "if it is %s, set payloadCompression: %s", ph_codec_name(codec),
            ph_codec_name(codec));
    ph_refusal_add_hint(refusal, hint.text);
}

static const char *framing_hint(ph_payload_format format, ph_str payload)
{
    if (payload.size && *payload.data == '{')
        return "if it is JSON, set payloadEncoding: json";
    if (format == PH_FORMAT_AVRO)
        return ph_avro_framing_hint(payload);
    return payload.size && *payload.data == '\0'
               ? "it may begin with Confluent's schema id, which is not supported"
               : NULL;
}

/* Replaces the payload by its records. */
static ph_open_result open_container(ph_decoder *self, size_t room, ph_encoded_payload *payload,
                                     ph_refusal *refusal)
{
    ph_avro_container container;
    ph_buf records = {0};
    ph_error error;
    ph_open_result result = PH_OPEN_MALFORMED;
    if (ph_avro_container_read(self->unpacker, self->payload, room, &container, &records, &error)) {
        payload->container_count = container.count;
        payload->schema = ph_schema_store_of_container(self->schemas, container.schema, refusal);
        result = payload->schema ? PH_OPENED : PH_OPEN_MALFORMED;
    } else if (container.is_too_big) {
        result = refuse_too_big(self, room, &error, refusal);
    } else {
        ph_refuse_for_error(refusal, "the payload is not a valid Avro container", &error);
        suggest_compression(self->payload, refusal);
    }
    ph_buf_done(&self->unpacked);
    self->unpacked = records;
    self->unpacked_size = records.size;
    self->payload = (ph_str){ph_buf_text(&self->unpacked), records.size};
    return result;
}

/* In a run of JSON values, one that is too large fails alone. A reader's working memory counts
 * against the limit too, but only a large payload can need so much. */
static bool may_have_met_limit(const ph_decoder *self, bool is_open)
{
    bool is_full = ph_document_memory(self->document) > self->encoded.payload.limit;
    return is_open ? is_full && self->settings->split : is_full || self->payload.size > SMALL;
}

static ph_open_result open_encoded(ph_decoder *self, size_t room, ph_refusal *refusal)
{
    ph_schema_tag tag = ph_schema_tag_of(self->message);
    ph_encoded_payload payload = {.encoding = ph_encoding_of(self->settings, self->message)};
    if (payload.encoding == PH_PAYLOAD_ENCODING_JSON && drops(self))
        return PH_OPEN_DROPPED;
    ph_open_result result = payload.encoding == PH_PAYLOAD_ENCODING_CONTAINER
                                ? open_container(self, room, &payload, refusal)
                                : (ph_open_result[]){PH_OPENED, PH_OPEN_NEEDS_SCHEMA,
                                                     PH_OPEN_MALFORMED}[ph_schema_store_find(
                                      self->schemas, &tag, &payload.schema, refusal)];
    if (result != PH_OPENED)
        return result;

    if (payload.encoding == PH_PAYLOAD_ENCODING_JSON && self->settings->split)
        load_document(self, ph_encoded_text(&self->encoded));
    /* Like a JSON record, a decoded value may always have 16 MiB. Beyond that it needs room. */
    payload.bytes = self->payload;
    payload.limit = PH_MAX(room - self->unpacked_size, PH_MAX_MESSAGE_SIZE);
    self->source = FROM_ENCODED;
    bool is_open = ph_encoded_open(&self->encoded, &payload, refusal);
    if (room < self->max_unpacked && may_have_met_limit(self, is_open))
        return PH_OPEN_NEEDS_ROOM;
    if (is_open) {
        self->count = self->encoded.count;
        size_t largest = self->encoded.largest; /* the scanner keeps a bit for each of its bytes */
        self->unpacked_size += largest > SMALL ? largest + largest / 8 : 0;
        return PH_OPENED;
    }
    if (payload.encoding != PH_PAYLOAD_ENCODING_CONTAINER)
        suggest_compression(self->payload, refusal);
    if (payload.encoding == PH_PAYLOAD_ENCODING_BINARY)
        ph_refusal_add_hint(refusal, framing_hint(self->settings->format, self->payload));
    return PH_OPEN_MALFORMED;
}

/* ---- A message ---- */

static ph_open_result open_payload(ph_decoder *self, size_t room, ph_refusal *refusal)
{
    ph_codec codec = codec_of(self->settings, self->payload);
    ph_open_result result = codec == PH_CODEC_NONE ? PH_OPENED : unpack(self, codec, room, refusal);
    if (result != PH_OPENED)
        return result;
    bool is_one = is_one_record(self->settings);
    if (self->payload.size > (is_one ? PH_MAX_MESSAGE_SIZE : PH_MAX_DOCUMENT_SIZE)) {
        ph_refuse_payload(refusal,
                          is_one ? "the message is larger than 16 MiB"
                                 : "the message is larger than 64 MiB",
                          NULL);
        return PH_OPEN_MALFORMED;
    }
    switch (self->settings->format) {
    case PH_FORMAT_JSON:
        if (drops(self))
            return PH_OPEN_DROPPED;
        return open_json(self, refusal) ? PH_OPENED : PH_OPEN_MALFORMED;
    case PH_FORMAT_RAW:
        open_raw(self);
        return PH_OPENED;
    default:
        return open_encoded(self, room, refusal);
    }
}

/* Under payloadFormat: json, a message that names a schema means that the setting was forgotten. */
static ph_open_result point_out_schema(ph_decoder *self, ph_open_result result, ph_refusal *refusal)
{
    ph_schema_tag tag = ph_schema_tag_of(self->message);
    if (tag.name.size == 0)
        return result;
    if (!self->has_warned_of_schema)
        ph_warn("a message names a schema, but is read as plain JSON", PH_BYTES("schema", tag.name),
                PH_TEXT("fix", "set payloadFormat to avro or protobuf"));
    self->has_warned_of_schema = true;
    if (ph_encoding_of(self->settings, self->message) == PH_PAYLOAD_ENCODING_JSON)
        return result;
    if (result == PH_OPENED && self->source == FROM_WHOLE &&
        !ph_splitter_open(self->splitter, self->document, PH_SPLIT_NOTHING, refusal))
        result = PH_OPEN_MALFORMED;
    if (result == PH_OPEN_MALFORMED || result == PH_OPEN_BAD_COMPRESSION)
        ph_refusal_add_hint(refusal,
                            "the message names a schema, so set payloadFormat to avro or protobuf");
    return result;
}

ph_open_result ph_decoder_open(ph_decoder *decoder, const ph_message *message, size_t room,
                               ph_refusal *refusal)
{
    decoder->message = message;
    decoder->source = FROM_WHOLE;
    decoder->payload = message->data;
    decoder->unpacked_size = 0;
    decoder->count = 1;
    decoder->number = 0;
    ph_open_result result = open_payload(decoder, PH_MIN(room, decoder->max_unpacked), refusal);
    if (message->attribute_count && decoder->settings->format == PH_FORMAT_JSON)
        result = point_out_schema(decoder, result, refusal);
    if (result == PH_OPEN_BAD_COMPRESSION)
        refusal->stage = PH_FAILED_UNPACK;
    if (result != PH_OPENED)
        ph_decoder_close(decoder);
    return result;
}

uint32_t ph_decoder_count(const ph_decoder *decoder)
{
    return decoder->count;
}

size_t ph_decoder_unpacked_size(const ph_decoder *decoder)
{
    return decoder->unpacked_size;
}

static bool read_record(ph_decoder *self, ph_record *record, ph_refusal *refusal)
{
    switch (self->source) {
    case FROM_WHOLE:
        *record = self->whole;
        return true;
    case FROM_LINES:
        *record = (ph_record){.bytes = ph_take_line(&self->payload)};
        return record->bytes.size <= PH_MAX_MESSAGE_SIZE || ph_refuse_large_record(refusal);
    case FROM_SPLITTER:
        return ph_splitter_next(self->splitter, record, refusal);
    default:
        return ph_encoded_next(&self->encoded, record, refusal);
    }
}

bool ph_decoder_next(ph_decoder *decoder, ph_record *record, ph_refusal *refusal)
{
    bool is_read = read_record(decoder, record, refusal);
    record->message = decoder->message;
    record->number = decoder->number++;
    return is_read;
}

void ph_decoder_skip(ph_decoder *decoder)
{
    ph_record record;
    ph_refusal refusal;
    (void)!ph_decoder_next(decoder, &record, &refusal);
}

void ph_decoder_close(ph_decoder *decoder)
{
    if (decoder->source == FROM_ENCODED)
        ph_encoded_close(&decoder->encoded);
    decoder->source = FROM_WHOLE;
    ph_document_trim(decoder->document);
    decoder->unpacked.size = 0;
    if (decoder->unpacked.capacity > 2 * SMALL)
        ph_buf_done(&decoder->unpacked);
}

/* ---- Schemas ---- */

const ph_shape *ph_decoder_shape(const ph_decoder *decoder)
{
    const ph_message_schema *schema = decoder->source == FROM_ENCODED
                                          ? decoder->encoded.payload.schema
                                          : ph_schema_store_of_file(decoder->schemas);
    return schema ? schema->shape : NULL;
}

void ph_decoder_add_schema(ph_decoder *decoder, const ph_schema_tag *tag, ph_str definition,
                           const char *root_message)
{
    ph_schema_store_add(decoder->schemas, tag, definition, root_message);
}

void ph_decoder_add_missing_schema(ph_decoder *decoder, const ph_schema_tag *tag,
                                   const char *reason)
{
    ph_schema_store_add_missing(decoder->schemas, tag, reason);
}

bool ph_decoder_has_schema(ph_decoder *decoder, const ph_schema_tag *tag)
{
    return ph_schema_store_has(decoder->schemas, tag);
}

void ph_decoder_recall_schema(ph_decoder *decoder, const ph_schema_tag *tag)
{
    ph_schema_store_recall(decoder->schemas, tag);
}

ph_ms ph_decoder_expire_failures(ph_decoder *decoder, ph_ms now)
{
    return ph_schema_store_expire(decoder->schemas, now);
}

ph_schema_store *ph_decoder_schemas(const ph_decoder *decoder)
{
    return decoder->schemas;
}
