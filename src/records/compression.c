/* Each codec unpacks one stream into memory that it is given. Since that memory is also the window,
 * a stream cannot make a codec allocate a large one. A file is unpacked in pieces instead, with a
 * window of bounded size. */
#include "pubhouse/records/compression.h"

#include <isa-l/igzip_lib.h>
#include <libdeflate.h>
#include <lz4frame.h>
#include <snappy-c.h>
#include <stdlib.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#define SKIPPABLE_HEADER_SIZE ((size_t)8)
#define USUAL_RATIO 8
#define MAX_DEFLATE_RATIO 1032
#define TRUNCATED "the data is truncated"
#define TRUNCATED_OR_CORRUPT "the data is truncated or corrupt"
#define SNAPPY_STREAM_MAGIC "\xff\x06\0\0sNaPpY"
#define PIECE_SIZE (128 * PH_KIB) /* a chunk of Snappy has 64 KiB at most */
#define LZ4_MEMORY (9 * PH_MIB)   /* two blocks of the largest size */

/* Each context is made when it is first needed. */
struct ph_unpacker {
    struct libdeflate_decompressor *deflate;
    ZSTD_DCtx *zstd;
    LZ4F_dctx *lz4;
};

struct ph_unpacking {
    ph_codec codec;
    ph_unpacker contexts;
    /* libdeflate needs all of a stream at once. ISA-L takes half of zlib's time, but reads past the
     * end of a zlib stream. */
    z_stream zlib;
    struct inflate_state gzip;
    struct isal_gzip_header gzip_header;
    bool is_within_stream;
    uint64_t unchecked; /* bytes that it has given of that stream */
};

struct stream {
    ph_str packed; /* unless it is taken in pieces: not empty, and the stream is at its start */
    char *room;
    size_t room_size;
    size_t read;    /* result: the bytes of `packed` that the stream took */
    size_t written; /* result: its unpacked size; without room for it, that size if known, else 0 */
};

/* PH_UNPACK_TOO_BIG: the stream needs more room, and may be tried again. */
typedef ph_unpack_result unpack_fn(ph_unpacker *self, struct stream *stream, ph_error *error);
/* Reads and writes what it can, up to the end of a stream. PH_UNPACK_TOO_BIG is of the window. */
typedef ph_unpack_result piece_fn(ph_unpacking *self, struct stream *piece, bool *has_ended,
                                  ph_error *error);

/* The little-endian number in `size` bytes, which are at most four. */
static uint32_t little_endian(const char *bytes, size_t size)
{
    uint32_t number = 0;
    while (size-- > 0)
        number = number << 8 | (uint8_t)bytes[size];
    return number;
}

static ph_unpack_result fail(ph_error *error, const char *cause)
{
    ph_fail(error, "%s", cause);
    return PH_UNPACK_FAILED;
}

static ph_unpack_result fail_corrupt(ph_error *error, const char *detail)
{
    ph_fail(error, "the data is corrupt (%s)", detail);
    return PH_UNPACK_FAILED;
}

ph_unpacker *ph_unpacker_new(void)
{
    return PH_NEW(ph_unpacker);
}

static void free_contexts(ph_unpacker *self)
{
    libdeflate_free_decompressor(self->deflate);
    ZSTD_freeDCtx(self->zstd);
    LZ4F_freeDecompressionContext(self->lz4);
}

void ph_unpacker_free(ph_unpacker *unpacker)
{
    if (unpacker)
        free_contexts(unpacker);
    free(unpacker);
}

/* ---- gzip, zlib and deflate ---- */

typedef enum libdeflate_result inflate_fn(struct libdeflate_decompressor *context, const void *in,
                                          size_t in_size, void *out, size_t out_size, size_t *read,
                                          size_t *written);

static ph_unpack_result inflate_by(inflate_fn *function, ph_unpacker *self, struct stream *stream,
                                   ph_error *error)
{
    if (!self->deflate)
        self->deflate = ph_must(libdeflate_alloc_decompressor());
    switch (function(self->deflate, stream->packed.data, stream->packed.size, stream->room,
                     stream->room_size, &stream->read, &stream->written)) {
    case LIBDEFLATE_SUCCESS:
        return PH_UNPACKED;
    case LIBDEFLATE_INSUFFICIENT_SPACE:
        return PH_UNPACK_TOO_BIG;
    default:
        return fail(error, TRUNCATED_OR_CORRUPT);
    }
}

