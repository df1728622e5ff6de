#include "body.h"

#include <stdlib.h>

/* Each stage is a zstd frame of its own, which zstd can compress in place, with no window to copy
 * it into. With a hash table that fits the first-level cache, that takes a quarter less time than
 * one frame at level 1, for 6% more bytes. Level 3 would take twice the time for 6% fewer. */
#define STAGE_SIZE (256 * PH_KIB)
#define ROWS_AHEAD 8 /* a batch's rows lie scattered, and have left the cache */

enum {
    LEVEL = 1,
    HASH_LOG = 12,
    MIN_MATCH = 7,
    CHUNK_FRAMING = 32, /* what libcurl keeps of its buffer */
};

static bool is_gathered(const insert_body *body)
{
    return body->piece.size == 0 && body->next_row == body->count;
}

static size_t gather(char *out, size_t one, size_t room, void *context)
{
    (void)one;
    insert_body *body = context;
    size_t filled = 0;
    while (filled < room && !is_gathered(body)) {
        if (body->piece.size == 0) {
            if (body->next_row + ROWS_AHEAD < body->count)
                ph_prefetch(body->rows[body->next_row + ROWS_AHEAD]);
            ph_str row = body->rows[body->next_row++];
            body->piece = (ph_str){row.data + body->skip, row.size - body->skip};
        }
        size_t size = PH_MIN(body->piece.size, room - filled);
        memcpy(out + filled, body->piece.data, size);
        body->piece = (ph_str){body->piece.data + size, body->piece.size - size};
        filled += size;
    }
    return filled;
}

static size_t gather_compressed(char *out, size_t one, size_t room, void *context)
{
    insert_body *body = context;
    ZSTD_outBuffer output = {out, room, 0};
    if (body->unflushed == 0) {
        if (is_gathered(body))
            return 0;
        body->staged = (ZSTD_inBuffer){body->stage, gather(body->stage, one, STAGE_SIZE, body), 0};
    }
    body->unflushed = ZSTD_compressStream2(body->zstd, &output, &body->staged, ZSTD_e_end);
    /* The server would store a body that merely stops. */
    return ZSTD_isError(body->unflushed) ? CURL_READFUNC_ABORT : output.pos;
}

static curl_off_t total_size(const insert_body *body)
{
    size_t size = body->head.size;
    for (size_t i = 0; i < body->count; i++)
        size += body->rows[i].size - body->skip;
    return (curl_off_t)size;
}

void body_attach(insert_body *body, ph_request *request, bool compress)
{
    body->piece = ph_buf_str(&body->head);
    CURL *curl = ph_request_curl(request);
    curl_easy_setopt(curl, CURLOPT_POST, 1L);
    curl_easy_setopt(curl, CURLOPT_READDATA, body);
    curl_easy_setopt(curl, CURLOPT_UPLOAD_BUFFERSIZE,
                     (long)ZSTD_compressBound(STAGE_SIZE) + CHUNK_FRAMING);
    ph_request_header(request, "Content-Type", "application/octet-stream");
    if (!compress) {
        curl_easy_setopt(curl, CURLOPT_READFUNCTION, gather);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, total_size(body));
        return;
    }
    body->stage = ph_alloc(STAGE_SIZE);
    body->zstd = ph_must(ZSTD_createCCtx());
    ZSTD_CCtx_setParameter(body->zstd, ZSTD_c_compressionLevel, LEVEL);
    ZSTD_CCtx_setParameter(body->zstd, ZSTD_c_hashLog, HASH_LOG);
    ZSTD_CCtx_setParameter(body->zstd, ZSTD_c_minMatch, MIN_MATCH);
    curl_easy_setopt(curl, CURLOPT_READFUNCTION, gather_compressed);
    ph_request_header(request, "Content-Encoding", "zstd");
    ph_request_header(request, "Transfer-Encoding", "chunked");
}

void body_done(insert_body *body)
{
    ph_buf_done(&body->head);
    ZSTD_freeCCtx(body->zstd);
    free(body->stage);
}
