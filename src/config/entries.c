#include "entries.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MAX_NAME_SIZE = 80
};

/* ---- Places and problems ---- */

ph_str place_showable_name(const char *name)
{
    static const ph_source_kind with_colon[] = {PH_SOURCE_ATTRIBUTE, PH_SOURCE_MESSAGE_POINTER};
    size_t size = 0;
    for (size_t i = 0; i < PH_COUNT(with_colon); i++)
        if (ph_starts_with(name, ph_source_prefix(with_colon[i])))
            size = strlen(ph_source_prefix(with_colon[i]));
    return ph_str_cut((ph_str){name, size + strcspn(name + size, ":= \t")}, MAX_NAME_SIZE);
}

struct place place_within(const struct place *parent, const char *name, size_t line)
{
    struct place at = *parent;
    at.line = line;
    if (name) {
        ph_str shown = place_showable_name(name);
        size_t used = strlen(at.name);
        snprintf(at.name + used, sizeof at.name - used, "%s%.*s", used ? "." : "", (int)shown.size,
                 shown.data);
    }
    return at;
}

struct place place_of_pipeline(const struct place *top, const struct node *pipeline)
{
    struct place all = place_within(top, "pipelines", 0);
    return place_within(&all, pipeline->name, pipeline->line);
}

static void add_place(ph_buf *out, const struct place *at)
{
    if (at->is_flag) {
        ph_buf_add_str(out, PH_STR("--"));
    } else if (at->path) {
        ph_buf_add_printable(out, ph_str_of(at->path));
        if (at->line)
            ph_buf_printf(out, ":%zu", at->line);
        if (*at->name)
            ph_buf_add_text(out, ": ");
    }
    ph_buf_add_printable(out, ph_str_of(at->name));
}

bool place_report(const struct place *at, const char *format, ...)
{
    ph_error problem;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem.text, sizeof problem.text, format, arguments);
    va_end(arguments);

    add_place(at->problems, at);
    ph_buf_add_str(at->problems, PH_STR(": "));
    ph_buf_add_printable(at->problems, ph_str_of(problem.text));
    ph_buf_add_byte(at->problems, '\n');
    return false;
}

void place_warn(const struct place *at, const char *advice)
{
    ph_buf where = {0};
    add_place(&where, at);
    ph_pairs_add(at->warnings, ph_buf_str(&where), ph_str_of(advice));
    ph_buf_done(&where);
}

void entry_reject(struct entry *self, const char *problem)
{
    self->given = self->bad = true;
    place_report(&self->at, "%s", problem);
}

/* ---- ${NAME} in a value ---- */

/* The name in the ${NAME} at `at`; empty if it is malformed. */
static ph_str variable_name(const char *at)
{
    ph_str name = {at + 2, 0};
    while (isalnum((unsigned char)name.data[name.size]) || name.data[name.size] == '_')
        name.size++;
    return name.data[name.size] == '}' ? name : (ph_str){0};
}

static bool add_variable(ph_buf *out, ph_str name, bool may_show, ph_error *error)
{
    if (name.size == 0)
        return ph_fail(error, "${ must begin a ${NAME}; write $${ for a literal ${");
    char *terminated = ph_str_copy(name);
    const char *value = getenv(terminated);
    if (value)
        ph_buf_add_text(out, value);
    else if (strcmp(terminated, "CREDENTIALS_DIRECTORY") == 0)
        ph_fail(error, "CREDENTIALS_DIRECTORY is not set, as it is under systemd; begin the "
                       "command with `sudo CREDENTIALS_DIRECTORY=/etc/pubhouse`");
    else if (may_show)
        ph_fail(error, "the environment variable %s is not set", terminated);
    else
        ph_fail(error, "an environment variable in it is not set; write $${ for a literal ${");
    free(terminated);
    return value != NULL;
}

/* `text` with each ${NAME} replaced from the environment. The caller frees it. */
static char *expand_environment(const char *text, bool secret, ph_error *error)
{
    ph_buf out = {0};
    for (const char *at = text; *at;) {
        if (ph_starts_with(at, "$${")) {
            ph_buf_add_str(&out, PH_STR("${"));
            at += 3;
        } else if (ph_starts_with(at, "${")) {
            ph_str name = variable_name(at);
            size_t size = name.size + strlen("${}");
            /* Amid other text, what looks like a variable may be a part of the secret itself. */
            if (!add_variable(&out, name, !secret || size == strlen(text), error)) {
                ph_buf_done(&out);
                return NULL;
            }
            at += size;
        } else {
            ph_buf_add(&out, at++, 1);
        }
    }
    return ph_buf_text(&out);
}

/* ---- Nodes ---- */

bool entry_is_unset(const struct entry *self)
{
    if (!self->value || node_is_null(self->value))
        return true;
    if (self->value->kind != NODE_TEXT || self->value->has_zero)
        return false;
    ph_error error;
    char *text = expand_environment(self->value->text, false, &error);
    bool is_blank = text && !text[strspn(text, " \t\r\n")];
    free(text);
    return is_blank;
}

const struct node *entry_members(struct entry *self)
{
    if (entry_is_unset(self))
        return NULL;
    if (self->value->kind == NODE_MAPPING)
        return self->value->members;
    entry_reject(self, "takes a mapping: indented lines of `name: value` below it");
    return NULL;
}

bool member_check_name(const struct place *at, const struct node *first, const struct node *member)
{
    if (member->has_zero)
        return place_report(at, "must not hold a zero byte");
    for (; first != member; first = first->next)
        if (strcmp(first->name, member->name) == 0)
            return place_report(at, "is repeated; it is first set on line %zu", first->line);
    return true;
}

