#include "pubhouse/config.h"

#include "columns.h"
#include "routes.h"
#include "server_settings.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

/* ---- Checks across the top-level settings ---- */

/* A lease lasts 600 s at most, and has to outlast an INSERT with time to spare. */
enum {
    MAX_DEDUPLICATING_TIMEOUT = 500
};

/* The entry of the setting `name`, among one for each of `settings_table`. */
static struct entry *entry_named(struct entry *entries, const char *name)
{
    return &entries[setting_named(ph_str_of(name)) - settings_table];
}

static bool is_given(struct entry *entries, const char *name)
{
    return entry_named(entries, name)->given;
}

static void refuse(struct entry *entries, const char *name, const char *problem)
{
    entry_reject(entry_named(entries, name), problem);
}

static void check_required(struct entry *entries, ph_config_needs needs)
{
    const struct entry *optional =
        is_given(entries, "routes") ? entry_named(entries, "clickHouseTable") : NULL;
    for (size_t i = 0; i < SETTING_COUNT; i++) {
        bool is_required = settings_table[i].required_by && needs >= settings_table[i].required_by;
        if (is_required && !entries[i].given && &entries[i] != optional)
            place_report(&entries[i].at, "is required: %s", settings_table[i].help);
    }
    if (needs >= PH_NEEDS_TABLE && !is_given(entries, "clickHousePassword") &&
        !is_given(entries, "clickHousePasswordFile"))
        refuse(entries, "clickHousePassword",
               "is required, unless clickHousePasswordFile is set; it may be empty");
    if (needs >= PH_NEEDS_PIPELINE && !is_given(entries, "clickHouseDeadLetterTable") &&
        !is_given(entries, "deadLetterTopic"))
        refuse(entries, "clickHouseDeadLetterTable",
               "is required, unless deadLetterTopic is set: bad messages need somewhere to go");
}

static bool has_server_setting(const ph_config *config, const char *name)
{
    for (size_t i = 0; i < config->clickhouse_settings.count; i++)
        if (strcmp(config->clickhouse_settings.pairs[i].name, name) == 0)
            return true;
    return false;
}

static void check_clickhouse(struct entry *entries, const ph_config *config)
{
    if (config->clickhouse_password && config->clickhouse_password_file)
        refuse(entries, "clickHousePasswordFile", "clickHousePassword is set too; keep only one");
    if (config->clickhouse_table &&
        ph_texts_equal(config->clickhouse_table, config->clickhouse_dead_letter_table))
        refuse(entries, "clickHouseDeadLetterTable", "must be another table than clickHouseTable");
    if (config->deduplicate_messages && config->insert_timeout_seconds > MAX_DEDUPLICATING_TIMEOUT)
        refuse(entries, "insertTimeoutSeconds",
               "is at most 500 with deduplicateMessages, since a lease has to outlast an INSERT");
    if (config->deduplicate_messages && has_server_setting(config, "max_execution_time"))
        refuse(entries, "clickHouseSettings",
               "with deduplicateMessages, use insertTimeoutSeconds in place of max_execution_time");
    if (config->clickhouse_key_file && !is_given(entries, "clickHouseCertFile"))
        refuse(entries, "clickHouseKeyFile", "needs clickHouseCertFile, the key's certificate");
    if (config->clickhouse_cert_file && !is_given(entries, "clickHouseKeyFile"))
        refuse(entries, "clickHouseCertFile",
               "needs clickHouseKeyFile; name the same file there if it holds the key too");
}

static void check_encoding(struct entry *entries, const ph_payload_settings *payload)
{
    struct entry *encoding = entry_named(entries, "payloadEncoding");
    bool is_container = payload->encoding == PH_PAYLOAD_ENCODING_CONTAINER;
    bool is_delimited = payload->encoding == PH_PAYLOAD_ENCODING_DELIMITED;
    if (is_container && payload->format != PH_FORMAT_AVRO)
        entry_reject(encoding, "container is an encoding of Avro, and needs payloadFormat: avro");
    else if (is_delimited && payload->format != PH_FORMAT_PROTOBUF)
        entry_reject(encoding,
                     "delimited is an encoding of Protobuf, and needs payloadFormat: protobuf");
    else if (payload->encoding != PH_PAYLOAD_ENCODING_UNSET &&
             !ph_format_has_schema(payload->format))
        entry_reject(encoding, "has no effect unless payloadFormat is avro or protobuf");
    if ((is_container || is_delimited) && !payload->split &&
        !entry_named(entries, "splitMessages")->bad)
        entry_reject(encoding,
                     "puts several records in a message, so it needs splitMessages: true");
    if (is_container && payload->schema_file)
        place_warn(&entry_named(entries, "schemaFile")->at,
                   "is not used, since an Avro container brings its own schema");
}

