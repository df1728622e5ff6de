/* Merges flags, the file and the defaults, and gathers all that is wrong with them. */
#include "checks.h"
#include "columns.h"
#include "routes.h"
#include "server_settings.h"

#include <stdlib.h>

typedef struct {
    ph_config *config;
    place top;
    entry entries[SETTING_COUNT];
} loader;

static void report_unknown(const place *at, const char *name)
{
    const char *nearest = ph_config_nearest(showable_name(name), NULL);
    if (nearest)
        report(at, "unknown setting; did you mean %s?", nearest);
    else
        report(at, "unknown setting; `pubhouse --help` lists them");
}

static void load_flag(loader *self, const ph_pair *flag)
{
    place at = place_within(&self->top, flag->name, 0);
    at.is_flag = true;
    const setting *which = setting_named(ph_str_of(flag->name));
    if (!which) {
        report_unknown(&at, flag->name);
        return;
    }
    entry *own = &self->entries[which - settings];
    if (!own->at.is_flag) {
        own->at = at;
        read_flag(own, which, flag->value, self->config);
    }
}

/* The two ways to give the password are one setting, as far as overriding goes. */
static bool is_overridden(loader *self, const entry *own)
{
    const entry *text = entry_named(self->entries, "clickHousePassword");
    const entry *file = entry_named(self->entries, "clickHousePasswordFile");
    const entry *other = own == text ? file : own == file ? text : own;
    return own->at.is_flag || (other->at.is_flag && other->given);
}

static void load_member(loader *self, const node *first, const node *member)
{
    place at = place_within(&self->top, member->name, member->line);
    const setting *which = setting_named(ph_str_of(member->name));
    if (!which) {
        report_unknown(&at, member->name);
        return;
    }
    entry *own = &self->entries[which - settings];
    if (check_name(&at, first, member) && !is_overridden(self, own)) {
        *own = (entry){.at = at, .value = member};
        read_entry(own, which, self->config);
    }
}

static void load_file(loader *self, const document *file)
{
    for (const node *member = file->members; member; member = member->next) {
        /* A syntax error may lie within the last member, and is then all there is to say of it. */
        bool may_be_cut = file->error && !member->next;
        if (!may_be_cut || (member->line < file->error_line && member->text))
            load_member(self, file->members, member);
    }
    if (file->error) {
        place at = place_within(&self->top, file->error_name, file->error_line);
        report(&at, "%s", file->error);
    }
}

static void load_defaults(loader *self)
{
    for (const setting *which = settings; which < settings + SETTING_COUNT; which++) {
        ph_error error;
        if (which->fallback && !which->stays_unset && !self->entries[which - settings].given)
            which->kind->read(which, which->fallback, setting_field(which, self->config), &error);
    }
}

/* The mappings and lists come last, since what they may hold depends on the other settings. */
static void load_nested(loader *self, ph_config_needs needs)
{
    ph_config *config = self->config;
    ph_payload_settings *payload = &config->payload;
    if (payload->records_at_count == 1 && !*payload->records_at[0])
        free(payload->records_at[--payload->records_at_count]); /* it asks for the default */

    entry *entries = self->entries;
    load_server_settings(entry_named(entries, "clickHouseSettings"), &config->clickhouse_settings);
    load_columns(entry_named(entries, "columns"), payload, &config->mapping);
    load_routes(entry_named(entries, "routes"), entry_named(entries, "clickHouseTable"), needs,
                config);
}

bool ph_config_load(ph_config *config, const ph_config_source *source, ph_buf *problems)
{
    *config = (ph_config){0};
    size_t size_before = problems->size;
    loader self = {
        .config = config,
        .top = {.problems = problems, .warnings = &config->warnings, .path = source->path},
    };
    for (size_t i = 0; i < SETTING_COUNT; i++)
        self.entries[i].at = place_within(&self.top, settings[i].name, 0);

    for (size_t i = source->flags.count; i-- > 0;)
        load_flag(&self, &source->flags.pairs[i]);
    document file = {0};
    if (source->path)
        document_parse(&file, source->text);
    load_file(&self, &file);
    /* What seems to be missing may stand after a syntax error. */
    if (!file.error) {
        load_defaults(&self);
        load_nested(&self, source->needs);
        check_settings(self.entries, config, source->needs);
    }
    document_done(&file);
    return problems->size == size_before;
}
