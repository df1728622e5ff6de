#include "pubhouse/base/heap.h"

#include "pubhouse/base/clock.h"

#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define LARGE_BLOCK (2 * PH_MIB)
#define MODEST_BLOCK (128 * PH_KIB)
#define SMALL_BLOCK (4 * PH_KIB)    /* which as a rule fits a hole */
#define BESIDE_BUDGET (24 * PH_MIB) /* what the process usually takes, with a margin */
#define USUAL_HOLES (8 * PH_MIB)    /* which that margin covers */
#define GRAIN ((size_t)16)          /* of the sizes of malloc()'s blocks */
#define CACHE_LINE ((size_t)64)
#define MEASURE_LASTS (5 * PH_SECOND) /* a new one costs a trim, and then page faults */

/* 0 but in the thread that has tuned the heap. No other touches the rest of this file's state. */
static _Thread_local size_t most_resident;

void ph_heap_tune(size_t budget)
{
    mallopt(M_MMAP_THRESHOLD, (int)LARGE_BLOCK);
    mallopt(M_TRIM_THRESHOLD, 16 * (int)PH_MIB);
    mallopt(M_TOP_PAD, (int)PH_MIB);
    most_resident = budget + BESIDE_BUDGET;
}

/* If the heap grows for a modest block, more of its kind will soon fill the new pages. Mapping them
 * in one call takes half the time of a page fault for each. */
void *ph_heap_alloc(size_t size)
{
    ph_heap_make_room(size);
    char *end = sbrk(0);
    void *block = malloc(size);
    if (most_resident && size <= MODEST_BLOCK && (char *)sbrk(0) > end)
        madvise(end, (size_t)((char *)sbrk(0) - end), MADV_POPULATE_WRITE);
    return block;
}

/* ---- Recycling ---- */

/* Blocks that wait to be used again, in a list for each number of grains. */
struct spare {
    struct spare *next;
};
static struct spare *spares[SMALL_BLOCK / GRAIN + 1];

/* With the word that malloc() adds, a block fills its grains. */
static size_t grains_for(size_t size)
{
    return (size + sizeof(size_t) + GRAIN - 1) / GRAIN;
}

static size_t size_of_grains(size_t grains)
{
    return grains * GRAIN - sizeof(size_t);
}

static void *take_spare(size_t grains)
{
    struct spare *block = spares[grains];
    PH_UNPOISON(block, size_of_grains(grains));
    spares[grains] = block->next;
    return block;
}

static void free_spares(void)
{
    for (size_t grains = 0; grains < PH_COUNT(spares); grains++)
        while (spares[grains])
            free(take_spare(grains));
}

void *ph_heap_reuse(size_t size)
{
    size_t grains = grains_for(size);
    if (grains >= PH_COUNT(spares))
        return ph_heap_alloc(size);
    if (!most_resident || !spares[grains])
        return ph_heap_alloc(size_of_grains(grains));
    void *block = take_spare(grains);
    for (size_t at = 0; spares[grains] && at < size + CACHE_LINE; at += CACHE_LINE)
        __builtin_prefetch((char *)spares[grains] + at, 1);
    return block;
}

void ph_heap_recycle(void *block, size_t size)
{
    size_t grains = grains_for(size);
    if (grains >= PH_COUNT(spares) || !most_resident) {
        free(block);
        return;
    }
    struct spare *spare = block;
    spare->next = spares[grains];
    spares[grains] = spare;
    PH_POISON(spare + 1, size_of_grains(grains) - sizeof *spare);
}

/* ---- The bound ---- */

static struct {
    size_t size;
    ph_ms measured_at;
} stranded;

struct residence {
    size_t all; /* SIZE_MAX / 2 if it cannot be told */
    size_t anonymous;
};

static struct residence read_residence(void)
{
    char line[128] = "";
    FILE *file = fopen("/proc/self/statm", "re");
    char *rest = file && fgets(line, sizeof line, file) ? strchr(line, ' ') : NULL;
    if (file)
        fclose(file);
    if (!rest)
        return (struct residence){.all = SIZE_MAX / 2};
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t all = strtoul(rest, &rest, 10) * page;
    return (struct residence){.all = all, .anonymous = all - strtoul(rest, NULL, 10) * page};
}

void ph_heap_trim(void)
{
    free_spares();
    malloc_trim(0);
    stranded.size = 0;
}

static void trim_and_measure(void)
{
    ph_heap_trim();
    struct mallinfo2 heap = mallinfo2();
    size_t resident = read_residence().anonymous;
    size_t explained = heap.uordblks + heap.hblkhd + USUAL_HOLES;
    stranded.size = PH_MIN(resident - PH_MIN(explained, resident), heap.fordblks);
    stranded.measured_at = ph_now();
}

size_t ph_heap_stranded(size_t budget)
{
    if (stranded.size && ph_now() >= stranded.measured_at + MEASURE_LASTS)
        trim_and_measure();
    if (!stranded.size)
        return 0;
    double share = (double)stranded.size / (double)(most_resident - BESIDE_BUDGET);
    return (size_t)(PH_MIN(share, 0.5) * (double)budget);
}

void ph_heap_make_room(size_t size)
{
    static size_t unchecked;
    if (!most_resident || (unchecked += size) < LARGE_BLOCK)
        return;
    unchecked = 0;
    if (read_residence().all + size <= most_resident)
        return;
    if (size > SMALL_BLOCK)
        trim_and_measure();
    else
        free_spares();
}
