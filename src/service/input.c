#include "pubhouse/service/input.h"

#include "file.h"
#include "pubhouse/records/avro/container.h"
#include "pubhouse/records/schema_store.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#define AHEAD_SIZE (16 * PH_MIB)
#define AHEAD_TIME PH_SECOND
#define MAX_HEADER_SIZE PH_MIB /* of a container */
#define KEPT_SIZE PH_MIB       /* a buffer that has grown beyond this is shrunk again */
#define ID_DIGITS 19

enum framing {
    WHOLE,
    LINES,
    BLOCKS,
};

struct position {
    ph_str rest;   /* of the complete lines or blocks */
    size_t count;  /* of those that have been taken */
    uint64_t hash; /* of the messages among them */
};

struct ph_input {
    ph_input_settings settings;
    enum framing framing;
    size_t max_size; /* of a message */
    struct file *file;
    ph_error failure; /* that follows the complete lines or blocks; else it has no text */

    ph_buf text;     /* from the start of a line or block */
    size_t complete; /* the end of the last complete one */
    struct position at;
    struct position at_read; /* as the latest read has left it */

    ph_buf container; /* the header, and then the last block that was taken */
    size_t header_size;
    ph_attribute *attributes;
    uint64_t attributes_hash; /* in any order; 0 for none */
    char id[ID_DIGITS];
    ph_message message;
};

ph_input_settings ph_input_settings_of(ph_config *config, const char *path, bool is_whole,
                                       const ph_pairs *attributes)
{
    if (!is_whole && config->payload.compression != PH_CODEC_NONE)
        config->payload.compression = PH_CODEC_AUTO;
    return (ph_input_settings){
        .path = path,
        .is_whole = is_whole,
        .payload = &config->payload,
        .attributes = attributes,
        .budget = config->max_buffered_bytes,
    };
}

static const char *path_of(const ph_input_settings *settings)
{
    return ph_texts_equal(settings->path, "-") ? NULL : settings->path;
}

static enum framing framing_of(const ph_input_settings *settings)
{
    if (settings->is_whole)
        return WHOLE;
    return settings->payload->encoding == PH_PAYLOAD_ENCODING_CONTAINER ? BLOCKS : LINES;
}

const char *ph_input_unit(const ph_input_settings *settings)
{
    return framing_of(settings) == BLOCKS ? "block" : "line";
}

/* ---- Opening ---- */

static bool fail_to_open(const ph_input_settings *settings, ph_error *error)
{
    const char *path = path_of(settings);
    return ph_fail(error, "cannot read %s: %s", path ? path : "the input", strerror(errno));
}

static void set_attributes(ph_input *self)
{
    const ph_pairs *pairs = self->settings.attributes;
    self->attributes = ph_alloc_zero(pairs->count, sizeof *self->attributes);
    for (size_t i = 0; i < pairs->count; i++) {
        ph_str name = ph_str_of(pairs->pairs[i].name), value = ph_str_of(pairs->pairs[i].value);
        self->attributes[i] = (ph_attribute){.name = name, .value = value};
        self->attributes_hash +=
            XXH3_64bits_withSeed(value.data, value.size, XXH3_64bits(name.data, name.size));
    }
    self->message = (ph_message){.attributes = self->attributes, .attribute_count = pairs->count};
}

/* A file system can hold times that 64 bits cannot. */
static int64_t nanoseconds_of(struct timespec time)
{
    const int64_t second = 1000000000, farthest = INT64_MAX / second - 1;
    return PH_MAX(PH_MIN(time.tv_sec, farthest), -farthest) * second + time.tv_nsec;
}

static void set_identity(ph_input *self)
{
    if (self->settings.use == PH_INPUT_TO_TRY)
        return;
    self->message.id = PH_STR("0");
    self->message.publish_time_ns = ph_wall_now() * 1000000;
    const struct stat *status = file_status(self->file);
    if (self->settings.use == PH_INPUT_TO_STORE && status)
        self->message.publish_time_ns = nanoseconds_of(status->st_mtim);
}

/* Any byte of a binary payload can be a line break. */
static bool check_has_lines(const ph_input *self, ph_error *error)
{
    if (!ph_is_binary(self->settings.payload, &self->message))
        return true;
    return ph_fail(error, "binary input has no lines; add --whole to read it as one message, or "
                          "set payloadEncoding to json or container if it is in that encoding");
}

