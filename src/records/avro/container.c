#include "container.h"

#include "pubhouse/records/avro/container.h"
#include "pubhouse/records/message_schema.h"
#include "wire.h"

#include <zlib.h>

#define MARKER_SIZE 16
#define CHECKSUM_SIZE 4
#define MAX_SCHEMA_SIZE (512 * PH_KIB) /* parsing takes many times that in memory */

static const struct {
    const char *name;
    ph_codec codec;
} codecs[] = {
    {"null", PH_CODEC_NONE},
    {"deflate", PH_CODEC_RAW_DEFLATE},
    {"snappy", PH_CODEC_RAW_SNAPPY},
    {"zstandard", PH_CODEC_ZSTD},
};

struct reader {
    struct avro_input input;
    ph_str schema;
    ph_str codec_name;
    ph_codec codec;
    ph_str marker; /* ends the header and every block */
    size_t count;
    bool *is_too_big;

    ph_unpacker *unpacker;
    size_t limit;
    ph_buf *records;
    ph_error *error;
};

static bool read_metadata_entry(struct reader *self)
{
    ph_str key;
    ph_str value;
    if (!avro_take_bytes(&self->input, &key) || !avro_take_bytes(&self->input, &value))
        return false;
    if (ph_str_is(key, "avro.schema"))
        self->schema = value;
    else if (ph_str_is(key, "avro.codec"))
        self->codec_name = value;
    return true;
}

static bool read_metadata(struct reader *self)
{
    for (;;) {
        struct avro_block block;
        if (!avro_take_block(&self->input, &block))
            return false;
        if (block.count == 0)
            return true;
        for (uint64_t i = 0; i < block.count; i++)
            if (!read_metadata_entry(self))
                return false;
    }
}

static bool find_codec(struct reader *self)
{
    for (size_t i = 0; i < PH_COUNT(codecs); i++) {
        self->codec = codecs[i].codec;
        if (ph_str_is(self->codec_name, codecs[i].name))
            return true;
    }
    ph_buf name = {0};
    ph_buf_add_json_string(&name, ph_str_cut(self->codec_name, 40));
    ph_fail(self->error, "the codec %s is not supported; use null, deflate, snappy or zstandard",
            ph_buf_text(&name));
    ph_buf_done(&name);
    return ph_summarize(self->error, "the codec is not null, deflate, snappy or zstandard");
}

static bool read_header(struct reader *self)
{
    if (!read_metadata(self) || !avro_take_fixed(&self->input, MARKER_SIZE, &self->marker))
        return false;
    if (self->schema.size == 0)
        return ph_fail(self->error, "there is no schema");
    if (self->schema.size > MAX_SCHEMA_SIZE)
        return ph_fail(self->error, "the schema is over %zu KiB", MAX_SCHEMA_SIZE / PH_KIB);
    return find_codec(self);
}

static bool read_start(struct reader *self)
{
    ph_str magic;
    if (!avro_take_fixed(&self->input, PH_AVRO_CONTAINER_MAGIC.size, &magic) ||
        !ph_str_equal(magic, PH_AVRO_CONTAINER_MAGIC))
        return ph_fail(self->error,
                       "not an Avro container file, which begins with \"Obj\" and byte 1");
    return read_header(self) || ph_fail_within(self->error, "the Avro container's header");
}

static bool fail_too_big(struct reader *self)
{
    *self->is_too_big = true;
    return ph_fail(self->error, "the records unpack to more than %zu bytes", self->limit);
}

static bool unpack(struct reader *self, ph_str data)
{
    ph_unpack_result result =
        ph_unpack(self->unpacker, self->codec, data, self->limit, self->records, self->error);
    return result == PH_UNPACK_TOO_BIG ? fail_too_big(self) : result == PH_UNPACKED;
}

/* Snappy's data is followed by the big-endian CRC-32 of what it unpacks to. */
static bool unpack_snappy(struct reader *self, ph_str data)
{
    if (data.size < CHECKSUM_SIZE)
        return ph_fail(self->error, "there is no checksum");
    data.size -= CHECKSUM_SIZE;
    size_t start = self->records->size;
    if (!unpack(self, data))
        return false;

    uint32_t stated;
    memcpy(&stated, data.data + data.size, sizeof stated);
    const Bytef *unpacked = (const Bytef *)ph_buf_text(self->records) + start;
    if (crc32_z(0, unpacked, self->records->size - start) != be32toh(stated))
        return ph_fail(self->error, "the checksum is wrong");
    return true;
}

