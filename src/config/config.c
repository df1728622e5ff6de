/* What is done with settings once they are loaded. */
#include "conditions.h"
#include "targets.h"

#include <stdlib.h>

enum {
    MAX_PASSWORD_FILE_SIZE = 64 * PH_KIB
};

void ph_pairs_add(ph_pairs *pairs, ph_str name, ph_str value)
{
    pairs->pairs = ph_resize(pairs->pairs, pairs->count + 1, sizeof *pairs->pairs);
    pairs->pairs[pairs->count++] = (ph_pair){ph_str_copy(name), ph_str_copy(value)};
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
    if (text.size >= 3 && memcmp(text.data, "\xef\xbb\xbf", 3) == 0)
        text = (ph_str){text.data + 3, text.size - 3};
    if (text.size && text.data[text.size - 1] == '\n')
        text.size -= text.size > 1 && text.data[text.size - 2] == '\r' ? 2 : 1;
    return text;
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

void ph_config_done(ph_config *config)
{
    for (const setting *self = settings; self < settings + SETTING_COUNT; self++)
        if (self->kind->owns_text)
            free(*(char **)setting_field(self, config));
    for (size_t i = 0; i < config->payload.records_at_count; i++)
        free(config->payload.records_at[i]);
    free(config->payload.records_at);
    for (size_t i = 0; i < config->route_count; i++)
        conditions_done(&config->routes[i]);
    free(config->routes);
    for (size_t i = 0; i < config->target_count; i++)
        target_settings_done(&config->targets[i]);
    free(config->targets);
    mapping_done(&config->mapping);
    ph_pairs_done(&config->clickhouse_settings);
    ph_pairs_done(&config->warnings);
    *config = (ph_config){0};
}
