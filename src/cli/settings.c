#include "settings.h"

#define MAX_SETTINGS_SIZE (256 * PH_KIB)

void settings_add_problem(ph_buf *problems, const ph_error *error)
{
    ph_buf_add_printable(problems, ph_str_of(error->text));
    ph_buf_add_byte(problems, '\n');
}

bool settings_load(struct settings *settings, ph_configs *configs, ph_buf *problems)
{
    ph_config_source source = settings->source;
    ph_error error;
    *configs = (ph_configs){0};
    if (source.path && !settings->is_from_pipe) {
        settings->text.size = 0;
        if (!ph_read_file(source.path, MAX_SETTINGS_SIZE, &settings->text, &error)) {
            ph_error whole;
            ph_fail(&whole, "%s%s", error.text, settings->hint.text);
            settings_add_problem(problems, &whole);
            return false;
        }
        settings->is_from_pipe = !ph_is_regular_file(source.path);
    }
    source.text = ph_buf_str(&settings->text);
    return ph_configs_load(configs, &source, problems);
}
