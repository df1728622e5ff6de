/* The source of `load`: files, one after another. Its failed messages become dead letters, and its
 * service stops by itself at the end of the last file, or at the first that it cannot read on. */
#pragma once

#include "pubhouse/service/input.h"
#include "pubhouse/service/job.h"
#include "pubhouse/service/source.h"

typedef struct {
    const char *const *paths;
    size_t count;
    ph_input_settings input; /* but for the path */
} ph_load_options;

/* The job's progress is in bytes of the files, and has dead letters as its failures. */
typedef struct {
    ph_job_report job;
    uint64_t messages_read;
    uint64_t unsettled; /* of those; some of their rows may be stored */
    size_t files_done;  /* the first so many are read, and none of their messages is unsettled */
} ph_load_report;

/* Looks at each file, and sets the total of the progress in `report`, which is all zero. NULL if
 * one of them cannot be loaded. Both arguments must outlive it. */
ph_message_source *ph_file_source_new(const ph_load_options *options, ph_load_report *report,
                                      bool deduplicates, ph_error *error);
