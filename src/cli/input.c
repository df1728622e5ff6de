#include "input.h"

#include "pubhouse/records/decoder.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#define READ_SIZE (64 * PH_KIB)
#define BOM PH_STR("\xef\xbb\xbf")

static const char *name_of(const cli_input *self)
{
    return self->call->input ? self->call->input : "the input";
}

/* ---- Opening ---- */

static void set_metadata(cli_input *self, const ph_pairs *pairs)
{
    self->attributes = ph_alloc_zero(pairs->count, sizeof *self->attributes);
    for (size_t i = 0; i < pairs->count; i++)
        self->attributes[i] =
            (ph_attribute){ph_str_of(pairs->pairs[i].name), ph_str_of(pairs->pairs[i].value)};
    self->message = (ph_message){.attributes = self->attributes, .attribute_count = pairs->count};
    if (self->call->show) { /* without an id, a dry run leaves `_raw_message` and the like empty */
        self->message.id = PH_STR("0");
        self->message.publish_time_ns = ph_wall_now() * 1000000;
    }
}

/* Any byte of a binary payload can be a line break. */
static bool check_has_lines(const cli_input *self, ph_error *error)
{
    const ph_payload_settings *payload = &self->call->config->payload;
    if (payload->compression != PH_CODEC_AUTO && payload->compression != PH_CODEC_NONE)
        return ph_fail(error,
                       "compressed input has no lines; add --whole to read it as one message");
    if (payload->format == PH_FORMAT_JSON || payload->format == PH_FORMAT_RAW ||
        ph_encoding_of(payload, &self->message) == PH_PAYLOAD_ENCODING_JSON)
        return true;
    return ph_fail(error, "binary input has no lines; add --whole to read it as one message, or "
                          "--payloadEncoding json if it is in the format's JSON encoding");
}

static bool open_file(cli_input *self, ph_error *error)
{
    const char *path = self->call->input;
    self->fd = path ? open(path, O_RDONLY | O_CLOEXEC) : STDIN_FILENO;
    if (self->fd >= 0 && read(self->fd, error, 0) == 0) /* a folder can be opened, but not read */
        return true;
    ph_fail(error, "cannot read %s: %s", name_of(self), strerror(errno));
    if (self->fd >= 0)
        close(self->fd);
    return false;
}

bool cli_input_open(cli_input *input, const cli_call *call, ph_error *error)
{
    *input = (cli_input){.call = call};
    set_metadata(input, &call->attributes);
    if ((call->whole || check_has_lines(input, error)) && open_file(input, error))
        return true;
    free(input->attributes);
    return false;
}

bool cli_input_close(cli_input *input, ph_error *error)
{
    close(input->fd);
    ph_buf_done(&input->text);
    free(input->attributes);
    return !*input->error.text || ph_fail(error, "%s", input->error.text);
}

/* ---- Reading ---- */

/* Enough of a message to see that it is too large, even after a carriage return is dropped. */
static size_t most_kept(const ph_payload_settings *payload)
{
    bool is_one_record = !payload->split && !payload->records_at_count;
    return (is_one_record ? PH_MAX_MESSAGE_SIZE : PH_MAX_DOCUMENT_SIZE) + 2;
}

/* Text too can begin as a zlib stream may, but not as those do that are written in practice. */
static bool is_compressed(const cli_input *self)
{
    const ph_payload_settings *payload = &self->call->config->payload;
    ph_codec codec = ph_codec_of(ph_buf_str(&self->text));
    return payload->format == PH_FORMAT_JSON && payload->compression == PH_CODEC_AUTO &&
           codec != PH_CODEC_NONE && (codec != PH_CODEC_ZLIB || *self->text.data == 'x');
}

/* Reads until a line, or with --whole the input, is complete. */
static bool fill(cli_input *self)
{
    ph_buf *text = &self->text;
    text->size -= self->start;
    if (self->start)
        memmove(text->data, text->data + self->start, text->size);
    for (self->start = self->complete = 0; self->complete == 0 && !self->has_ended;) {
        text->size = PH_MIN(text->size, most_kept(&self->call->config->payload));
        char *added = ph_buf_reserve(text, READ_SIZE);
        ssize_t size = read(self->fd, added, READ_SIZE);
        if (size < 0)
            return ph_fail(&self->error, "cannot read %s: %s", name_of(self), strerror(errno));
        text->size += (size_t)size;
        self->has_ended = size == 0;
        const char *newline = self->call->whole ? NULL : memrchr(added, '\n', (size_t)size);
        if (newline || self->has_ended)
            self->complete = newline ? (size_t)(newline + 1 - text->data) : text->size;
    }
    if (self->line == 0 && !self->call->whole && is_compressed(self))
        return ph_fail(&self->error, "%s is compressed; add --whole to read it as one message",
                       name_of(self));
    return true;
}

static ph_str take_line(cli_input *self)
{
    ph_str line = {self->text.data + self->start, self->complete - self->start};
    const char *newline = memchr(line.data, '\n', line.size);
    line.size = newline ? (size_t)(newline - line.data) : line.size;
    self->start += line.size + (newline != NULL);
    line.size -= line.size && line.data[line.size - 1] == '\r';
    self->line++;
    return line;
}

static size_t bom_size(ph_str line)
{
    return line.size >= BOM.size && memcmp(line.data, BOM.data, BOM.size) == 0 ? BOM.size : 0;
}

static bool is_blank(ph_str line)
{
    for (size_t i = bom_size(line); i < line.size; i++)
        if (line.data[i] != ' ' && line.data[i] != '\t' && line.data[i] != '\r')
            return false;
    return line.size <= PH_MAX_MESSAGE_SIZE;
}

static bool next_line(cli_input *self, ph_str *line)
{
    bool is_raw = self->call->config->payload.format == PH_FORMAT_RAW;
    do {
        if (cli_input_must_read(self) && (!fill(self) || self->complete == 0))
            return false;
        *line = take_line(self);
        size_t skipped = is_raw && self->line == 1 ? bom_size(*line) : 0;
        *line = (ph_str){line->data + skipped, line->size - skipped};
    } while (is_raw ? line->size == 0 : is_blank(*line));
    return true;
}

const ph_message *cli_input_next(cli_input *input)
{
    if (!input->call->whole)
        return next_line(input, &input->message.data) ? &input->message : NULL;
    if (input->line++ > 0 || !fill(input))
        return NULL;
    input->message.data = ph_buf_str(&input->text);
    return &input->message;
}

bool cli_input_must_read(const cli_input *input)
{
    return input->start == input->complete;
}
