/* What the tests of the reader share. */
#pragma once

#include "pubhouse/config.h"
#include "pubhouse/records/reader.h"
#include "runner.h"

#define MAX_UNPACKED (32 * PH_MIB)

extern ph_config config;
extern ph_reader *reader;
extern ph_message message;
extern ph_refusal refusal;

/* Makes the reader of settings in YAML. */
void configure(const char *settings);
void set_attribute(const char *name, const char *value);
ph_reader_state open_payload(ph_str payload, size_t room);
/* Of a payload that must fail as a whole. */
ph_failure_stage stage_of_failure(ph_str payload, size_t room);
/* What becomes of a payload, in words, with " | " between records. A record is its JSON, after
 * "TABLE " if there are routes; or "dropped"; or "failed: " and why. A payload that is not opened
 * is "dropped", "needs a schema", or "refused: " and why. */
const char *outcome_of(ph_str payload);
ph_str zlib_of(ph_str bytes); /* valid until the next call */

typedef struct {
    const char *settings;
    ph_str payload;
    const char *outcome;
} example;

#define BYTES(literal)                                                                             \
    {                                                                                              \
        "" literal, sizeof(literal) - 1                                                            \
    }

TCase *new_cases(const char *name);
TCase *splitting_cases(void);
TCase *encoded_cases(void);
TCase *router_cases(void);
TCase *source_cases(void);
