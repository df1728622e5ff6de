/* The codecs, each of which unpacks one stream into memory that it is given. Since that memory is
 * also the window, a stream cannot make a codec allocate a large one. */
#pragma once

#include "pubhouse/records/compression.h"

#include <libdeflate.h>
#include <lz4frame.h>
#include <zstd.h>

#define SNAPPY_STREAM_MAGIC "\xff\x06\0\0sNaPpY"

/* Each context is made when it is first needed. */
struct ph_unpacker {
    struct libdeflate_decompressor *deflate;
    ZSTD_DCtx *zstd;
    LZ4F_dctx *lz4;
};

typedef struct {
    ph_str packed; /* not empty; the stream is at its start */
    char *room;
    size_t room_size;
    size_t read;    /* result: the bytes of `packed` that the stream took */
    size_t written; /* result: its unpacked size; without room for it, that size if known, else 0 */
} ph_packed_stream;

/* PH_UNPACK_TOO_BIG: the stream needs more room, and may be tried again. */
typedef ph_unpack_result ph_stream_unpacker(ph_unpacker *self, ph_packed_stream *stream,
                                            ph_error *error);

ph_stream_unpacker ph_unpack_gzip, ph_unpack_zlib, ph_unpack_deflate, ph_unpack_zstd, ph_unpack_lz4;
ph_stream_unpacker ph_unpack_snappy_chunk, ph_unpack_raw_snappy;

/* The little-endian number in `size` bytes, which are at most four. */
static inline uint32_t ph_little_endian(const char *bytes, size_t size)
{
    uint32_t number = 0;
    while (size-- > 0)
        number = number << 8 | (uint8_t)bytes[size];
    return number;
}
