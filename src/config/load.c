/* Merges flags, the file and the defaults, and gathers all that is wrong with them. */
#include "document.h"
#include "settings.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

/* A lease lasts 600 s at most, and has to outlast an INSERT with time to spare. */
enum {
    MAX_DEDUPLICATING_TIMEOUT = 500
};

/* Where a setting's value comes from. */
typedef struct {
    bool from_flag;
    size_t line; /* in the file; 0 if it is not there */
    bool given;  /* it has a value, good or bad */
    bool bad;
} origin;

typedef struct {
    ph_config *config;
    const ph_config_source *source;
    ph_buf *problems;
    origin origins[SETTING_COUNT];
} loader;

static origin *origin_of(loader *self, const char *name)
{
    return &self->origins[setting_named(ph_str_of(name)) - settings];
}

/* ---- Problems ---- */

static void report(loader *self, origin where, const char *subject, const char *problem)
{
    ph_buf line = {0};
    if (where.from_flag)
        ph_buf_add_str(&line, PH_STR("--"));
    else if (where.line)
        ph_buf_printf(&line, "%s:%zu: ", self->source->path, where.line);
    else if (self->source->path)
        ph_buf_printf(&line, "%s: ", self->source->path);
    ph_buf_printf(&line, "%s%s%s", subject, *subject ? ": " : "", problem);
    ph_buf_add_printable(self->problems, ph_buf_str(&line));
    ph_buf_add_byte(self->problems, '\n');
    ph_buf_done(&line);
}

static void reject(loader *self, const char *name, const char *problem)
{
    origin *where = origin_of(self, name);
    where->given = where->bad = true;
    report(self, *where, name, problem);
}

/* A name up to where a value may have run into it, as in `clickHousePassword=secret`. */
static char *showable_name(const char *name)
{
    return ph_str_copy(ph_str_cut((ph_str){name, strcspn(name, ":= \t")}, 80));
}

static void report_unknown(loader *self, origin where, const char *name)
{
    char *shown = showable_name(name);
    const char *nearest = ph_config_nearest(ph_str_of(shown), NULL);
    ph_error error;
    if (nearest)
        ph_fail(&error, "unknown setting; did you mean %s?", nearest);
    else
        ph_fail(&error, "unknown setting; `pubhouse --help` lists them");
    report(self, where, shown, error.text);
    free(shown);
}

/* ---- Values ---- */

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
static char *resolve(const value_kind *kind, const char *written, ph_error *error)
{
    char *text = expand_environment(written, kind->secret, error);
    if (text && !kind->verbatim)
        trim(text);
    return text;
}

/* YAML joins an indented line to the value above it, unless it has a colon and a space. */
static bool swallows_a_setting(const node *value)
{
    for (const char *at = value->text; !value->quoted && (at = strchr(at, ' '));) {
        at++;
        ph_str word = {at, strcspn(at, ":= ")};
        if ((at[word.size] == ':' || at[word.size] == '=') && setting_named(word))
            return true;
    }
    return false;
}

static char *resolve_node(const value_kind *kind, const node *value, ph_error *error)
{
    const char *problem = NULL;
    if (value->has_zero)
        problem = "must not hold a zero byte";
    else if (value->kind == NODE_MARKUP)
        problem = "a value that begins with !, & or * needs 'single quotes'";
    else if (value->kind != NODE_TEXT)
        problem = "takes one value, not a list or a mapping; text that begins with [ or {, or "
                  "holds a colon and a space, needs 'single quotes'";
    else if (swallows_a_setting(value))
        problem = "runs on into another setting; write that as `name: value`, on a line of its own "
                  "that is not indented";
    else if (kind->secret && value->hash_follows)
        problem = "a value that begins with # needs 'single quotes'; write '' for an empty one";
    if (problem) {
        ph_fail(error, "%s", problem);
        return NULL;
    }
    bool is_null = strcasecmp(value->text, "null") == 0 || strcmp(value->text, "~") == 0;
    return resolve(kind, is_null && !value->quoted && !kind->secret ? "" : value->text, error);
}

/* Takes `text` over. NULL stands for a value that could not be resolved, as `error` says. */
static void set_scalar(loader *self, const setting *which, char *text, ph_error *error)
{
    bool good = text != NULL;
    if (text && (*text || which->kind->secret)) {
        self->origins[which - settings].given = true;
        good = which->kind->read(which, text, setting_field(which, self->config), error);
    }
    if (!good)
        reject(self, which->name, error->text);
    free(text);
}