static ph_unpack_result unpack_gzip(ph_unpacker *self, struct stream *stream, ph_error *error)
{
    return inflate_by(libdeflate_gzip_decompress_ex, self, stream, error);
}

static ph_unpack_result unpack_zlib(ph_unpacker *self, struct stream *stream, ph_error *error)
{
    return inflate_by(libdeflate_zlib_decompress_ex, self, stream, error);
}

static ph_unpack_result unpack_deflate(ph_unpacker *self, struct stream *stream, ph_error *error)
{
    ph_unpack_result result = inflate_by(libdeflate_deflate_decompress_ex, self, stream, error);
    /* Avro's Python library cuts its blocks out of zlib streams, and leaves three bytes of the
     * checksum on each. */
    if (result == PH_UNPACKED && stream->packed.size - stream->read == 3)
        stream->read += 3;
    return result;
}

static ph_unpack_result unpack_gzip_piece(ph_unpacking *self, struct stream *piece, bool *has_ended,
                                          ph_error *error)
{
    struct inflate_state *gzip = &self->gzip;
    if (!self->is_within_stream) {
        isal_inflate_init(gzip);
        self->gzip_header = (struct isal_gzip_header){0};
    }
    gzip->next_in = (uint8_t *)piece->packed.data;
    gzip->avail_in = (uint32_t)piece->packed.size;
    gzip->next_out = (uint8_t *)piece->room;
    gzip->avail_out = (uint32_t)piece->room_size;
    gzip->crc_flag = ISAL_GZIP_NO_HDR_VER; /* it would lose its place in a header of two pieces */
    int status = gzip->wrapper_flag ? 0 : isal_read_gzip_header(gzip, &self->gzip_header);
    if (status == ISAL_DECOMP_OK)
        status = isal_inflate(gzip);
    /* After an error, `avail_in` may be wrong by a few bytes, and so below zero. */
    piece->read = (size_t)((const char *)gzip->next_in - piece->packed.data);
    piece->written = piece->room_size - gzip->avail_out;
    *has_ended = gzip->block_state == ISAL_BLOCK_FINISH;
    if (status >= 0)
        return PH_UNPACKED;
    return fail_corrupt(error, !gzip->wrapper_flag                 ? "no gzip header"
                               : status == ISAL_INCORRECT_CHECKSUM ? "wrong checksum"
                                                                   : "invalid block");
}

static ph_unpack_result unpack_zlib_piece(ph_unpacking *self, struct stream *piece, bool *has_ended,
                                          ph_error *error)
{
    z_stream *zlib = &self->zlib;
    if (!zlib->state && inflateInit(zlib) != Z_OK)
        return fail(error, "there is not enough memory");
    zlib->next_in = (const Bytef *)piece->packed.data;
    zlib->avail_in = (uInt)piece->packed.size;
    zlib->next_out = (Bytef *)piece->room;
    zlib->avail_out = (uInt)piece->room_size;
    int status = inflate(zlib, Z_NO_FLUSH);
    piece->read = piece->packed.size - zlib->avail_in;
    piece->written = piece->room_size - zlib->avail_out;
    *has_ended = status == Z_STREAM_END;
    if (*has_ended)
        inflateReset(zlib);
    else if (status != Z_OK && status != Z_BUF_ERROR)
        return fail_corrupt(error, zlib->msg ? zlib->msg : zError(status));
    return PH_UNPACKED;
}

/* ---- zstd and LZ4 ---- */

static ZSTD_DCtx *zstd_of(ph_unpacker *self)
{
    if (!self->zstd)
        self->zstd = ph_must(ZSTD_createDCtx());
    return self->zstd;
}

static LZ4F_dctx *lz4_of(ph_unpacker *self)
{
    if (!self->lz4)
        LZ4F_createDecompressionContext(&self->lz4, LZ4F_VERSION);
    return ph_must(self->lz4);
}

