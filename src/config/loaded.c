#include "pubhouse/config/loaded.h"

#include <stdlib.h>

#define MAX_PASSWORD_FILE_SIZE (64 * PH_KIB)

void ph_pairs_add(ph_pairs *pairs, ph_str name, ph_str value)
{
    ph_pair pair = {.name = ph_str_copy(name), .value = ph_str_copy(value)};
    PH_APPEND(pairs->pairs, pairs->count, pair);
}

const char *ph_pairs_find(const ph_pairs *pairs, const char *name)
{
    for (size_t i = 0; i < pairs->count; i++)
        if (strcmp(pairs->pairs[i].name, name) == 0)
            return pairs->pairs[i].value;
    return NULL;
}

void ph_pairs_done(ph_pairs *pairs)
{
    for (size_t i = 0; i < pairs->count; i++) {
        free(pairs->pairs[i].name);
        free(pairs->pairs[i].value);
    }
    free(pairs->pairs);
    *pairs = (ph_pairs){0};
}

/* Less what an editor adds: a byte order mark and the final line end. */
static ph_str as_typed(ph_str text)
{
    text = ph_str_without_bom(text);
    if (ph_str_ends_with(text, PH_STR("\r\n")))
        text.size -= 2;
    else if (ph_str_ends_with(text, PH_STR("\n")))
        text.size--;
    return text;
}

ph_record_rules ph_record_rules_of(const ph_config *config)
{
    return (ph_record_rules){
        .payload = &config->payload, .routes = config->routes, .route_count = config->route_count};
}

char *ph_config_password(const ph_config *config, ph_error *error)
{
    const char *path = config->clickhouse_password_file;
    if (!path)
        return ph_strdup(config->clickhouse_password ? config->clickhouse_password : "");

    char *password = NULL;
    ph_buf contents = {0};
    if (!ph_read_file(path, MAX_PASSWORD_FILE_SIZE, &contents, error))
        ph_fail_within(error, "clickHousePasswordFile");
    else if (strlen(ph_buf_text(&contents)) < contents.size)
        ph_fail(error, "clickHousePasswordFile: %s holds a zero byte; save it as UTF-8", path);
    else
        password = ph_str_copy(as_typed(ph_buf_str(&contents)));
    ph_buf_done(&contents);
    return password;
}

bool ph_config_creates_standard_tables(const ph_config *config)
{
    for (size_t i = 0; i < config->target_count; i++)
        if (ph_texts_equal(config->targets[i].create_table, PH_STANDARD_TABLE))
            return true;
    return false;
}
