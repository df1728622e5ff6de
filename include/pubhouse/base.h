/* What every part uses: memory, bytes, errors, time and the log. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define PH_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define PH_MIN(a, b) ((a) < (b) ? (a) : (b))
#define PH_MAX(a, b) ((a) > (b) ? (a) : (b))
#define PH_PRINTF(spec, first) __attribute__((format(printf, spec, first)))
#define PH_MUST_CHECK __attribute__((warn_unused_result))
#define PH_KIB ((size_t)1 << 10)
#define PH_MIB ((size_t)1 << 20)

/* ---- Memory ----
 * These never return NULL: running out ends the process, which loses nothing, because what is
 * not acknowledged is delivered again. Release with free(). */

#define PH_ALLOCATES __attribute__((returns_nonnull, warn_unused_result))

PH_ALLOCATES void *ph_alloc(size_t size);                    /* not cleared */
PH_ALLOCATES void *ph_alloc_zero(size_t count, size_t size); /* cleared */
PH_ALLOCATES void *ph_resize(void *block, size_t count, size_t size);
PH_ALLOCATES char *ph_strdup(const char *text);
PH_ALLOCATES PH_PRINTF(1, 2) char *ph_format(const char *format, ...);
/* For a library's constructor that fails only for lack of memory. */
PH_ALLOCATES void *ph_must(void *allocated);

#define PH_NEW(type) ((type *)ph_alloc_zero(1, sizeof(type)))

/* ---- Bytes ---- */

/* Borrowed bytes: not terminated, and they may hold zeros. `data` may be NULL when empty. */
typedef struct {
    const char *data;
    size_t size;
} ph_str;

#define PH_STR(literal) ((ph_str){"" literal, sizeof(literal) - 1})

static inline ph_str ph_str_of(const char *text)
{
    return (ph_str){text, strlen(text)};
}

