#include "document.h"

#include <ctype.h>
#include <stdlib.h>
#include <yaml.h>

#define NO_BREAK_SPACE "\xc2\xa0"

enum {
    MAX_DEPTH = 10,
};

struct owned_node {
    struct node node; /* first, so that each converts to the other */
    struct owned_node *older;
    char *anchor;
    bool is_complete;  /* an alias within the node itself cannot use it */
    bool awaits_alias; /* a scalar that is markup only for its anchor */
};

struct reader {
    struct document *out;
    ph_str source; /* a zero follows it */
    yaml_parser_t parser;
    yaml_event_t event;
    const struct node *latest; /* the top-level member that was begun last */
};

static bool ends_line(const char *at)
{
    return at[0] == '\n' || (at[0] == '\r' && at[1] != '\n');
}

static size_t line_at(const struct reader *self, size_t offset)
{
    size_t line = 1;
    for (size_t i = 0; i < PH_MIN(offset, self->source.size); i++)
        line += ends_line(&self->source.data[i]);
    return line;
}

/* The file from the start of `line` on. */
static const char *from_line(const struct reader *self, size_t line)
{
    const char *at = self->source.data;
    for (; *at && line > 1; at++)
        line -= ends_line(at);
    return at;
}

static bool fail_at(struct reader *self, size_t line, const char *problem, const char *advice)
{
    const char *text = from_line(self, line);
    if (ph_str_find((ph_str){text, strcspn(text, "\r\n")}, NO_BREAK_SPACE))
        advice = "this line has a no-break space, as text from a web page can; retype its spaces";
    self->out->error = ph_format("%s; %s", problem, advice);
    self->out->error_line = line;
    if (self->latest && self->latest->line == line)
        self->out->error_name = self->latest->name;
    return false;
}

static bool fail_here(struct reader *self, const char *problem)
{
    return fail_at(self, self->event.start_mark.line + 1, problem,
                   "the file is one mapping, with a line `name: value` for each setting");
}

/* The parser's buffer is UTF-8, whatever the file is. */
static bool stopped_at_tab(const yaml_parser_t *parser)
{
    return parser->error == YAML_SCANNER_ERROR && parser->unread && *parser->buffer.pointer == '\t';
}

/* The offset of the tab that the parser stopped at, if only white space or a comment follows it and
 * it is in no block scalar. YAML allows such a tab, but libyaml does not. Otherwise SIZE_MAX. */
static size_t harmless_tab(const struct reader *self)
{
    const yaml_parser_t *parser = &self->parser;
    if (!stopped_at_tab(parser) || parser->encoding != YAML_UTF8_ENCODING ||
        (parser->context && strstr(parser->context, "block scalar")))
        return SIZE_MAX;
    /* The buffer holds the file up to `offset`, and a zero after its end. */
    const char *ahead = (const char *)parser->buffer.pointer;
    size_t tab = parser->offset - strnlen(ahead, (size_t)((char *)parser->buffer.last - ahead));
    char next = self->source.data[tab + strspn(self->source.data + tab, " \t")];
    return !next || strchr("#\r\n", next) ? tab : SIZE_MAX;
}

static bool holds_variable(const struct reader *self, size_t line)
{
    const char *text = from_line(self, line);
    return ph_str_find((ph_str){text, strcspn(text, "\n")}, "${") != NULL;
}

/* Whether the line has something like {/type} or {attribute:kind} outside quotes. */
static bool holds_bare_placeholder(const struct reader *self, size_t line)
{
    char quote = 0;
    for (const char *at = from_line(self, line); *at && !ends_line(at); at++) {
        if (quote || *at == '\'' || *at == '"')
            quote = (char)(!quote ? *at : *at == quote ? 0 : quote);
        else if (*at == '{' && at[1] != '}' && at[1 + strcspn(at + 1, " \t\r\n{}")] == '}')
            return true;
    }
    return false;
}

