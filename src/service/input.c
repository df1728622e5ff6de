#include "pubhouse/service/input.h"

#include "pubhouse/records/schema_store.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#define READ_SIZE (64 * PH_KIB)
#define AHEAD_SIZE (16 * PH_MIB)
#define AHEAD_TIME PH_SECOND

struct ph_input {
    ph_input_settings settings;
    int fd;
    ph_buf text;     /* from the start of a line */
    size_t complete; /* the end of the last complete one */
    ph_str lines;    /* the complete ones that are left */
    bool has_ended;
    size_t line_count;   /* that have been taken */
    size_t lines_before; /* the latest read */
    ph_attribute *attributes;
    ph_message message;
};

static const char *name_of(const ph_input *self)
{
    return self->settings.path ? self->settings.path : "the input";
}

static bool fail_to_read(const ph_input *self, ph_error *error)
{
    return ph_fail(error, "cannot read %s: %s", name_of(self), strerror(errno));
}

/* ---- Opening ---- */

static void set_metadata(ph_input *self)
{
    const ph_pairs *pairs = self->settings.attributes;
    self->attributes = ph_alloc_zero(pairs->count, sizeof *self->attributes);
    for (size_t i = 0; i < pairs->count; i++)
        self->attributes[i] = (ph_attribute){.name = ph_str_of(pairs->pairs[i].name),
                                             .value = ph_str_of(pairs->pairs[i].value)};
    self->message = (ph_message){.attributes = self->attributes, .attribute_count = pairs->count};
    if (self->settings.has_ids) {
        self->message.id = PH_STR("0");
        self->message.publish_time_ns = ph_wall_now() * 1000000;
    }
}

/* Any byte of a binary payload can be a line break. */
static bool check_has_lines(const ph_input *self, ph_error *error)
{
    const ph_payload_settings *payload = self->settings.payload;
    if (payload->compression != PH_CODEC_AUTO && payload->compression != PH_CODEC_NONE)
        return ph_fail(error,
                       "compressed input has no lines; add --whole to read it as one message");
    if (!ph_is_binary(payload, &self->message))
        return true;
    return ph_fail(error, "binary input has no lines; add --whole to read it as one message, or "
                          "--payloadEncoding json if it is in the format's JSON encoding");
}

static bool open_file(ph_input *self, ph_error *error)
{
    const char *path = self->settings.path;
    self->fd = path ? open(path, O_RDONLY | O_CLOEXEC) : STDIN_FILENO;
    char none; /* a folder can be opened, but not read */
    return (self->fd >= 0 && read(self->fd, &none, 0) == 0) || fail_to_read(self, error);
}

ph_input *ph_input_new(const ph_input_settings *settings, ph_error *error)
{
    ph_input *input = PH_NEW(ph_input);
    *input = (ph_input){.settings = *settings, .fd = -1};
    set_metadata(input);
    if ((settings->is_whole || check_has_lines(input, error)) && open_file(input, error))
        return input;
    ph_input_free(input);
    return NULL;
}

void ph_input_free(ph_input *input)
{
    if (!input)
        return;
    if (input->settings.path && input->fd >= 0)
        close(input->fd);
    ph_buf_done(&input->text);
    free(input->attributes);
    free(input);
}

const ph_message *ph_input_metadata(const ph_input *input)
{
    return &input->message;
}

/* ---- Reading ---- */

/* Drops the lines that have been taken. Of one that goes on, it keeps enough to see that it is too
 * large, even after a carriage return is dropped. */
static void drop_old_text(ph_input *self)
{
    ph_buf *text = &self->text;
    text->size -= self->complete;
    if (self->complete)
        memmove(text->data, text->data + self->complete, text->size);
    text->size = PH_MIN(text->size, ph_max_payload_size(self->settings.payload) + 2);
    self->complete = 0;
}

