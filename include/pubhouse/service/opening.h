/* Opens a message for a dry run: with all the room, and with its schema fetched if need be. */
#pragma once

#include "pubhouse/records/decoder.h"
#include "pubhouse/service/clients.h"
#include "pubhouse/service/task.h"

/* Set the first four members, and leave the rest zero. */
typedef struct {
    ph_clients *clients;
    ph_decoder *decoder;
    const ph_message *message;
    ph_refusal *refusal;

    /* Once the task has ended. PH_OPEN_NEEDS_SCHEMA: fetching failed, and `refusal` says why. */
    ph_open_result result;
    enum {
        PH_OPENING_NEW,
        PH_OPENING_FETCHING,
        PH_OPENING_FETCHED,
        PH_OPENING_ENDED,
    } state;
} ph_opening;

/* It makes one attempt, whose answer it awaits even after a stop. */
ph_task ph_opening_task(ph_opening *opening);