static ph_unpack_result unpack_zstd(ph_unpacker *self, struct stream *stream, ph_error *error)
{
    const char *frame = stream->packed.data;
    size_t size = ZSTD_findFrameCompressedSize(frame, stream->packed.size);
    if (ZSTD_getErrorCode(size) == ZSTD_error_srcSize_wrong)
        return fail(error, TRUNCATED);
    if (ZSTD_isError(size))
        return fail_corrupt(error, ZSTD_getErrorName(size));

    unsigned long long declared = ZSTD_getFrameContentSize(frame, size);
    if (declared < ZSTD_CONTENTSIZE_ERROR && declared > stream->room_size) {
        stream->written = (size_t)PH_MIN(declared, SIZE_MAX);
        return PH_UNPACK_TOO_BIG;
    }
    size_t written =
        ZSTD_decompressDCtx(zstd_of(self), stream->room, stream->room_size, frame, size);
    if (ZSTD_getErrorCode(written) == ZSTD_error_dstSize_tooSmall)
        return PH_UNPACK_TOO_BIG;
    if (ZSTD_isError(written))
        return fail_corrupt(error, ZSTD_getErrorName(written));
    stream->read = size;
    stream->written = written;
    return PH_UNPACKED;
}

static ph_unpack_result unpack_zstd_piece(ph_unpacking *self, struct stream *piece, bool *has_ended,
                                          ph_error *error)
{
    ZSTD_inBuffer in = {.src = piece->packed.data, .size = piece->packed.size};
    ZSTD_outBuffer out = {.dst = piece->room, .size = piece->room_size};
    size_t wanted = ZSTD_decompressStream(zstd_of(&self->contexts), &out, &in);
    if (ZSTD_getErrorCode(wanted) == ZSTD_error_frameParameter_windowTooLarge) {
        ph_fail(error, "its window is too large");
        return PH_UNPACK_TOO_BIG;
    }
    piece->read = in.pos;
    piece->written = out.pos;
    *has_ended = wanted == 0;
    return ZSTD_isError(wanted) ? fail_corrupt(error, ZSTD_getErrorName(wanted)) : PH_UNPACKED;
}

static ph_unpack_result unpack_lz4(ph_unpacker *self, struct stream *stream, ph_error *error)
{
    size_t read = stream->packed.size;
    size_t written = stream->room_size;
    size_t wanted = LZ4F_decompress(lz4_of(self), stream->room, &written, stream->packed.data,
                                    &read, &(LZ4F_decompressOptions_t){.stableDst = 1});
    if (wanted == 0) {
        stream->read = read;
        stream->written = written;
        return PH_UNPACKED;
    }
    /* Resetting would keep the size that an unfinished frame declared, and fail the next frame. */
    LZ4F_freeDecompressionContext(self->lz4);
    self->lz4 = NULL;
    if (LZ4F_isError(wanted))
        return fail_corrupt(error, LZ4F_getErrorName(wanted));
    return written == stream->room_size ? PH_UNPACK_TOO_BIG : fail(error, TRUNCATED);
}

static ph_unpack_result unpack_lz4_piece(ph_unpacking *self, struct stream *piece, bool *has_ended,
                                         ph_error *error)
{
    piece->read = piece->packed.size;
    piece->written = piece->room_size;
    size_t wanted = LZ4F_decompress(lz4_of(&self->contexts), piece->room, &piece->written,
                                    piece->packed.data, &piece->read, NULL);
    *has_ended = wanted == 0;
    return LZ4F_isError(wanted) ? fail_corrupt(error, LZ4F_getErrorName(wanted)) : PH_UNPACKED;
}

/* ---- Snappy ---- */

enum {
    CHUNK_COMPRESSED = 0x00,
    CHUNK_STORED = 0x01,
    CHUNK_FIRST_SKIPPABLE = 0x80,
    CHUNK_HEADER_SIZE = 4,
    CHUNK_CHECKSUM_SIZE = 4,
};

/* Entry [n][b] is the CRC-32C of the byte b followed by n zeros. */
static uint32_t crc_tables[8][256];

