/* How the commands print. Names and errors come from servers, and are kept from steering a
 * terminal. */
#pragma once

#include "pubhouse/service/attributes.h"
#include "pubhouse/service/digest.h"
#include "pubhouse/service/error_groups.h"
#include "pubhouse/service/job.h"
#include "pubhouse/service/task.h"

/* "LABEL    SUBJECT: TEXT" */
void print_line(const char *label, const char *subject, const char *text);
/* Several lines, between empty ones. */
void print_text(ph_str text);
/* One line on the standard error. */
PH_PRINTF(1, 2) void print_note(const char *format, ...);
/* A note for each; see ph_lacking_attributes(). Frees them. */
void print_lacking_attributes(ph_pairs lacking);
/* A line of a report. */
void print_count(uint64_t count, const char *what);
void print_count_if_any(uint64_t count, const char *what);
/* The commonest first; nothing if there are none. */
void print_error_groups(const char *heading, ph_error_groups *errors);

/* ---- Findings ---- */

void print_remark(const ph_remark *remark);
/* Prints each as "ok", "warning" or "error", with its fix. */
ph_reporter print_reporter(void);
void print_warning(const char *subject, const char *problem, const char *fix);
/* Returns false. */
bool print_error(const char *subject, const char *problem);
/* Logs each instead, for a command that is about to start a service. */
ph_reporter log_reporter(void);

/* After the report of a job that has a problem or was stopped. */
void log_early_end(const char *message, const ph_job_report *report);

/* ---- Columns ---- */

#define MOST_COLUMNS 8

/* Rows of text to print in columns. All zero is empty. */
struct grid {
    bool is_page; /* it stands alone: it is not indented, and no column is cut short */
    ph_buf cells; /* each printable and terminated */
    size_t columns;
    size_t widths[MOST_COLUMNS];
};

/* Adds a row. All have as many cells. */
#define GRID_ADD(grid, ...) grid_add(grid, (const char *const[]){__VA_ARGS__, NULL})
void grid_add(struct grid *grid, const char *const *cells);
/* Both free it. The caller frees the text. */
char *grid_to_text(struct grid *grid);
void grid_print(struct grid *grid);

/* A statement that a dry run leaves out, to a FILE or, if that is NULL, to stdout. */
void print_statement(void *stream, const char *statement);
