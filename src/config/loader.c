#include "loader.h"

#include "columns.h"
#include "consistency.h"
#include "pubhouse/records/message_schema.h"
#include "routes.h"
#include "server_settings.h"

#include <stdlib.h>

/* Each wins over those that follow it. */
enum origin {
    FROM_NOWHERE,
    FROM_FLAG,
    FROM_PIPELINE,
    FROM_TOP_LEVEL,
};

struct loader {
    const ph_config_source *source;
    ph_config *config;
    struct place top;
    struct entry entries[PH_SETTING_COUNT];
    enum origin origins[PH_SETTING_COUNT];
};

/* The setting of that name. Reports an unknown one, and returns NULL. */
static const struct setting *find_setting(const struct place *at, const char *name)
{
    const struct setting *found = setting_named(ph_str_of(name));
    if (found)
        return found;
    const char *nearest =
        setting_nearest(place_showable_name(name), settings_table, PH_SETTING_COUNT, NULL);
    if (nearest)
        place_report(at, "unknown setting; did you mean %s?", nearest);
    else
        place_report(at, "unknown setting; `pubhouse help settings` lists them");
    return NULL;
}

/* The two ways to give the password are one setting, as far as overriding goes. */
static size_t twin_of(struct loader *self, size_t index)
{
    size_t text = (size_t)(entry_named(self->entries, "clickHousePassword") - self->entries);
    size_t file = (size_t)(entry_named(self->entries, "clickHousePasswordFile") - self->entries);
    return index == text ? file : index == file ? text : index;
}

static bool is_overridden(struct loader *self, size_t index, enum origin origin)
{
    size_t twin = twin_of(self, index);
    return self->origins[index] || (self->entries[twin].given && self->origins[twin] < origin);
}

static bool is_left_unread(const struct loader *self, const struct setting *which)
{
    return ph_groups_have(self->source->unread, which->group);
}

/* The entry to read a value into; NULL if the value does not count. */
static struct entry *claim(struct loader *self, const struct setting *which, enum origin origin,
                           const struct place *at)
{
    size_t index = (size_t)(which - settings_table);
    if (is_overridden(self, index, origin))
        return NULL;
    self->origins[index] = origin;
    self->entries[index] = (struct entry){.at = *at};
    bool leads_to_pubsub =
        which->group == PH_GROUP_PUBSUB || which->group == PH_GROUP_PUBSUB_ACCESS;
    if (leads_to_pubsub && self->source->may_spare_pubsub)
        self->entries[index].at.problems = &self->config->pubsub_problems;
    return &self->entries[index];
}

static void load_flag(struct loader *self, const ph_pair *flag)
{
    struct place at = place_within(&self->top, flag->name, 0);
    at.is_flag = true;
    const struct setting *which = find_setting(&at, flag->name);
    struct entry *entry = which ? claim(self, which, FROM_FLAG, &at) : NULL;
    if (entry && is_left_unread(self, which))
        entry->given = *flag->value || which->kind->may_be_empty;
    else if (entry)
        entry_read_flag(entry, which, flag->value, self->config);
}

/* In braces, a comma ends a value, and the rest of it becomes a name. */
static bool may_be_rest_of_password(const struct node *first, const struct node *member)
{
    const struct node *password = node_named(first, "clickHousePassword");
    return password && !password->quoted && password->line == member->line &&
           !setting_named(ph_str_of(member->name));
}

static void load_member(struct loader *self, const struct place *parent, enum origin origin,
                        const struct node *first, const struct node *member)
{
    struct place at = place_within(parent, member->name, member->line);
    if (may_be_rest_of_password(first, member)) {
        at = place_within(parent, NULL, member->line);
        place_report(&at,
                     "has an unknown setting beside clickHousePassword; a password with a comma"
                     " needs 'single quotes'");
        return;
    }
    const struct setting *which = find_setting(&at, member->name);
    if (!which || !member_check_name(&at, first, member))
        return;
    if (origin == FROM_PIPELINE && setting_is_of_process(which)) {
        place_report(&at, "holds for the whole process, so it goes at the top level");
        return;
    }
    struct entry *entry = claim(self, which, origin, &at);
    if (!entry)
        return;
    if (is_left_unread(self, which)) {
        entry_pass_over(entry, which, member);
        return;
    }
    entry->value = member;
    entry_read(entry, which, self->config);
}