static void fill_crc_tables(void)
{
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t crc = byte;
        for (size_t n = 0; n < PH_COUNT(crc_tables); n++) {
            for (int bit = 0; bit < 8; bit++)
                crc = crc >> 1 ^ (crc & 1 ? 0x82f63b78 : 0);
            crc_tables[n][byte] = crc;
        }
    }
}

/* CRC-32C, masked as the framing format has it. libsnappy knows nothing of frames. */
static uint32_t chunk_checksum(const char *data, size_t size)
{
    if (!crc_tables[0][1])
        fill_crc_tables();
    const uint8_t *at = (const uint8_t *)data;
    uint32_t crc = UINT32_MAX;
    for (; size >= 8; at += 8, size -= 8) {
        uint32_t next = 0;
        for (unsigned i = 0; i < 4; i++)
            next ^=
                crc_tables[7 - i][(uint8_t)(at[i] ^ crc >> 8 * i)] ^ crc_tables[3 - i][at[4 + i]];
        crc = next;
    }
    for (; size > 0; at++, size--)
        crc = crc >> 8 ^ crc_tables[0][(uint8_t)(*at ^ crc)];
    crc = ~crc;
    return (crc >> 15 | crc << 17) + 0xa282ead8;
}

static ph_unpack_result unpack_snappy_block(ph_str block, struct stream *stream, ph_error *error)
{
    if (snappy_uncompressed_length(block.data, block.size, &stream->written) != SNAPPY_OK)
        return fail(error, TRUNCATED_OR_CORRUPT);
    if (stream->written > stream->room_size)
        return PH_UNPACK_TOO_BIG;
    if (snappy_uncompress(block.data, block.size, stream->room, &stream->written) != SNAPPY_OK)
        return fail(error, TRUNCATED_OR_CORRUPT);
    return PH_UNPACKED;
}

static ph_unpack_result copy_stored_block(ph_str block, struct stream *stream)
{
    stream->written = block.size;
    if (block.size > stream->room_size)
        return PH_UNPACK_TOO_BIG;
    memcpy(stream->room, block.data, block.size);
    return PH_UNPACKED;
}

static ph_unpack_result unpack_raw_snappy(ph_unpacker *self, struct stream *stream, ph_error *error)
{
    (void)self;
    stream->read = stream->packed.size;
    return unpack_snappy_block(stream->packed, stream, error);
}

/* Of the chunk that `packed` starts with; 0 unless all of it is there. */
static size_t size_of_chunk(ph_str packed)
{
    if (packed.size < CHUNK_HEADER_SIZE)
        return 0;
    size_t size = CHUNK_HEADER_SIZE + little_endian(packed.data + 1, 3);
    return size <= packed.size ? size : 0;
}

static ph_unpack_result unpack_snappy_chunk(ph_unpacker *self, struct stream *stream,
                                            ph_error *error)
{
    (void)self;
    const char *chunk = stream->packed.data;
    uint8_t type = (uint8_t)chunk[0];
    if (type > CHUNK_STORED && type < CHUNK_FIRST_SKIPPABLE)
        return fail(error, "the data is corrupt, or has trailing bytes that are no chunk");
    stream->read = size_of_chunk(stream->packed);
    if (!stream->read)
        return fail(error, TRUNCATED);
    if (chunk[0] == SNAPPY_STREAM_MAGIC[0] &&
        !ph_str_equal((ph_str){chunk, stream->read}, PH_STR(SNAPPY_STREAM_MAGIC)))
        return fail_corrupt(error, "wrong stream identifier");
    if (type >= CHUNK_FIRST_SKIPPABLE)
        return PH_UNPACKED;

    size_t start = CHUNK_HEADER_SIZE + CHUNK_CHECKSUM_SIZE;
    if (stream->read < start)
        return fail_corrupt(error, "a chunk has no checksum");
    ph_str block = {chunk + start, stream->read - start};
    ph_unpack_result result = type == CHUNK_COMPRESSED ? unpack_snappy_block(block, stream, error)
                                                       : copy_stored_block(block, stream);
    uint32_t checksum = little_endian(chunk + CHUNK_HEADER_SIZE, CHUNK_CHECKSUM_SIZE);
    if (result == PH_UNPACKED && chunk_checksum(stream->room, stream->written) != checksum)
        return fail_corrupt(error, "wrong checksum");
    return result;
}

