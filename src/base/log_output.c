/* After log_output_never_block(), a thread does the writing, and lines wait for it in a bounded
 * queue. O_NONBLOCK would not do: it would change stderr for every process that shares it. */
#include "log_output.h"

#include "pubhouse/base/clock.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define QUEUE_LIMIT (256 * PH_KIB)
#define LINE_WAIT ((ph_ms)20) /* so that a line is normally out before a crash could lose it */
#define EXIT_WAIT (2 * PH_SECOND)

static struct {
    bool has_thread;
    pthread_mutex_t lock; /* of the rest */
    pthread_cond_t changed;
    ph_buf lines;   /* that the thread has not taken yet */
    size_t pending; /* bytes not yet written, taken or not */
} queue = {.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};

/* Writes all of `line`, unless stderr fails. It waits even if someone else has set O_NONBLOCK. */
static void write_line(ph_str line)
{
    while (line.size > 0) {
        ssize_t size = write(STDERR_FILENO, line.data, line.size);
        if (size >= 0)
            line = ph_str_after(line, (size_t)size);
        else if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            return;
    }
}

static ph_buf take_lines(void)
{
    pthread_mutex_lock(&queue.lock);
    while (queue.lines.size == 0)
        pthread_cond_wait(&queue.changed, &queue.lock);
    ph_buf lines = queue.lines;
    queue.lines = (ph_buf){0};
    pthread_mutex_unlock(&queue.lock);
    return lines;
}

static void note_written(size_t size)
{
    pthread_mutex_lock(&queue.lock);
    queue.pending -= size;
    pthread_cond_broadcast(&queue.changed);
    pthread_mutex_unlock(&queue.lock);
}

/* The thread. It writes a line at a time, so that other writers to a pipe do not cut into one. */
static void *write_queued_lines(void *unused)
{
    for (;;) {
        ph_buf lines = take_lines();
        for (size_t at = 0, size; at < lines.size; at += size) {
            const char *line = lines.data + at;
            size = (size_t)((const char *)rawmemchr(line, '\n') - line) + 1;
            write_line((ph_str){line, size});
            note_written(size);
        }
        ph_buf_done(&lines);
    }
    return unused;
}

/* Waits, with the lock held, until all is written or `limit` has passed. */
static void await_written(ph_ms limit)
{
    struct timespec end;
    clock_gettime(CLOCK_MONOTONIC, &end);
    int64_t nanoseconds = end.tv_nsec + limit * 1000000;
    end = (struct timespec){end.tv_sec + nanoseconds / 1000000000, nanoseconds % 1000000000};
    while (queue.pending > 0)
        if (pthread_cond_clockwait(&queue.changed, &queue.lock, CLOCK_MONOTONIC, &end) != 0)
            return;
}

static void await_written_at_exit(void)
{
    pthread_mutex_lock(&queue.lock);
    await_written(EXIT_WAIT);
    pthread_mutex_unlock(&queue.lock);
}

void log_output_never_block(void)
{
    struct stat status;
    if (queue.has_thread || (fstat(STDERR_FILENO, &status) == 0 && S_ISREG(status.st_mode)))
        return; /* a file has no reader to wait for */
    sigset_t all;
    sigset_t before;
    sigfillset(&all); /* the thread inherits this, and so leaves all signals to the loop */
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    queue.has_thread = pthread_create(&thread, NULL, write_queued_lines, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    atexit(await_written_at_exit);
}

bool log_output_write(ph_str line)
{
    if (!queue.has_thread) {
        write_line(line);
        return true;
    }
    pthread_mutex_lock(&queue.lock);
    bool was_empty = queue.pending == 0;
    bool fits = queue.pending + line.size <= QUEUE_LIMIT;
    if (fits) {
        ph_buf_add_str(&queue.lines, line);
        queue.pending += line.size;
        pthread_cond_broadcast(&queue.changed);
    }
    if (was_empty)
        await_written(LINE_WAIT);
    pthread_mutex_unlock(&queue.lock);
    return fits;
}
