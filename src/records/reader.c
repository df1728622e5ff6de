/* Unpacks a payload, hands it to the reader of its format, and routes the records. */
#include "pubhouse/records/reader.h"

#include "avro/container.h"
#include "encoded.h"
#include "router.h"

#include <stdlib.h>

/* A buffer up to this size is kept for the next payload, and is not worth counting. */
#define SMALL (256 * PH_KIB)
#define SET_FORMAT "set payloadFormat to avro or protobuf"

/* What a message, or a step of opening it, has come to. */
enum opening {
    OPENED,
    DROPPED,
    FAILED, /* see `refusal` */
    NEEDS_ROOM,
    NEEDS_SCHEMA,
};

struct ph_reader {
    const ph_payload_settings *settings;
    size_t max_unpacked;
    ph_unpacker *unpacker;
    ph_document *document;
    ph_splitter *splitter;
    ph_schema_store *schemas;
    struct encoded *encoded;
    struct router *router; /* NULL without routes */
    bool has_warned_of_schema;

    /* The open message. */
    const ph_message *message;
    enum opening opening;
    enum {
        FROM_WHOLE, /* one record, in `whole` */
        FROM_LINES,
        FROM_SPLITTER,
        FROM_ENCODED,
    } origin;
    ph_str payload; /* unpacked; of lines, those that are left */
    ph_buf unpacked;
    size_t unpacked_size;
    const ph_message_schema *schema; /* with FROM_ENCODED */
    const char *schema_advice;
    ph_record whole;
    uint32_t count;
    uint32_t number; /* of the next record */
    ph_refusal refusal;
};

ph_reader *ph_reader_new(const ph_record_rules *rules, size_t max_unpacked, ph_error *error)
{
    const ph_payload_settings *settings = rules->payload;
    ph_schema_store *schemas = ph_schema_store_new(settings, error);
    if (!schemas)
        return NULL;
    ph_reader *self = PH_NEW(ph_reader);
    self->settings = settings;
    self->max_unpacked = PH_MIN(max_unpacked, PH_MAX_DOCUMENT_SIZE);
    self->unpacker = ph_unpacker_new();
    self->document = ph_document_new();
    self->splitter = ph_splitter_new(settings->records_at, settings->records_at_count);
    self->schemas = schemas;
    self->encoded = encoded_new(settings, self->document, self->splitter);
    if (rules->route_count)
        self->router = router_new(rules->routes, rules->route_count);
    return self;
}

void ph_reader_free(ph_reader *reader)
{
    if (!reader)
        return;
    ph_unpacker_free(reader->unpacker);
    ph_document_free(reader->document);
    ph_splitter_free(reader->splitter);
    ph_schema_store_free(reader->schemas);
    encoded_free(reader->encoded);
    router_free(reader->router);
    ph_buf_done(&reader->unpacked);
    free(reader);
}

ph_schema_store *ph_reader_schemas(const ph_reader *reader)
{
    return reader->schemas;
}

/* ---- Unpacking ---- */

/* By our name for it, or by HTTP's. */
static bool names_codec(ph_str name, ph_codec codec)
{
    static const char *const aliases[] = {
        [PH_CODEC_GZIP] = "x-gzip",
        [PH_CODEC_ZLIB] = "deflate",
        [PH_CODEC_SNAPPY] = "x-snappy-framed",
    };
    return ph_str_is_any_case(name, ph_codec_name(codec)) ||
           (codec < PH_COUNT(aliases) && aliases[codec] &&
            ph_str_is_any_case(name, aliases[codec]));
}

static bool declares_codec(const ph_message *message, ph_codec codec)
{
    for (size_t i = 0; i < message->attribute_count; i++)
        if (ph_is_content_encoding(message->attributes[i].name) &&
            names_codec(ph_str_trim(message->attributes[i].value), codec))
            return true;
    return false;
}