static bool advance(struct reader *self)
{
    yaml_parser_t *parser = &self->parser;
    yaml_event_delete(&self->event);
    if (yaml_parser_parse(parser, &self->event))
        return true;
    const char *problem = parser->problem ? parser->problem : "out of memory";
    if (parser->error == YAML_READER_ERROR)
        return fail_at(self, line_at(self, parser->problem_offset), problem,
                       "save the file as UTF-8");
    if (stopped_at_tab(parser))
        return fail_at(self, parser->problem_mark.line + 1, "a tab cannot indent in YAML",
                       "use spaces, also after a dash; `expand -i -t 2` indents a file that has "
                       "`- ` lists with them, and `expand -i -t 8` any other");
    size_t line = parser->problem_mark.line + 1;
    if (parser->context && strstr(parser->context, "flow") && holds_variable(self, line))
        return fail_at(self, line, problem,
                       "between brackets or braces, a value with ${NAME} needs 'single quotes'");
    if (!holds_variable(self, line) && holds_bare_placeholder(self, line))
        return fail_at(self, line, problem,
                       "here a table's name with a placeholder needs 'single quotes'");
    /* A quote or a name that is left open is noticed lines later than it begins. */
    bool in_token = parser->error == YAML_SCANNER_ERROR && parser->context;
    yaml_mark_t mark = in_token ? parser->context_mark : parser->problem_mark;
    return fail_at(self, mark.line + 1, problem,
                   "check the indentation and the space after the colon, and put a value with "
                   "special characters in 'single quotes'");
}

static bool hash_follows_colon(const struct reader *self, size_t line)
{
    const char *at = strchr(from_line(self, line), ':');
    while (at && at[1] && !isspace((unsigned char)at[1]))
        at = strchr(at + 1, ':');
    if (!at)
        return false;
    at += 1 + strspn(at + 1, " \t");
    return at[0] == '#' && at[1] && !isspace((unsigned char)at[1]);
}

static char *copy_scalar(const struct reader *self, struct node *owner)
{
    ph_str text = {(const char *)self->event.data.scalar.value, self->event.data.scalar.length};
    char *copy = ph_str_copy(text);
    owner->has_zero |= strlen(copy) < text.size;
    return copy;
}

static struct node *new_node(struct reader *self, size_t line)
{
    struct owned_node *owned = PH_NEW(struct owned_node);
    owned->older = self->out->nodes;
    owned->node.line = line;
    self->out->nodes = owned;
    return &owned->node;
}

static void read_scalar(const struct reader *self, struct node *value)
{
    const char *tag = (const char *)self->event.data.scalar.tag;
    bool is_tagged = tag && strcmp(tag, YAML_STR_TAG) != 0;
    bool has_anchor = self->event.data.scalar.anchor != NULL;
    ((struct owned_node *)value)->awaits_alias = has_anchor && !is_tagged;
    value->kind = is_tagged || has_anchor ? NODE_MARKUP : NODE_TEXT;
    value->text = copy_scalar(self, value);
    value->quoted = tag || self->event.data.scalar.style != YAML_PLAIN_SCALAR_STYLE;
    value->hash_follows = !value->quoted && !*value->text && hash_follows_colon(self, value->line);
}

/* ---- Aliases and merges ---- */

static void copy_value(struct node *to, const struct node *from)
{
    to->kind = from->kind;
    to->members = from->members;
    to->text = ph_strdup_or_null(from->text);
    to->quoted = from->quoted;
    to->has_zero |= from->has_zero;
}

static void read_alias(const struct reader *self, struct node *value)
{
    const char *name = (const char *)self->event.data.alias.anchor;
    struct owned_node *found = self->out->nodes;
    while (found && !(found->is_complete && found->anchor && strcmp(found->anchor, name) == 0))
        found = found->older;
    if (!found) {
        value->kind = NODE_MARKUP;
        return;
    }
    if (found->awaits_alias)
        found->node.kind = NODE_TEXT;
    copy_value(value, &found->node);
}

/* Adds the members of `mapping` whose names the list at `first` lacks. */
static void merge_mapping(struct reader *self, struct node **first, const struct node *mapping)
{
    for (const struct node *member = mapping->members; member; member = member->next) {
        struct node **link = first;
        while (*link && strcmp((*link)->name, member->name) != 0)
            link = &(*link)->next;
        if (!*link) {
            *link = new_node(self, member->line);
            (*link)->name = ph_strdup(member->name);
            copy_value(*link, member);
        }
    }
}

/* `<<` with a mapping or a list of them. */
static bool is_merge(const struct node *member)
{
    if (strcmp(member->name, "<<") != 0)
        return false;
    for (const struct node *item = member->members; member->kind == NODE_LIST && item;
         item = item->next)
        if (item->kind != NODE_MAPPING)
            return false;
    return member->kind == NODE_MAPPING || member->kind == NODE_LIST;
}

static void resolve_merges(struct reader *self, struct node **first)
{
    for (struct node **link = first; *link;) {
        const struct node *merge = *link;
        if (!is_merge(merge)) {
            link = &(*link)->next;
            continue;
        }
        *link = merge->next;
        if (merge->kind == NODE_MAPPING)
            merge_mapping(self, first, merge);
        for (const struct node *item = merge->members; merge->kind == NODE_LIST && item;
             item = item->next)
            merge_mapping(self, first, item);
    }
}