static bool add_records(struct reader *self, ph_str data)
{
    if (self->codec == PH_CODEC_RAW_SNAPPY)
        return unpack_snappy(self, data);
    if (self->codec != PH_CODEC_NONE)
        return unpack(self, data);
    if (data.size > self->limit - self->records->size)
        return fail_too_big(self);
    ph_buf_add_str(self->records, data);
    return true;
}

/* Either every record of a schema takes a byte or more, or none does. */
static bool count_records(struct reader *self, int64_t count, size_t size)
{
    if (count < 0 || (size > 0 && (count == 0 || (size_t)count > size)))
        return ph_fail(self->error, "%zu bytes cannot be %jd records", size, (intmax_t)count) ||
               ph_summarize(self->error, "the count of records does not fit the size");
    self->count += (size_t)count;
    if (self->count > self->records->size + AVRO_MAX_EMPTY_VALUES)
        return ph_fail(self->error, "more than %d records take no bytes", AVRO_MAX_EMPTY_VALUES);
    return true;
}

static bool take_block(struct reader *self, int64_t *count, ph_str *data)
{
    ph_str marker;
    return avro_take_long(&self->input, count) && avro_take_bytes(&self->input, data) &&
           avro_take_fixed(&self->input, MARKER_SIZE, &marker) &&
           (ph_str_equal(marker, self->marker) ||
            avro_refuse(self->error, "the sync marker is not the header's"));
}

static bool read_block(struct reader *self)
{
    int64_t count;
    ph_str data;
    size_t start = self->records->size;
    return take_block(self, &count, &data) && add_records(self, data) &&
           count_records(self, count, self->records->size - start);
}

static struct reader reader_of(ph_str bytes, ph_error *error)
{
    return (struct reader){.input = {.rest = ph_cursor_of(bytes), .error = error},
                           .codec_name = PH_STR("null"),
                           .error = error};
}

bool avro_container_read(ph_unpacker *unpacker, ph_str file, size_t limit,
                         struct avro_container *container, ph_buf *records, ph_error *error)
{
    records->size = 0;
    *container = (struct avro_container){0};
    struct reader self = reader_of(file, error);
    self.is_too_big = &container->is_too_big;
    self.unpacker = unpacker;
    self.limit = limit;
    self.records = records;
    if (!read_start(&self))
        return false;
    for (size_t number = 1; !ph_at_end(&self.input.rest); number++)
        if (!read_block(&self))
            return ph_fail_within(error, "block %zu of the Avro container", number);
    *container = (struct avro_container){.schema = self.schema, .count = self.count};
    return true;
}

ph_avro_frame ph_avro_measure(ph_str header, ph_str bytes, size_t *size, ph_error *error)
{
    struct reader self = reader_of(bytes, error);
    int64_t count;
    ph_str data;
    if (header.size)
        self.marker = ph_str_after(header, header.size - MARKER_SIZE);
    if (header.size ? !take_block(&self, &count, &data) : !read_start(&self))
        return self.input.has_run_out ? PH_FRAME_IS_PARTIAL : PH_FRAME_IS_DAMAGED;
    *size = bytes.size - ph_cursor_left(&self.input.rest);
    return PH_FRAME_IS_WHOLE;
}

const char *avro_framing_hint(ph_str payload)
{
    if (ph_str_starts_with(payload, PH_AVRO_CONTAINER_MAGIC))
        return "it looks like an Avro container file, which needs payloadEncoding: container and "
               "splitMessages: true";
    /* Two bytes, then the schema's fingerprint in eight. */
    if (payload.size >= 10 && ph_str_starts_with(payload, PH_STR("\xc3\x01")))
        return "it looks like Avro's single-object encoding, which is not supported";
    /* A zero, then the schema's id in four big-endian bytes. Ids are small, and begin at 1. */
    if (payload.size >= 5 && ph_str_starts_with(payload, PH_STR("\0\0")) &&
        !ph_str_starts_with(payload, PH_STR("\0\0\0\0\0")))
        return "it seems to begin with a Confluent Schema Registry id, which is not supported";
    return NULL;
}
