/* `pubhouse convert`: a dry run from a file of messages to RowBinary. */
#include "commands.h"
#include "pubhouse/pipeline.h"
#include "session.h"
#include "settings.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#define READ_SIZE (64 * PH_KIB)
#define BOM PH_STR("\xef\xbb\xbf")
/* Enough to see that a message is too large, even after a carriage return is dropped. */
#define MAX_KEPT (PH_MAX_MESSAGE_SIZE + 2)

typedef struct {
    const cli_call *call;
    ph_converter *converter;
    ph_document *document;
    bool writes_rows;
    ph_buf input; /* from the start of the message that is being read */
    ph_buf rows;
    size_t line;
    size_t converted;
    size_t refused;
} dry_run;

/* ---- Messages ---- */

static void convert_message(dry_run *self, ph_str text)
{
    static const ph_message no_message;
    size_t row_limit = self->call->config->max_buffered_bytes / 2;
    ph_refusal refusal;
    ph_record record;
    self->line++;
    if (ph_record_load(&record, self->document, &no_message, text, &refusal) &&
        ph_convert(self->converter, &record, row_limit, &self->rows, &refusal) == PH_CONVERTED) {
        self->converted++;
    } else {
        self->refused++;
        fprintf(stderr, "line %zu: %s\n", self->line, refusal.message);
    }
    ph_document_trim(self->document);
}

static bool is_blank(ph_str line)
{
    bool has_bom = line.size >= BOM.size && memcmp(line.data, BOM.data, BOM.size) == 0;
    for (size_t i = has_bom ? BOM.size : 0; i < line.size; i++)
        if (line.data[i] != ' ' && line.data[i] != '\t' && line.data[i] != '\r')
            return false;
    return line.size <= PH_MAX_MESSAGE_SIZE;
}

static void convert_line(dry_run *self, ph_str line)
{
    line.size -= line.size && line.data[line.size - 1] == '\r';
    if (is_blank(line))
        self->line++;
    else
        convert_message(self, line);
}

static bool flush_rows(dry_run *self, ph_error *error)
{
    for (size_t done = 0; self->writes_rows && done < self->rows.size;) {
        ssize_t size = write(STDOUT_FILENO, self->rows.data + done, self->rows.size - done);
        if (size < 0)
            return ph_fail(error, "cannot write the rows: %s", strerror(errno));
        done += (size_t)size;
    }
    self->rows.size = 0;
    return true;
}

/* Converts the lines that end in the input after `searched`, and keeps what follows them. */
static bool convert_lines(dry_run *self, size_t searched, ph_error *error)
{
    const char *start = self->input.data;
    const char *end = start + self->input.size;
    for (const char *at = start + searched; (at = memchr(at, '\n', (size_t)(end - at)));
         start = ++at) {
        convert_line(self, (ph_str){start, (size_t)(at - start)});
        if (self->rows.size > PH_MIB && !flush_rows(self, error))
            return false;
    }
    self->input.size = (size_t)(end - start);
    if (start != self->input.data)
        memmove(self->input.data, start, self->input.size);
    return flush_rows(self, error);
}

static bool convert_input(dry_run *self, int input, const char *name, ph_error *error)
{
    for (;;) {
        size_t searched = self->input.size;
        ssize_t size = read(input, ph_buf_reserve(&self->input, READ_SIZE), READ_SIZE);
        if (size < 0)
            return ph_fail(error, "cannot read %s: %s", name, strerror(errno));
        if (size == 0)
            break;
        self->input.size += (size_t)size;
        if (!self->call->whole && !convert_lines(self, searched, error))
            return false;
        self->input.size = PH_MIN(self->input.size, MAX_KEPT);
    }
    (self->call->whole ? convert_message : convert_line)(self, ph_buf_str(&self->input));
    return flush_rows(self, error);
}

/* ---- The command ---- */

static int report(const ph_error *error, int status)
{
    ph_buf line = {0};
    ph_buf_add_printable(&line, ph_str_of(error->text));
    fprintf(stderr, "%s\n", ph_buf_text(&line));
    ph_buf_done(&line);
    return status;
}

static int convert_file(const cli_call *call, ph_converter *converter)
{
    ph_error error;
    const char *name = call->input ? call->input : "the input";
    int input = call->input ? open(call->input, O_RDONLY | O_CLOEXEC) : STDIN_FILENO;
    if (input < 0 || read(input, &error, 0) < 0) { /* a folder can be opened, but not read */
        ph_fail(&error, "cannot read %s: %s", name, strerror(errno));
        return report(&error, CLI_MISUSE);
    }

    dry_run self = {call, converter, ph_document_new(),
                    .writes_rows = !call->quiet && !isatty(STDOUT_FILENO)};
    bool finished = convert_input(&self, input, name, &error);
    ph_document_free(self.document);
    ph_buf_done(&self.input);
    ph_buf_done(&self.rows);
    close(input);
    if (!finished)
        return report(&error, CLI_FAILURE);
    if (!self.writes_rows)
        fprintf(stderr, "%zu converted, %zu failed\n", self.converted, self.refused);
    return self.refused ? CLI_FAILURE : CLI_SUCCESS;
}

int cli_convert(const cli_call *call)
{
    ph_schema schema = {0};
    ph_error error;
    bool described = call->structure ? ph_schema_parse(&schema, call->structure, &error) ||
                                           ph_fail_within(&error, "--structure")
                                     : cli_describe_target(call->config, &schema, &error);
    ph_record_rules rules = cli_record_rules(call->config);
    ph_converter *converter = described
                                  ? ph_dry_run_converter(&call->config->targets[0].mapping, &rules,
                                                         &(ph_table_info){.schema = schema}, &error)
                                  : NULL;
    ph_schema_done(&schema);
    if (!converter)
        return report(&error, call->structure || described ? CLI_MISUSE : CLI_FAILURE);

    int status = convert_file(call, converter);
    ph_converter_free(converter);
    return status;
}
