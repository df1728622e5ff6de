#include "records.h"

#include "pubhouse/storage.h"

#include <ctype.h>
#include <stdlib.h>

#define LONGEST_LIST (4 * PH_MIB)

struct records *records_new(ph_budget *budget)
{
    budget->used += sizeof(struct records);
    return PH_NEW(struct records);
}

void records_free(struct records *records, ph_budget *budget)
{
    if (!records)
        return;
    for (size_t i = 0; i < records->reason_count; i++)
        failure_release(records->reasons[i].failure, budget);
    if (records->overall)
        failure_release(records->overall, budget);
    budget->used -= records->failed_list ? strlen(records->failed_list) : 0;
    budget->used -= sizeof *records + records->states.size;
    free(records->failed_list);
    ph_buf_done(&records->states);
    free(records->reasons);
    free(records->selection);
    free(records);
}

enum record_state records_state(const struct records *records, uint32_t number)
{
    if (!records || number >= records->states.size)
        return RECORD_DONE;
    return (enum record_state)records->states.data[number];
}

void records_set_state(struct records *records, uint32_t number, enum record_state state,
                       ph_budget *budget)
{
    ph_buf *states = &records->states;
    if (number >= states->size) {
        size_t extra = number + 1 - states->size;
        memset(ph_buf_reserve(states, extra), RECORD_DONE, extra);
        states->size += extra;
        budget->used += extra;
    }
    states->data[number] = (char)state;
}

void records_fail(struct records *records, uint32_t number, struct failure *failure,
                  ph_budget *budget)
{
    records_set_state(records, number, RECORD_FAILED, budget);
    records->failed_count++;
    records->has_view_failure |=
        strncmp(failure->reason, PH_VIEW_FAILURE_PREFIX, strlen(PH_VIEW_FAILURE_PREFIX)) == 0;

    size_t place = records->reason_count;
    while (place && records->reasons[place - 1].number > number)
        place--;
    if (place == MOST_REASONS)
        return;
    if (records->reason_count == MOST_REASONS)
        failure_release(records->reasons[--records->reason_count].failure, budget);
    struct failed_record *reasons =
        ph_resize(records->reasons, records->reason_count + 1, sizeof *reasons);
    memmove(reasons + place + 1, reasons + place,
            (records->reason_count++ - place) * sizeof *reasons);
    reasons[place] = (struct failed_record){number, failure_keep(failure)};
    records->reasons = reasons;
}

static void list_failed(const struct records *records, ph_buf *list)
{
    for (uint32_t first = 0, last; first < records->states.size; first = last + 1) {
        last = first;
        if (records_state(records, first) != RECORD_FAILED)
            continue;
        if (list->size > LONGEST_LIST) {
            ph_buf_add_str(list, PH_STR(",..."));
            return;
        }
        while (records_state(records, last + 1) == RECORD_FAILED)
            last++;
        ph_buf_printf(list, "%s%u", list->size ? "," : "", first);
        if (last > first)
            ph_buf_printf(list, "-%u", last);
    }
}

/* A view failure is marked at the front, where a replay looks for it. */
static struct failure *failure_of_many(const struct records *records, uint32_t count,
                                       ph_budget *budget)
{
    const struct failed_record *first = &records->reasons[0];
    struct failure model = *first->failure;
    char *reason = ph_format("%s%zu of %u records failed; record %u: %s",
                             records->has_view_failure ? PH_VIEW_FAILURE_PREFIX : "",
                             records->failed_count, count, first->number, model.reason);
    model.reason = reason;
    struct failure *failure = failure_new(&model, budget);
    free(reason);
    return failure;
}

void records_conclude(struct records *records, uint32_t count, ph_budget *budget)
{
    records->overall = count > 1 ? failure_of_many(records, count, budget)
                                 : failure_keep(records->reasons[0].failure);
    if (records->failed_count >= count)
        return;
    ph_buf list = {0};
    list_failed(records, &list);
    records->failed_list = ph_buf_text(&list);
    budget->used += list.size;
}

static bool read_number(const char **at, unsigned long *number)
{
    if (!isdigit((unsigned char)**at))
        return false;
    *number = strtoul(*at, (char **)at, 10);
    return true;
}

bool records_select(struct records *records, const char *list, uint32_t count, ph_budget *budget)
{
    unsigned long next = 0;
    for (const char *at = list;; at++) {
        unsigned long first;
        if (!read_number(&at, &first) || first < next)
            return false;
        unsigned long last = first;
        if (*at == '-' && (at++, !read_number(&at, &last)))
            return false;
        if (last < first || last >= count)
            return false;
        for (next = first; next <= last; next++)
            records_set_state(records, (uint32_t)next, RECORD_NEW, budget);
        if (*at != ',')
            return *at == '\0';
    }
}
