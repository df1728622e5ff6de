#include "pubhouse/monitor/signals.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <unistd.h>

static void take_signal(ph_signals *signals, const struct signalfd_siginfo *info)
{
    if (info->ssi_signo == SIGHUP) {
        signals->reload_asked = true;
        if (info->ssi_code == SI_QUEUE && info->ssi_pid)
            PH_APPEND(signals->askers, signals->asker_count, (pid_t)info->ssi_pid);
    } else if (info->ssi_signo == SIGUSR1) {
        signals->metrics_asked = true;
    } else if (!signals->stop_asked) {
        signals->stop_asked = true;
    } else {
        ph_warn("stopped at once", PH_TEXT("reason", "a second signal"));
        _exit(signals->status_at_second_stop);
    }
}

static void on_signal(void *signals, int fd, short ready)
{
    (void)ready;
    struct signalfd_siginfo info;
    while (read(fd, &info, sizeof info) == sizeof info)
        take_signal(signals, &info);
}

void ph_signals_catch(ph_signals *signals, ph_loop *loop, int status_at_second_stop)
{
    if (signals->watch)
        return;
    sigset_t caught;
    sigemptyset(&caught);
    sigaddset(&caught, SIGTERM);
    sigaddset(&caught, SIGINT);
    sigaddset(&caught, SIGHUP);
    sigaddset(&caught, SIGUSR1);
    sigprocmask(SIG_BLOCK, &caught, &signals->mask_before);
    signals->status_at_second_stop = status_at_second_stop;
    signals->fd = signalfd(-1, &caught, SFD_NONBLOCK | SFD_CLOEXEC);
    signals->watch = ph_watch_new(loop, signals->fd, POLLIN, on_signal, signals);
}

static void stop_watching(ph_signals *signals)
{
    if (!signals->watch)
        return;
    ph_watch_free(signals->watch);
    close(signals->fd);
    signals->watch = NULL;
}

void ph_signals_release(ph_signals *signals)
{
    stop_watching(signals);
    sigprocmask(SIG_SETMASK, &signals->mask_before, NULL);
}

void ph_signals_done(ph_signals *signals)
{
    stop_watching(signals);
    free(signals->askers);
}

/* ---- The result of a reload ----
 * Whoever sends HUP with sigqueue() gets it as the value of a SIGURG. That harms no process which
 * has taken over the id of one that has given up. */

/* HUP would end most others. In the units' sandbox, the service's own name cannot be read. */
static bool is_other_program(pid_t pid)
{
    char *path = ph_format("/proc/%d/comm", pid);
    ph_buf own = {0}, other = {0};
    ph_error error;
    bool is_other = ph_read_file("/proc/self/comm", PH_KIB, &own, &error) &&
                    ph_read_file(path, PH_KIB, &other, &error) &&
                    !ph_str_equal(ph_buf_str(&own), ph_buf_str(&other));
    ph_buf_done(&own);
    ph_buf_done(&other);
    free(path);
    return is_other;
}

/* False, with errno, if there will be no answer. */
static bool send_and_wait(pid_t other, bool *has_worked)
{
    sigset_t answers;
    sigemptyset(&answers);
    sigaddset(&answers, SIGURG);
    sigprocmask(SIG_BLOCK, &answers, NULL);
    if (sigqueue(other, SIGHUP, (union sigval){0}) != 0)
        return false;
    siginfo_t info;
    while (sigtimedwait(&answers, &info, &(struct timespec){.tv_sec = 1}) < 0)
        if (kill(other, 0) != 0)
            return false;
    *has_worked = info.si_value.sival_int;
    return true;
}

bool ph_ask_to_reload(pid_t other, ph_error *error)
{
    if (is_other_program(other))
        return ph_fail(error, "no pubhouse has the process id %d", other);
    bool has_worked;
    if (!send_and_wait(other, &has_worked))
        return ph_fail(error, "process %d: %s", other, strerror(errno));
    return has_worked ||
           ph_fail(error,
                   "the file is wrong, or a pipeline cannot start; the log of pubhouse says which");
}

void ph_signals_answer_reload(ph_signals *signals, bool has_worked)
{
    while (signals->asker_count)
        sigqueue(signals->askers[--signals->asker_count], SIGURG,
                 (union sigval){.sival_int = has_worked});
}
