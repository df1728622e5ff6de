#include "pubhouse/base/clock.h"

#include <stdio.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

static ph_ms read_clock(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (ph_ms)time.tv_sec * PH_SECOND + time.tv_nsec / 1000000;
}

ph_ms ph_now(void)
{
    /* Leases run out during a suspend too, which CLOCK_MONOTONIC would hide. */
    return read_clock(CLOCK_BOOTTIME);
}

ph_ms ph_wall_now(void)
{
    return read_clock(CLOCK_REALTIME);
}

ph_timestamp ph_format_time(ph_ms wall)
{
    ph_timestamp stamp;
    ph_ms fraction = (wall % PH_SECOND + PH_SECOND) % PH_SECOND;
    time_t seconds = (time_t)((wall - fraction) / PH_SECOND);
    struct tm parts = {0};
    gmtime_r(&seconds, &parts);
    size_t size = strftime(stamp.text, sizeof stamp.text, "%Y-%m-%dT%H:%M:%S", &parts);
    snprintf(stamp.text + size, sizeof stamp.text - size, ".%03dZ", (int)fraction);
    return stamp;
}

uint64_t ph_random_seed(void)
{
    uint64_t seed;
    if (getentropy(&seed, sizeof seed) != 0) {
        /* Two instances with one seed would share insert tokens, and that loses rows. */
        perror("getentropy");
        _exit(1);
    }
    return seed;
}

/* The SplitMix64 generator. */
uint64_t ph_random(uint64_t *state)
{
    uint64_t value = *state += 0x9e3779b97f4a7c15U;
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9U;
    value = (value ^ value >> 27) * 0x94d049bb133111ebU;
    return value ^ value >> 31;
}

ph_ms ph_plain_backoff(ph_ms first, ph_ms cap, unsigned failures)
{
    ph_ms wait = first;
    for (unsigned i = 1; i < failures && wait < cap; i++)
        wait *= 2;
    return PH_MIN(wait, cap);
}

ph_ms ph_backoff(ph_ms first, ph_ms cap, unsigned failures, uint64_t *random_state)
{
    ph_ms wait = ph_plain_backoff(first, cap, failures);
    ph_ms jitter = (ph_ms)(ph_random(random_state) % (uint64_t)(wait / 5 + 1));
    return wait == cap ? wait - jitter : PH_MIN(wait + jitter, cap);
}