/* A message that is stored is held here and in the pipeline, and may have to be replayed. */
static size_t max_size_of(const ph_input_settings *settings)
{
    return settings->use == PH_INPUT_TO_STORE ? PH_MIN(PH_MAX_MESSAGE_SIZE, settings->budget / 4)
                                              : ph_max_payload_size(settings->payload);
}

static bool open_file(ph_input *self, ph_error *error)
{
    const ph_input_settings *settings = &self->settings;
    bool unpacks = self->framing != WHOLE && settings->payload->compression != PH_CODEC_NONE;
    self->file = file_open(path_of(settings), unpacks ? settings->budget / 4 : 0);
    if (!self->file)
        return fail_to_open(settings, error);
    set_identity(self);
    return true;
}

ph_input *ph_input_new(const ph_input_settings *settings, ph_error *error)
{
    ph_input *input = PH_NEW(ph_input);
    input->settings = *settings;
    input->framing = framing_of(settings);
    input->max_size = max_size_of(settings);
    set_attributes(input);
    if ((input->framing != LINES || check_has_lines(input, error)) && open_file(input, error))
        return input;
    ph_input_free(input);
    return NULL;
}

/* The writer of a FIFO would take a reader that comes and goes for the end. */
bool ph_input_check(const ph_input_settings *settings, ph_error *error)
{
    const char *path = path_of(settings);
    ph_input_settings tried = *settings;
    struct stat status;
    if (path && stat(path, &status) == 0 && S_ISFIFO(status.st_mode)) {
        if (access(path, R_OK) != 0)
            return fail_to_open(settings, error);
        tried.path = "/dev/null";
    }
    ph_input *input = ph_input_new(&tried, error);
    bool is_good = input != NULL;
    ph_input_free(input);
    return is_good;
}

void ph_input_free(ph_input *input)
{
    if (!input)
        return;
    file_close(input->file);
    ph_buf_done(&input->text);
    ph_buf_done(&input->container);
    free(input->attributes);
    free(input);
}

/* ---- Finding the ends of messages ---- */

static bool has_failed(const ph_input *self)
{
    return *self->failure.text;
}

static void fail_too_large(ph_input *self)
{
    const char *fix = "";
    if (self->max_size < PH_MAX_MESSAGE_SIZE)
        fix = "; raise maxBufferedBytes";
    else if (self->framing == WHOLE)
        fix = "; only a file of lines or an Avro container, without --whole, may be larger";
    ph_fail(&self->failure, "the message is larger than %zu MiB%s", self->max_size / PH_MIB, fix);
}

/* Whether the text begins with an array or object that goes on in the next line. */
static bool begins_long_value(ph_str text)
{
    ph_str rest = ph_str_trim(ph_str_without_bom(text));
    ph_str line = ph_str_trim(ph_str_take_line(&rest));
    if (!rest.size)
        return false;
    if (ph_str_is(line, "{"))
        return ph_str_starts_with(ph_str_trim(rest), PH_STR("\""));
    char last = line.data[line.size - 1];
    return *line.data == '[' && (last == '[' || last == '{' || last == ',');
}

/* Each line of these would fail by itself, or worse. */
static bool check_is_text(ph_input *self)
{
    const struct {
        size_t offset;
        ph_str magic;
        const char *kind;
    } others[] = {
        {0, PH_AVRO_CONTAINER_MAGIC,
         "an Avro container, which needs payloadFormat: avro, payloadEncoding: container and "
         "splitMessages: true"},
        {4, PH_STR("1AY&SY"), "compressed with bzip2; unpack it first"},
        {0, PH_STR("\3757zXZ"), "compressed with xz; unpack it first"},
        {0, PH_STR("PK\3\4"), "a zip archive; extract its files first"},
        {256, PH_STR("\0ustar"), "a tar archive; extract its files first"},
        {0, PH_STR("PAR1\x15"), "a Parquet file, which ClickHouse reads by itself"},
    };
    ph_str start = ph_buf_str(&self->text);
    if (ph_is_utf16(start))
        return ph_fail(&self->failure, "the message is in UTF-16, not UTF-8");
    for (size_t i = 0; i < PH_COUNT(others); i++)
        if (start.size > others[i].offset &&
            ph_str_starts_with(ph_str_after(start, others[i].offset), others[i].magic))
            return ph_fail(&self->failure, "this is %s", others[i].kind);
    return self->settings.use != PH_INPUT_TO_STORE ||
           self->settings.payload->format == PH_FORMAT_RAW || !begins_long_value(start) ||
           ph_fail(&self->failure, "the JSON value goes on in the next line; add --whole to read "
                                   "the file as one message");
}

