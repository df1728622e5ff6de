#include "pubhouse/service/settings.h"

ph_monitor_settings ph_monitor_settings_of(const ph_config *config)
{
    return (ph_monitor_settings){
        .listen = config->metrics_listen,
        .log_interval_seconds = config->metrics_interval_seconds,
        .shutdown_seconds = config->shutdown_seconds,
    };
}

ph_record_rules ph_record_rules_of(const ph_config *config)
{
    return (ph_record_rules){
        .payload = &config->payload, .routes = config->routes, .route_count = config->route_count};
}

char *ph_batching_in_words(const ph_target *target)
{
    ph_batching batching = ph_batching_of(target->window_seconds, target->batch_row_count);
    unsigned seconds = (unsigned)(batching.window / PH_SECOND);
    if (!batching.window)
        return ph_format("at %zu rows, and never by time", batching.rows);
    if (batching.on_clock)
        return ph_format("at each multiple of %u s on the clock", seconds);
    return ph_format("at %zu rows, or %u s after the first", batching.rows, seconds);
}
