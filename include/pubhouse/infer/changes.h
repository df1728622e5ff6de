/* Knows change events, and gives them their settings. */
#pragma once

#include "pubhouse/config.h"
#include "pubhouse/infer/input.h"

typedef struct ph_changes ph_changes;

/* If the input is Debezium's change events, this adds to `config` what makes rows of them, after
 * which they need a new reader. Otherwise, or if the settings' pointers rule that out, it returns
 * NULL. The result borrows from `config`. */
ph_changes *ph_changes_set_up(ph_config *config, const ph_infer_input *input);
void ph_changes_free(ph_changes *changes); /* takes NULL */
