#include "pubhouse/config.h"

#include "columns.h"
#include "loader.h"
#include "routes.h"

#include <stdlib.h>

enum {
    MAX_PIPELINES = 200,
    MAX_NAME_SIZE = 64,
    TERMINAL_WIDTH = 80,
};
#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-"

/* ---- Problems that pipelines share ----
 * A wrong flag or top-level setting is wrong for each pipeline that inherits it, and is told once.
 */

struct shared_problem {
    char *line;
    ph_buf pipelines; /* their names */
    size_t count;
};

struct shared_problems {
    struct shared_problem *items;
    size_t count;
};

static struct shared_problem *find_or_add(struct shared_problems *all, ph_str line)
{
    for (size_t i = 0; i < all->count; i++)
        if (ph_str_is(line, all->items[i].line))
            return &all->items[i];
    PH_APPEND(all->items, all->count, (struct shared_problem){.line = ph_str_copy(line)});
    return &all->items[all->count - 1];
}

static void add_shared(struct shared_problems *all, const char *lines, const char *pipeline)
{
    for (const char *end; (end = strchr(lines, '\n')); lines = end + 1) {
        struct shared_problem *problem = find_or_add(all, ph_str_between(lines, end));
        ph_buf_separate(&problem->pipelines, ", ");
        ph_buf_add_text(&problem->pipelines, pipeline);
        problem->count++;
    }
}

/* It frees them. */
static void report_shared(struct shared_problems *all, size_t pipeline_count, ph_buf *problems)
{
    for (size_t i = 0; i < all->count; i++) {
        struct shared_problem *each = &all->items[i];
        ph_buf_add_text(problems, each->line);
        if (each->count < pipeline_count)
            ph_buf_printf(problems, " (for the pipeline%s %s)", each->count > 1 ? "s" : "",
                          ph_buf_text(&each->pipelines));
        ph_buf_add_byte(problems, '\n');
        free(each->line);
        ph_buf_done(&each->pipelines);
    }
    free(all->items);
}

/* ---- The pipelines of a file ---- */

static ph_config *add_config(ph_configs *configs)
{
    PH_APPEND(configs->items, configs->count, PH_NEW(ph_config));
    return configs->items[configs->count - 1];
}

static bool check_list(const struct place *top, const struct node *pipelines)
{
    struct place at = place_within(top, pipelines->name, pipelines->line);
    if (pipelines->kind != NODE_MAPPING || !pipelines->members)
        return place_report(&at, "takes a mapping of at least one pipeline: an indented `name:` "
                                 "for each, with its settings below it");
    size_t count = 0;
    for (const struct node *each = pipelines->members; each; each = each->next)
        count++;
    return count <= MAX_PIPELINES ||
           place_report(&at, "has %zu pipelines, and there may be %d", count, MAX_PIPELINES);
}

static bool check_pipeline(const struct place *top, const struct node *first,
                           const struct node *pipeline)
{
    struct place at = place_of_pipeline(top, pipeline);
    size_t size = strspn(pipeline->name, NAME_CHARACTERS);
    if (!size || size > MAX_NAME_SIZE || pipeline->name[size])
        return place_report(&at, "a pipeline's name is up to %d letters, digits, _ and -",
                            MAX_NAME_SIZE);
    if (pipeline->kind != NODE_MAPPING)
        return place_report(&at, "takes a mapping: the pipeline's settings, as indented lines of "
                                 "`name: value` below its name");
    return member_check_name(&at, first, pipeline);
}

static void warn_of_shared_subscription(const struct place *top, const struct node *pipelines,
                                        const ph_configs *configs, ph_config *config)
{
    for (size_t i = 0; config->input_subscription && i < configs->count; i++) {
        const ph_config *other = configs->items[i];
        if (other == config ||
            !ph_texts_equal(other->input_subscription, config->input_subscription))
            continue;
        struct place at = place_of_pipeline(top, node_named(pipelines->members, config->name));
        at.warnings = &config->warnings;
        char *advice = ph_format("has the same subscription as the pipeline %s, so each gets only "
                                 "a part of its messages; give each a subscription of its own",
                                 other->name);
        place_warn(&at, advice);
        free(advice);
        return;
    }
}

static void load_pipelines(ph_configs *configs, const ph_config_source *source,
                           const struct document *file, const struct node *pipelines,
                           const struct place *top)
{
    struct shared_problems shared = {0};
    for (const struct node *each = pipelines->members; each; each = each->next) {
        bool is_chosen = !source->pipeline || strcmp(source->pipeline, each->name) == 0;
        if (!is_chosen || !check_pipeline(top, pipelines->members, each))
            continue;
        ph_buf inherited = {0};
        loader_load(add_config(configs), source, file, each, &inherited, top->problems);
        add_shared(&shared, ph_buf_text(&inherited), each->name);
        ph_buf_done(&inherited);
    }
    report_shared(&shared, configs->count, top->problems);
    for (size_t i = 0; i < configs->count; i++)
        warn_of_shared_subscription(top, pipelines, configs, configs->items[i]);
}