static void load_top_level(struct loader *self, const struct document *file)
{
    for (const struct node *member = file->members; member; member = member->next) {
        /* A syntax error may lie within the last member, and is then all there is to say of it. */
        bool may_be_cut = file->error && !member->next;
        if (!may_be_cut || (member->line < file->error_line && member->text))
            load_member(self, &self->top, FROM_TOP_LEVEL, file->members, member);
    }
    if (file->error) {
        struct place at = place_within(&self->top, file->error_name, file->error_line);
        place_report(&at, "%s", file->error);
    }
}

static void load_defaults(struct loader *self)
{
    for (size_t i = 0; i < PH_SETTING_COUNT; i++) {
        const struct setting *which = &settings_table[i];
        bool has_value = self->entries[i].given && !is_left_unread(self, which);
        if (!which->fallback || which->stays_unset || has_value)
            continue;
        ph_error error;
        which->kind->read(which, which->fallback, setting_field(which, self->config), &error);
        self->entries[i].digest = ph_hash(ph_str_of(which->fallback), 0);
    }
}

/* The mappings and lists come last, since what they may hold depends on the other settings. */
static void load_nested(struct loader *self)
{
    ph_config *config = self->config;
    ph_payload_settings *payload = &config->payload;
    if (payload->records_at_count == 1 && !*payload->records_at[0])
        free(payload->records_at[--payload->records_at_count]); /* it asks for the default */

    struct entry *entries = self->entries;
    server_settings_load(entry_named(entries, "clickHouseSettings"), &config->clickhouse_settings);
    columns_load(entry_named(entries, "columns"), payload, &config->mapping);
    routes_load(entries, self->source->needs, config);
}

/* Another schema in the same files is a change too. */
static void digest_schema_file(struct loader *self)
{
    const ph_payload_settings *payload = &self->config->payload;
    struct entry *entry = entry_named(self->entries, "schemaFile");
    if (payload->schema_file)
        entry->digest = ph_schema_file_digest(payload->format, payload->schema_file, entry->digest);
}

/* Only for settings without a problem, since aliases can make a wrong value huge. */
static void take_digests(struct loader *self)
{
    digest_schema_file(self);
    for (size_t i = 0; i < PH_SETTING_COUNT; i++) {
        const struct entry *entry = &self->entries[i];
        bool is_nested = !settings_table[i].kind->read && entry->given && entry->value;
        if (!setting_is_of_process(&settings_table[i]))
            self->config->digests[i] = is_nested ? node_digest(entry->value) : entry->digest;
    }
}

void loader_load(ph_config *config, const ph_config_source *source, const struct document *file,
                 const struct node *pipeline, ph_buf *problems, ph_buf *own_problems)
{
    *config = (ph_config){.name = pipeline ? ph_strdup(pipeline->name) : NULL};
    size_t problems_before = problems->size + own_problems->size;
    struct loader self = {
        .source = source,
        .config = config,
        .top = {.problems = problems, .warnings = &config->warnings, .path = source->path},
    };
    struct place own = pipeline ? place_of_pipeline(&self.top, pipeline) : self.top;
    own.problems = own_problems;
    for (size_t i = 0; i < PH_SETTING_COUNT; i++)
        self.entries[i].at = place_within(&own, settings_table[i].name, own.line);

    for (size_t i = source->flags.count; i-- > 0;)
        load_flag(&self, &source->flags.pairs[i]);
    for (const struct node *each = pipeline ? pipeline->members : NULL; each; each = each->next)
        load_member(&self, &own, FROM_PIPELINE, pipeline->members, each);
    load_top_level(&self, file);
    if (file->error) /* what seems to be missing may stand after it */
        return;
    load_defaults(&self);
    if (ph_groups_have(source->unread, PH_GROUP_ROWS))
        return;
    load_nested(&self);
    consistency_check(self.entries, config, source->needs);
    if (problems->size + own_problems->size == problems_before)
        take_digests(&self);
}
