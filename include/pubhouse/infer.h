/* Proposes tables for a sample of messages. No I/O. */
#pragma once

#include "pubhouse/infer/changes.h"

typedef enum {
    PH_INFERRED,
    PH_INFER_NO_RECORDS,   /* no table could take any, or their schema cannot be had */
    PH_INFER_BAD_SETTINGS, /* no table can satisfy them */
} ph_infer_result;

/* Adds a CREATE TABLE for each table that the settings name, with notes as SQL comments. Every
 * record converts for its table, but for those that a note counts. `changes` may be NULL. */
ph_infer_result ph_infer(const ph_config *config, const ph_infer_input *input,
                         const ph_changes *changes, ph_buf *sql, ph_error *error);