/* Only JSON cannot begin as a codec's stream does, so other payloads need the attribute too. */
static ph_codec codec_of(const ph_payload_settings *settings, const ph_message *message)
{
    ph_str data = message->data;
    bool is_auto = settings->compression == PH_CODEC_AUTO;
    if (is_auto && (data.size == 0 || *data.data == '{'))
        return PH_CODEC_NONE;
    bool is_json = ph_format_is_json(settings->format) && !ph_is_binary(settings, message);
    /* An empty one is a tombstone, or a message of attributes, which nobody compresses. */
    if (data.size == 0 && (is_json || settings->format == PH_FORMAT_RAW))
        return PH_CODEC_NONE;
    if (!is_auto)
        return settings->compression;
    ph_codec codec = ph_codec_of(data);
    return codec == PH_CODEC_NONE || is_json || declares_codec(message, codec) ? codec
                                                                               : PH_CODEC_NONE;
}

static void refuse_for_error(ph_reader *self, const char *summary, const ph_error *error)
{
    ph_refuse_with(&self->refusal, error->text, summary);
    ph_refusal_add_detail(&self->refusal, ": ", ph_error_summary(error));
}

static enum opening fail_to_unpack(ph_reader *self, const char *summary, const ph_error *error)
{
    refuse_for_error(self, summary, error);
    self->refusal.stage = PH_FAILED_UNPACK;
    return FAILED;
}

static enum opening lack_room(ph_reader *self, size_t room, const ph_error *error)
{
    if (room < self->max_unpacked)
        return NEEDS_ROOM;
    fail_to_unpack(self, "the payload unpacks to too much", error);
    if (room < PH_MAX_DOCUMENT_SIZE)
        ph_refusal_add_hint(&self->refusal, "that is half of maxBufferedBytes");
    return FAILED;
}

static enum opening unpack(ph_reader *self, ph_codec codec, size_t room)
{
    ph_error error;
    ph_unpack_result result =
        ph_unpack(self->unpacker, codec, self->payload, room, &self->unpacked, &error);
    if (result == PH_UNPACK_TOO_BIG)
        return lack_room(self, room, &error);
    if (result == PH_UNPACK_FAILED)
        return fail_to_unpack(self, "the payload cannot be unpacked", &error);
    self->payload = ph_buf_str(&self->unpacked);
    self->unpacked_size = self->unpacked.size;
    return OPENED;
}

/* ---- JSON and plain text ---- */

static bool drops(const ph_reader *self)
{
    return self->settings->empty_message == PH_EMPTY_MESSAGE_DROP &&
           ph_is_empty_or_null(self->payload);
}

static void load_document(ph_reader *self, ph_document *document)
{
    if (self->unpacked.size > SMALL)
        ph_document_take(document, &self->unpacked);
    else if (self->message->is_padded && self->payload.data == self->message->data.data)
        ph_document_borrow(document, self->payload);
    else
        ph_document_load(document, self->payload);
    self->payload = ph_document_text(document);
}

static enum opening open_json(ph_reader *self)
{
    if (drops(self))
        return DROPPED;
    load_document(self, self->document);
    /* This also names what is wrong with an empty payload, or one in UTF-16. */
    if (self->payload.size <= PH_MAX_MESSAGE_SIZE &&
        !ph_record_of_document(&self->whole, self->document, self->message, &self->refusal))
        return FAILED;
    if (ph_is_one_record(self->settings))
        return OPENED;
    ph_split split = self->settings->split ? PH_SPLIT_ARRAYS : PH_SPLIT_NOTHING;
    if (!ph_splitter_open(self->splitter, self->document, split, &self->refusal))
        return FAILED;
    self->origin = FROM_SPLITTER;
    self->count = ph_splitter_left(self->splitter);
    return OPENED;
}

/* The next line that is not empty; empty if there is none. */
static ph_str take_line(ph_str *text)
{
    ph_str line = {0};
    while (line.size == 0 && text->size > 0)
        line = ph_str_take_line(text);
    return line;
}

