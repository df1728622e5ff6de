/* The steps for a table that may not exist yet. Each list ends with a step that is all zero. */
#pragma once

#include "step.h"

/* Before a table is described. Each does nothing for one that createTable does not apply to, unless
 * its name has placeholders. */
extern const struct step steps_to_find_table[];              /* learns whether it is missing */
extern const struct step steps_to_find_table_all_the_same[]; /* after an error too */
extern const struct step steps_to_create_table[]; /* if it is; in a dry run, that is only shown */
/* For a name with placeholders: says how many tables it stands for. */
extern const struct step steps_to_show_name[];