/* ---- Events to nodes ---- */

static bool read_value(struct reader *self, struct node *value, unsigned depth);

static bool read_members(struct reader *self, struct node **first, unsigned depth)
{
    for (struct node **link = first; advance(self); link = &(*link)->next) {
        if (self->event.type == YAML_MAPPING_END_EVENT) {
            resolve_merges(self, first);
            return true;
        }
        if (self->event.type != YAML_SCALAR_EVENT)
            return fail_here(self, "a name is expected here");
        struct node *member = *link = new_node(self, self->event.start_mark.line + 1);
        member->name = copy_scalar(self, member);
        if (depth == 0)
            self->latest = member;
        if (!advance(self) || !read_value(self, member, depth + 1))
            return false;
    }
    return false;
}

static bool read_items(struct reader *self, struct node **first, unsigned depth)
{
    for (struct node **link = first; advance(self); link = &(*link)->next) {
        if (self->event.type == YAML_SEQUENCE_END_EVENT)
            return true;
        *link = new_node(self, self->event.start_mark.line + 1);
        if (!read_value(self, *link, depth + 1))
            return false;
    }
    return false;
}

/* Reads the value that the current event begins. */
static bool read_value(struct reader *self, struct node *value, unsigned depth)
{
    if (depth > MAX_DEPTH)
        return fail_here(self, "this is nested too deeply");
    struct owned_node *owned = (struct owned_node *)value;
    switch (self->event.type) {
    case YAML_SCALAR_EVENT:
        owned->anchor = ph_strdup_or_null((const char *)self->event.data.scalar.anchor);
        read_scalar(self, value);
        return owned->is_complete = true;
    case YAML_MAPPING_START_EVENT:
        owned->anchor = ph_strdup_or_null((const char *)self->event.data.mapping_start.anchor);
        value->kind = NODE_MAPPING;
        return owned->is_complete = read_members(self, &value->members, depth);
    case YAML_SEQUENCE_START_EVENT:
        owned->anchor = ph_strdup_or_null((const char *)self->event.data.sequence_start.anchor);
        value->kind = NODE_LIST;
        return owned->is_complete = read_items(self, &value->members, depth);
    default:
        read_alias(self, value);
        return true;
    }
}

static bool frames_content(const yaml_event_t *event)
{
    return event->type == YAML_STREAM_START_EVENT || event->type == YAML_DOCUMENT_START_EVENT ||
           event->type == YAML_DOCUMENT_END_EVENT ||
           (event->type == YAML_SCALAR_EVENT && event->data.scalar.length == 0);
}

static bool read_stream(struct reader *self)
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

/* Returns what harmless_tab() does. */
static size_t read_source(struct document *out, ph_str source)
{
    *out = (struct document){0};
    struct reader self = {.out = out, .source = source};
    if (!yaml_parser_initialize(&self.parser))
        abort();
    yaml_parser_set_input_string(&self.parser, (const yaml_char_t *)source.data, source.size);
    read_stream(&self);
    size_t tab = harmless_tab(&self);
    yaml_event_delete(&self.event);
    yaml_parser_delete(&self.parser);
    return tab;
}

void document_parse(struct document *out, ph_str text)
{
    char *source = ph_str_copy(text);
    for (size_t tab; (tab = read_source(out, (ph_str){source, text.size})) != SIZE_MAX;) {
        memset(source + tab, ' ', strspn(source + tab, " \t"));
        document_done(out);
    }
    free(source);
}

void document_done(struct document *self)
{
    for (struct owned_node *owned = self->nodes, *older; owned; owned = older) {
        older = owned->older;
        free(owned->node.name);
        free(owned->node.text);
        free(owned->anchor);
        free(owned);
    }
    free(self->error);
    *self = (struct document){0};
}

bool node_is_null(const struct node *value)
{
    return value->kind == NODE_TEXT && !value->quoted &&
           (!*value->text || strcasecmp(value->text, "null") == 0 || strcmp(value->text, "~") == 0);
}

uint64_t node_digest(const struct node *value)
{
    uint64_t digest = value->text ? ph_hash(ph_str_of(value->text), node_is_null(value)) : 0;
    for (const struct node *member = value->members; member; member = member->next) {
        digest = ph_hash(ph_str_of(member->name ? member->name : ""), digest);
        digest = ph_random(&digest) ^ node_digest(member);
    }
    return digest;
}

const struct node *node_named(const struct node *first, const char *name)
{
    while (first && strcmp(first->name, name) != 0)
        first = first->next;
    return first;
}
