#include "keys.h"

#include "pubhouse/values/time_format.h"

typedef bool type_test(const ph_type *type);

static bool holds(const ph_type *type, type_test *is_wanted)
{
    for (size_t i = 0; i < type->child_count; i++)
        if (holds(type->children[i], is_wanted))
            return true;
    for (size_t i = 0; i < type->path_count; i++)
        if (holds(type->paths[i], is_wanted))
            return true;
    return is_wanted(type);
}

static bool is_moment(const ph_type *type)
{
    return ph_type_is(type, PH_MOMENT_KINDS);
}

static bool is_time(const ph_type *type)
{
    return type->kind == PH_TYPE_TIME;
}

static bool lacks_zone(const ph_type *type)
{
    return is_moment(type) && !type->zone;
}

bool keys_type_holds_times(const ph_type *type)
{
    return holds(type, is_moment) || holds(type, is_time);
}

bool keys_type_keeps_strings(const ph_type *type)
{
    bool is_wrapper = ph_type_is(type, PH_KIND(NULLABLE) | PH_KIND(VARIANT));
    for (size_t i = 0; is_wrapper && i < type->child_count; i++)
        if (keys_type_keeps_strings(type->children[i]))
            return true;
    return ph_type_is(type, PH_KIND(STRING) | PH_KIND(FIXED_STRING) | PH_KIND(DYNAMIC));
}

/* ---- Keys ---- */

static const struct {
    unsigned kinds;
    const char *needs;
} readings[] = {
    [PH_AS_IS] = {.kinds = ~0U},
    [PH_AS_JSON] = {.kinds = ~0U},
    [PH_AS_BASE64] = {PH_KIND(STRING) | PH_KIND(FIXED_STRING) | PH_ADDRESS_KINDS,
                      "a String, FixedString, UUID or IP address"},
    [PH_AS_BASE64_DECIMAL] = {PH_NUMBER_KINDS, "a Decimal or another number"},
    [PH_AS_DURATION] = {PH_NUMBER_KINDS | PH_KIND(TIME), "a Time, or a number of seconds"},
};

bool keys_can_read_as(const ph_type *type, ph_read_as as)
{
    if (as == PH_AS_DURATION && type->interval == PH_INTERVAL_OF_OTHER_UNIT)
        return false;
    return ph_type_is(type, readings[as].kinds);
}

static const ph_type *element_of(const ph_type *type)
{
    while (ph_type_is(type, PH_KIND(NULLABLE) | PH_KIND(ARRAY) | PH_KIND(MAP)))
        type = type->children[type->child_count - 1];
    return type;
}

static bool refuse_key(const char *key, const ph_type *type, const char *needs, ph_error *error)
{
    return ph_fail(error, "%s cannot apply to %s: it needs %s", key, type->name, needs);
}

static bool check_time_keys(const ph_type *type, const ph_column_settings *column, ph_error *error)
{
    static const char *const any_time = "a Date, DateTime or Time";
    if (column->has_epoch_unit && !keys_type_holds_times(type))
        return refuse_key("epochUnit", type, any_time, error);
    if (column->time_zone && !holds(type, lacks_zone))
        return refuse_key("timeZone", type, "a Date, or a DateTime whose type names no zone",
                          error);
    if (!column->time_format)
        return true;
    if (!keys_type_holds_times(type))
        return refuse_key("timeFormat", type, any_time, error);
    if (column->as == PH_AS_DURATION)
        return ph_fail(error, "timeFormat and as: duration cannot both read the text");
    return ph_time_format_check(column->time_format, holds(type, is_moment), error);
}

bool keys_check(const ph_type *type, const ph_column_settings *column, ph_error *error)
{
    if (!keys_can_read_as(element_of(type), column->as))
        return ph_fail(error, "as: %s cannot apply to %s: it needs %s",
                       ph_read_as_words[column->as], type->name, readings[column->as].needs);
    if (column->has_scale && column->as != PH_AS_BASE64_DECIMAL)
        return ph_fail(error, "scale applies only with as: base64Decimal");
    if (column->has_empty_string && column->empty_string == PH_EMPTY_STRING_MISSING &&
        keys_type_keeps_strings(type))
        return refuse_key("emptyString", type, "a type that does not store strings", error);
    return check_time_keys(type, column, error);
}

/* ---- Rules ---- */

static bool find_zone(const ph_type *type, const char *name, const char *server,
                      const ph_zone **zone, ph_error *error)
{
    if (name && strcmp(name, "server") == 0) {
        if (!holds(type, lacks_zone))
            return true;
        if (!server)
            return ph_fail(error, "timeZone: server needs a server; without one, name the zone");
        name = server;
    }
    if (!name || strcmp(name, "UTC") == 0)
        return true;
    *zone = ph_zone_find(name, error);
    return *zone != NULL;
}

bool keys_resolve_rules(const ph_type *type, const struct encoder_options *options,
                        struct scalar_rules *rules, ph_error *error)
{
    const ph_column_settings *column = options->column;
    *rules = (struct scalar_rules){
        .epoch_unit = column->has_epoch_unit ? column->epoch_unit : options->mapping->epoch_unit,
        .is_own_unit = column->has_epoch_unit,
        .time_format = column->time_format,
        .server_version = options->server_version,
    };
    /* If tzdata lacks the server's zone, UTC stands in for it. */
    if (options->server_time_zone && holds(type, lacks_zone))
        rules->server_zone = ph_zone_find(options->server_time_zone, &(ph_error){0});
    const char *zone = column->time_zone ? column->time_zone : options->mapping->time_zone;
    return find_zone(type, zone, options->server_time_zone, &rules->zone, error);
}
