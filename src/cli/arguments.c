#include "arguments.h"

#include <stdlib.h>

#define MAX_COUNT 1000000

#define EVERY_GROUP (~0U)

static const struct command commands[] = {
    {.name = "run",
     .bit = FOR_RUN,
     .run = run_command,
     .needs = PH_NEEDS_PIPELINE,
     .synopsis = "[-c FILE] [--SETTING=VALUE]...",
     .summary = "runs the pipelines until it is stopped"},
    {.name = "check",
     .bit = FOR_CHECK,
     .run = check_command,
     .needs = PH_NEEDS_PIPELINE,
     .synopsis = "[-c FILE] [--sample N | --offline] [--SETTING=VALUE]...",
     .summary = "tries all that run needs, and writes nothing"},
    {.name = "convert",
     .bit = FOR_CONVERT,
     .run = convert_command,
     .needs = PH_NEEDS_TABLE,
     .unread = PH_GROUP(STORING) | PH_GROUP(SUBSCRIPTION) | PH_GROUP(TOPIC) | PH_GROUP(METRICS),
     .takes_input = true,
     .synopsis = "(--structure COLUMNS | -c FILE) [--whole] [--show] [INPUT]",
     .summary = "turns a file's messages into RowBinary, and stores nothing"},
    {.name = "infer",
     .bit = FOR_INFER,
     .run = infer_command,
     .needs = PH_NEEDS_MESSAGES,
     .unread = PH_GROUP(STORING) | PH_GROUP(CLICKHOUSE) | PH_GROUP(CLICKHOUSE_ACCESS) |
               PH_GROUP(TOPIC) | PH_GROUP(METRICS),
     .takes_input = true,
     .synopsis = "[-c FILE] [--sample N] [--whole] [INPUT]",
     .summary = "prints a CREATE TABLE for a file, or else the subscription"},
    {.name = "replay",
     .bit = FOR_REPLAY,
     .run = replay_command,
     .needs = PH_NEEDS_TABLE,
     .unread = PH_GROUP(TOPIC) | PH_GROUP(METRICS),
     .synopsis = "[-c FILE] [--since TIME] [--delete] [--dry-run]",
     .summary = "stores the dead letters that now fit"},
    {.name = "load",
     .bit = FOR_LOAD,
     .run = load_command,
     .needs = PH_NEEDS_DEAD_LETTERS,
     .unread = PH_GROUP(METRICS),
     .takes_input = true,
     .synopsis = "[-c FILE] [--whole] [--attribute NAME=VALUE] INPUT...",
     .summary = "stores files, or - for the standard input, as run would"},
    {.name = "status",
     .bit = FOR_STATUS,
     .run = status_command,
     .unread = EVERY_GROUP & ~PH_GROUP(METRICS),
     .synopsis = "[-c FILE]",
     .summary = "shows how the pipelines of a running pubhouse are doing"},
    {.name = "reload",
     .bit = FOR_RELOAD,
     .run = reload_command,
     .unread = EVERY_GROUP,
     .takes_input = true,
     .synopsis = "PID",
     .summary = "has a running pubhouse read its settings again, and waits"},
    {0},
};

struct option {
    const char *name;
    const char *letter; /* its short form, or NULL */
    unsigned commands;  /* that it is for; 0: all of them */
    enum {
        OPTION_SWITCH, /* a bool */
        OPTION_TEXT,
        OPTION_COUNT, /* an unsigned */
        OPTION_PAIRS, /* NAME=VALUE, any number of times */
    } kind;
    const char *placeholder; /* of its value */
    size_t offset;           /* in `struct arguments` */
    const char *help;
};

#define FIELD(name) offsetof(struct arguments, name)

