/* Any text is either valid settings or a list of problems, and no problem shows the password. */
#include "pubhouse/config.h"

#include <stdlib.h>

#define SECRET "Xq7-the-password-Zk"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool condition)
{
    if (!condition)
        abort();
}

static void check_mapping(const ph_mapping *mapping)
{
    for (size_t i = 0; i < mapping->column_count; i++) {
        const ph_column_settings *column = &mapping->columns[i];
        require(column->name && !(column->value && column->source_count));
        require(!column->has_scale || column->as == PH_AS_BASE64_DECIMAL);
        for (size_t j = 0; j < column->source_count; j++)
            require(column->sources[j].kind != PH_SOURCE_POINTER ||
                    *column->sources[j].text == '/');
    }
}

static void check_routes(const ph_config *config)
{
    require(config->target_count == 1 || config->route_count >= config->target_count);
    for (size_t i = 0; i < config->target_count; i++)
        check_mapping(&config->targets[i].mapping);
    for (size_t i = 0; i < config->route_count; i++) {
        const ph_route *route = &config->routes[i];
        require(route->drop || route->target < config->target_count);
        for (size_t j = 0; j < route->condition_count; j++)
            require(route->conditions[j].value_count || route->conditions[j].pattern_count ||
                    route->conditions[j].matches_null);
    }
}

static void check_valid(const ph_config *config)
{
    require(config->target_count > 0);
    check_routes(config);
    require(config->max_buffered_bytes >= 32 * PH_MIB);
    require(config->pull_streams >= 1 && config->pull_streams <= 64);
    require(config->ack_deadline_seconds >= 10 && config->ack_deadline_seconds <= 600);
    require(config->max_insert_block_size > 0 && config->insert_concurrency > 0);
    require(config->pubsub_endpoint && strchr(config->pubsub_endpoint, ':'));
    for (size_t i = 0; i < config->clickhouse_urls.count; i++)
        require(!strpbrk(config->clickhouse_urls.urls[i], "@?#, \t\r\n"));
    for (size_t i = 0; i < config->clickhouse_settings.count; i++)
        require(!strpbrk(config->clickhouse_settings.pairs[i].name, "&=% "));
}

static void load(ph_str text, bool has_secret)
{
    ph_configs configs;
    ph_buf problems = {0};
    bool good =
        ph_configs_load(&configs, &(ph_config_source){.path = "f", .text = text}, &problems);
    require(good == (problems.size == 0));
    for (size_t i = 0; good && i < configs.count; i++)
        check_valid(configs.items[i]);
    for (const char *line = ph_buf_text(&problems); *line; line = strchr(line, '\n') + 1)
        require(strncmp(line, "f:", 2) == 0);
    require(!has_secret || !strstr(problems.data, SECRET));
    ph_buf_done(&problems);
    ph_configs_done(&configs);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ph_str input = {(const char *)data, size};
    load(input, false);

    ph_buf text = {0};
    ph_buf_add_str(&text, PH_STR("clickHousePassword: " SECRET));
    ph_buf_add_str(&text, input);
    load(ph_buf_str(&text), size == 0 || !memmem(data, size, "Xq7", 3));
    ph_buf_done(&text);
    return 0;
}
