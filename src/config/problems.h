/* Errors and warnings about settings, each with its place. */
#pragma once

#include "pubhouse/config/loaded.h"

/* A flag or a part of the file, and where remarks about it go. */
struct place {
    ph_buf *problems;
    ph_pairs *warnings;
    const char *path; /* NULL if there is no file */
    size_t line;      /* 0 if it is not in the file */
    bool is_flag;
    char name[256]; /* with those of its parents: columns.born.epochUnit */
};

/* The place of `name` within `parent`, or with a NULL name that of an item of its list. */
struct place place_within(const struct place *parent, const char *name, size_t line);

/* Returns false, so that `return place_report(...)` ends a function. */
PH_PRINTF(2, 3) bool place_report(const struct place *at, const char *format, ...);
void place_warn(const struct place *at, const char *advice);

/* A name up to where a value may have run into it, as in `clickHousePassword=secret`. */
ph_str place_showable_name(const char *name);