static enum opening open_raw(ph_reader *self)
{
    if (!self->settings->split) {
        self->whole = (ph_record){.is_whole = true, .bytes = self->payload};
        return OPENED;
    }
    self->origin = FROM_LINES;
    self->payload = ph_str_without_bom(self->payload);
    self->count = 0;
    for (ph_str rest = self->payload; rest.size > 0;)
        self->count += take_line(&rest).size > 0;
    return OPENED;
}

/* ---- Avro and Protobuf ---- */

/* A record can begin with any bytes, so these two are only for a payload that could not be read. */
static void suggest_compression(ph_reader *self)
{
    ph_codec codec = ph_codec_of(self->payload);
    if (codec == PH_CODEC_NONE)
        return;
    ph_error hint;
    ph_fail(&hint, "if it is %s, set payloadCompression: %s", ph_codec_name(codec),
            ph_codec_name(codec));
    ph_refusal_add_hint(&self->refusal, hint.text);
}

static const char *framing_hint(ph_payload_format format, ph_str payload)
{
    if (payload.size && *payload.data == '{')
        return "if it is JSON, set payloadEncoding: json";
    if (format == PH_FORMAT_AVRO)
        return avro_framing_hint(payload);
    return payload.size && *payload.data == '\0'
               ? "it may begin with Confluent's schema id, which is not supported"
               : NULL;
}

/* Replaces the payload by its records, and finds their schema. */
static enum opening open_container(ph_reader *self, size_t room, struct encoded_payload *payload)
{
    struct avro_container container;
    ph_buf records = {0};
    ph_error error;
    enum opening result = FAILED;
    if (avro_container_read(self->unpacker, self->payload, room, &container, &records, &error)) {
        payload->container_count = container.count;
        payload->schema =
            ph_schema_store_of_container(self->schemas, container.schema, &self->refusal);
        result = payload->schema ? OPENED : FAILED;
    } else if (container.is_too_big) {
        result = lack_room(self, room, &error);
    } else {
        refuse_for_error(self, "the payload is not a valid Avro container", &error);
        suggest_compression(self);
    }
    ph_buf_done(&self->unpacked);
    self->unpacked = records;
    self->unpacked_size = records.size;
    self->payload = (ph_str){ph_buf_text(&self->unpacked), records.size};
    return result;
}

/* In a run of JSON values, one that is too large fails alone. A decoder's working memory counts
 * against the limit too, but only a large payload can need so much. */
static bool may_have_met_limit(const ph_reader *self, size_t limit, bool is_open)
{
    bool is_full = ph_document_memory(self->document) > limit;
    return is_open ? is_full && self->settings->split : is_full || self->payload.size > SMALL;
}

static enum opening decode(ph_reader *self, struct encoded_payload *payload, size_t room)
{
    if (payload->encoding == PH_PAYLOAD_ENCODING_JSON && self->settings->split)
        load_document(self, encoded_text(self->encoded));
    payload->bytes = self->payload;
    /* Like a JSON record, a decoded value may always have 16 MiB. Beyond that it needs room. */
    payload->limit = PH_MAX(room - self->unpacked_size, PH_MAX_MESSAGE_SIZE);
    self->origin = FROM_ENCODED;
    self->schema = payload->schema;
    struct encoded_sizes sizes;
    bool is_open = encoded_open(self->encoded, payload, &sizes, &self->refusal);
    if (room < self->max_unpacked && may_have_met_limit(self, payload->limit, is_open))
        return NEEDS_ROOM;
    if (is_open) {
        self->count = sizes.record_count;
        if (sizes.largest_value > SMALL) /* the scanner keeps a bit for each of its bytes */
            self->unpacked_size += sizes.largest_value + sizes.largest_value / 8;
        return OPENED;
    }
    if (payload->encoding != PH_PAYLOAD_ENCODING_CONTAINER)
        suggest_compression(self);
    if (payload->encoding == PH_PAYLOAD_ENCODING_BINARY)
        ph_refusal_add_hint(&self->refusal, framing_hint(payload->schema->format, self->payload));
    return FAILED;
}

