/* The tables that the settings name, as the start-up checks take them. */
#pragma once

#include "preflight.h"

typedef struct {
    cli_table table;
    const ph_target *target; /* NULL for the dead-letter table */
} cli_destination;

typedef struct {
    cli_destination *targets; /* in the order of the settings' */
    size_t target_count;
    cli_destination dead_letters; /* its handle is NULL if there is no such table */
} cli_destinations;
