#include "body.h"

#include <stdlib.h>
#include <zstd.h>

/* Each stage is a zstd frame of its own, which zstd can compress in place, with no window to copy
 * it into. With a hash table that fits the first-level cache, that takes a quarter less time than
 * one frame at level 1, for 6% more bytes. Level 3 would take twice the time for 6% fewer. */
#define STAGE_SIZE (256 * PH_KIB)
#define SMALL_BUFFER (32 * PH_KIB)
#define ROWS_AHEAD 8 /* a batch's rows lie scattered, and have left the cache */

enum {
    LEVEL = 1,
    HASH_LOG = 12,
    MIN_MATCH = 7,
    CHUNK_FRAMING = 32, /* what libcurl keeps of its buffer */
    MOST_LARGE_BUFFERS = 8,
};

struct body {
    ph_buf head;
    const ph_str *rows;
    size_t count;
    size_t skip; /* bytes at the front of each row that are not sent */

    ph_str piece; /* what is left of the head, or of the row before `next_row` */
    size_t next_row;
    bool is_compressed;
    bool has_large_buffer;
};

/* A frame is made in one call, so all bodies can share the compressor. What each keeps while the
 * server makes it wait is libcurl's buffer, and only a few of those hold a whole stage. */
static struct {
    ZSTD_CCtx *zstd;
    char *stage;
    size_t compressed_bodies;
    size_t large_buffers;
} shared;

struct body *body_new(ph_buf head, const ph_insert *insert)
{
    struct body *body = PH_NEW(struct body);
    *body = (struct body){
        .head = head,
        .rows = insert->rows,
        .count = insert->count,
        .skip = insert->layout->bitmap_size,
        .piece = ph_buf_str(&head),
    };
    return body;
}

void body_free(struct body *body)
{
    if (!body)
        return;
    if (body->has_large_buffer)
        shared.large_buffers--;
    if (body->is_compressed && --shared.compressed_bodies == 0) {
        ZSTD_freeCCtx(shared.zstd);
        free(shared.stage);
    }
    ph_buf_done(&body->head);
    free(body);
}

static bool is_gathered(const struct body *body)
{
    return body->piece.size == 0 && body->next_row == body->count;
}

static size_t gather(char *out, size_t one, size_t room, void *context)
{
    (void)one;
    struct body *body = context;
    size_t filled = 0;
    while (filled < room && !is_gathered(body)) {
        if (body->piece.size == 0) {
            if (body->next_row + ROWS_AHEAD < body->count)
                ph_prefetch(body->rows[body->next_row + ROWS_AHEAD]);
            body->piece = ph_str_after(body->rows[body->next_row++], body->skip);
        }
        size_t size = PH_MIN(body->piece.size, room - filled);
        memcpy(out + filled, body->piece.data, size);
        body->piece = ph_str_after(body->piece, size);
        filled += size;
    }
    return filled;
}

static size_t gather_compressed(char *out, size_t one, size_t room, void *context)
{
    if (is_gathered(context))
        return 0;
    size_t most = PH_MIN(room, STAGE_SIZE);
    while (most > 1 && ZSTD_compressBound(most) > room)
        most -= PH_MIN(ZSTD_compressBound(most) - room, most - 1);
    size_t staged = gather(shared.stage, one, most, context);
    size_t size = ZSTD_compress2(shared.zstd, out, room, shared.stage, staged);
    /* The server would store a body that merely stops. */
    return ZSTD_isError(size) ? CURL_READFUNC_ABORT : size;
}

static size_t total_size(const struct body *body)
{
    size_t size = body->head.size;
    for (size_t i = 0; i < body->count; i++)
        size += body->rows[i].size - body->skip;
    return size;
}

static void share_compressor(struct body *body)
{
    body->is_compressed = true;
    if (shared.compressed_bodies++)
        return;
    shared.stage = ph_alloc(STAGE_SIZE);
    shared.zstd = ph_must(ZSTD_createCCtx());
    ZSTD_CCtx_setParameter(shared.zstd, ZSTD_c_compressionLevel, LEVEL);
    ZSTD_CCtx_setParameter(shared.zstd, ZSTD_c_hashLog, HASH_LOG);
    ZSTD_CCtx_setParameter(shared.zstd, ZSTD_c_minMatch, MIN_MATCH);
}

static size_t choose_buffer(struct body *body, size_t size)
{
    body->has_large_buffer = size > SMALL_BUFFER && shared.large_buffers < MOST_LARGE_BUFFERS;
    if (body->has_large_buffer)
        shared.large_buffers++;
    size_t most = body->has_large_buffer ? STAGE_SIZE : SMALL_BUFFER;
    return ZSTD_compressBound(PH_MIN(size, most)) + CHUNK_FRAMING;
}

void body_attach(struct body *body, ph_request *request, bool compress)
{
    size_t size = total_size(body);
    CURL *curl = ph_request_curl(request);
    curl_easy_setopt(curl, CURLOPT_POST, 1L);
    curl_easy_setopt(curl, CURLOPT_READDATA, body);
    curl_easy_setopt(curl, CURLOPT_UPLOAD_BUFFERSIZE, (long)choose_buffer(body, size));
    ph_request_header(request, "Content-Type", "application/octet-stream");
    if (!compress) {
        curl_easy_setopt(curl, CURLOPT_READFUNCTION, gather);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)size);
        return;
    }
    share_compressor(body);
    curl_easy_setopt(curl, CURLOPT_READFUNCTION, gather_compressed);
    ph_request_header(request, "Content-Encoding", "zstd");
    ph_request_header(request, "Transfer-Encoding", "chunked");
}

void body_attach_to_part(struct body *body, curl_mimepart *part)
{
    curl_mime_data_cb(part, (curl_off_t)total_size(body), gather, NULL, NULL, body);
}
