#include "pubhouse/base/log.h"

#include "pubhouse/base/text.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* ---- Output ----
 * After ph_log_never_block(), a thread does the writing, and lines wait for it in a bounded queue.
 * O_NONBLOCK would not do: it would change stderr for every process that shares it. */

#define QUEUE_LIMIT (256 * PH_KIB)
#define LINE_WAIT ((ph_ms)20) /* so that a line is normally out before a crash could lose it */
#define EXIT_WAIT (2 * PH_SECOND)

static struct {
    bool has_thread;
    pthread_mutex_t lock; /* of the rest */
    pthread_cond_t changed;
    ph_buf lines;   /* that the thread has not taken yet */
    size_t pending; /* bytes not yet written, taken or not */
} queue = {.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};

/* Writes all of `line`, unless stderr fails. It waits even if someone else has set O_NONBLOCK. */
static void write_line(ph_str line)
{
    while (line.size > 0) {
        ssize_t size = write(STDERR_FILENO, line.data, line.size);
        if (size >= 0)
            line = ph_str_after(line, (size_t)size);
        else if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            return;
    }
}

static ph_buf take_lines(void)
{
    pthread_mutex_lock(&queue.lock);
    while (queue.lines.size == 0)
        pthread_cond_wait(&queue.changed, &queue.lock);
    ph_buf lines = queue.lines;
    queue.lines = (ph_buf){0};
    pthread_mutex_unlock(&queue.lock);
    return lines;
}

static void note_written(size_t size)
{
    pthread_mutex_lock(&queue.lock);
    queue.pending -= size;
    pthread_cond_broadcast(&queue.changed);
    pthread_mutex_unlock(&queue.lock);
}

/* The thread. It writes a line at a time, so that other writers to a pipe do not cut into one. */
static void *write_queued_lines(void *unused)
{
    for (;;) {
        ph_buf lines = take_lines();
        for (size_t at = 0, size; at < lines.size; at += size) {
            const char *line = lines.data + at;
            size = (size_t)((const char *)rawmemchr(line, '\n') - line) + 1;
            write_line((ph_str){line, size});
            note_written(size);
        }
        ph_buf_done(&lines);
    }
    return unused;
}

/* Waits, with the lock held, until all is written or `limit` has passed. */
static void await_written(ph_ms limit)
{
    struct timespec end;
    clock_gettime(CLOCK_MONOTONIC, &end);
    int64_t nanoseconds = end.tv_nsec + limit * 1000000;
    end = (struct timespec){.tv_sec = end.tv_sec + nanoseconds / 1000000000,
                            .tv_nsec = nanoseconds % 1000000000};
    while (queue.pending > 0)
        if (pthread_cond_clockwait(&queue.changed, &queue.lock, CLOCK_MONOTONIC, &end) != 0)
            return;
}

static void await_written_at_exit(void)
{
    pthread_mutex_lock(&queue.lock);
    await_written(EXIT_WAIT);
    pthread_mutex_unlock(&queue.lock);
}