static ph_unpack_result unpack_snappy_piece(ph_unpacking *self, struct stream *piece,
                                            bool *has_ended, ph_error *error)
{
    *has_ended = size_of_chunk(piece->packed) > 0;
    if (!*has_ended)
        return PH_UNPACKED;
    ph_unpack_result result = unpack_snappy_chunk(&self->contexts, piece, error);
    return result == PH_UNPACK_TOO_BIG ? fail_corrupt(error, "a chunk is too large") : result;
}

/* ---- Recognising ---- */

static const struct {
    const char *name;
    unpack_fn *unpack;
    piece_fn *unpack_piece; /* of those that ph_codec_of() knows */
    bool has_skippable_frames;
} codecs[] = {
    [PH_CODEC_GZIP] = {.name = "gzip", .unpack = unpack_gzip, .unpack_piece = unpack_gzip_piece},
    [PH_CODEC_ZLIB] = {.name = "zlib", .unpack = unpack_zlib, .unpack_piece = unpack_zlib_piece},
    [PH_CODEC_ZSTD] = {.name = "zstd",
                       .unpack = unpack_zstd,
                       .unpack_piece = unpack_zstd_piece,
                       .has_skippable_frames = true},
    [PH_CODEC_LZ4] = {.name = "lz4",
                      .unpack = unpack_lz4,
                      .unpack_piece = unpack_lz4_piece,
                      .has_skippable_frames = true},
    [PH_CODEC_SNAPPY] = {.name = "snappy",
                         .unpack = unpack_snappy_chunk,
                         .unpack_piece = unpack_snappy_piece},
    [PH_CODEC_RAW_DEFLATE] = {.name = "deflate", .unpack = unpack_deflate},
    [PH_CODEC_RAW_SNAPPY] = {.name = "snappy", .unpack = unpack_raw_snappy},
};

const char *ph_codec_name(ph_codec codec)
{
    return codecs[codec].name;
}

