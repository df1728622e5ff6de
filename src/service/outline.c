#include "pubhouse/service/outline.h"

#include "pubhouse/pipeline/settings.h"
#include "pubhouse/service/clients.h"

#include <stdlib.h>

#define FEWEST_ROUTES_TOGETHER 5

/* ---- Routes ---- */

static void add_values(ph_buf *words, const ph_condition *condition)
{
    const char *joint = "";
    for (size_t i = 0; i < condition->value_count; i++, joint = " or ")
        ph_buf_printf(words, "%s\"%s\"", joint, condition->values[i]);
    for (size_t i = 0; i < condition->pattern_count; i++, joint = " or ")
        ph_buf_printf(words, "%slike \"%s\"", joint, condition->patterns[i]);
    if (condition->matches_null)
        ph_buf_printf(words, "%smissing or null", joint);
}

/* All that comes before the values of its last condition. */
static char *beginning_of(const ph_config *config, size_t index)
{
    const ph_route *route = &config->routes[index];
    ph_buf words = {0};
    if (!route->condition_count)
        ph_buf_add_text(&words, index ? "every other record" : "every record");
    for (size_t i = 0; i < route->condition_count; i++) {
        const ph_source *source = &route->conditions[i].source;
        if (i > 0)
            add_values(&words, &route->conditions[i - 1]);
        ph_buf_printf(&words, "%s%s%s is ", i ? ", and " : "a record whose ",
                      ph_source_prefix(source->kind), source->text);
    }
    return ph_buf_text(&words);
}

static void add_ending(ph_buf *words, const ph_config *config, const ph_route *route)
{
    if (route->condition_count)
        add_values(words, &route->conditions[route->condition_count - 1]);
    if (route->drop)
        ph_buf_add_text(words, " is dropped");
    else
        ph_buf_printf(words, " goes to %s.%s", config->targets[route->target].database,
                      config->targets[route->target].table);
}

static bool begins_with(const ph_config *config, size_t index, const char *beginning)
{
    char *own = beginning_of(config, index);
    bool is_same = strcmp(own, beginning) == 0;
    free(own);
    return is_same;
}

/* Returns the index of the first route that it has left. */
static size_t outline_from(const ph_config *config, size_t first, ph_digest *digest)
{
    char *beginning = beginning_of(config, first);
    size_t end = first + 1;
    while (ph_digest_groups(digest) && end < config->route_count &&
           begins_with(config, end, beginning))
        end++;
    if (end - first < FEWEST_ROUTES_TOGETHER)
        end = first + 1;

    ph_buf words = {0};
    for (size_t i = first; i < end; i++) {
        ph_buf_add_text(&words, i == first ? beginning : "; ");
        add_ending(&words, config, &config->routes[i]);
    }
    char *subject = end == first + 1 ? ph_format("route %zu", end)
                                     : ph_format("routes %zu to %zu", first + 1, end);
    ph_digest_add(digest,
                  &(ph_remark){.label = "using", .subject = subject, .text = ph_buf_text(&words)});
    free(subject);
    ph_buf_done(&words);
    free(beginning);
    return end;
}

void ph_outline_routes(const ph_config *config, ph_digest *digest)
{
    for (size_t i = 0; i < config->route_count;)
        i = outline_from(config, i, digest);
    if (config->route_count && config->routes[config->route_count - 1].condition_count)
        ph_digest_add(digest, &(ph_remark){.label = "using",
                                           .subject = "no route",
                                           .text = "every other record is a dead letter"});
    ph_digest_flush(digest);
}

/* ---- Batches ---- */

static void outline_batches(const ph_config *config, const ph_target *target, ph_digest *digest)
{
    ph_batching batching = ph_batching_of(target->window_seconds, target->batch_row_count);
    ph_reporter reporter = ph_digest_reporter(digest);
    bool is_by_table = config->route_count && ph_digest_groups(digest);
    char *subject = is_by_table           ? ph_format("table %s", target->table)
                    : config->route_count ? ph_format("batches of %s close", target->table)
                                          : ph_strdup("batches close");
    char *when = ph_batching_in_words(target);
    char *words = ph_format("%s%s", is_by_table ? "batches close " : "", when);
    ph_report_finding(reporter, PH_LOG_INFO, subject, words, NULL);
    if (!batching.window)
        ph_report_finding(reporter, PH_LOG_WARN, is_by_table ? subject : "batches",
                          "on a quiet subscription, rows wait until the batch is full",
                          "set windowSeconds too");
    free(subject);
    free(words);
    free(when);
}

void ph_outline_batching(const ph_config *config, ph_digest *digest)
{
    for (size_t i = 0; i < config->target_count; i++)
        outline_batches(config, &config->targets[i], digest);
    ph_digest_flush(digest);
}
