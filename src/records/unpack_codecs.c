#include "unpack_codecs.h"

#include <snappy-c.h>
#include <stdlib.h>
#include <zstd_errors.h>

#define TRUNCATED "the data is truncated"
#define TRUNCATED_OR_CORRUPT "the data is truncated or corrupt"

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

void ph_unpacker_free(ph_unpacker *unpacker)
{
    if (!unpacker)
        return;
    libdeflate_free_decompressor(unpacker->deflate);
    ZSTD_freeDCtx(unpacker->zstd);
    LZ4F_freeDecompressionContext(unpacker->lz4);
    free(unpacker);
}

/* ---- gzip, zlib and deflate ---- */

typedef enum libdeflate_result inflater(struct libdeflate_decompressor *context, const void *in,
                                        size_t in_size, void *out, size_t out_size, size_t *read,
                                        size_t *written);

static ph_unpack_result inflate_by(inflater *inflate, ph_unpacker *self, ph_packed_stream *stream,
                                   ph_error *error)
{
    if (!self->deflate)
        self->deflate = ph_must(libdeflate_alloc_decompressor());
    switch (inflate(self->deflate, stream->packed.data, stream->packed.size, stream->room,
                    stream->room_size, &stream->read, &stream->written)) {
    case LIBDEFLATE_SUCCESS:
        return PH_UNPACKED;
    case LIBDEFLATE_INSUFFICIENT_SPACE:
        return PH_UNPACK_TOO_BIG;
    default:
        return fail(error, TRUNCATED_OR_CORRUPT);
    }
}

ph_unpack_result ph_unpack_gzip(ph_unpacker *self, ph_packed_stream *stream, ph_error *error)
{
    return inflate_by(libdeflate_gzip_decompress_ex, self, stream, error);
}

ph_unpack_result ph_unpack_zlib(ph_unpacker *self, ph_packed_stream *stream, ph_error *error)
{
    return inflate_by(libdeflate_zlib_decompress_ex, self, stream, error);
}

ph_unpack_result ph_unpack_deflate(ph_unpacker *self, ph_packed_stream *stream, ph_error *error)
{
    ph_unpack_result result = inflate_by(libdeflate_deflate_decompress_ex, self, stream, error);
    /* Avro's Python library cuts its blocks out of zlib streams, and leaves three bytes of the
     * checksum on each. */
    if (result == PH_UNPACKED && stream->packed.size - stream->read == 3)
        stream->read += 3;
    return result;
}

/* ---- zstd and LZ4 ---- */

ph_unpack_result ph_unpack_zstd(ph_unpacker *self, ph_packed_stream *stream, ph_error *error)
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
    if (!self->zstd)
        self->zstd = ph_must(ZSTD_createDCtx());
    size_t written = ZSTD_decompressDCtx(self->zstd, stream->room, stream->room_size, frame, size);
    if (ZSTD_getErrorCode(written) == ZSTD_error_dstSize_tooSmall)
        return PH_UNPACK_TOO_BIG;
    if (ZSTD_isError(written))
        return fail_corrupt(error, ZSTD_getErrorName(written));
    stream->read = size;
    stream->written = written;
    return PH_UNPACKED;
}

ph_unpack_result ph_unpack_lz4(ph_unpacker *self, ph_packed_stream *stream, ph_error *error)
{
    if (!self->lz4)
        LZ4F_createDecompressionContext(&self->lz4, LZ4F_VERSION);
    size_t read = stream->packed.size;
    size_t written = stream->room_size;
    size_t wanted = LZ4F_decompress(ph_must(self->lz4), stream->room, &written, stream->packed.data,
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

static ph_unpack_result unpack_snappy_block(ph_str block, ph_packed_stream *stream, ph_error *error)
{
    if (snappy_uncompressed_length(block.data, block.size, &stream->written) != SNAPPY_OK)
        return fail(error, TRUNCATED_OR_CORRUPT);
    if (stream->written > stream->room_size)
        return PH_UNPACK_TOO_BIG;
    if (snappy_uncompress(block.data, block.size, stream->room, &stream->written) != SNAPPY_OK)
        return fail(error, TRUNCATED_OR_CORRUPT);
    return PH_UNPACKED;
}

static ph_unpack_result copy_stored_block(ph_str block, ph_packed_stream *stream)
{
    stream->written = block.size;
    if (block.size > stream->room_size)
        return PH_UNPACK_TOO_BIG;
    memcpy(stream->room, block.data, block.size);
    return PH_UNPACKED;
}

ph_unpack_result ph_unpack_raw_snappy(ph_unpacker *self, ph_packed_stream *stream, ph_error *error)
{
    (void)self;
    stream->read = stream->packed.size;
    return unpack_snappy_block(stream->packed, stream, error);
}

ph_unpack_result ph_unpack_snappy_chunk(ph_unpacker *self, ph_packed_stream *stream,
                                        ph_error *error)
{
    (void)self;
    const char *chunk = stream->packed.data;
    uint8_t type = (uint8_t)chunk[0];
    if (type > CHUNK_STORED && type < CHUNK_FIRST_SKIPPABLE)
        return fail(error, "the data is corrupt, or has trailing bytes that are no chunk");
    if (stream->packed.size < CHUNK_HEADER_SIZE)
        return fail(error, TRUNCATED);
    stream->read = CHUNK_HEADER_SIZE + ph_little_endian(chunk + 1, 3);
    if (stream->read > stream->packed.size)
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
    uint32_t checksum = ph_little_endian(chunk + CHUNK_HEADER_SIZE, CHUNK_CHECKSUM_SIZE);
    if (result == PH_UNPACKED && chunk_checksum(stream->room, stream->written) != checksum)
        return fail_corrupt(error, "wrong checksum");
    return result;
}