static bool is_skippable_frame(ph_str bytes)
{
    return bytes.size >= 4 &&
           (little_endian(bytes.data, 4) & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START;
}

/* zstd and LZ4 share these frames, so it is the first other frame that tells them apart. */
static ph_str after_skippable_frames(ph_str bytes)
{
    while (bytes.size >= SKIPPABLE_HEADER_SIZE && is_skippable_frame(bytes)) {
        size_t size = little_endian(bytes.data + 4, 4);
        if (size > bytes.size - SKIPPABLE_HEADER_SIZE)
            break;
        bytes = ph_str_after(bytes, SKIPPABLE_HEADER_SIZE + size);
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
    if (ph_str_starts_with(bytes, PH_STR("\x1f\x8b")))
        return PH_CODEC_GZIP;
    if (has_zlib_header(bytes))
        return PH_CODEC_ZLIB;
    if (ph_str_starts_with(bytes, PH_STR(SNAPPY_STREAM_MAGIC)))
        return PH_CODEC_SNAPPY;
    ph_str frame = after_skippable_frames(bytes);
    if (ph_str_starts_with(frame, PH_STR("\x28\xb5\x2f\xfd")))
        return PH_CODEC_ZSTD;
    if (ph_str_starts_with(frame, PH_STR("\x04\x22\x4d\x18")))
        return PH_CODEC_LZ4;
    return PH_CODEC_NONE;
}

/* Snappy's magic is the longest, and none has a line break. */
bool ph_codec_is_undecided(ph_str bytes)
{
    ph_str frame = after_skippable_frames(bytes);
    return frame.size == 0 || is_skippable_frame(frame) ||
           (frame.size < PH_STR(SNAPPY_STREAM_MAGIC).size && !memchr(frame.data, '\n', frame.size));
}

static bool check_start(ph_codec codec, ph_str packed, ph_error *error)
{
    if (packed.size == 0)
        return ph_fail(error, "the data is empty");
    ph_codec found = codecs[codec].unpack_piece ? ph_codec_of(packed) : codec;
    if (found == PH_CODEC_NONE)
        return ph_fail(error, "the data does not begin as a %s stream does%s", codecs[codec].name,
                       codec == PH_CODEC_SNAPPY ? ", and is no bare block" : "");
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
        size_t declared = little_endian(packed.data + packed.size - 4, 4);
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
        struct stream stream = {
            .packed = *packed,
            .room = out->data + out->size,
            .room_size = PH_MIN(out->capacity - out->size - 1, allowed),
        };
        ph_unpack_result result = codecs[codec].unpack(self, &stream, error);
        if (result == PH_UNPACKED) {
            *packed = ph_str_after(*packed, stream.read);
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

/* A block has no magic, and may begin like a zlib stream. So only all of it can tell. */
static bool is_bare_snappy(ph_str packed)
{
    return ph_codec_of(packed) != PH_CODEC_SNAPPY &&
           snappy_validate_compressed_buffer(packed.data, packed.size) == SNAPPY_OK;
}

ph_unpack_result ph_unpack(ph_unpacker *unpacker, ph_codec codec, ph_str packed, size_t limit,
                           ph_buf *out, ph_error *error)
{
    size_t size_before = out->size;
    if (codec == PH_CODEC_SNAPPY && is_bare_snappy(packed))
        codec = PH_CODEC_RAW_SNAPPY;
    ph_unpack_result result = unpack_streams(unpacker, codec, packed, limit, out, error);
    if (result == PH_UNPACK_TOO_BIG)
        ph_fail(error, "it unpacks to more than the limit of %zu bytes", limit);
    if (result != PH_UNPACKED) {
        ph_fail_within(error, "cannot unpack %s", codecs[codec].name);
        out->size = size_before;
    }
    return result;
}

/* ---- A piece at a time ---- */

ph_unpacking *ph_unpacking_new(ph_codec codec, size_t max_window)
{
    ph_unpacking *self = PH_NEW(ph_unpacking);
    self->codec = codec;
    if (codec == PH_CODEC_ZSTD)
        ZSTD_DCtx_setParameter(zstd_of(&self->contexts), ZSTD_d_windowLogMax,
                               PH_MIN(63 - __builtin_clzll(max_window), 30));
    return self;
}

void ph_unpacking_free(ph_unpacking *unpacking)
{
    if (!unpacking)
        return;
    inflateEnd(&unpacking->zlib);
    free_contexts(&unpacking->contexts);
    free(unpacking);
}

ph_unpack_result ph_unpacking_step(ph_unpacking *unpacking, ph_str *packed, ph_buf *out,
                                   ph_error *error)
{
    size_t enough = out->size + PIECE_SIZE;
    for (bool has_ended = true; has_ended && out->size < enough;) {
        struct stream piece = {
            .packed = *packed, .room = ph_buf_reserve(out, PIECE_SIZE), .room_size = PIECE_SIZE};
        ph_unpack_result result =
            codecs[unpacking->codec].unpack_piece(unpacking, &piece, &has_ended, error);
        *packed = ph_str_after(*packed, piece.read);
        if (result != PH_UNPACKED) {
            ph_fail_within(error, "cannot unpack %s", codecs[unpacking->codec].name);
            return result;
        }
        if (!piece.read && !piece.written)
            break;
        out->size += piece.written;
        unpacking->is_within_stream = !has_ended;
        unpacking->unchecked = has_ended ? 0 : unpacking->unchecked + piece.written;
    }
    return PH_UNPACKED;
}

bool ph_unpacking_end(const ph_unpacking *unpacking, ph_str rest, ph_error *error)
{
    return (!unpacking->is_within_stream && !rest.size) ||
           ph_fail(error, "cannot unpack %s: " TRUNCATED, codecs[unpacking->codec].name);
}

uint64_t ph_unpacking_unchecked(const ph_unpacking *unpacking)
{
    return unpacking->unchecked;
}

size_t ph_unpacking_memory(const ph_unpacking *unpacking)
{
    return unpacking->contexts.lz4 ? LZ4_MEMORY : ZSTD_sizeof_DCtx(unpacking->contexts.zstd);
}