/* For a message that names a schema. */
static enum opening open_without_schema(ph_reader *self, const char *advice)
{
    self->schema_advice = advice;
    if (!self->has_warned_of_schema)
        ph_warn("a message names a schema, but is read as plain JSON",
                PH_BYTES("schema", ph_schema_tag_of(self->message).name), PH_TEXT("fix", advice));
    self->has_warned_of_schema = true;
    return open_json(self);
}

static enum opening open_encoded(ph_reader *self, size_t room)
{
    struct encoded_payload payload = {.encoding = ph_encoding_of(self->settings, self->message)};
    if (payload.encoding == PH_PAYLOAD_ENCODING_JSON && drops(self))
        return DROPPED;
    if (payload.encoding == PH_PAYLOAD_ENCODING_CONTAINER) {
        enum opening result = open_container(self, room, &payload);
        return result == OPENED ? decode(self, &payload, room) : result;
    }
    ph_schema_tag tag = ph_schema_tag_of(self->message);
    switch (ph_schema_store_find(self->schemas, &tag, &payload.schema, &self->refusal)) {
    case PH_SCHEMA_FOUND:
        return decode(self, &payload, room);
    case PH_SCHEMA_WANTED:
        return NEEDS_SCHEMA;
    case PH_SCHEMA_OF_PROTOBUF:
        return open_without_schema(self, "set payloadFormat to protobuf");
    case PH_SCHEMA_OUT_OF_REACH:
        return open_without_schema(self, "grant roles/pubsub.viewer, or " SET_FORMAT
                                         " and give schemaFile");
    default:
        return FAILED;
    }
}

/* Under payloadFormat: json. A binary payload is checked at once, so that its error has the hint.
 */
static enum opening open_despite_schema(ph_reader *self)
{
    enum opening result = open_without_schema(self, SET_FORMAT);
    if (ph_encoding_of(self->settings, self->message) == PH_PAYLOAD_ENCODING_JSON)
        return result;
    if (result == OPENED && self->origin == FROM_WHOLE &&
        !ph_splitter_open(self->splitter, self->document, PH_SPLIT_NOTHING, &self->refusal))
        result = FAILED;
    if (result == FAILED)
        ph_refusal_add_hint(&self->refusal, "the message names a schema, so " SET_FORMAT);
    return result;
}

/* ---- A message ---- */

static bool names_schema(const ph_message *message)
{
    return message->attribute_count && ph_schema_tag_of(message).name.size;
}

static enum opening open_payload(ph_reader *self, size_t room)
{
    if (self->router && router_drops_unread(self->router, self->message))
        return DROPPED;
    ph_codec codec = codec_of(self->settings, self->message);
    enum opening result = codec == PH_CODEC_NONE ? OPENED : unpack(self, codec, room);
    if (result != OPENED)
        return result;
    if (self->payload.size > ph_max_payload_size(self->settings)) {
        if (ph_is_one_record(self->settings))
            ph_refuse_too_large(&self->refusal, "message");
        else
            ph_refuse_malformed(&self->refusal, "message", "is larger than 64 MiB");
        return FAILED;
    }
    switch (self->settings->format) {
    case PH_FORMAT_UNSET:
        return names_schema(self->message) ? open_encoded(self, room) : open_json(self);
    case PH_FORMAT_JSON:
        return names_schema(self->message) ? open_despite_schema(self) : open_json(self);
    case PH_FORMAT_RAW:
        return open_raw(self);
    default:
        return open_encoded(self, room);
    }
}

