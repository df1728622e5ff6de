/* Reads the settings that the command uses, and starts it. */
#include "arguments.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

static const char *settings_path(const struct arguments *given)
{
    if (given->config_path || given->call.structure)
        return given->config_path;
    bool is_absent = access(PH_DEFAULT_CONFIG_PATH, F_OK) != 0 && errno == ENOENT;
    bool can_do_without = given->flags.count || given->command->needs < PH_NEEDS_TABLE;
    return is_absent && can_do_without ? NULL : PH_DEFAULT_CONFIG_PATH;
}

/* Those that the command never uses, and those that its options make needless. */
static ph_groups unread_groups(const struct arguments *given)
{
    ph_groups unread = given->command->unread;
    if (given->call.offline)
        unread |= PH_GROUP(CLICKHOUSE_ACCESS) | PH_GROUP(PUBSUB_ACCESS);
    if (given->call.structure)
        unread |= PH_GROUP(CLICKHOUSE) | PH_GROUP(CLICKHOUSE_ACCESS);
    if (given->command->bit == FOR_INFER && (given->call.input_count || given->call.whole))
        unread |= PH_GROUP(SUBSCRIPTION);
    return unread;
}

static ph_config_origin settings_of(const struct arguments *given)
{
    const struct command *command = given->command;
    ph_config_origin settings = {
        .source = {
            .path = settings_path(given),
            .flags = given->flags,
            .needs = given->call.structure ? PH_NEEDS_NOTHING : command->needs,
            .unread = unread_groups(given),
            .may_spare_pubsub = command->needs < PH_NEEDS_PIPELINE,
            .pipeline = given->pipeline,
            .needs_one_pipeline = !(command->bit & (FOR_RUN | FOR_CHECK)),
        }};
    if (!given->config_path)
        ph_fail(&settings.hint, "; usage: pubhouse %s %s", command->name, command->synopsis);
    return settings;
}

static int start(struct arguments *given, ph_buf *problems)
{
    if (given->help) {
        arguments_print_help(given);
        return CLI_SUCCESS;
    }
    if (given->version) {
        puts("pubhouse " PH_VERSION);
        return CLI_SUCCESS;
    }
    if (!given->command) {
        arguments_print_commands(stderr);
        fputs("\n`pubhouse COMMAND --help` lists the options of a command.\n", stderr);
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
    if (arguments_parse(&given, argv + (argc > 0), &problems))
        status = start(&given, &problems);
    fputs(ph_buf_text(&problems), stderr);
    ph_buf_done(&problems);
    arguments_done(&given);
    return status;
}
