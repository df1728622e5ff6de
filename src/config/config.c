#include "pubhouse/config.h"

#include "checks.h"
#include "columns.h"
#include "routes.h"
#include "server_settings.h"

#include <stdlib.h>

struct loader {
    ph_config *config;
    struct place top;
    struct entry entries[SETTING_COUNT];
};

static void report_unknown(const struct place *at, const char *name)
{
    const char *nearest = ph_config_nearest(place_showable_name(name), NULL);
    if (nearest)
        place_report(at, "unknown setting; did you mean %s?", nearest);
    else
        place_report(at, "unknown setting; `pubhouse --help` lists them");
}

static void load_flag(struct loader *self, const ph_pair *flag)
{
    struct place at = place_within(&self->top, flag->name, 0);
    at.is_flag = true;
    const struct setting *which = setting_named(ph_str_of(flag->name));
    if (!which) {
        report_unknown(&at, flag->name);
        return;
    }
    struct entry *own = &self->entries[which - settings_table];
    if (!own->at.is_flag) {
        own->at = at;
        entry_read_flag(own, which, flag->value, self->config);
    }
}

/* The two ways to give the password are one setting, as far as overriding goes. */
static bool is_overridden(struct loader *self, const struct entry *own)
{
    const struct entry *text = entry_named(self->entries, "clickHousePassword");
    const struct entry *file = entry_named(self->entries, "clickHousePasswordFile");
    const struct entry *other = own == text ? file : own == file ? text : own;
    return own->at.is_flag || (other->at.is_flag && other->given);
}

static void load_member(struct loader *self, const struct node *first, const struct node *member)
{
    struct place at = place_within(&self->top, member->name, member->line);
    const struct setting *which = setting_named(ph_str_of(member->name));
    if (!which) {
        report_unknown(&at, member->name);
        return;
    }
    struct entry *own = &self->entries[which - settings_table];
    if (member_check_name(&at, first, member) && !is_overridden(self, own)) {
        *own = (struct entry){.at = at, .value = member};
        entry_read(own, which, self->config);
    }
}

static void load_file(struct loader *self, const struct document *file)
{
    for (const struct node *member = file->members; member; member = member->next) {
        /* A syntax error may lie within the last member, and is then all there is to say of it. */
        bool may_be_cut = file->error && !member->next;
        if (!may_be_cut || (member->line < file->error_line && member->text))
            load_member(self, file->members, member);
    }
    if (file->error) {
        struct place at = place_within(&self->top, file->error_name, file->error_line);
        place_report(&at, "%s", file->error);
    }
}

static void load_defaults(struct loader *self)
{
    for (const struct setting *which = settings_table; which < settings_table + SETTING_COUNT;
         which++) {
        ph_error error;
        if (which->fallback && !which->stays_unset && !self->entries[which - settings_table].given)
            which->kind->read(which, which->fallback, setting_field(which, self->config), &error);
    }
}

/* The mappings and lists come last, since what they may hold depends on the other settings. */
static void load_nested(struct loader *self, ph_config_needs needs)
{
    ph_config *config = self->config;
    ph_payload_settings *payload = &config->payload;
    if (payload->records_at_count == 1 && !*payload->records_at[0])
        free(payload->records_at[--payload->records_at_count]); /* it asks for the default */

    struct entry *entries = self->entries;
    server_settings_load(entry_named(entries, "clickHouseSettings"), &config->clickhouse_settings);
    columns_load(entry_named(entries, "columns"), payload, &config->mapping);
    routes_load(entry_named(entries, "routes"), entry_named(entries, "clickHouseTable"), needs,
                config);
}

bool ph_config_load(ph_config *config, const ph_config_source *source, ph_buf *problems)
{
    *config = (ph_config){0};
    size_t size_before = problems->size;
    struct loader self = {
        .config = config,
        .top = {.problems = problems, .warnings = &config->warnings, .path = source->path},
    };
    for (size_t i = 0; i < SETTING_COUNT; i++)
        self.entries[i].at = place_within(&self.top, settings_table[i].name, 0);

    for (size_t i = source->flags.count; i-- > 0;)
        load_flag(&self, &source->flags.pairs[i]);
    struct document file = {0};
    if (source->path)
        document_parse(&file, source->text);
    load_file(&self, &file);
    /* What seems to be missing may stand after a syntax error. */
    if (!file.error) {
        load_defaults(&self);
        load_nested(&self, source->needs);
        checks_run(self.entries, config, source->needs);
    }
    document_done(&file);
    return problems->size == size_before;
}

void ph_config_done(ph_config *config)
{
    for (const struct setting *self = settings_table; self < settings_table + SETTING_COUNT; self++)
        if (self->kind->owns_text)
            free(*(char **)setting_field(self, config));
    for (size_t i = 0; i < config->payload.records_at_count; i++)
        free(config->payload.records_at[i]);
    free(config->payload.records_at);
    routes_done(config);
    mapping_done(&config->mapping);
    ph_pairs_done(&config->clickhouse_settings);
    ph_pairs_done(&config->warnings);
    *config = (ph_config){0};
}

/* ---- For the command line ---- */

const char *ph_config_nearest(ph_str name, const char *const *others)
{
    return setting_nearest(name, settings_table, SETTING_COUNT, others);
}

ph_flag_kind ph_config_flag_kind(ph_str name)
{
    const struct setting *found = setting_named(name);
    if (!found)
        return PH_FLAG_UNKNOWN;
    return found->kind == &value_switch ? PH_FLAG_SWITCH : PH_FLAG_VALUE;
}

static void print_form(const struct setting *self, FILE *out)
{
    if (!self->kind->read) {
        fprintf(out, "  %s: %s, in the file only", self->name, self->kind->placeholder);
        return;
    }
    fprintf(out, "  --%s=%s", self->name,
            self->choices ? self->choices[0] : self->kind->placeholder);
    for (size_t i = 1; self->choices && self->choices[i]; i++)
        fprintf(out, "|%s", self->choices[i]);
}

void ph_config_print_help(FILE *out)
{
    for (const struct setting *self = settings_table; self < settings_table + SETTING_COUNT;
         self++) {
        print_form(self, out);
        if (self->fallback)
            fprintf(out, "  (default: %s)", self->fallback);
        fprintf(out, "%s\n        %s\n", self->required_by ? "  (required)" : "", self->help);
    }
}