static void check_payload(struct entry *entries, const ph_payload_settings *payload)
{
    if (entry_named(entries, "payloadFormat")->bad)
        return;
    check_encoding(entries, payload);
    if (payload->schema_file && !ph_format_has_schema(payload->format))
        refuse(entries, "schemaFile", "has no effect unless payloadFormat is avro or protobuf");
    if (payload->protobuf_message && payload->format != PH_FORMAT_PROTOBUF)
        refuse(entries, "protobufMessage", "has no effect unless payloadFormat is protobuf");
    if (payload->records_at_count && payload->format == PH_FORMAT_RAW)
        refuse(entries, "recordsAt", "has no effect with payloadFormat: raw, which is not parsed");
    for (size_t i = 0; i < payload->records_at_count; i++)
        if (strcmp(payload->records_at[i], "/") == 0)
            place_warn(&entry_named(entries, "recordsAt")->at,
                       "/ is the field whose name is empty; for the value itself, write ''");
    if (payload->empty_message == PH_EMPTY_MESSAGE_DROP && payload->format == PH_FORMAT_RAW)
        place_warn(&entry_named(entries, "emptyMessage")->at,
                   "has no effect with payloadFormat: raw; to drop empty payloads, use the route "
                   "{when: {record: ''}, drop: true}");
}

static void check_file(struct entry *file, const char *path)
{
    if (path && !file->bad && access(path, R_OK) != 0)
        place_report(&file->at, "cannot read %s: %s", path, strerror(errno));
}

static void check_tls_file(struct entry *file, const char *path, const char *url)
{
    if (path && !file->bad && url && !ph_starts_with(url, "https:"))
        entry_reject(file, "has no effect unless clickHouseUrl begins with https://");
    check_file(file, path);
}

static void check_clickhouse_files(struct entry *entries, const ph_config *config)
{
    const char *url = config->clickhouse_url;
    check_file(entry_named(entries, "clickHousePasswordFile"), config->clickhouse_password_file);
    check_tls_file(entry_named(entries, "clickHouseCaFile"), config->clickhouse_ca_file, url);
    check_tls_file(entry_named(entries, "clickHouseCertFile"), config->clickhouse_cert_file, url);
    check_tls_file(entry_named(entries, "clickHouseKeyFile"), config->clickhouse_key_file, url);
}

static void check_settings(struct entry *entries, const ph_config *config, ph_config_needs needs)
{
    check_clickhouse(entries, config);
    check_payload(entries, &config->payload);
    check_file(entry_named(entries, "schemaFile"), config->payload.schema_file);
    if (needs >= PH_NEEDS_TABLE)
        check_clickhouse_files(entries, config);
    check_required(entries, needs);
}

/* ---- Loading ---- */

struct loader {
    ph_config *config;
    struct place top;
    struct entry entries[SETTING_COUNT];
};

/* The setting of that name. Reports an unknown one, and returns NULL. */
static const struct setting *find_setting(const struct place *at, const char *name)
{
    const struct setting *found = setting_named(ph_str_of(name));
    if (found)
        return found;
    const char *nearest = ph_config_nearest(place_showable_name(name), NULL);
    if (nearest)
        place_report(at, "unknown setting; did you mean %s?", nearest);
    else
        place_report(at, "unknown setting; `pubhouse --help` lists them");
    return NULL;
}

static void load_flag(struct loader *self, const ph_pair *flag)
{
    struct place at = place_within(&self->top, flag->name, 0);
    at.is_flag = true;
    const struct setting *which = find_setting(&at, flag->name);
    if (!which)
        return;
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
    const struct setting *which = find_setting(&at, member->name);
    if (!which)
        return;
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
        check_settings(self.entries, config, source->needs);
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