static const struct option options[] = {
    {.name = "config",
     .letter = "-c",
     .kind = OPTION_TEXT,
     .placeholder = "FILE",
     .offset = FIELD(config_path),
     .help = "the settings (" PH_DEFAULT_CONFIG_PATH ")"},
    {.name = "pipeline",
     .kind = OPTION_TEXT,
     .placeholder = "NAME",
     .offset = FIELD(pipeline),
     .help = "chooses one of the file's pipelines"},
    {.name = "offline",
     .commands = FOR_CHECK,
     .kind = OPTION_SWITCH,
     .offset = FIELD(call.offline),
     .help = "checks only the settings; needs no network or secret"},
    {.name = "sample",
     .commands = FOR_CHECK | FOR_INFER,
     .kind = OPTION_COUNT,
     .placeholder = "N",
     .offset = FIELD(call.sample),
     .help = "looks at up to N messages, which stay in Pub/Sub"},
    {.name = "structure",
     .commands = FOR_CONVERT,
     .kind = OPTION_TEXT,
     .placeholder = "COLUMNS",
     .offset = FIELD(call.structure),
     .help = "such as 'a UInt8, b String'; needs no server"},
    {.name = "whole",
     .commands = FOR_CONVERT | FOR_INFER | FOR_LOAD,
     .kind = OPTION_SWITCH,
     .offset = FIELD(call.whole),
     .help = "an entire input is one message"},
    {.name = "table",
     .commands = FOR_CONVERT,
     .kind = OPTION_TEXT,
     .placeholder = "NAME",
     .offset = FIELD(call.table),
     .help = "with routes, the table whose rows are written"},
    {.name = "attribute",
     .commands = FOR_CONVERT | FOR_REPLAY | FOR_LOAD,
     .kind = OPTION_PAIRS,
     .placeholder = "NAME=VALUE",
     .offset = FIELD(call.attributes),
     .help = "gives the messages an attribute that they lack"},
    {.name = "show",
     .commands = FOR_CONVERT,
     .kind = OPTION_SWITCH,
     .offset = FIELD(call.show),
     .help = "prints the rows as ClickHouse would show them"},
    {.name = "matching",
     .commands = FOR_REPLAY,
     .kind = OPTION_TEXT,
     .placeholder = "TEXT",
     .offset = FIELD(call.replay.matching),
     .help = "takes only those whose error has this text"},
    {.name = "include-view-failures",
     .commands = FOR_REPLAY,
     .kind = OPTION_SWITCH,
     .offset = FIELD(call.replay.takes_view_failures),
     .help = "also takes view failures, whose rows may then repeat"},
    {.name = "delete",
     .commands = FOR_REPLAY,
     .kind = OPTION_SWITCH,
     .offset = FIELD(call.replay.deletes),
     .help = "removes the dead letters that are now stored"},
    {.name = "quiet",
     .letter = "-q",
     .commands = FOR_CONVERT,
     .kind = OPTION_SWITCH,
     .offset = FIELD(call.quiet),
     .help = "writes no rows, only the errors and a count"},
    {.name = "since",
     .commands = FOR_REPLAY,
     .kind = OPTION_TEXT,
     .placeholder = "TIME",
     .offset = FIELD(call.since),
     .help = "such as 2026-01-15, or 3h for three hours ago"},
    {.name = "until",
     .commands = FOR_REPLAY,
     .kind = OPTION_TEXT,
     .placeholder = "TIME",
     .offset = FIELD(call.until),
     .help = "leaves out those that failed then or later"},
    {.name = "all",
     .commands = FOR_REPLAY,
     .kind = OPTION_SWITCH,
     .offset = FIELD(call.replay.takes_other_pipelines),
     .help = "takes the dead letters of other pipelines too"},
    {.name = "dry-run",
     .commands = FOR_REPLAY,
     .kind = OPTION_SWITCH,
     .offset = FIELD(call.replay.is_dry_run),
     .help = "converts and counts; inserts nothing"},
    {.name = "help",
     .letter = "-h",
     .kind = OPTION_SWITCH,
     .offset = FIELD(help),
     .help = "shows this text"},
    {.name = "version",
     .letter = "-V",
     .kind = OPTION_SWITCH,
     .offset = FIELD(version),
     .help = "shows the version"},
};

static bool is_for(const struct option *option, const struct command *chosen)
{
    return !option->commands || (chosen && (option->commands & chosen->bit));
}

static const struct command *first_command_of(const struct option *option)
{
    const struct command *command = commands;
    while (!is_for(option, command))
        command++;
    return command;
}

/* ---- Help ---- */

void arguments_print_commands(FILE *out)
{
    fputs("pubhouse streams messages from Google Pub/Sub into ClickHouse.\n\nUsage:\n", out);
    for (const struct command *each = commands; each->name; each++)
        fprintf(out, "  pubhouse %-8s %s\n", each->name, each->summary);
}

