#include "document.h"

#include <ctype.h>
#include <stdlib.h>
#include <yaml.h>

#define NO_BREAK_SPACE "\xc2\xa0"

enum {
    MAX_DEPTH = 8,
    TAB_WIDTH = 8,
};

typedef struct {
    document *out;
    ph_buf source;
    yaml_parser_t parser;
    yaml_event_t event;
    const node *latest; /* the top-level member that was begun last */
} reader;

/* YAML forbids indenting with tabs, but what they mean is plain. */
static void add_untabbed(ph_buf *out, ph_str text)
{
    bool indenting = true;
    for (size_t i = 0; i < text.size; i++) {
        char byte = text.data[i];
        if (indenting && byte == '\t')
            ph_buf_printf(out, "%*s", TAB_WIDTH, "");
        else
            ph_buf_add(out, &byte, 1);
        indenting = byte == '\n' || byte == '\r' || (indenting && (byte == ' ' || byte == '\t'));
    }
}

static bool ends_line(const char *at)
{
    return at[0] == '\n' || (at[0] == '\r' && at[1] != '\n');
}

static size_t line_at(const reader *self, size_t offset)
{
    size_t line = 1;
    for (size_t i = 0; i < PH_MIN(offset, self->source.size); i++)
        line += ends_line(&self->source.data[i]);
    return line;
}

/* The source from the start of `line` on. */
static const char *from_line(const reader *self, size_t line)
{
    const char *at = self->source.data;
    for (; *at && line > 1; at++)
        line -= ends_line(at);
    return at;
}

static bool fail_at(reader *self, size_t line, const char *problem, const char *advice)
{
    const char *text = from_line(self, line);
    if (memmem(text, strcspn(text, "\r\n"), NO_BREAK_SPACE, strlen(NO_BREAK_SPACE)))
        advice = "this line has a no-break space, as text from a web page can; retype its spaces";
    self->out->fault = ph_format("%s; %s", problem, advice);
    self->out->fault_line = line;
    if (self->latest && self->latest->line == line)
        self->out->fault_name = self->latest->name;
    return false;
}

static bool fail_here(reader *self, const char *problem)
{
    return fail_at(self, self->event.start_mark.line + 1, problem,
                   "the file is one mapping, with a line `name: value` for each setting");
}

static bool advance(reader *self)
{
    yaml_parser_t *parser = &self->parser;
    yaml_event_delete(&self->event);
    if (yaml_parser_parse(parser, &self->event))
        return true;
    const char *problem = parser->problem ? parser->problem : "out of memory";
    if (parser->error == YAML_READER_ERROR)
        return fail_at(self, line_at(self, parser->problem_offset), problem,
                       "save the file as UTF-8");
    /* A quote or a name that is left open is noticed lines later than it begins. */
    bool in_token = parser->error == YAML_SCANNER_ERROR && parser->context;
    yaml_mark_t mark = in_token ? parser->context_mark : parser->problem_mark;
    return fail_at(self, mark.line + 1, problem,
                   "check the indentation and the space after the colon, and put a value with "
                   "special characters in 'single quotes'");
}

static bool hash_follows_colon(const reader *self, size_t line)
{
    const char *at = strchr(from_line(self, line), ':');
    if (!at)
        return false;
    at += 1 + strspn(at + 1, " \t");
    return at[0] == '#' && at[1] && !isspace((unsigned char)at[1]);
}

static char *copy_scalar(const reader *self, node *owner)
{
    ph_str text = {(const char *)self->event.data.scalar.value, self->event.data.scalar.length};
    char *copy = ph_str_copy(text);
    owner->has_zero |= strlen(copy) < text.size;
    return copy;
}

static void read_scalar(const reader *self, node *value)
{
    const char *tag = (const char *)self->event.data.scalar.tag;
    bool marked = self->event.data.scalar.anchor || (tag && strcmp(tag, YAML_STR_TAG) != 0);
    value->kind = marked ? NODE_MARKUP : NODE_TEXT;
    value->text = copy_scalar(self, value);
    value->quoted = tag || self->event.data.scalar.style != YAML_PLAIN_SCALAR_STYLE;
    value->hash_follows = !value->quoted && !*value->text && hash_follows_colon(self, value->line);
}

static void free_nodes(node *first)
{
    for (node *next; first; first = next) {
        next = first->next;
        free_nodes(first->members);
        free(first->name);
        free(first->text);
        free(first);
    }
}

static bool read_value(reader *self, node *value, unsigned depth);

static bool read_members(reader *self, node **link, unsigned depth)
{
    while (advance(self)) {
        if (self->event.type == YAML_MAPPING_END_EVENT)
            return true;
        if (self->event.type != YAML_SCALAR_EVENT)
            return fail_here(self, "a name is expected here");
        node *member = *link = PH_NEW(node);
        link = &member->next;
        member->name = copy_scalar(self, member);
        member->line = self->event.start_mark.line + 1;
        if (depth == 0)
            self->latest = member;
        if (!advance(self) || !read_value(self, member, depth + 1))
            return false;
    }
    return false;
}

static bool skip_items(reader *self, unsigned depth)
{
    bool good = true;
    while (good && advance(self)) {
        if (self->event.type == YAML_SEQUENCE_END_EVENT)
            return true;
        node *item = PH_NEW(node);
        good = read_value(self, item, depth + 1);
        free_nodes(item);
    }
    return false;
}

/* Reads the value that the current event begins. */
static bool read_value(reader *self, node *value, unsigned depth)
{
    if (depth > MAX_DEPTH)
        return fail_here(self, "this is nested too deeply");
    switch (self->event.type) {
    case YAML_SCALAR_EVENT:
        read_scalar(self, value);
        return true;
    case YAML_MAPPING_START_EVENT:
        value->kind = NODE_MAPPING;
        return read_members(self, &value->members, depth);
    case YAML_SEQUENCE_START_EVENT:
        value->kind = NODE_LIST;
        return skip_items(self, depth);
    default:
        value->kind = NODE_MARKUP;
        return true;
    }
}

static bool frames_content(const yaml_event_t *event)
{
    return event->type == YAML_STREAM_START_EVENT || event->type == YAML_DOCUMENT_START_EVENT ||
           event->type == YAML_DOCUMENT_END_EVENT ||
           (event->type == YAML_SCALAR_EVENT && event->data.scalar.length == 0);
}

static bool read_stream(reader *self)
{
    while (advance(self)) {
        if (self->event.type == YAML_STREAM_END_EVENT)
            return true;
        if (frames_content(&self->event))
            continue;
        if (self->out->members)
            return fail_here(self, "a second document begins here");
        if (self->event.type != YAML_MAPPING_START_EVENT)
            return fail_here(self, "this is not a mapping");
        if (!read_members(self, &self->out->members, 0))
            return false;
    }
    return false;
}

void document_parse(document *out, ph_str text)
{
    *out = (document){0};
    reader self = {.out = out};
    add_untabbed(&self.source, text);
    ph_buf_text(&self.source);
    if (!yaml_parser_initialize(&self.parser))
        abort();
    yaml_parser_set_input_string(&self.parser, (const yaml_char_t *)self.source.data,
                                 self.source.size);
    read_stream(&self);
    yaml_event_delete(&self.event);
    yaml_parser_delete(&self.parser);
    ph_buf_done(&self.source);
}

void document_done(document *self)
{
    free_nodes(self->members);
    free(self->fault);
    *self = (document){0};
}