void ph_log_never_block(void)
{
    struct stat status;
    if (queue.has_thread || (fstat(STDERR_FILENO, &status) == 0 && S_ISREG(status.st_mode)))
        return; /* a file has no reader to wait for */
    sigset_t all;
    sigset_t before;
    sigfillset(&all); /* the thread inherits this, and so leaves all signals to the loop */
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    queue.has_thread = pthread_create(&thread, NULL, write_queued_lines, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    atexit(await_written_at_exit);
}

/* False if the line was dropped. */
static bool output_line(ph_str line)
{
    if (!queue.has_thread) {
        write_line(line);
        return true;
    }
    pthread_mutex_lock(&queue.lock);
    bool was_empty = queue.pending == 0;
    bool fits = queue.pending + line.size <= QUEUE_LIMIT;
    if (fits) {
        ph_buf_add_str(&queue.lines, line);
        queue.pending += line.size;
        pthread_cond_broadcast(&queue.changed);
    }
    if (was_empty)
        await_written(LINE_WAIT);
    pthread_mutex_unlock(&queue.lock);
    return fits;
}

/* ---- Lines ---- */

enum {
    MAX_FIELDS = 16,
    MAX_TEXT_SIZE = 1024,
};
#define COUNTING_PERIOD (60 * PH_SECOND)
#define ALL_OTHER_KINDS 0

static const struct {
    const char *name;
    const char *severity; /* as Cloud Logging reads it */
    int journal_priority;
} levels[] = {
    [PH_LOG_DEBUG] = {"debug", "DEBUG", 7},
    [PH_LOG_INFO] = {"info", "INFO", 6},
    [PH_LOG_WARN] = {"warn", "WARNING", 4},
    [PH_LOG_ERROR] = {"error", "ERROR", 3},
};

/* A kind of line that was logged lately, and how often it has come since. */
struct counted_line {
    uint64_t kind;
    uint64_t pipeline; /* the hash of its name */
    const char *message;
    ph_ms until;
    int64_t repeats;
    ph_log_level level;
    ph_buf latest;
};

static struct {
    ph_log_level level;
    ph_log_format format;
    bool journal;
    bool shows_values;
    const char *pipeline;
    void (*sink)(ph_log_level level, ph_str line);
    uint64_t dropped;
    uint64_t reported_drops;      /* how many of those the log has told of */
    struct counted_line *counted; /* the oldest first */
    size_t counted_count;
} logger = {.level = PH_LOG_INFO};

static bool stderr_is_journal(void)
{
    const char *stream = getenv("JOURNAL_STREAM");
    struct stat status;
    if (!stream || fstat(STDERR_FILENO, &status) != 0)
        return false;
    char own[64];
    snprintf(own, sizeof own, "%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    return strcmp(own, stream) == 0;
}

void ph_log_configure(ph_log_level level, ph_log_format format)
{
    logger.level = level;
    logger.format = format;
    logger.journal = stderr_is_journal();
}

const char *ph_log_set_pipeline(const char *name)
{
    const char *before = logger.pipeline;
    logger.pipeline = name;
    return before;
}

void ph_log_show_values(bool shows)
{
    logger.shows_values = shows;
}

const char *ph_error_for_log(const ph_error *error)
{
    return logger.shows_values ? error->text : ph_error_summary(error);
}

ph_field ph_cause_field(const char *whole, const char *summary)
{
    ph_field field = PH_TEXT("error", logger.shows_values ? whole : summary);
    field.cause = summary;
    return field;
}

void ph_log_divert(void (*sink)(ph_log_level level, ph_str line))
{
    logger.sink = sink;
}

uint64_t ph_log_dropped(void)
{
    return logger.dropped;
}

static bool needs_quotes(ph_str text)
{
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = (uint8_t)text.data[i];
        if (byte <= ' ' || byte >= 0x7f || byte == '"' || byte == '=' || byte == '\\')
            return true;
    }
    return text.size == 0;
}

static void add_text(ph_buf *line, ph_str text)
{
    ph_str kept = ph_str_cut(text, MAX_TEXT_SIZE);
    if (logger.format == PH_LOG_TEXT && kept.size == text.size && !needs_quotes(text)) {
        ph_buf_add_str(line, text);
        return;
    }
    ph_buf_add_json_string(line, kept);
    if (kept.size < text.size) {
        line->size--; /* back inside the quotes */
        ph_buf_add_str(line, PH_STR("...\""));
    }
}

/* Every field starts with a separator; the line's first is left out. */
static void add_field(ph_buf *line, ph_field field)
{
    if (logger.format == PH_LOG_JSON)
        ph_buf_printf(line, ",\"%s\":", field.name);
    else
        ph_buf_printf(line, " %s=", field.name);

    if (field.kind == PH_FIELD_TEXT)
        add_text(line, field.text);
    else if (field.kind == PH_FIELD_INT)
        ph_buf_printf(line, "%" PRId64, field.integer);
    else
        ph_buf_printf(line, "%.3f", field.real);
}

static void add_event(ph_buf *line, const char *message, const ph_field *fields, size_t count)
{
    add_field(line, PH_TEXT("msg", message));
    if (logger.pipeline)
        add_field(line, PH_TEXT("pipeline", logger.pipeline));
    for (size_t i = 0; i < count; i++)
        if (fields[i].kind != PH_FIELD_KIND)
            add_field(line, fields[i]);
}

/* Writes a line. False if it was dropped. */
static bool try_emit(ph_log_level level, const ph_buf *event)
{
    ph_buf fields = {0};
    if (!logger.journal) { /* the journal has its own clock */
        ph_timestamp now = ph_format_time(ph_wall_now());
        add_field(&fields, PH_TEXT("time", now.text));
    }
    add_field(&fields, PH_TEXT("level", levels[level].name));
    if (logger.format == PH_LOG_JSON)
        add_field(&fields, PH_TEXT("severity", levels[level].severity));
    ph_buf_add_str(&fields, ph_buf_str(event));

    ph_buf line = {0};
    bool json = logger.format == PH_LOG_JSON;
    if (logger.journal)
        ph_buf_printf(&line, "<%d>", levels[level].journal_priority);
    ph_buf_printf(&line, "%s%s%s\n", json ? "{" : "", ph_buf_text(&fields) + 1, json ? "}" : "");
    bool written = true;
    if (logger.sink)
        logger.sink(level, ph_buf_str(&line));
    else
        written = output_line(ph_buf_str(&line));
    ph_buf_done(&line);
    ph_buf_done(&fields);
    return written;
}

static void emit(ph_log_level level, const ph_buf *event)
{
    if (!try_emit(level, event))
        logger.dropped++;
}

/* Logs how many lines were dropped since it last did so, if there is room again. */
static void report_drops(void)
{
    if (logger.reported_drops == logger.dropped)
        return;
    ph_buf event = {0};
    add_field(&event, PH_TEXT("msg", "log lines were dropped because nothing read them"));
    add_field(&event, PH_INT("count", logger.dropped - logger.reported_drops));
    if (try_emit(PH_LOG_WARN, &event))
        logger.reported_drops = logger.dropped;
    ph_buf_done(&event);
}

static void log_fields(ph_log_level level, const char *message, const ph_field *fields,
                       size_t count)
{
    ph_buf event = {0};
    add_event(&event, message, fields, count);
    emit(level, &event);
    ph_buf_done(&event);
}

static size_t collect(ph_field fields[MAX_FIELDS], va_list arguments)
{
    size_t count = 0;
    for (; count < MAX_FIELDS; count++) {
        fields[count] = va_arg(arguments, ph_field);
        if (!fields[count].name)
            break;
    }
    return count;
}

void ph_log(ph_log_level level, const char *message, ...)
{
    if (level < logger.level)
        return;
    ph_field fields[MAX_FIELDS];
    va_list arguments;
    va_start(arguments, message);
    size_t count = collect(fields, arguments);
    va_end(arguments);
    log_fields(level, message, fields, count);
}

void ph_log_always(const char *message, const ph_field *fields, size_t count)
{
    log_fields(PH_LOG_INFO, message, fields, count);
}

/* ---- Repeats ---- */

void ph_log_flush_counts(ph_ms now)
{
    report_drops();
    size_t over = 0;
    for (; over < logger.counted_count && logger.counted[over].until <= now; over++) {
        struct counted_line *line = &logger.counted[over];
        if (line->repeats) {
            add_field(&line->latest, PH_INT("repeated", line->repeats));
            emit(line->level, &line->latest);
        }
        ph_buf_done(&line->latest);
    }
    if (over == 0)
        return;
    logger.counted_count -= over;
    memmove(logger.counted, logger.counted + over, logger.counted_count * sizeof *logger.counted);
}

/* The length of the number at `at`, if it is a word and another follows: "1.5 GiB". Else 0. */
static size_t quantity_at(ph_str text, size_t at)
{
    if (at > 0 && text.data[at - 1] != ' ' && text.data[at - 1] != '(')
        return 0;
    size_t end = at;
    while (end < text.size && (isdigit((uint8_t)text.data[end]) || text.data[end] == '.'))
        end++;
    bool has_unit = end > at && end + 1 < text.size && text.data[end - 1] != '.' &&
                    text.data[end] == ' ' && isalpha((uint8_t)text.data[end + 1]);
    return has_unit ? end - at : 0;
}

static uint64_t hash_without_quantities(ph_str text, uint64_t hash)
{
    size_t start = 0;
    for (size_t at = 0; at < text.size; at++) {
        size_t size = quantity_at(text, at);
        if (size) {
            hash = ph_hash((ph_str){text.data + start, at - start}, hash);
            start = at += size;
        }
    }
    return ph_hash((ph_str){text.data + start, text.size - start}, hash);
}

static uint64_t kind_of(const ph_field *fields, size_t count)
{
    uint64_t kind = 1;
    for (const ph_field *field = fields; field < fields + count; field++) {
        if (field->kind == PH_FIELD_KIND)
            return (uint64_t)field->integer;
        if (field->kind != PH_FIELD_TEXT)
            continue;
        ph_str text = field->cause ? ph_str_of(field->cause) : field->text;
        if (text.size)
            kind = hash_without_quantities(text, kind);
    }
    return kind;
}

static uint64_t pipeline_hash(void)
{
    return logger.pipeline ? ph_hash(ph_str_of(logger.pipeline), 0) : 0;
}

static bool has_message(const struct counted_line *line, uint64_t pipeline, const char *message)
{
    return line->pipeline == pipeline &&
           (line->message == message || strcmp(line->message, message) == 0);
}

static struct counted_line *find_line(uint64_t pipeline, const char *message, uint64_t kind)
{
    for (size_t i = 0; i < logger.counted_count; i++)
        if (logger.counted[i].kind == kind && has_message(&logger.counted[i], pipeline, message))
            return &logger.counted[i];
    return NULL;
}

/* Counts a repeat, and returns the line that it repeats. Else it returns NULL, and `kind` is the
 * one to remember. */
static struct counted_line *count_repeat(const char *message, uint64_t *kind)
{
    ph_log_flush_counts(ph_now());
    uint64_t pipeline = pipeline_hash();
    struct counted_line *line = find_line(pipeline, message, *kind);
    size_t kinds = 0;
    for (size_t i = 0; !line && i < logger.counted_count; i++)
        kinds += has_message(&logger.counted[i], pipeline, message);
    if (kinds >= PH_MAX_LOG_KINDS) {
        *kind = ALL_OTHER_KINDS;
        line = find_line(pipeline, message, *kind);
    }
    if (line)
        line->repeats++;
    return line;
}

bool ph_warning_repeats(const char *message, uint64_t kind)
{
    return PH_LOG_WARN < logger.level || count_repeat(message, &kind);
}

void ph_log_counted(ph_log_level level, const char *message, ...)
{
    if (level < logger.level)
        return;
    ph_field fields[MAX_FIELDS];
    va_list arguments;
    va_start(arguments, message);
    size_t count = collect(fields, arguments);
    va_end(arguments);

    ph_buf event = {0};
    add_event(&event, message, fields, count);
    uint64_t kind = kind_of(fields, count);
    struct counted_line *line = count_repeat(message, &kind);
    if (!line) {
        struct counted_line first = {
            .kind = kind,
            .pipeline = pipeline_hash(),
            .message = message,
            .until = ph_now() + COUNTING_PERIOD,
            .level = level,
        };
        PH_APPEND(logger.counted, logger.counted_count, first);
        line = &logger.counted[logger.counted_count - 1];
        emit(level, &event);
    }
    ph_buf_done(&line->latest);
    line->latest = event;
}