/* No line ends before `added`, and only the first can be longer than that. */
static void find_lines(ph_input *self, ph_str added)
{
    ph_str text = ph_buf_str(&self->text);
    if (self->at.count == 0 && !check_is_text(self))
        return;
    const char *newline = added.size ? memrchr(added.data, '\n', added.size) : NULL;
    if (self->settings.use == PH_INPUT_TO_STORE && text.size > self->max_size) {
        ph_str rest = text;
        if (ph_str_take_line(&rest).size > self->max_size) {
            fail_too_large(self);
            return;
        }
    }
    if (file_has_ended(self->file))
        self->complete = text.size;
    else if (newline)
        self->complete = (size_t)(newline + 1 - text.data);
}

static ph_str header_of(const ph_input *self)
{
    return (ph_str){self->container.data, self->header_size};
}

/* The size of the block or header at `complete`; 0 unless all of it is there, and good. */
static size_t measure_frame(ph_input *self)
{
    ph_str rest = ph_str_after(ph_buf_str(&self->text), self->complete);
    size_t size = rest.size;
    ph_error error;
    ph_avro_frame frame = ph_avro_measure(header_of(self), rest, &size, &error);
    if (frame == PH_FRAME_IS_DAMAGED ||
        (frame == PH_FRAME_IS_PARTIAL && file_has_ended(self->file)))
        self->failure = error;
    else if (!self->header_size && size > MAX_HEADER_SIZE)
        ph_fail(&self->failure, "the Avro container's header is larger than 1 MiB");
    else if (self->header_size + size > self->max_size)
        fail_too_large(self);
    else if (frame == PH_FRAME_IS_WHOLE)
        return size;
    return 0;
}

static void drop_complete(ph_input *self)
{
    self->text.size -= self->complete;
    if (self->complete)
        memmove(self->text.data, self->text.data + self->complete, self->text.size);
    self->complete = 0;
}

static void find_blocks(ph_input *self)
{
    if (!self->header_size) {
        self->complete = self->header_size = measure_frame(self);
        ph_buf_add(&self->container, self->text.data, self->header_size);
        drop_complete(self);
    }
    for (size_t size = self->header_size; size && self->complete < self->text.size;) {
        size = measure_frame(self);
        self->complete += size;
    }
}

static void find_whole(ph_input *self)
{
    if (self->settings.use == PH_INPUT_TO_STORE && self->text.size > self->max_size)
        fail_too_large(self);
}

/* ---- Reading ---- */

static void shrink(ph_buf *buf)
{
    if (buf->capacity <= KEPT_SIZE || buf->size >= KEPT_SIZE)
        return;
    buf->data = ph_resize(buf->data, KEPT_SIZE, 1);
    buf->capacity = KEPT_SIZE;
}

/* Drops the messages that have been taken. Of one that goes on, it keeps enough to see that it is
 * too large, even after a carriage return is dropped. */
static void drop_old_text(ph_input *self)
{
    drop_complete(self);
    self->text.size = PH_MIN(self->text.size, self->max_size + 2);
    self->container.size = self->header_size;
    shrink(&self->text);
    shrink(&self->container);
}

static void read_text(ph_input *self)
{
    ph_ms end = PH_NEVER;
    while (file_read(self->file, &self->text, &self->failure) && self->settings.reads_ahead &&
           !file_has_ended(self->file) && self->text.size < AHEAD_SIZE) {
        if (end == PH_NEVER)
            end = ph_now() + AHEAD_TIME;
        if (!file_is_ready_by(self->file, end))
            break;
    }
}

static ph_input_state report_failure(ph_input *self, ph_error *error)
{
    *error = self->failure;
    if (self->framing == LINES || self->header_size)
        ph_fail_within(error, "%s %zu", ph_input_unit(&self->settings), self->at.count + 1);
    if (path_of(&self->settings))
        ph_fail_within(error, "%.500s", self->settings.path);
    return PH_INPUT_FAILED;
}

static bool is_on_trial(const ph_input *self)
{
    return self->settings.use == PH_INPUT_TO_STORE && file_needs_trial(self->file);
}

/* It gives no messages, and ends where they would. */
static void go_on_with_trial(ph_input *self)
{
    self->at.count += self->complete > 0; /* only the start is checked for being text */
    if (!file_has_ended(self->file) && !has_failed(self))
        return;
    file_restart(self->file);
    self->failure = (ph_error){0};
    self->at = (struct position){0};
    self->text.size = self->complete = self->container.size = self->header_size = 0;
}

