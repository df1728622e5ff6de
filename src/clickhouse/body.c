#include "body.h"

#include <stdlib.h>

#define STAGE_SIZE (128 * PH_KIB)
#define ROWS_AHEAD 8 /* a batch's rows lie scattered, and have left the cache */
/* Level 3 saves a further sixteenth of the bytes, for twice the time. */
enum {
    ZSTD_LEVEL = 1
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
    while (output.pos == 0 && !body->compressed_all) {
        if (body->staged.pos == body->staged.size)
            body->staged =
                (ZSTD_inBuffer){body->stage, gather(body->stage, one, STAGE_SIZE, body), 0};
        bool ending = is_gathered(body);
        size_t unflushed = ZSTD_compressStream2(body->zstd, &output, &body->staged,
                                                ending ? ZSTD_e_end : ZSTD_e_continue);
        if (ZSTD_isError(unflushed))
            return CURL_READFUNC_ABORT; /* the server would store a frame that merely stops */
        body->compressed_all = ending && unflushed == 0;
    }
    return output.pos;
}

void body_attach(insert_body *body, ph_request *request, bool compress)
{
    size_t size = body->head.size;
    for (size_t i = 0; i < body->count; i++)
        size += body->rows[i].size - body->skip;
    body->piece = ph_buf_str(&body->head);

    CURL *curl = ph_request_curl(request);
    curl_easy_setopt(curl, CURLOPT_POST, 1L);
    curl_easy_setopt(curl, CURLOPT_READDATA, body);
    curl_easy_setopt(curl, CURLOPT_UPLOAD_BUFFERSIZE, (long)STAGE_SIZE);
    ph_request_header(request, "Content-Type", "application/octet-stream");
    if (!compress) {
        curl_easy_setopt(curl, CURLOPT_READFUNCTION, gather);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)size);
        return;
    }
    body->stage = ph_alloc(STAGE_SIZE);
    body->zstd = ph_must(ZSTD_createCCtx());
    ZSTD_CCtx_setParameter(body->zstd, ZSTD_c_compressionLevel, ZSTD_LEVEL);
    ZSTD_CCtx_setPledgedSrcSize(body->zstd, size);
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