/* ---- Text ---- */

/* What a flag's or the file's text stands for. The caller frees it. */
static char *resolve(const struct place *at, const struct value_kind *kind, const char *written)
{
    ph_error error;
    char *text = expand_environment(written, kind->secret, &error);
    if (!text)
        place_report(at, "%s", error.text);
    else if (!kind->verbatim)
        value_trim(text);
    return text;
}

/* YAML joins an indented line to the value above it, unless it has a colon and a space. */
static bool runs_into_a_setting(const struct node *value)
{
    for (const char *at = value->text; !value->quoted && (at = strchr(at, ' '));) {
        at++;
        ph_str word = {at, strcspn(at, ":= ")};
        if ((at[word.size] == ':' || at[word.size] == '=') && setting_named(word))
            return true;
    }
    return false;
}

static bool check_scalar(const struct place *at, const struct value_kind *kind,
                         const struct node *value)
{
    if (value->has_zero)
        return place_report(at, "must not hold a zero byte");
    if (value->kind == NODE_MARKUP)
        return place_report(
            at, "a value that begins with !, & or * needs 'single quotes', unless it is an anchor "
                "that a later alias uses");
    if (value->kind != NODE_TEXT)
        return place_report(
            at,
            "takes one value, not a list or a mapping; text that begins with [ or {, or holds a "
            "colon and a space, needs 'single quotes'");
    if (runs_into_a_setting(value))
        return place_report(
            at, "runs on into another setting; write that as `name: value`, on a line of its own "
                "that is not indented");
    if (kind->may_be_empty && value->hash_follows)
        return place_report(
            at, "a value that begins with # needs 'single quotes'; write '' for an empty one");
    return true;
}

char *member_text(const struct place *at, const struct value_kind *kind, const struct node *value)
{
    if (!check_scalar(at, kind, value))
        return NULL;
    return resolve(at, kind, node_is_null(value) && !kind->secret ? "" : value->text);
}

/* ---- Values ---- */

/* Takes `text` over. NULL stands for a value whose problem is reported already. */
static void store(struct entry *self, const struct setting *which, char *text, void *object)
{
    ph_error error;
    if (!text) {
        self->given = self->bad = true;
    } else if (*text || which->kind->may_be_empty) {
        self->given = true;
        self->digest = ph_hash(ph_str_of(text), self->digest);
        if (!which->kind->read(which, text, setting_field(which, object), &error))
            entry_reject(self, error.text);
    }
    free(text);
}

void entry_read_flag(struct entry *self, const struct setting *which, const char *written,
                     void *object)
{
    if (which->kind->read) {
        store(self, which, resolve(&self->at, which->kind, written), object);
    } else {
        self->given = self->bad = true;
        place_report(&self->at, "is %s, so it can be set in the file only",
                     which->kind->placeholder);
    }
}

void entry_read(struct entry *self, const struct setting *which, void *object)
{
    if (!which->kind->read) {
        self->given = !entry_is_unset(self);
    } else if (which->kind->advice_on_null_item && self->value->kind == NODE_LIST) {
        for (const struct node *item = self->value->members; item; item = item->next) {
            self->at.line = item->line;
            char *text = NULL;
            if (node_is_null(item))
                place_report(&self->at, "has an item that is null; %s",
                             which->kind->advice_on_null_item);
            else
                text = member_text(&self->at, which->kind, item);
            store(self, which, text, object);
        }
        self->at.line = self->value->line;
    } else {
        store(self, which, member_text(&self->at, which->kind, self->value), object);
    }
}

void entry_pass_over(struct entry *self, const struct setting *which, const struct node *value)
{
    self->given = value->kind != NODE_TEXT || !node_is_null(value) || which->kind->secret;
    if (value->kind == NODE_TEXT)
        self->bad = !check_scalar(&self->at, which->kind, value);
}

/* ---- Mappings of keys ---- */

static void report_unknown_key(const struct place *at, const char *name, const struct setting *keys,
                               size_t count)
{
    const char *nearest = setting_nearest(place_showable_name(name), keys, count, NULL);
    bool is_setting = setting_named(ph_str_of(name)) != NULL;
    if (nearest && !is_setting) {
        place_report(at, "unknown key; did you mean %s?", nearest);
        return;
    }
    ph_buf list = {0};
    for (size_t i = 0; i < count; i++) {
        ph_buf_separate(&list, ", ");
        ph_buf_add_text(&list, keys[i].name);
    }
    place_report(at, "%s; the keys here are %s",
                 is_setting ? "is a setting of the top level only" : "unknown key",
                 ph_buf_text(&list));
    ph_buf_done(&list);
}

void entries_read(const struct place *at, const struct node *mapping, const struct setting *keys,
                  size_t count, struct entry *entries, void *object)
{
    for (size_t i = 0; i < count; i++)
        entries[i] = (struct entry){.at = place_within(at, keys[i].name, at->line)};
    for (const struct node *member = mapping->members; member; member = member->next) {
        struct place here = place_within(at, member->name, member->line);
        const struct setting *key = setting_among(ph_str_of(member->name), keys, count);
        if (!key) {
            report_unknown_key(&here, member->name, keys, count);
        } else if (member_check_name(&here, mapping->members, member)) {
            entries[key - keys] = (struct entry){.at = here, .value = member};
            entry_read(&entries[key - keys], key, object);
        }
    }
}