static void print_options(const struct command *chosen)
{
    puts("\nOptions:");
    for (const struct option *each = options; each < options + PH_COUNT(options); each++) {
        if (!is_for(each, chosen))
            continue;
        char *form =
            ph_format("%s%s--%s %s", each->letter ? each->letter : "", each->letter ? ", " : "",
                      each->name, each->placeholder ? each->placeholder : "");
        printf("  %-24s %s\n", form, each->help);
        free(form);
    }
}

void arguments_print_help(const struct arguments *given)
{
    if (given->asks_about_settings) {
        puts("Settings, as `name: value` in the file or as flags, which win over it:");
        ph_config_print_help(stdout);
        return;
    }
    const struct command *chosen = given->command;
    if (chosen)
        printf("Usage:\n  pubhouse %s %s\n\nIt %s.\n", chosen->name, chosen->synopsis,
               chosen->summary);
    else
        arguments_print_commands(stdout);
    ph_groups unread = chosen ? chosen->unread : 0;
    if (unread != EVERY_GROUP) {
        print_options(chosen);
        puts("\nSettings, in the file or as --name=value; `pubhouse help settings` has more:");
        ph_config_print_names(stdout, unread);
    }
    puts("\nExit status: 0 success, 1 a failure at run time, 2 a wrong call or settings.");
}

/* ---- The command line ----
 * Not getopt_long(), which takes abbreviations and repeats a mistyped flag with its value, be that
 * a password. For the same reason no error here shows more of an argument than its name. */

static const struct option *find_option(ph_str flag)
{
    for (const struct option *each = options; each < options + PH_COUNT(options); each++) {
        ph_str name = flag;
        bool is_long = ph_str_take_prefix(&name, PH_STR("--")) && ph_str_is(name, each->name);
        if (is_long || (each->letter && ph_str_is(flag, each->letter)))
            return each;
    }
    return NULL;
}

static bool fail_unknown(ph_str flag, ph_str name, ph_error *error)
{
    const char *names[PH_COUNT(options) + 1] = {0};
    for (size_t i = 0; i < PH_COUNT(options); i++)
        names[i] = options[i].name;
    const char *nearest = ph_config_nearest(name, names);
    if (nearest)
        return ph_fail(error, "%.*s: unknown option; did you mean --%s?", (int)flag.size, flag.data,
                       nearest);
    if (flag.data[1] != '-' && name.size > 1) /* such as -pPASSWORD */
        return ph_fail(error,
                       "%.2s...: unknown option; a value goes after a space or =", flag.data);
    return ph_fail(error, "%.*s: unknown option", (int)flag.size, flag.data);
}

static bool set_count(unsigned *field, const struct option *which, const char *value,
                      ph_error *error)
{
    char *end;
    unsigned long count = strtoul(value, &end, 10);
    *field = (unsigned)count;
    return (ph_is_digit(*value) && !*end && count >= 1 && count <= MAX_COUNT) ||
           ph_fail(error, "--%s: needs a number from 1 to %d", which->name, MAX_COUNT);
}

/* For replay, a name may stand alone. Its value is then NULL. */
static bool add_pair(ph_pairs *field, const struct option *which, const struct command *given_to,
                     const char *text, ph_error *error)
{
    ph_str name = {text, strcspn(text, "=")};
    const char *value = text[name.size] ? text + name.size + 1 : NULL;
    bool is_replay = given_to && given_to->bit == FOR_REPLAY;
    if (!name.size || (!value && !is_replay))
        return ph_fail(error, "--%s: needs %s", which->name, which->placeholder);
    ph_pair pair = {.name = ph_str_copy(name), .value = ph_strdup_or_null(value)};
    PH_APPEND(field->pairs, field->count, pair);
    return true;
}

static bool set_option(struct arguments *out, const struct option *which, const char *value,
                       ph_error *error)
{
    void *field = (char *)out + which->offset;
    if (which->kind == OPTION_COUNT)
        return set_count(field, which, value, error);
    if (which->kind == OPTION_PAIRS)
        return add_pair(field, which, out->command, value, error);
    if (field == &out->config_path && out->config_path)
        return ph_fail(
            error,
            "--config: is given twice; put several pipelines in one file, under `pipelines`");
    if (field == &out->pipeline && out->pipeline)
        return ph_fail(error, "--pipeline: is given twice, and chooses only one");
    if (which->kind == OPTION_TEXT)
        *(const char **)field = value;
    else
        *(bool *)field = true;
    return true;
}

