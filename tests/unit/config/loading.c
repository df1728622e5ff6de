#include "loading.h"

#include "one_config.h"

ph_config config;
ph_config_source source;
ph_buf problems;

void reset(void)
{
    ph_config_done(&config);
    ph_pairs_done(&source.flags);
    ph_buf_done(&problems);
    source = (ph_config_source){0};
}

void flag(const char *name, const char *value)
{
    ph_pairs_add(&source.flags, ph_str_of(name), ph_str_of(value));
}

const char *load_bytes(ph_str text)
{
    ph_config_done(&config);
    problems.size = 0;
    source.path = "f";
    source.text = text;
    bool good = load_one_config(&config, &source, &problems);
    ck_assert(good == (problems.size == 0));
    return ph_buf_text(&problems);
}

const char *load(const char *text)
{
    return load_bytes(ph_str_of(text));
}

void allow(const char *text)
{
    const char *found = load(text);
    ck_assert_str_eq(found, "");
}

void refuse(const char *text, const char *problem)
{
    const char *found = load(text);
    ck_assert_msg(strstr(found, problem), "%s\ngives \"%s\", not \"%s\"", text, found, problem);
}

void expect_warning(const char *text, const char *place, const char *advice)
{
    allow(text);
    ck_assert_uint_eq(config.warnings.count, 1);
    const ph_pair *warning = config.warnings.pairs;
    ck_assert_msg(strstr(warning->name, place) && strstr(warning->value, advice), "%s: %s",
                  warning->name, warning->value);
}