ph_reader_state ph_reader_open(ph_reader *reader, const ph_message *message, size_t room)
{
    reader->message = message;
    reader->origin = FROM_WHOLE;
    reader->payload = message->data;
    reader->unpacked_size = 0;
    reader->schema_advice = NULL;
    reader->count = 1;
    reader->number = 0;
    reader->opening = open_payload(reader, PH_MIN(room, reader->max_unpacked));
    if (PH_LIKELY(reader->opening == OPENED))
        return PH_READER_OPEN;

    ph_reader_close(reader);
    reader->unpacked_size = 0;
    if (reader->opening == NEEDS_ROOM)
        return PH_READER_NEEDS_ROOM;
    return reader->opening == NEEDS_SCHEMA ? PH_READER_NEEDS_SCHEMA : PH_READER_OPEN;
}

void ph_reader_close(ph_reader *reader)
{
    if (reader->origin == FROM_ENCODED)
        encoded_close(reader->encoded);
    reader->origin = FROM_WHOLE;
    ph_document_trim(reader->document);
    reader->unpacked.size = 0;
    if (reader->unpacked.capacity > 2 * SMALL)
        ph_buf_done(&reader->unpacked);
}

uint32_t ph_reader_count(const ph_reader *reader)
{
    return reader->count;
}

bool ph_reader_is_settled(const ph_reader *reader)
{
    return reader->opening != OPENED;
}

size_t ph_reader_unpacked_size(const ph_reader *reader)
{
    return reader->unpacked_size;
}

const ph_shape *ph_reader_shape(const ph_reader *reader)
{
    const ph_message_schema *schema =
        reader->origin == FROM_ENCODED ? reader->schema : ph_schema_store_of_file(reader->schemas);
    return schema ? schema->shape : NULL;
}

const char *ph_reader_schema_advice(const ph_reader *reader)
{
    return reader->schema_advice;
}

/* ---- Its records ---- */

static bool next_encoded(ph_reader *self, ph_record *record, ph_refusal *refusal)
{
    bool is_decoded = encoded_next(self->encoded, record, refusal);
    record->shape = self->schema->shape;
    return is_decoded;
}

/* Sets all of `record` but its message and number. */
PH_INLINE bool decode_next(ph_reader *self, ph_record *record, ph_refusal *refusal)
{
    if (PH_UNLIKELY(self->opening != OPENED)) {
        if (self->opening == FAILED)
            *refusal = self->refusal;
        return false;
    }
    switch (self->origin) {
    case FROM_WHOLE:
        *record = self->whole;
        return true;
    case FROM_LINES:
        *record = (ph_record){.bytes = take_line(&self->payload)};
        return record->bytes.size <= PH_MAX_MESSAGE_SIZE || ph_refuse_too_large(refusal, "record");
    case FROM_SPLITTER:
        return ph_splitter_next(self->splitter, record, refusal);
    default:
        return next_encoded(self, record, refusal);
    }
}

ph_read_result ph_reader_next(ph_reader *reader, ph_record *record, size_t *target,
                              ph_refusal *refusal)
{
    bool is_decoded = decode_next(reader, record, refusal);
    if (PH_UNLIKELY(!is_decoded))
        *record = (ph_record){.bytes = reader->message->data};
    record->message = reader->message;
    record->number = reader->number++;
    if (PH_UNLIKELY(!is_decoded))
        return reader->opening == DROPPED ? PH_READ_DROPPED : PH_READ_FAILED;

    *target = 0;
    if (!reader->router)
        return PH_READ_ROUTED;
    const ph_route *route = router_choose(reader->router, record, refusal);
    if (!route)
        return PH_READ_FAILED;
    *target = route->target;
    return route->drop ? PH_READ_DROPPED : PH_READ_ROUTED;
}

void ph_reader_skip(ph_reader *reader)
{
    ph_record record;
    ph_refusal refusal;
    decode_next(reader, &record, &refusal);
    reader->number++;
}
