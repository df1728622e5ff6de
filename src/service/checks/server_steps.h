/* The steps that choose one of several servers, and see that all lead to the same data. They come
 * before any about a table. Each list ends with a step that is all zero. */
#pragma once

#include "step.h"

extern const struct step steps_to_choose_server[];
extern const struct step steps_to_choose_server_for_replay[]; /* which reads the dead letters */
extern const struct step steps_to_choose_any_server[]; /* for a command that writes nothing */
extern const struct step steps_to_show_servers[];      /* also those that are in order */
