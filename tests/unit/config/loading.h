/* What the tests of settings share. They load a file that is called "f". */
#pragma once

#include "pubhouse/config.h"
#include "runner.h"

extern ph_config config;
extern ph_config_source source;
extern ph_buf problems;

void reset(void);
void flag(const char *name, const char *value);
/* Both return the problems. */
const char *load_bytes(ph_str text);
const char *load(const char *text);

void allow(const char *text);
void refuse(const char *text, const char *problem);
/* The file is valid and has one warning, which holds both texts. */
void expect_warning(const char *text, const char *place, const char *advice);

TCase *column_cases(void);
TCase *record_cases(void);
TCase *pipeline_cases(void);