static inline bool ph_str_equal(ph_str a, ph_str b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

/* Starts to fetch the first few cache lines of bytes that will soon be read. */
static inline void ph_prefetch(ph_str bytes)
{
    for (size_t at = 0; at < PH_MIN(bytes.size, 512); at += 64)
        __builtin_prefetch(bytes.data + at);
}

PH_ALLOCATES char *ph_str_copy(ph_str text); /* terminated */
/* A hash for tables. Where others choose the keys, `seed` must come from ph_random_seed(), so
 * that they cannot make the keys collide. */
uint64_t ph_hash(ph_str key, uint64_t seed);
bool ph_is_utf8(ph_str text);
/* The length of the well-formed UTF-8 character that starts `text`; 0 if there is none. */
size_t ph_utf8_width(ph_str text);
/* At most `limit` bytes of `text`, not ending inside a UTF-8 character. */
ph_str ph_str_cut(ph_str text, size_t limit);

/* Reads an unsigned LEB128 number at offset `*at`, and moves `*at` past it. False, with nothing
 * changed, if the input ends first or the number needs more than 64 bits. */
PH_MUST_CHECK static inline bool ph_read_varint(ph_str input, size_t *at, uint64_t *value)
{
    if (__builtin_expect(*at < input.size && (uint8_t)input.data[*at] < 0x80, 1)) {
        *value = (uint8_t)input.data[(*at)++];
        return true;
    }
    uint64_t number = 0;
    for (size_t next = *at, shift = 0; next < input.size; shift += 7) {
        uint64_t byte = (uint8_t)input.data[next++];
        if (shift == 63 && byte > 1)
            return false;
        number |= (byte & 0x7f) << shift;
        if (byte < 0x80) {
            *at = next;
            *value = number;
            return true;
        }
    }
    return false;
}

/* Owned, growing bytes. All zero is an empty buffer. */
typedef struct {
    char *data;
    size_t size;
    size_t capacity;
} ph_buf;

void ph_buf_grow(ph_buf *buf, size_t extra);
void ph_buf_done(ph_buf *buf); /* frees the bytes and leaves an empty buffer */

/* Makes room for `extra` more bytes and returns where they go. The caller advances `size`. */
static inline char *ph_buf_reserve(ph_buf *buf, size_t extra)
{
    if (__builtin_expect(buf->capacity - buf->size <= extra, 0))
        ph_buf_grow(buf, extra);
    return buf->data + buf->size;
}

static inline void ph_buf_add(ph_buf *buf, const void *data, size_t size)
{
    if (size == 0)
        return;
    memcpy(ph_buf_reserve(buf, size), data, size);
    buf->size += size;
}

static inline void ph_buf_add_byte(ph_buf *buf, uint8_t byte)
{
    ph_buf_add(buf, &byte, 1);
}

static inline void ph_buf_add_str(ph_buf *buf, ph_str text)
{
    ph_buf_add(buf, text.data, text.size);
}

/* Unsigned LEB128, which RowBinary and protobuf share. */
static inline void ph_buf_add_varint(ph_buf *buf, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        ph_buf_add_byte(buf, (uint8_t)(value | 0x80));
    ph_buf_add_byte(buf, (uint8_t)value);
}

/* The length as a varint, then the bytes. */
static inline void ph_buf_add_sized(ph_buf *buf, ph_str text)
{
    ph_buf_add_varint(buf, text.size);
    ph_buf_add_str(buf, text);
}

static inline ph_str ph_buf_str(const ph_buf *buf)
{
    return (ph_str){buf->data, buf->size};
}

PH_PRINTF(2, 3) void ph_buf_printf(ph_buf *buf, const char *format, ...);
/* Adds `text` as one line of valid UTF-8: controls and stray bytes become \n, \x00 and so on. */
void ph_buf_add_printable(ph_buf *buf, ph_str text);
/* The same in at most `limit` bytes, and an ellipsis if it is cut. */
void ph_buf_add_excerpt(ph_buf *buf, ph_str text, size_t limit);
/* Adds `text` as a JSON string, quotes included. Stray bytes become U+FFFD. */
void ph_buf_add_json_string(ph_buf *buf, ph_str text);
/* Terminates the bytes, without counting the zero, and returns them. */
char *ph_buf_text(ph_buf *buf);
/* Puts as much of the text as fits in an array of `size` bytes, terminated, and frees the buffer.
 */
void ph_buf_move_to_array(ph_buf *buf, char *array, size_t size);

/* ---- Errors ----
 * A fallible function returns false or NULL and describes the cause for a person. Callers add
 * context on the way up, and the last one logs it. */

typedef struct {
    char text[1024];
    char summary[384]; /* the same without values from messages; empty if `text` can hold none */
} ph_error;

/* These return false, so that `return ph_fail(...)` ends a function. */
PH_PRINTF(2, 3) bool ph_fail(ph_error *error, const char *format, ...);
PH_PRINTF(2, 3) bool ph_fail_within(ph_error *error, const char *format, ...); /* "CONTEXT: ..." */
/* Must follow either of those if it may have quoted a value. */
PH_PRINTF(2, 3) bool ph_summarize(ph_error *error, const char *format, ...);
/* The summary, or the text if it needs none. */
const char *ph_error_summary(const ph_error *error);

/* Adds the contents of a file of at most `limit` bytes to `out`. */
PH_MUST_CHECK bool ph_read_file(const char *path, size_t limit, ph_buf *out, ph_error *error);

/* ---- Time ---- */

typedef int64_t ph_ms;

#define PH_SECOND ((ph_ms)1000)
#define PH_NEVER INT64_MAX

ph_ms ph_now(void);      /* monotonic; goes on while the machine is suspended */
ph_ms ph_wall_now(void); /* since 1970 */

typedef struct {
    char text[32];
} ph_timestamp;

ph_timestamp ph_format_time(ph_ms wall); /* 2026-01-15T12:34:56.789Z */

uint64_t ph_random_seed(void);
uint64_t ph_random(uint64_t *state); /* reproducible, and not for secrets */
/* The wait after `failures` failures in a row: `first`, doubling up to `cap`, with jitter. */
ph_ms ph_backoff(ph_ms first, ph_ms cap, unsigned failures, uint64_t *random_state);

/* ---- Log ----
 * One line an event on stderr:
 *
 *     ph_info("table changed", PH_TEXT("column", name), PH_INT("rows", 12));
 *
 * The message is a constant phrase. All that varies goes in fields, which are escaped and cut.
 * A text that may quote a value from a message goes through PH_ERROR(), PH_CAUSE() or
 * ph_error_for_log(). */

typedef enum {
    PH_LOG_DEBUG,
    PH_LOG_INFO,
    PH_LOG_WARN,
    PH_LOG_ERROR,
} ph_log_level;

typedef enum {
    PH_LOG_TEXT,
    PH_LOG_JSON,
} ph_log_format;

typedef struct {
    const char *name;
    enum {
        PH_FIELD_TEXT,
        PH_FIELD_INT,
        PH_FIELD_REAL,
        PH_FIELD_KIND,
    } kind;
    const char *cause; /* what stands for the text when repeats are counted; NULL: itself */
    union {
        ph_str text;
        int64_t integer;
        double real;
    };
} ph_field;

#define PH_BYTES(key, value) ((ph_field){.name = (key), .kind = PH_FIELD_TEXT, .text = (value)})
#define PH_TEXT(key, value) PH_BYTES(key, ph_str_of(value))
#define PH_INT(key, value)                                                                         \
    ((ph_field){.name = (key), .kind = PH_FIELD_INT, .integer = (int64_t)(value)})
#define PH_REAL(key, value) ((ph_field){.name = (key), .kind = PH_FIELD_REAL, .real = (value)})
#define PH_NO_FIELD ((ph_field){.name = NULL})
#define PH_MESSAGE_ID(id)                                                                          \
    ((ph_field){.name = "message-id", .kind = PH_FIELD_TEXT, .cause = "", .text = (id)})
/* These are the field `error`: the whole text if the log shows values, and else the summary. */
#define PH_CAUSE(whole, summary) ph_cause_field(whole, summary)
#define PH_ERROR(error) PH_CAUSE((error)->text, ph_error_summary(error))
ph_field ph_cause_field(const char *whole, const char *summary);
/* Chooses likewise, for what the log shares with the probes and with systemd. */
const char *ph_error_for_log(const ph_error *error);

#define ph_debug(...) ph_log(PH_LOG_DEBUG, __VA_ARGS__, PH_NO_FIELD)
#define ph_info(...) ph_log(PH_LOG_INFO, __VA_ARGS__, PH_NO_FIELD)
#define ph_warn(...) ph_log(PH_LOG_WARN, __VA_ARGS__, PH_NO_FIELD)
#define ph_alert(...) ph_log(PH_LOG_ERROR, __VA_ARGS__, PH_NO_FIELD)
/* For what can recur at any rate. For a minute, further lines of the same kind are only counted;
 * the last of them is then logged with `repeated=N`. The kind is the message and its texts, less
 * message ids, values and quantities such as "12 ms". Beyond PH_MAX_LOG_KINDS kinds of one message
 * at a time, the rest count as one. */
#define ph_warn_counted(...) ph_log_counted(PH_LOG_WARN, __VA_ARGS__, PH_NO_FIELD)
#define ph_alert_counted(...) ph_log_counted(PH_LOG_ERROR, __VA_ARGS__, PH_NO_FIELD)
#define PH_MAX_LOG_KINDS 200
/* For a warning that is costly to make, and whose kind is known as a hash. This counts a repeat. If
 * it was none, log the line with PH_OF_KIND(kind), which is not shown, as its first field. */
bool ph_warning_repeats(const char *message, uint64_t kind);
#define PH_OF_KIND(hash) ((ph_field){.name = "", .kind = PH_FIELD_KIND, .integer = (int64_t)(hash)})

void ph_log_configure(ph_log_level level, ph_log_format format);
/* Until this says otherwise, the log shows no value from a message. */
void ph_log_show_values(bool shows);
/* Sends lines to `sink` in place of stderr; NULL goes back. */
void ph_log_divert(void (*sink)(ph_log_level level, ph_str line));
void ph_log(ph_log_level level, const char *message, ...); /* fields, then PH_NO_FIELD */
void ph_log_counted(ph_log_level level, const char *message, ...);
/* Logs whatever the configured level is. */
void ph_log_always(const char *message, const ph_field *fields, size_t count);
/* From now on, lines are dropped and counted if the reader of stderr falls far behind. Without
 * this, logging waits for the reader. */
void ph_log_never_block(void);
uint64_t ph_log_dropped(void);
/* Logs the count of dropped lines, and those of repeats whose minute is over at `now`. PH_NEVER:
 * all of them. */
void ph_log_flush_counts(ph_ms now);