static bool is_first_of_its_name(const node *first, const node *member, ph_error *error)
{
    for (; first != member; first = first->next)
        if (strcmp(first->name, member->name) == 0)
            return ph_fail(error, "is repeated; it is first set on line %zu", first->line);
    return true;
}

/* ClickHouse knows true and false, but not YAML's other words for them. */
static const char *as_server_spells(const node *member, const char *text)
{
    bool on;
    if (member->quoted || !isalpha((unsigned char)*text) || !parse_switch(text, &on))
        return text;
    return on ? "true" : "false";
}

static bool add_member(loader *self, const setting *which, const node *member, ph_error *error)
{
    char *text = resolve_node(which->kind, member, error);
    if (!text)
        return false;
    member_verdict verdict =
        *text ? which->kind->judge(member->name, text, error) : MEMBER_NEEDLESS;
    if (verdict == MEMBER_KEPT)
        ph_pairs_add(setting_field(which, self->config), ph_str_of(member->name),
                     ph_str_of(as_server_spells(member, text)));
    free(text);
    return verdict != MEMBER_REFUSED;
}

static void set_mapping(loader *self, const setting *which, const node *value)
{
    ph_error error;
    if (value->kind != NODE_MAPPING) {
        char *text = resolve_node(which->kind, value, &error);
        if (!text || *text)
            reject(self, which->name, "takes a mapping: indented lines of `name: value` below it");
        free(text);
        return;
    }
    for (const node *member = value->members; member; member = member->next) {
        if (is_first_of_its_name(value->members, member, &error) &&
            add_member(self, which, member, &error))
            continue;
        char *shown = showable_name(member->name);
        char *subject = ph_format("%s.%s", which->name, shown);
        report(self, (origin){.line = member->line}, subject, error.text);
        free(subject);
        free(shown);
    }
}

/* ---- Sources ---- */

static void load_flag(loader *self, const ph_pair *flag)
{
    const setting *which = setting_named(ph_str_of(flag->name));
    if (!which) {
        report_unknown(self, (origin){.from_flag = true}, flag->name);
        return;
    }
    origin *where = &self->origins[which - settings];
    if (where->from_flag)
        return;
    where->from_flag = true;
    ph_error error;
    if (which->kind->judge)
        reject(self, which->name, "is a mapping, so it can be set in the file only");
    else
        set_scalar(self, which, resolve(which->kind, flag->value, &error), &error);
}

/* The two ways to give the password are one setting, as far as overriding goes. */
static bool is_overridden(loader *self, const setting *which)
{
    const origin *own = &self->origins[which - settings];
    const origin *text = origin_of(self, "clickHousePassword");
    const origin *file = origin_of(self, "clickHousePasswordFile");
    const origin *other = own == text ? file : own == file ? text : own;
    return own->from_flag || (other->from_flag && other->given);
}

static void load_member(loader *self, const node *first, const node *member)
{
    const origin here = {.line = member->line};
    const setting *which = setting_named(ph_str_of(member->name));
    ph_error error;
    if (!which) {
        report_unknown(self, here, member->name);
    } else if (!is_first_of_its_name(first, member, &error)) {
        report(self, here, which->name, error.text);
    } else if (!is_overridden(self, which)) {
        self->origins[which - settings] = here;
        if (which->kind->judge)
            set_mapping(self, which, member);
        else
            set_scalar(self, which, resolve_node(which->kind, member, &error), &error);
    }
}

/* Returns whether the file could be read to its end. */
static bool load_file(loader *self)
{
    document file;
    document_parse(&file, self->source->text);
    for (const node *member = file.members; member; member = member->next) {
        /* The fault may lie within the last member, and is then all there is to say of it. */
        bool is_suspect = file.fault && !member->next;
        if (!is_suspect || (member->line < file.fault_line && member->text))
            load_member(self, file.members, member);
    }
    bool whole = !file.fault;
    if (!whole) {
        char *shown = showable_name(file.fault_name ? file.fault_name : "");
        report(self, (origin){.line = file.fault_line}, shown, file.fault);
        free(shown);
    }
    document_done(&file);
    return whole;
}