ph_input_state ph_input_read(ph_input *input, ph_error *error)
{
    if (has_failed(input))
        return report_failure(input, error);
    drop_old_text(input);
    size_t old_size = input->text.size;
    read_text(input);
    if (input->framing == LINES)
        find_lines(input, ph_str_after(ph_buf_str(&input->text), old_size));
    else if (input->framing == BLOCKS)
        find_blocks(input);
    else
        find_whole(input);
    if (is_on_trial(input))
        go_on_with_trial(input);
    else
        input->at.rest = (ph_str){input->text.data, input->complete};
    input->at_read = input->at;
    return file_has_ended(input->file) && !has_failed(input) ? PH_INPUT_ENDED : PH_INPUT_GOES_ON;
}

int ph_input_awaits(const ph_input *input)
{
    bool is_ready = has_failed(input) || file_is_ready_by(input->file, 0);
    return is_ready ? -1 : file_descriptor(input->file);
}

void ph_input_rewind(ph_input *input)
{
    input->at = input->at_read;
}

/* ---- Messages ---- */

static bool is_blank(ph_str line)
{
    for (size_t i = 0; i < line.size; i++)
        if (line.data[i] != ' ' && line.data[i] != '\t' && line.data[i] != '\r')
            return false;
    return line.size <= PH_MAX_MESSAGE_SIZE;
}

/* Files that are joined leave byte order marks in the middle. A line that has been cut keeps its
 * mark, so that it stays too large. */
static bool take_line(ph_input *self, ph_str *line)
{
    bool is_raw = self->settings.payload->format == PH_FORMAT_RAW;
    while (self->at.rest.size > 0) {
        *line = ph_str_take_line(&self->at.rest);
        self->at.count++;
        if ((!is_raw || self->at.count == 1) && line->size <= self->max_size)
            *line = ph_str_without_bom(*line);
        if (is_raw ? line->size > 0 : !is_blank(*line))
            return true;
    }
    return false;
}

static bool take_block(ph_input *self, ph_str *container)
{
    size_t size;
    ph_error none;
    if (!self->at.rest.size ||
        ph_avro_measure(header_of(self), self->at.rest, &size, &none) != PH_FRAME_IS_WHOLE)
        return false;
    self->container.size = self->header_size;
    ph_buf_add(&self->container, self->at.rest.data, size);
    self->at.rest = ph_str_after(self->at.rest, size);
    self->at.count++;
    *container = ph_buf_str(&self->container);
    return true;
}

static bool take_whole(ph_input *self, ph_str *text)
{
    if (!file_has_ended(self->file) || has_failed(self) || self->at.count > 0)
        return false;
    self->at.count = 1;
    *text = ph_buf_str(&self->text);
    return true;
}

/* Stored rows have these ids, so the way that they are made must last. Each is a decimal number
 * below 2^63, which an Int64 column takes too. */
static void set_id(ph_input *self)
{
    ph_str data = self->message.data;
    self->at.hash =
        XXH3_64bits_withSeed(data.data, data.size, self->at.hash ^ self->attributes_hash);
    char *end = self->id + sizeof self->id, *start = end;
    uint64_t number = self->at.hash >> 1;
    do
        *--start = (char)('0' + number % 10);
    while (number /= 10);
    self->message.id = ph_str_between(start, end);
}

const ph_message *ph_input_next(ph_input *input)
{
    ph_str *data = &input->message.data;
    bool is_taken = input->framing == LINES    ? take_line(input, data)
                    : input->framing == BLOCKS ? take_block(input, data)
                                               : take_whole(input, data);
    if (!is_taken)
        return NULL;
    if (input->settings.use == PH_INPUT_TO_STORE)
        set_id(input);
    return &input->message;
}

size_t ph_input_line(const ph_input *input)
{
    return input->at.count;
}

uint64_t ph_input_offset(const ph_input *input)
{
    return is_on_trial(input) ? 0 : file_offset(input->file);
}

size_t ph_input_memory(const ph_input *input)
{
    return input->text.size + input->container.size + file_memory(input->file);
}

bool ph_stdin_is_empty(void)
{
    int size = 0;
    poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, -1);
    return ioctl(STDIN_FILENO, FIONREAD, &size) != 0 || size == 0;
}