/* Text too can begin as a zlib stream may, but not as those do that are written in practice. */
static bool is_compressed(const ph_input *self)
{
    const ph_payload_settings *payload = self->settings.payload;
    ph_codec codec = ph_codec_of(ph_buf_str(&self->text));
    return ph_format_is_json(payload->format) && payload->compression == PH_CODEC_AUTO &&
           codec != PH_CODEC_NONE && (codec != PH_CODEC_ZLIB || *self->text.data == 'x');
}

/* `added` is the end of the text, and no line ends before it. */
static bool find_lines(ph_input *self, ph_str added, ph_error *error)
{
    const char *newline = memrchr(added.data, '\n', added.size);
    if (!newline && !self->has_ended)
        return true;
    if (self->line_count == 0 && is_compressed(self))
        return ph_fail(error, "%s is compressed; add --whole to read it as one message",
                       name_of(self));
    self->complete = self->has_ended ? self->text.size : (size_t)(newline + 1 - self->text.data);
    self->lines = (ph_str){self->text.data, self->complete};
    return true;
}

static bool read_once(ph_input *self, ph_error *error)
{
    ssize_t size = read(self->fd, ph_buf_reserve(&self->text, READ_SIZE), READ_SIZE);
    if (size < 0)
        return fail_to_read(self, error);
    self->text.size += (size_t)size;
    self->has_ended = size == 0;
    return true;
}

static bool has_more_by(const ph_input *self, ph_ms time)
{
    ph_ms left = time - ph_now();
    return poll(&(struct pollfd){.fd = self->fd, .events = POLLIN}, 1, (int)PH_MAX(left, 0)) > 0;
}

static bool read_ahead(ph_input *self, ph_error *error)
{
    ph_ms end = ph_now() + AHEAD_TIME;
    while (!self->has_ended && self->text.size < AHEAD_SIZE && has_more_by(self, end))
        if (!read_once(self, error))
            return false;
    return true;
}

ph_input_state ph_input_read(ph_input *input, ph_error *error)
{
    drop_old_text(input);
    input->lines_before = input->line_count;
    size_t old_size = input->text.size;
    if (!read_once(input, error) || (input->settings.reads_ahead && !read_ahead(input, error)))
        return PH_INPUT_FAILED;
    ph_str added = ph_str_after(ph_buf_str(&input->text), old_size);
    if (!input->settings.is_whole && !find_lines(input, added, error))
        return PH_INPUT_FAILED;
    return input->has_ended ? PH_INPUT_ENDED : PH_INPUT_GOES_ON;
}

void ph_input_rewind(ph_input *input)
{
    input->lines = (ph_str){input->text.data, input->complete};
    input->line_count = input->lines_before;
}

/* ---- Messages ---- */

static bool is_blank(ph_str line)
{
    ph_str text = ph_str_without_bom(line);
    for (size_t i = 0; i < text.size; i++)
        if (text.data[i] != ' ' && text.data[i] != '\t' && text.data[i] != '\r')
            return false;
    return line.size <= PH_MAX_MESSAGE_SIZE;
}

static bool take_line(ph_input *self, ph_str *line)
{
    bool is_raw = self->settings.payload->format == PH_FORMAT_RAW;
    while (self->lines.size > 0) {
        *line = ph_str_take_line(&self->lines);
        self->line_count++;
        if (is_raw && self->line_count == 1)
            *line = ph_str_without_bom(*line);
        if (is_raw ? line->size > 0 : !is_blank(*line))
            return true;
    }
    return false;
}

const ph_message *ph_input_next(ph_input *input)
{
    if (!input->settings.is_whole)
        return take_line(input, &input->message.data) ? &input->message : NULL;
    if (!input->has_ended || input->line_count > 0)
        return NULL;
    input->line_count = 1;
    input->message.data = ph_buf_str(&input->text);
    return &input->message;
}

size_t ph_input_line(const ph_input *input)
{
    return input->line_count;
}
