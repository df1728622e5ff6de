#include "pubhouse/config/origin.h"

#define MAX_SETTINGS_SIZE (256 * PH_KIB)

void ph_add_problem(ph_buf *problems, const ph_error *error)
{
    ph_buf_add_printable(problems, ph_str_of(error->text));
    ph_buf_add_byte(problems, '\n');
}

bool ph_configs_read(ph_config_origin *origin, ph_configs *configs, ph_buf *problems)
{
    ph_config_source source = origin->source;
    ph_error error;
    *configs = (ph_configs){0};
    if (source.path && !origin->is_from_pipe) {
        origin->text.size = 0;
        if (!ph_read_file(source.path, MAX_SETTINGS_SIZE, &origin->text, &error)) {
            ph_error whole;
            ph_fail(&whole, "%s%s", error.text, origin->hint.text);
            ph_add_problem(problems, &whole);
            return false;
        }
        origin->is_from_pipe = !ph_is_regular_file(source.path);
    }
    source.text = ph_buf_str(&origin->text);
    return ph_configs_load(configs, &source, problems);
}
