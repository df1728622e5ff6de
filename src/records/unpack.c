/* Recognises a payload's codec, and unpacks its streams one after another within a limit. */
#include "unpack_codecs.h"

enum {
    SKIPPABLE_HEADER_SIZE = 8,
    USUAL_RATIO = 8,
    MAX_DEFLATE_RATIO = 1032,
};

typedef struct {
    const char *name;
    ph_stream_unpacker *unpack;
    bool has_magic; /* ph_codec_of() knows it */
    bool has_skippable_frames;
} codec_info;

static const codec_info codecs[] = {
    [PH_CODEC_GZIP] = {"gzip", ph_unpack_gzip, .has_magic = true},
    [PH_CODEC_ZLIB] = {"zlib", ph_unpack_zlib, .has_magic = true},
    [PH_CODEC_ZSTD] = {"zstd", ph_unpack_zstd, .has_magic = true, .has_skippable_frames = true},
    [PH_CODEC_LZ4] = {"lz4", ph_unpack_lz4, .has_magic = true, .has_skippable_frames = true},
    [PH_CODEC_SNAPPY] = {"snappy", ph_unpack_snappy_chunk, .has_magic = true},
    [PH_CODEC_RAW_DEFLATE] = {"deflate", ph_unpack_deflate, .has_magic = false},
    [PH_CODEC_RAW_SNAPPY] = {"snappy", ph_unpack_raw_snappy, .has_magic = false},
};

const char *ph_codec_name(ph_codec codec)
{
    return codecs[codec].name;
}

/* ---- Recognising ---- */

static bool begins_with(ph_str bytes, ph_str magic)
{
    return bytes.size >= magic.size && memcmp(bytes.data, magic.data, magic.size) == 0;
}

static ph_str after(ph_str bytes, size_t count)
{
    return (ph_str){bytes.data + count, bytes.size - count};
}

/* zstd and LZ4 share these frames, so it is the first other frame that tells them apart. */
static ph_str after_skippable_frames(ph_str bytes)
{
    while (bytes.size >= SKIPPABLE_HEADER_SIZE &&
           (ph_little_endian(bytes.data, 4) & ZSTD_MAGIC_SKIPPABLE_MASK) ==
               ZSTD_MAGIC_SKIPPABLE_START) {
        size_t size = ph_little_endian(bytes.data + 4, 4);
        if (size > bytes.size - SKIPPABLE_HEADER_SIZE)
            break;
        bytes = after(bytes, SKIPPABLE_HEADER_SIZE + size);
    }
    return bytes;
}

/* Deflate, a valid window and check bits, and no preset dictionary. Without the last condition,
 * JSON that begins with 80 would pass. */
static bool has_zlib_header(ph_str bytes)
{
    if (bytes.size < 2)
        return false;
    unsigned header = (unsigned)(uint8_t)bytes.data[0] << 8 | (uint8_t)bytes.data[1];
    return (header & 0x8f20) == 0x0800 && header % 31 == 0;
}

ph_codec ph_codec_of(ph_str bytes)
{
    if (begins_with(bytes, PH_STR("\x1f\x8b")))
        return PH_CODEC_GZIP;
    if (has_zlib_header(bytes))
        return PH_CODEC_ZLIB;
    if (begins_with(bytes, PH_STR(SNAPPY_STREAM_MAGIC)))
        return PH_CODEC_SNAPPY;
    ph_str frame = after_skippable_frames(bytes);
    if (begins_with(frame, PH_STR("\x28\xb5\x2f\xfd")))
        return PH_CODEC_ZSTD;
    if (begins_with(frame, PH_STR("\x04\x22\x4d\x18")))
        return PH_CODEC_LZ4;
    return PH_CODEC_NONE;
}

