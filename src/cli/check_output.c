#include "check_output.h"

enum {
    WIDEST_COLUMN = 40
};

void check_print_line(const char *label, const char *subject, const char *text)
{
    ph_buf line = {0};
    ph_buf_add_printable(&line, ph_str_of(subject));
    ph_buf_add_str(&line, PH_STR(": "));
    ph_buf_add_printable(&line, ph_str_of(text));
    printf("%-9s%s\n", label, ph_buf_text(&line));
    fflush(stdout);
    ph_buf_done(&line);
}

void check_print_text(ph_str text)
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

void check_print_finding(const cli_finding *finding)
{
    check_print_line(finding->level == PH_LOG_ERROR ? "error" : "warning", finding->subject,
                     finding->problem);
    if (finding->fix)
        check_print_line("", "fix", finding->fix);
}

void check_warn(const char *subject, const char *problem, const char *fix)
{
    check_print_finding(&(cli_finding){PH_LOG_WARN, subject, problem, fix});
}

void check_grid_add(check_grid *grid, const char *const cells[CHECK_GRID_WIDTH])
{
    for (size_t i = 0; i < CHECK_GRID_WIDTH; i++) {
        size_t start = grid->cells.size;
        ph_buf_add_printable(&grid->cells, ph_str_of(cells[i]));
        size_t width = PH_MIN(grid->cells.size - start, WIDEST_COLUMN);
        grid->widths[i] = PH_MAX(grid->widths[i], width);
        ph_buf_add_byte(&grid->cells, '\0');
    }
}

void check_grid_print(check_grid *grid)
{
    putchar('\n');
    for (size_t at = 0, count = 0; at < grid->cells.size; count++) {
        const char *cell = grid->cells.data + at;
        size_t column = count % CHECK_GRID_WIDTH;
        bool is_last = column == CHECK_GRID_WIDTH - 1;
        printf("%s%-*s%s", column ? "  " : "    ", is_last ? 0 : (int)grid->widths[column], cell,
               is_last ? "\n" : "");
        at += strlen(cell) + 1;
    }
    putchar('\n');
    ph_buf_done(&grid->cells);
}
