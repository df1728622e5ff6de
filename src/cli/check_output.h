/* How `check` prints. Names and errors come from servers, and are kept from steering a terminal. */
#pragma once

#include "preflight.h"

/* "LABEL    SUBJECT: TEXT" */
void check_print_line(const char *label, const char *subject, const char *text);
/* Several lines, between empty ones. */
void check_print_text(ph_str text);
void check_print_finding(const cli_finding *finding);
void check_warn(const char *subject, const char *problem, const char *fix);

#define CHECK_GRID_WIDTH 4

/* Rows of text to print in columns. All zero is empty. */
typedef struct {
    ph_buf cells; /* each printable and terminated */
    size_t widths[CHECK_GRID_WIDTH];
} check_grid;

void check_grid_add(check_grid *grid, const char *const cells[CHECK_GRID_WIDTH]);
void check_grid_print(check_grid *grid); /* and frees it */
