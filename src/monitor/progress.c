#include "pubhouse/monitor/progress.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define PERIOD (PH_SECOND / 5)
#define ERASE_LINE "\r\033[K"

enum {
    BAR_WIDTH = 24,
    USUAL_COLUMNS = 80,
};

static ph_ms due_at;

bool ph_progress_can_show(void)
{
    return isatty(STDERR_FILENO);
}

static void log_in_place_of_bar(ph_log_level level, ph_str line)
{
    (void)level;
    fprintf(stderr, ERASE_LINE "%.*s", (int)line.size, line.data);
    due_at = 0;
}

/* Without a total, a mark goes round. */
static void add_bar(ph_buf *line, const ph_progress *progress)
{
    double part = progress->total
                      ? (double)PH_MIN(progress->done, progress->total) / (double)progress->total
                      : 0;
    int mark = progress->total ? -1 : (int)(ph_now() / PERIOD % BAR_WIDTH);
    ph_buf_add_byte(line, '[');
    for (int i = 0; i < BAR_WIDTH; i++)
        ph_buf_add_byte(line, i < (int)(part * BAR_WIDTH) || i == mark ? '#' : '.');
    ph_buf_add_byte(line, ']');
    if (progress->total)
        ph_buf_printf(line, " %3d%%", (int)(part * 100));
}

/* A line that wrapped could not be erased. */
static void draw(const ph_progress *progress)
{
    struct winsize window = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    ph_buf line = {0};
    add_bar(&line, progress);
    ph_buf_printf(&line, "  %" PRIu64 " inserted, %" PRIu64 " failed", progress->inserted,
                  progress->failed);
    fprintf(stderr, ERASE_LINE "%.*s", (window.ws_col ? window.ws_col : USUAL_COLUMNS) - 1,
            ph_buf_text(&line));
    ph_buf_done(&line);
}

ph_ms ph_progress_show(const ph_progress *progress)
{
    ph_ms now = ph_now();
    if (now >= due_at) {
        ph_log_divert(log_in_place_of_bar);
        draw(progress);
        due_at = now + PERIOD;
    }
    return due_at;
}

void ph_progress_end(const ph_progress *progress)
{
    ph_log_divert(NULL);
    draw(progress);
    fputc('\n', stderr);
}
