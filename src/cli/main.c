/* Reads the command line and the settings, and starts a command. */
#include "commands.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#define MAX_COUNT 1000000

enum command_bit {
    FOR_RUN = 1 << 0,
    FOR_CHECK = 1 << 1,
    FOR_CONVERT = 1 << 2,
    FOR_INFER = 1 << 3,
    FOR_REPLAY = 1 << 4,
    FOR_STATUS = 1 << 5,
    FOR_RELOAD = 1 << 6,
    FOR_LOAD = 1 << 7,
};

struct command {
    const char *name;
    enum command_bit bit;
    int (*run)(const struct call *call);
    ph_config_needs needs;
    bool takes_input;
    const char *synopsis;
    const char *summary;
};

static const struct command commands[] = {
    {.name = "run",
     .bit = FOR_RUN,
     .run = run_command,
     .needs = PH_NEEDS_PIPELINE,
     .synopsis = "[-c FILE] [--SETTING=VALUE]...",
     .summary = "Runs the pipelines until it is stopped."},
    {.name = "check",
     .bit = FOR_CHECK,
     .run = check_command,
     .needs = PH_NEEDS_PIPELINE,
     .synopsis = "[-c FILE] [--sample N | --offline] [--SETTING=VALUE]...",
     .summary = "Tries all that run needs, and reports every finding. Writes no row."},
    {.name = "convert",
     .bit = FOR_CONVERT,
     .run = convert_command,
     .needs = PH_NEEDS_TABLE,
     .takes_input = true,
     .synopsis = "(--structure COLUMNS | -c FILE) [--whole] [--show] [INPUT]",
     .summary =
         "A dry run: turns a message on each line into RowBinary, and says why any is refused."},
    {.name = "infer",
     .bit = FOR_INFER,
     .run = infer_command,
     .needs = PH_NEEDS_MESSAGES,
     .takes_input = true,
     .synopsis = "[-c FILE] [--sample N] [--whole] [INPUT]",
     .summary = "Prints a CREATE TABLE for the messages of INPUT, or else for a sample of the "
                "subscription."},
    {.name = "replay",
     .bit = FOR_REPLAY,
     .run = replay_command,
     .needs = PH_NEEDS_TABLE,
     .synopsis = "[-c FILE] [--since TIME] [--until TIME] [--matching TEXT] [--delete] [--dry-run]",
     .summary = "Inserts the messages of the dead-letter table that now convert."},
    {.name = "load",
     .bit = FOR_LOAD,
     .run = load_command,
     .needs = PH_NEEDS_DEAD_LETTERS,
     .takes_input = true,
     .synopsis = "[-c FILE] [--whole] [--attribute NAME=VALUE] INPUT...",
     .summary = "Stores the messages of files, or of - for the standard input, as run would."},
    {.name = "status",
     .bit = FOR_STATUS,
     .run = status_command,
     .synopsis = "[-c FILE]",
     .summary = "Shows how the pipelines of a running pubhouse are doing."},
    {.name = "reload",
     .bit = FOR_RELOAD,
     .run = reload_command,
     .takes_input = true,
     .synopsis = "PID",
     .summary = "Sends a running pubhouse HUP, and waits for the result."},
    {0},
};

struct arguments {
    const struct command *command;
    const char *config_path;
    const char *pipeline;
    bool help;
    bool version;
    ph_pairs flags;
    struct call call;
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
     .help = "the settings; by default " PH_DEFAULT_CONFIG_PATH ", if it exists"},
    {.name = "pipeline",
     .kind = OPTION_TEXT,
     .placeholder = "NAME",
     .offset = FIELD(pipeline),
     .help = "chooses one of the file's pipelines"},
    {.name = "offline",
     .commands = FOR_CHECK,
     .kind = OPTION_SWITCH,
     .offset = FIELD(call.offline),
     .help = "checks only the settings and the schema files; needs no network and no secret"},
    {.name = "sample",
     .commands = FOR_CHECK | FOR_INFER,
     .kind = OPTION_COUNT,
     .placeholder = "N",
     .offset = FIELD(call.sample),
     .help = "looks at up to N messages; those of the subscription are nacked"},
    {.name = "structure",
     .commands = FOR_CONVERT,
     .kind = OPTION_TEXT,
     .placeholder = "COLUMNS",
     .offset = FIELD(call.structure),
     .help = "the columns, such as 'a UInt8, b String', in place of the live table's"},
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
     .help =
         "gives the messages an attribute; for replay, one not kept (NAME alone: they had none)"},
    {.name = "show",
     .commands = FOR_CONVERT,
     .kind = OPTION_SWITCH,
     .offset = FIELD(call.show),
     .help = "prints the rows as ClickHouse would show them; stores nothing"},
    {.name = "matching",
     .commands = FOR_REPLAY,
     .kind = OPTION_TEXT,
     .placeholder = "TEXT",
     .offset = FIELD(call.replay.matching),
     .help = "takes only the dead letters whose error has this text"},
    {.name = "include-view-failures",
     .commands = FOR_REPLAY,
     .kind = OPTION_SWITCH,
     .offset = FIELD(call.replay.takes_view_failures),
     .help = "also takes view failures, whose rows the table may then have twice"},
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
     .help = "leaves out the dead letters that failed earlier"},
    {.name = "until",
     .commands = FOR_REPLAY,
     .kind = OPTION_TEXT,
     .placeholder = "TIME",
     .offset = FIELD(call.until),
     .help = "leaves out the dead letters that failed then or later"},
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