/* `pipelines` is NULL if the file has none. */
static bool check_choice(const ph_config_source *source, const struct node *pipelines,
                         ph_buf *problems)
{
    struct place at = {.problems = problems, .is_flag = true, .name = "pipeline"};
    const char *chosen = source->pipeline;
    if (!pipelines)
        return !chosen || strcmp(chosen, ph_pipeline_name(NULL)) == 0 ||
               place_report(&at, "the settings have no `pipelines` to choose from");
    if (chosen ? node_named(pipelines->members, chosen) != NULL : !source->needs_one_pipeline)
        return true;
    ph_buf_printf(problems, "--pipeline: %s; there are",
                  chosen ? "no pipeline has that name" : "is needed to choose a pipeline");
    for (const struct node *each = pipelines->members; each; each = each->next) {
        ph_buf_add_text(problems, each == pipelines->members ? " " : ", ");
        ph_buf_add_printable(problems, place_showable_name(each->name));
    }
    ph_buf_add_byte(problems, '\n');
    return false;
}

bool ph_configs_load(ph_configs *configs, const ph_config_source *source, ph_buf *problems)
{
    *configs = (ph_configs){0};
    size_t size_before = problems->size;
    struct document file = {0};
    if (source->path)
        document_parse(&file, source->text);
    struct place top = {.problems = problems, .path = source->path};
    const struct node *pipelines = node_named(file.members, "pipelines");

    if (file.error || ph_groups_have(source->unread, PH_GROUP_ROWS) ||
        (!pipelines && check_choice(source, NULL, problems)))
        loader_load(add_config(configs), source, &file, NULL, problems, problems);
    else if (pipelines && check_list(&top, pipelines) && check_choice(source, pipelines, problems))
        load_pipelines(configs, source, &file, pipelines, &top);
    document_done(&file);
    return problems->size == size_before;
}

void ph_configs_done(ph_configs *configs)
{
    for (size_t i = 0; i < configs->count; i++)
        ph_config_free(configs->items[i]);
    free(configs->items);
    *configs = (ph_configs){0};
}

/* ---- One pipeline ---- */

bool ph_config_differs(const ph_config *a, const ph_config *b, ph_buf *names)
{
    for (size_t i = 0; names && i < PH_SETTING_COUNT; i++) {
        if (a->digests[i] != b->digests[i]) {
            ph_buf_separate(names, ", ");
            ph_buf_add_text(names, settings_table[i].name);
        }
    }
    return memcmp(a->digests, b->digests, sizeof a->digests) != 0;
}

void ph_config_free(ph_config *config)
{
    if (config)
        ph_config_done(config);
    free(config);
}

void ph_config_done(ph_config *config)
{
    for (const struct setting *self = settings_table; self < settings_table + PH_SETTING_COUNT;
         self++)
        if (self->kind->owns_text)
            free(*(char **)setting_field(self, config));
    for (size_t i = 0; i < config->payload.records_at_count; i++)
        free(config->payload.records_at[i]);
    free(config->payload.records_at);
    for (size_t i = 0; i < config->clickhouse_urls.count; i++)
        free(config->clickhouse_urls.urls[i]);
    free(config->clickhouse_urls.urls);
    free(config->name);
    routes_done(config);
    mapping_done(&config->mapping);
    ph_pairs_done(&config->clickhouse_settings);
    ph_pairs_done(&config->warnings);
    ph_buf_done(&config->pubsub_problems);
    *config = (ph_config){0};
}

/* ---- For the command line ---- */

const char *ph_config_nearest(ph_str name, const char *const *others)
{
    return setting_nearest(name, settings_table, PH_SETTING_COUNT, others);
}

ph_flag_kind ph_config_flag_kind(ph_str name)
{
    const struct setting *found = setting_named(name);
    if (!found)
        return PH_FLAG_UNKNOWN;
    if (found->kind == &value_definition)
        return PH_FLAG_SWITCH_OR_VALUE;
    return found->kind == &value_switch ? PH_FLAG_SWITCH : PH_FLAG_VALUE;
}

void ph_config_print_names(FILE *out, ph_groups unread)
{
    size_t column = 0;
    for (const struct setting *self = settings_table; self < settings_table + PH_SETTING_COUNT;
         self++) {
        if (ph_groups_have(unread, self->group))
            continue;
        if (column + strlen("  ") + strlen(self->name) > TERMINAL_WIDTH) {
            fputc('\n', out);
            column = 0;
        }
        column += (size_t)fprintf(out, "  %s", self->name);
    }
    fputc('\n', out);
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
    for (const struct setting *self = settings_table; self < settings_table + PH_SETTING_COUNT;
         self++) {
        print_form(self, out);
        if (self->fallback)
            fprintf(out, "  (default: %s)", self->fallback);
        fprintf(out, "%s\n        %s\n", self->required_by ? "  (required)" : "", self->help);
    }
}
