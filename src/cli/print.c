#include "print.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define WIDEST_COLUMN 40

void print_line(const char *label, const char *subject, const char *text)
{
    ph_buf line = {0};
    ph_buf_add_printable(&line, ph_str_of(subject));
    ph_buf_add_str(&line, PH_STR(": "));
    ph_buf_add_printable(&line, ph_str_of(text));
    printf("%-9s%s\n", label, ph_buf_text(&line));
    fflush(stdout);
    ph_buf_done(&line);
}

void print_text(ph_str text)
{
    ph_buf lines = {0};
    for (size_t at = 0, size; at < text.size; at += size + 1) {
        const char *end = memchr(text.data + at, '\n', text.size - at);
        size = end ? (size_t)(end - text.data) - at : text.size - at;
        ph_buf_add_printable(&lines, (ph_str){text.data + at, size});
        ph_buf_add_byte(&lines, '\n');
    }
    printf("\n%s\n", ph_buf_text(&lines));
    ph_buf_done(&lines);
}

/* Quoted names have no line break or tab, so those are the layout of createTable. Its last line may
 * be a comment. */
void print_statement(void *stream, const char *statement)
{
    ph_buf text = {0};
    bool may_be_comment = false;
    for (const char *at = statement; *at;) {
        ph_str piece = {at, strcspn(at, "\n\t")};
        ph_buf_add_printable(&text, piece);
        may_be_comment |= ph_str_find(piece, "--") || ph_str_find(piece, "# ");
        at += piece.size;
        if (*at)
            ph_buf_add_byte(&text, (uint8_t)*at++);
    }
    fprintf(stream ? stream : stdout, "-- Not run:\n%s%s;\n", ph_buf_text(&text),
            may_be_comment ? "\n" : "");
    ph_buf_done(&text);
}

void print_note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = NULL;
    if (vasprintf(&text, format, arguments) < 0)
        abort();
    va_end(arguments);
    ph_buf line = {0};
    ph_buf_add_printable(&line, ph_str_of(text));
    fprintf(stderr, "%s\n", ph_buf_text(&line));
    ph_buf_done(&line);
    free(text);
}

void print_lacking_attributes(ph_pairs lacking)
{
    for (size_t i = 0; i < lacking.count; i++)
        print_note("note: %s reads the attribute \"%s\", which was not given; add --attribute "
                   "%s=VALUE",
                   lacking.pairs[i].name, lacking.pairs[i].value, lacking.pairs[i].value);
    ph_pairs_done(&lacking);
}

void print_count(uint64_t count, const char *what)
{
    printf("%10" PRIu64 "  %s\n", count, what);
}

void print_count_if_any(uint64_t count, const char *what)
{
    if (count)
        print_count(count, what);
}

void print_error_groups(const char *heading, ph_error_groups *errors)
{
    if (!errors->total)
        return;
    printf("\n%s\n", heading);
    uint64_t ungrouped = errors->total;
    ph_error_groups_sort(errors);
    for (size_t i = 0; i < errors->group_count; i++) {
        const ph_error_group *group = &errors->groups[i];
        print_count(group->count, group->summary);
        if (strcmp(group->summary, group->example) != 0)
            printf("%12sfor example: %s\n", "", group->example);
        ungrouped -= group->count;
    }
    print_count_if_any(ungrouped, "other errors");
}

/* ---- Findings ---- */

void print_remark(const ph_remark *remark)
{
    if (remark->text)
        print_line(remark->label, remark->subject, remark->text);
    if (remark->fix)
        print_line("", "fix", remark->fix);
    if (remark->fix_for_others)
        print_line("", "and", remark->fix_for_others);
    if (remark->block)
        fputs(remark->block, stdout);
}

static void print_finding(void *context, const ph_finding *finding)
{
    (void)context;
    ph_remark remark = ph_remark_of(finding);
    print_remark(&remark);
}

ph_reporter print_reporter(void)
{
    return (ph_reporter){.found = print_finding};
}

void print_warning(const char *subject, const char *problem, const char *fix)
{
    ph_report_finding(print_reporter(), PH_LOG_WARN, subject, problem, fix);
}

bool print_error(const char *subject, const char *problem)
{
    ph_report_finding(print_reporter(), PH_LOG_ERROR, subject, problem, NULL);
    return false;
}

static void log_finding(void *context, const ph_finding *finding)
{
    (void)context;
    ph_log(finding->level,
           finding->level == PH_LOG_ERROR ? "cannot start" : "starting all the same",
           PH_TEXT("subject", finding->subject), PH_TEXT("error", finding->problem),
           PH_TEXT_IF_ANY("fix", finding->fix), PH_NO_FIELD);
}

ph_reporter log_reporter(void)
{
    return (ph_reporter){.found = log_finding};
}

void log_early_end(const char *message, const ph_job_report *report)
{
    const ph_job_problem *problem = &report->problem;
    fflush(stdout);
    if (ph_job_has_problem(report))
        ph_alert(message, PH_TEXT("error", problem->error.text),
                 *problem->advice ? PH_TEXT("fix", problem->advice) : PH_NO_FIELD);
    else
        ph_warn(message, PH_TEXT("reason", "it was stopped"));
}

/* ---- Columns ---- */

void grid_add(struct grid *grid, const char *const *cells)
{
    for (size_t i = 0; cells[i]; grid->columns = ++i) {
        size_t start = grid->cells.size;
        ph_buf_add_printable(&grid->cells, ph_str_of(cells[i]));
        size_t width = PH_MIN(grid->cells.size - start, grid->is_page ? SIZE_MAX : WIDEST_COLUMN);
        grid->widths[i] = PH_MAX(grid->widths[i], width);
        ph_buf_add_byte(&grid->cells, '\0');
    }
}

char *grid_to_text(struct grid *grid)
{
    ph_buf text = {0};
    const char *empty_line = grid->is_page ? "" : "\n";
    const char *margin = grid->is_page ? "" : "    ";
    ph_buf_add_text(&text, empty_line);
    for (size_t at = 0, count = 0; at < grid->cells.size; count++) {
        const char *cell = grid->cells.data + at;
        size_t column = count % grid->columns;
        bool is_last = column == grid->columns - 1;
        ph_buf_printf(&text, "%s%-*s%s", column ? "  " : margin,
                      is_last ? 0 : (int)grid->widths[column], cell, is_last ? "\n" : "");
        at += strlen(cell) + 1;
    }
    ph_buf_add_text(&text, empty_line);
    ph_buf_done(&grid->cells);
    return ph_buf_text(&text);
}

void grid_print(struct grid *grid)
{
    char *text = grid_to_text(grid);
    fputs(text, stdout);
    free(text);
}