static bool check_start(ph_codec codec, ph_str packed, ph_error *error)
{
    if (packed.size == 0)
        return ph_fail(error, "the data is empty");
    ph_codec found = codecs[codec].has_magic ? ph_codec_of(packed) : codec;
    if (found == PH_CODEC_NONE)
        return ph_fail(error, "the data does not begin as a %s stream does",
                       codec == PH_CODEC_SNAPPY ? "framed snappy" : codecs[codec].name);
    return found == codec || ph_fail(error, "the data is %s", codecs[found].name);
}

/* Checks what follows a stream. Snappy's chunks have no magic, and are checked as they are read. */
static bool check_rest(ph_codec codec, ph_str rest, ph_error *error)
{
    return rest.size == 0 || codec == PH_CODEC_SNAPPY || ph_codec_of(rest) == codec ||
           ph_fail(error, "%zu trailing bytes follow the end of the stream", rest.size);
}

/* ---- Unpacking ---- */

/* A guess. One that is too small costs a second pass over the stream. */
static size_t likely_size(ph_codec codec, ph_str packed)
{
    if (codec == PH_CODEC_GZIP && packed.size >= 4) {
        size_t declared = ph_little_endian(packed.data + packed.size - 4, 4);
        if (declared / MAX_DEFLATE_RATIO <= packed.size)
            return declared;
    }
    return packed.size * USUAL_RATIO;
}

/* Unlike ph_buf_reserve(), it takes no more than is asked for, and so keeps to the limit. */
static void make_room(ph_buf *out, size_t wanted, size_t limit)
{
    size_t capacity = out->size + PH_MIN(wanted, limit - out->size) + 1;
    if (capacity > out->capacity) {
        out->data = ph_resize(out->data, capacity, 1);
        out->capacity = capacity;
    }
}

/* Moves the stream at the start of `packed` to `out`, which grows until the stream fits. */
static ph_unpack_result unpack_stream(ph_unpacker *self, ph_codec codec, ph_str *packed,
                                      size_t limit, ph_buf *out, ph_error *error)
{
    size_t allowed = limit - out->size;
    for (;;) {
        ph_packed_stream stream = {
            .packed = *packed,
            .room = out->data + out->size,
            .room_size = PH_MIN(out->capacity - out->size - 1, allowed),
        };
        ph_unpack_result result = codecs[codec].unpack(self, &stream, error);
        if (result == PH_UNPACKED) {
            *packed = after(*packed, stream.read);
            out->size += stream.written;
        }
        if (result != PH_UNPACK_TOO_BIG || stream.room_size == allowed || stream.written > allowed)
            return result;
        make_room(out, PH_MAX(stream.written, 2 * out->capacity - out->size), limit);
    }
}

static ph_unpack_result unpack_streams(ph_unpacker *self, ph_codec codec, ph_str packed,
                                       size_t limit, ph_buf *out, ph_error *error)
{
    if (!check_start(codec, packed, error))
        return PH_UNPACK_FAILED;
    if (out->size > limit)
        return PH_UNPACK_TOO_BIG;
    make_room(out, likely_size(codec, packed), limit);
    while (packed.size > 0) {
        ph_unpack_result result = unpack_stream(self, codec, &packed, limit, out, error);
        if (result != PH_UNPACKED)
            return result;
        if (codecs[codec].has_skippable_frames)
            packed = after_skippable_frames(packed);
        if (!check_rest(codec, packed, error))
            return PH_UNPACK_FAILED;
    }
    return PH_UNPACKED;
}

ph_unpack_result ph_unpack(ph_unpacker *unpacker, ph_codec codec, ph_str packed, size_t limit,
                           ph_buf *out, ph_error *error)
{
    size_t size_before = out->size;
    ph_unpack_result result = unpack_streams(unpacker, codec, packed, limit, out, error);
    if (result == PH_UNPACK_TOO_BIG)
        ph_fail(error, "it unpacks to more than the limit of %zu bytes", limit);
    if (result != PH_UNPACKED) {
        ph_fail_within(error, "cannot unpack %s", codecs[codec].name);
        out->size = size_before;
    }
    return result;
}
