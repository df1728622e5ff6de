/* Unpacking compressed payloads and files. */
#pragma once

#include "pubhouse/base.h"

typedef enum {
    PH_CODEC_AUTO, /* by the first bytes, else none */
    PH_CODEC_NONE,
    PH_CODEC_GZIP,
    PH_CODEC_ZLIB,
    PH_CODEC_ZSTD,
    PH_CODEC_LZ4,
    PH_CODEC_SNAPPY,      /* framed; ph_unpack() also takes a bare block */
    PH_CODEC_RAW_DEFLATE, /* this and the next only inside an Avro container */
    PH_CODEC_RAW_SNAPPY,
} ph_codec;

typedef enum {
    PH_UNPACKED,
    PH_UNPACK_FAILED,
    PH_UNPACK_TOO_BIG,
} ph_unpack_result;

/* Keeps the codecs' working memory from one payload to the next. */
typedef struct ph_unpacker ph_unpacker;

ph_unpacker *ph_unpacker_new(void);
void ph_unpacker_free(ph_unpacker *unpacker); /* takes NULL */

/* The codec whose streams begin as `bytes` do; PH_CODEC_NONE if there is none. */
ph_codec ph_codec_of(ph_str bytes);
const char *ph_codec_name(ph_codec codec); /* of one that is neither auto nor none */
/* Appends all that `packed` holds to `out`, concatenated streams included. It stops as soon as
 * `out` would pass `limit` bytes. `codec` is neither auto nor none. Unless it succeeds, `out` keeps
 * its size and `error` names the codec and the cause. `out` grows to at most `limit` + 1 bytes. */
ph_unpack_result ph_unpack(ph_unpacker *unpacker, ph_codec codec, ph_str packed, size_t limit,
                           ph_buf *out, ph_error *error);

/* ---- Data of any size, a piece at a time ---- */

/* Whether ph_codec_of() could give another answer when more bytes follow these. */
bool ph_codec_is_undecided(ph_str bytes);

typedef struct ph_unpacking ph_unpacking;

/* For a codec that ph_codec_of() gives. A stream may ask for a window of `max_window` bytes. */
PH_ALLOCATES ph_unpacking *ph_unpacking_new(ph_codec codec, size_t max_window);
void ph_unpacking_free(ph_unpacking *unpacking); /* takes NULL */
/* Takes bytes off the front of `packed`, and appends a few hundred KiB at most to `out`. If it does
 * neither, it needs more bytes. */
PH_MUST_CHECK ph_unpack_result ph_unpacking_step(ph_unpacking *unpacking, ph_str *packed,
                                                 ph_buf *out, ph_error *error);
/* When it needs more bytes, and none follow the `rest` that it has left. */
PH_MUST_CHECK bool ph_unpacking_end(const ph_unpacking *unpacking, ph_str rest, ph_error *error);
/* A checksum ends its stream. So after a failure, this many of the last bytes may be wrong. */
uint64_t ph_unpacking_unchecked(const ph_unpacking *unpacking);
size_t ph_unpacking_memory(const ph_unpacking *unpacking);
