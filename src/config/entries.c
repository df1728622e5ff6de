#include "entries.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

void reject(entry *self, const char *problem)
{
    self->given = self->bad = true;
    report(&self->at, "%s", problem);
}

/* ---- Nodes ---- */

bool is_null(const node *value)
{
    return value->kind == NODE_TEXT && !value->quoted &&
           (!*value->text || strcasecmp(value->text, "null") == 0 || strcmp(value->text, "~") == 0);
}

bool is_unset(const entry *self)
{
    if (!self->value || is_null(self->value))
        return true;
    if (self->value->kind != NODE_TEXT || self->value->has_zero)
        return false;
    ph_error error;
    char *text = expand_environment(self->value->text, false, &error);
    bool is_blank = text && !text[strspn(text, " \t\r\n")];
    free(text);
    return is_blank;
}

const node *members_of(entry *self)
{
    if (is_unset(self))
        return NULL;
    if (self->value->kind == NODE_MAPPING)
        return self->value->members;
    reject(self, "takes a mapping: indented lines of `name: value` below it");
    return NULL;
}

bool check_name(const place *at, const node *first, const node *member)
{
    if (member->has_zero)
        return report(at, "must not hold a zero byte");
    for (; first != member; first = first->next)
        if (strcmp(first->name, member->name) == 0)
            return report(at, "is repeated; it is first set on line %zu", first->line);
    return true;
}

/* ---- Text ---- */

static void trim(char *text)
{
    size_t start = strspn(text, " \t\r\n");
    size_t end = strlen(text);
    while (end > start && isspace((unsigned char)text[end - 1]))
        end--;
    memmove(text, text + start, end - start);
    text[end - start] = '\0';
}

/* What a flag's or the file's text stands for. The caller frees it. */
static char *resolve(const place *at, const value_kind *kind, const char *written)
{
    ph_error error;
    char *text = expand_environment(written, kind->secret, &error);
    if (!text)
        report(at, "%s", error.text);
    else if (!kind->verbatim)
        trim(text);
    return text;
}

/* YAML joins an indented line to the value above it, unless it has a colon and a space. */
static bool runs_into_a_setting(const node *value)
{
    for (const char *at = value->text; !value->quoted && (at = strchr(at, ' '));) {
        at++;
        ph_str word = {at, strcspn(at, ":= ")};
        if ((at[word.size] == ':' || at[word.size] == '=') && setting_named(word))
            return true;
    }
    return false;
}

static const char *scalar_problem(const value_kind *kind, const node *value)
{
    if (value->has_zero)
        return "must not hold a zero byte";
    if (value->kind == NODE_MARKUP)
        return "a value that begins with !, & or * needs 'single quotes', unless it is an anchor "
               "that a later alias uses";
    if (value->kind != NODE_TEXT)
        return "takes one value, not a list or a mapping; text that begins with [ or {, or holds a "
               "colon and a space, needs 'single quotes'";
    if (runs_into_a_setting(value))
        return "runs on into another setting; write that as `name: value`, on a line of its own "
               "that is not indented";
    if (kind->may_be_empty && value->hash_follows)
        return "a value that begins with # needs 'single quotes'; write '' for an empty one";
    return NULL;
}

char *text_of(const place *at, const value_kind *kind, const node *value)
{
    const char *problem = scalar_problem(kind, value);
    if (problem) {
        report(at, "%s", problem);
        return NULL;
    }
    return resolve(at, kind, is_null(value) && !kind->secret ? "" : value->text);
}

/* ---- Values ---- */

/* Takes `text` over. NULL stands for a value whose problem is reported already. */
static void store(entry *self, const setting *which, char *text, void *object)
{
    ph_error error;
    if (!text) {
        self->given = self->bad = true;
    } else if (*text || which->kind->may_be_empty) {
        self->given = true;
        if (!which->kind->read(which, text, setting_field(which, object), &error))
            reject(self, error.text);
    }
    free(text);
}

void read_flag(entry *self, const setting *which, const char *written, void *object)
{
    if (which->kind->read) {
        store(self, which, resolve(&self->at, which->kind, written), object);
    } else {
        self->given = self->bad = true;
        report(&self->at, "is %s, so it can be set in the file only", which->kind->placeholder);
    }
}

void read_entry(entry *self, const setting *which, void *object)
{
    if (!which->kind->read) {
        self->given = !is_unset(self);
    } else if (which->kind->takes_list && self->value->kind == NODE_LIST) {
        for (const node *item = self->value->members; item; item = item->next) {
            self->at.line = item->line;
            if (is_null(item))
                reject(self, "has an item that is null; write '' for the empty pointer");
            else
                store(self, which, text_of(&self->at, which->kind, item), object);
        }
        self->at.line = self->value->line;
    } else {
        store(self, which, text_of(&self->at, which->kind, self->value), object);
    }
}

/* ---- Mappings of keys ---- */

static void report_unknown_key(const place *at, const char *name, const setting *keys, size_t count)
{
    const char *nearest = nearest_key(showable_name(name), keys, count);
    bool is_setting = setting_named(ph_str_of(name)) != NULL;
    if (nearest && !is_setting) {
        report(at, "unknown key; did you mean %s?", nearest);
        return;
    }
    ph_buf list = {0};
    for (size_t i = 0; i < count; i++)
        ph_buf_printf(&list, "%s%s", i ? ", " : "", keys[i].name);
    report(at, "%s; the keys here are %s",
           is_setting ? "is a setting of the top level only" : "unknown key", ph_buf_text(&list));
    ph_buf_done(&list);
}

void read_keys(const place *at, const node *mapping, const setting *keys, size_t count,
               entry *entries, void *object)
{
    for (size_t i = 0; i < count; i++)
        entries[i] = (entry){.at = place_within(at, keys[i].name, at->line)};
    for (const node *member = mapping->members; member; member = member->next) {
        place here = place_within(at, member->name, member->line);
        const setting *key = key_named(ph_str_of(member->name), keys, count);
        if (!key) {
            report_unknown_key(&here, member->name, keys, count);
        } else if (check_name(&here, mapping->members, member)) {
            entries[key - keys] = (entry){.at = here, .value = member};
            read_entry(&entries[key - keys], key, object);
        }
    }
}
