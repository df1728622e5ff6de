#include "records.h"

#include "pubhouse/pipeline/dead_letter.h"
#include "pubhouse/ports/storage.h"

#include <ctype.h>
#include <stdlib.h>

#define LONGEST_RANGES (4 * PH_MIB)
#define RANGES_BEFORE_BITS (4 * PH_KIB) /* for a person to read, and for the topic's attribute */
#define HIGHEST_BIT 8U                  /* of a digit */
#define MOST_CAUSES 64

static const char hex_digits[] = "0123456789abcdef";

struct records *records_new(ph_budget *budget)
{
    ph_budget_charge(budget, sizeof(struct records));
    return PH_NEW(struct records);
}

void records_free(struct records *records, ph_budget *budget)
{
    if (!records)
        return;
    for (size_t i = 0; i < records->reason_count; i++)
        failure_release(records->reasons[i].failure, budget);
    for (size_t i = 0; i < records->cause_count; i++)
        failure_release(records->causes[i].failure, budget);
    if (records->overall)
        failure_release(records->overall, budget);
    ph_budget_refund(budget, records->failed_list ? strlen(records->failed_list) : 0);
    ph_budget_refund(budget, sizeof *records + records->states.size);
    free(records->failed_list);
    ph_buf_done(&records->states);
    free(records->reasons);
    free(records->causes);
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
        ph_budget_charge(budget, extra);
    }
    states->data[number] = (char)state;
}

static void note_cause(struct records *records, uint32_t number, struct failure *failure)
{
    if (records->cause_count == MOST_CAUSES)
        return;
    for (size_t i = 0; i < records->cause_count; i++)
        if (failure_has_cause_of(failure, records->causes[i].failure))
            return;
    records->causes = ph_resize(records->causes, records->cause_count + 1, sizeof *records->causes);
    records->causes[records->cause_count++] = (struct failed_record){number, failure_keep(failure)};
}

void records_fail(struct records *records, uint32_t number, struct failure *failure,
                  ph_budget *budget)
{
    records_set_state(records, number, RECORD_FAILED, budget);
    records->failed_count++;
    records->has_view_failure |=
        strncmp(failure->reason, PH_VIEW_FAILURE_PREFIX, strlen(PH_VIEW_FAILURE_PREFIX)) == 0;
    note_cause(records, number, failure);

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

/* ---- The dead letter ---- */

/* Lists the failed records before `end` until the list has passed `limit` bytes. Returns the first
 * that it has left out, or `end`. */
static uint32_t list_as_ranges(const struct records *records, uint32_t end, size_t limit,
                               ph_buf *list)
{
    for (uint32_t first = 0, last; first < end; first = last + 1) {
        last = first;
        if (records_state(records, first) != RECORD_FAILED)
            continue;
        if (list->size > limit)
            return first;
        while (last + 1 < end && records_state(records, last + 1) == RECORD_FAILED)
            last++;
        ph_buf_printf(list, "%s%u", list->size ? "," : "", first);
        if (last > first)
            ph_buf_printf(list, "-%u", last);
    }
    return end;
}

static void list_as_bits(const struct records *records, uint32_t first, uint32_t end, ph_buf *list)
{
    ph_buf_printf(list, ",%u:", first);
    for (uint32_t number = first; number < end;) {
        unsigned digit = 0;
        for (unsigned bit = HIGHEST_BIT; bit; bit /= 2, number++)
            if (number < end && records_state(records, number) == RECORD_FAILED)
                digit |= bit;
        ph_buf_add_byte(list, (uint8_t)hex_digits[digit]);
    }
}

static void list_failed(const struct records *records, ph_buf *list)
{
    uint32_t end = records->unknown_from ? records->unknown_from : (uint32_t)records->states.size;
    if (list_as_ranges(records, end, LONGEST_RANGES, list) < end) {
        ph_buf_done(list);
        list_as_bits(records, list_as_ranges(records, end, RANGES_BEFORE_BITS, list), end, list);
    }
    if (records->unknown_from)
        ph_buf_printf(list, "%s%u-" PH_UNKNOWN_RECORDS, list->size ? "," : "", end);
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
    if (records->failed_count >= count && !records->unknown_from)
        return;
    ph_buf list = {0};
    list_failed(records, &list);
    records->failed_list = ph_buf_text(&list);
    ph_budget_charge(budget, list.size);
}

/* ---- A replay ---- */

/* A list as it is being read. */
struct selection {
    struct records *records;
    uint32_t count;
    ph_budget *budget;
    const char *at;
    unsigned long next; /* the lowest number that may follow */
};

static bool take_text(struct selection *list, const char *text)
{
    bool is_there = strncmp(list->at, text, strlen(text)) == 0;
    list->at += is_there ? strlen(text) : 0;
    return is_there;
}

static bool take_number(struct selection *list, unsigned long *number)
{
    if (!isdigit((unsigned char)*list->at))
        return false;
    *number = strtoul(list->at, (char **)&list->at, 10);
    return true;
}

static bool select_range(struct selection *list, unsigned long first, unsigned long last)
{
    if (last < first || last >= list->count)
        return false;
    for (list->next = first; list->next <= last; list->next++)
        records_set_state(list->records, (uint32_t)list->next, RECORD_NEW, list->budget);
    return true;
}

static bool select_bits(struct selection *list, unsigned long number)
{
    for (const char *digit; *list->at && (digit = strchr(hex_digits, *list->at)); list->at++)
        for (unsigned bit = HIGHEST_BIT; bit; bit /= 2, number++)
            if ((digit - hex_digits) & bit && !select_range(list, number, number))
                return false;
    return true;
}

static bool select_unknown(struct selection *list, unsigned long first)
{
    if (*list->at || first == 0 || first >= list->count)
        return false;
    if (list->records->takes_unknown)
        return select_range(list, first, list->count - 1);
    struct failure model = {
        .stage = PH_FAILED_PARSE,
        .reason = "the dead letter's list of records was cut here, so this and any later record may"
                  " or may not be stored; a replay takes them only if deduplicateMessages can tell",
        .summary = "the dead letter's list of records was cut",
    };
    struct failure *failure = failure_new(&model, list->budget);
    list->records->unknown_from = (uint32_t)first;
    records_fail(list->records, (uint32_t)first, failure, list->budget);
    failure_release(failure, list->budget);
    return true;
}

static bool select_item(struct selection *list)
{
    unsigned long first;
    if (!take_number(list, &first) || first < list->next || first >= list->count)
        return false;
    if (take_text(list, ":"))
        return select_bits(list, first);
    if (take_text(list, "-" PH_UNKNOWN_RECORDS))
        return select_unknown(list, first);
    unsigned long last = first;
    if (take_text(list, "-") && !take_number(list, &last))
        return false;
    return select_range(list, first, last);
}

bool records_select(struct records *records, const char *text, uint32_t count, ph_budget *budget)
{
    struct selection list = {.records = records, .count = count, .budget = budget, .at = text};
    do {
        bool may_be_cut = (size_t)(list.at - text) > LONGEST_RANGES;
        if (may_be_cut && take_text(&list, PH_UNKNOWN_RECORDS))
            return select_unknown(&list, list.next);
        if (!select_item(&list))
            return false;
    } while (take_text(&list, ","));
    return *list.at == '\0';
}
