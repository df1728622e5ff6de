/* The commands and their options: reading them from the command line, and their help. */
#pragma once

#include "commands.h"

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
    const char *synopsis;
    const char *summary;
    int (*run)(const struct call *call);
    enum command_bit bit;
    ph_config_needs needs;
    ph_groups unread; /* the settings that it never uses */
    bool takes_input;
};

struct arguments {
    const struct command *command;
    const char *config_path;
    const char *pipeline;
    bool help;
    bool asks_about_settings;
    bool version;
    ph_pairs flags;
    struct call call;
};

/* `cursor` ends with NULL. Adds a line to `problems` for each wrong argument. Call
 * arguments_done() in either case. */
PH_MUST_CHECK bool arguments_parse(struct arguments *out, char **cursor, ph_buf *problems);
void arguments_done(struct arguments *self);

void arguments_print_commands(FILE *out);
void arguments_print_help(const struct arguments *given);