static bool is_true_or_false(const char *text)
{
    return strcasecmp(text, "true") == 0 || strcasecmp(text, "false") == 0;
}

/* Takes the flag at `**cursor`, and moves on to its value if that is an argument of its own. */
static bool take_flag(struct arguments *out, char ***cursor, ph_error *error)
{
    const char *text = **cursor;
    ph_str flag = {text, strcspn(text, "=: ")};
    size_t dashes = text[1] == '-' ? 2 : 1;
    ph_str name = {text + dashes, flag.size - dashes};
    const char *value = text[flag.size] == '=' ? text + flag.size + 1 : NULL;

    const struct option *which = find_option(flag);
    ph_flag_kind kind = dashes == 2 ? ph_config_flag_kind(name) : PH_FLAG_UNKNOWN;
    if (!which && kind == PH_FLAG_UNKNOWN)
        return fail_unknown(flag, name, error);
    if (which && !is_for(which, out->command))
        return ph_fail(error, "--%s: goes after `pubhouse %s`", which->name,
                       first_command_of(which)->name);
    if (which && !which->placeholder && text[flag.size])
        return ph_fail(error, "--%s: takes no value", which->name);

    bool needs_value = which ? which->placeholder != NULL : kind == PH_FLAG_VALUE;
    const char *next = (*cursor)[1];
    /* A definition of a table has spaces. */
    bool may_be_input = out->command && out->command->takes_input && next && !strchr(next, ' ');
    bool takes_any_value = needs_value || (kind == PH_FLAG_SWITCH_OR_VALUE && !may_be_input);
    if (!text[flag.size] && next &&
        (takes_any_value ? !ph_starts_with(next, "--") : !which && is_true_or_false(next)))
        value = *++*cursor;
    if (!value && (needs_value || text[flag.size]))
        return ph_fail(error, "%.*s: needs a value, after = or as the next argument",
                       (int)flag.size, flag.data);

    if (which)
        return set_option(out, which, value ? value : "", error);
    ph_pairs_add(&out->flags, name, ph_str_of(value ? value : "true"));
    return true;
}

static bool take_operand(struct arguments *out, const char *text, ph_error *error)
{
    if (out->help && strcmp(text, "settings") == 0) {
        out->asks_about_settings = true;
        return true;
    }
    if (!out->command) {
        for (const struct command *each = commands; each->name; each++)
            if (strcmp(text, each->name) == 0)
                out->command = each;
        out->help |= strcmp(text, "help") == 0;
        return out->command || out->help ||
               ph_fail(error,
                       "%.*s: unknown command; there are run, check, convert, infer, replay, "
                       "load, status and reload",
                       (int)strcspn(text, "="), text);
    }
    if (!out->command->takes_input)
        return ph_fail(error, "%s takes only options, such as -c FILE and --name=value",
                       out->command->name);
    if (out->call.input_count && out->command->bit != FOR_LOAD)
        return ph_fail(error, "%s takes one input; put a value that has spaces in quotes",
                       out->command->name);
    PH_APPEND(out->call.inputs, out->call.input_count, text);
    return true;
}

bool arguments_parse(struct arguments *out, char **cursor, ph_buf *problems)
{
    bool flags_ended = false;
    for (; *cursor; cursor++) {
        ph_error error;
        bool is_flag = !flags_ended && (*cursor)[0] == '-' && (*cursor)[1];
        if (is_flag && strcmp(*cursor, "--") == 0) {
            flags_ended = true;
            continue;
        }
        if (is_flag ? take_flag(out, &cursor, &error) : take_operand(out, *cursor, &error))
            continue;
        ph_add_problem(problems, &error);
        if (!out->command)
            break; /* what follows may be this flag's value, and be taken for the command */
    }
    return problems->size == 0;
}

void arguments_done(struct arguments *self)
{
    ph_pairs_done(&self->flags);
    ph_pairs_done(&self->call.attributes);
    free((void *)self->call.inputs);
}