static void print_usage(FILE *out, const struct command *chosen)
{
    fputs("pubhouse streams messages from Google Pub/Sub into ClickHouse.\n\nUsage:\n", out);
    for (const struct command *each = commands; each->name; each++)
        if (!chosen || each == chosen)
            fprintf(out, "  pubhouse %s %s\n        %s\n", each->name, each->synopsis,
                    each->summary);
}

static void print_help(const struct command *chosen)
{
    print_usage(stdout, chosen);
    puts("\nOptions:");
    for (const struct option *each = options; each < options + PH_COUNT(options); each++) {
        if (!is_for(each, chosen))
            continue;
        printf("  %s%s--%s%s%s\n        %s\n", each->letter ? each->letter : "",
               each->letter ? ", " : "", each->name, each->placeholder ? " " : "",
               each->placeholder ? each->placeholder : "", each->help);
    }
    puts("\nSettings, as `name: value` in the file or as flags, which win over it:");
    ph_config_print_help(stdout);
    puts("\nExit status: 0 success, 1 a failure at run time, 2 a wrong call or configuration.");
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
    bool takes_any_value = needs_value || kind == PH_FLAG_SWITCH_OR_VALUE;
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

static bool parse_arguments(struct arguments *out, char **cursor, ph_buf *problems)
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

/* ---- Settings ---- */

static const char *settings_path(const struct arguments *given)
{
    if (given->config_path || given->call.structure)
        return given->config_path;
    bool is_absent = access(PH_DEFAULT_CONFIG_PATH, F_OK) != 0 && errno == ENOENT;
    bool can_do_without = given->flags.count || given->command->needs < PH_NEEDS_TABLE;
    return is_absent && can_do_without ? NULL : PH_DEFAULT_CONFIG_PATH;
}

static ph_config_origin settings_of(const struct arguments *given)
{
    const struct command *command = given->command;
    ph_config_origin settings = {
        .source = {
            .path = settings_path(given),
            .flags = given->flags,
            .needs = given->call.structure ? PH_NEEDS_NOTHING : command->needs,
            .reading = given->call.offline ? PH_READ_WITHOUT_ACCESS : PH_READ_ALL,
            .pipeline = given->pipeline,
            .needs_one_pipeline = !(command->bit & (FOR_RUN | FOR_CHECK)),
        }};
    if (command->needs == PH_NEEDS_NOTHING)
        settings.source.reading = PH_READ_PROCESS_ONLY;
    if (!given->config_path)
        ph_fail(&settings.hint, "; usage: pubhouse %s %s", command->name, command->synopsis);
    return settings;
}

static int start(struct arguments *given, ph_buf *problems)
{
    if (given->help) {
        print_help(given->command);
        return CLI_SUCCESS;
    }
    if (given->version) {
        puts("pubhouse " PH_VERSION);
        return CLI_SUCCESS;
    }
    if (!given->command) {
        print_usage(stderr, NULL);
        fputs("\n`pubhouse --help` lists the options and settings.\n", stderr);
        return CLI_MISUSE;
    }

    if (given->command->bit == FOR_RELOAD) {
        if (!given->config_path && !given->pipeline && !given->flags.count)
            return given->command->run(&given->call);
        ph_buf_add_text(problems, "reload takes only a process id; the process reads all of the "
                                  "file that it was started with\n");
        return CLI_MISUSE;
    }

    int status = CLI_MISUSE;
    ph_config_origin settings = settings_of(given);
    ph_configs configs;
    if (ph_configs_read(&settings, &configs, problems)) {
        const ph_config *config = configs.items[0];
        ph_log_configure(config->log_level, config->log_format);
        ph_log_show_values(true); /* but run sees to that itself */
        ph_log_set_pipeline(settings.source.needs_one_pipeline ? config->name : NULL);
        signal(SIGPIPE, SIG_IGN);
        given->call.settings = &settings;
        given->call.configs = &configs;
        given->call.config = config;
        status = given->command->run(&given->call);
    }
    ph_configs_done(&configs);
    ph_buf_done(&settings.text);
    return status;
}

/* A closed stream's number would go to the next descriptor, and with it what is written there. One
 * that is open the wrong way round fails just as a closed one does. */
static void reserve_standard_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 &&
            open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY) < 0)
            return;
}

int main(int argc, char **argv)
{
    struct arguments given = {0};
    ph_buf problems = {0};
    int status = CLI_MISUSE;
    reserve_standard_streams();
    if (parse_arguments(&given, argv + (argc > 0), &problems))
        status = start(&given, &problems);
    fputs(ph_buf_text(&problems), stderr);
    ph_buf_done(&problems);
    ph_pairs_done(&given.flags);
    ph_pairs_done(&given.call.attributes);
    free((void *)given.call.inputs);
    return status;
}