static void load_defaults(loader *self)
{
    for (const setting *which = settings; which < settings + SETTING_COUNT; which++) {
        ph_error error;
        if (which->fallback && !self->origins[which - settings].given)
            which->kind->read(which, which->fallback, setting_field(which, self->config), &error);
    }
}

/* ---- Checks across settings ---- */

static bool is_given(loader *self, const char *name)
{
    return origin_of(self, name)->given;
}

static void check_required(loader *self)
{
    ph_config_needs needs = self->source->needs;
    for (const setting *which = settings; which < settings + SETTING_COUNT; which++) {
        if (which->required_by && needs >= which->required_by && !is_given(self, which->name)) {
            ph_error error;
            ph_fail(&error, "is required: %s", which->help);
            reject(self, which->name, error.text);
        }
    }
    if (needs >= PH_NEEDS_TABLE && !is_given(self, "clickHousePassword") &&
        !is_given(self, "clickHousePasswordFile"))
        reject(self, "clickHousePassword",
               "is required, unless clickHousePasswordFile is set; it may be empty");
    if (needs >= PH_NEEDS_PIPELINE && !is_given(self, "clickHouseDeadLetterTable") &&
        !is_given(self, "deadLetterTopic"))
        reject(self, "clickHouseDeadLetterTable",
               "is required, unless deadLetterTopic is set: bad messages need somewhere to go");
}

static bool has_server_setting(const ph_config *config, const char *name)
{
    for (size_t i = 0; i < config->clickhouse_settings.count; i++)
        if (strcmp(config->clickhouse_settings.pairs[i].name, name) == 0)
            return true;
    return false;
}

static void check_combinations(loader *self)
{
    const ph_config *config = self->config;
    if (config->clickhouse_password && config->clickhouse_password_file)
        reject(self, "clickHousePasswordFile", "clickHousePassword is set too; keep only one");
    if (config->clickhouse_table && config->clickhouse_dead_letter_table &&
        strcmp(config->clickhouse_table, config->clickhouse_dead_letter_table) == 0)
        reject(self, "clickHouseDeadLetterTable", "must be another table than clickHouseTable");
    if (config->deduplicate_messages && config->insert_timeout_seconds > MAX_DEDUPLICATING_TIMEOUT)
        reject(self, "insertTimeoutSeconds",
               "is at most 500 with deduplicateMessages, since a lease has to outlast an INSERT");
    if (config->deduplicate_messages && has_server_setting(config, "max_execution_time"))
        reject(self, "clickHouseSettings",
               "with deduplicateMessages, use insertTimeoutSeconds in place of max_execution_time");
    if (config->clickhouse_key_file && !is_given(self, "clickHouseCertFile"))
        reject(self, "clickHouseKeyFile", "needs clickHouseCertFile, the key's certificate");
    if (config->clickhouse_cert_file && !is_given(self, "clickHouseKeyFile"))
        reject(self, "clickHouseCertFile",
               "needs clickHouseKeyFile; name the same file there if it holds the key too");
}

static void check_file(loader *self, const char *name, const char *path, bool is_for_tls)
{
    if (!path || origin_of(self, name)->bad || self->source->needs < PH_NEEDS_TABLE)
        return;
    const char *url = self->config->clickhouse_url;
    ph_error error;
    if (is_for_tls && url && strncmp(url, "https:", strlen("https:")) != 0) {
        reject(self, name, "has no effect unless clickHouseUrl begins with https://");
    } else if (access(path, R_OK) != 0) {
        ph_fail(&error, "cannot read %s: %s", path, strerror(errno));
        reject(self, name, error.text);
    }
}

bool ph_config_load(ph_config *config, const ph_config_source *source, ph_buf *problems)
{
    *config = (ph_config){0};
    loader self = {.config = config, .source = source, .problems = problems};
    size_t size_before = problems->size;

    for (size_t i = source->flags.count; i-- > 0;)
        load_flag(&self, &source->flags.pairs[i]);
    if (source->path && !load_file(&self))
        return false; /* what seems to be missing may stand after the fault */
    load_defaults(&self);

    check_combinations(&self);
    check_file(&self, "clickHousePasswordFile", config->clickhouse_password_file, false);
    check_file(&self, "clickHouseCaFile", config->clickhouse_ca_file, true);
    check_file(&self, "clickHouseCertFile", config->clickhouse_cert_file, true);
    check_file(&self, "clickHouseKeyFile", config->clickhouse_key_file, true);
    check_required(&self);
    return problems->size == size_before;
}
