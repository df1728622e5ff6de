#include "records.h"

#include <stdio.h>
#include <stdlib.h>

#define LONGEST_RANGES (4 * PH_MIB)
#define RANGES_BEFORE_BITS (4 * PH_KIB) /* for a person to read, and for the topic's attribute */
#define HIGHEST_BIT 8U                  /* of a digit */
#define UNKNOWN_RECORDS "..."
#define MOST_CAUSES 64
/* What the allocator takes for the texts of a part, and for the small arrays and texts of failures.
 * No window limits the messages of a replay, and all of them may fail. */
#define OVERHEAD_OF_PART 320

/* ---- Failures ---- */

struct failure *failure_new(const struct failure *model, ph_budget *budget)
{
    struct failure copy = *model;
    const char **texts[] = {&copy.reason, &copy.summary, &copy.cause,
                            &copy.column, &copy.path,    &copy.table};
    copy.cause = copy.cause ? copy.cause : copy.summary;
    copy.references = 1;
    copy.charge = sizeof copy;
    for (size_t i = 0; i < PH_COUNT(texts); i++) {
        *texts[i] = *texts[i] ? *texts[i] : "";
        copy.charge += strlen(*texts[i]) + 1;
    }

    struct failure *failure = ph_alloc(copy.charge);
    char *tail = (char *)(failure + 1);
    for (size_t i = 0; i < PH_COUNT(texts); i++) {
        size_t size = strlen(*texts[i]) + 1;
        *texts[i] = memcpy(tail, *texts[i], size);
        tail += size;
    }
    *failure = copy;
    ph_budget_charge(budget, failure->charge);
    return failure;
}

bool failure_has_cause_of(const struct failure *failure, const struct failure *other)
{
    return strcmp(failure->cause, other->cause) == 0 && strcmp(failure->table, other->table) == 0;
}

static struct failure *failure_keep(struct failure *failure)
{
    failure->references++;
    return failure;
}

void failure_release(struct failure *failure, ph_budget *budget)
{
    if (--failure->references)
        return;
    ph_budget_refund(budget, failure->charge);
    free(failure);
}

/* ---- Records ---- */

struct records {
    ph_buf states; /* a byte for each record; any beyond its end are done */
    struct failures failures;

    ph_replay_part part; /* it owns the texts, which end in a NUL */
    /* If the part's list was cut, nobody knows which of the records from this one on are stored.
     * They are left, and this one counts as failed, unless the replay takes them. 0 if none are. */
    uint32_t unknown_from;
};

static const struct records no_records;

struct records *records_new(ph_budget *budget)
{
    ph_budget_charge(budget, sizeof(struct records));
    return PH_NEW(struct records);
}

static void failures_done(struct failures *failures, ph_budget *budget)
{
    for (size_t i = 0; i < failures->reason_count; i++)
        failure_release(failures->reasons[i].failure, budget);
    for (size_t i = 0; i < failures->cause_count; i++)
        failure_release(failures->causes[i].failure, budget);
    if (failures->overall)
        failure_release(failures->overall, budget);
    ph_budget_refund(budget, failures->list ? strlen(failures->list) : 0);
    free(failures->list);
    free(failures->reasons);
    free(failures->causes);
}

static size_t charge_of_part(const ph_replay_part *part)
{
    return part->origin.data ? part->records.size + part->origin.size + OVERHEAD_OF_PART : 0;
}

void records_free(struct records *records, ph_budget *budget)
{
    if (!records)
        return;
    failures_done(&records->failures, budget);
    ph_budget_refund(budget,
                     sizeof *records + records->states.size + charge_of_part(&records->part));
    ph_buf_done(&records->states);
    free((void *)records->part.records.data);
    free((void *)records->part.origin.data);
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

static void note_cause(struct failures *failures, uint32_t number, struct failure *failure)
{
    if (failures->cause_count == MOST_CAUSES)
        return;
    for (size_t i = 0; i < failures->cause_count; i++)
        if (failure_has_cause_of(failure, failures->causes[i].failure))
            return;
    struct failed_record cause = {.number = number, .failure = failure_keep(failure)};
    PH_APPEND(failures->causes, failures->cause_count, cause);
}

void records_fail(struct records *records, uint32_t number, struct failure *failure,
                  ph_budget *budget)
{
    struct failures *failures = &records->failures;
    records_set_state(records, number, RECORD_FAILED, budget);
    failures->count++;
    failures->has_view_failure |= failure->is_view_failure;
    note_cause(failures, number, failure);

    size_t place = failures->reason_count;
    while (place && failures->reasons[place - 1].number > number)
        place--;
    if (place == MOST_REASONS)
        return;
    if (failures->reason_count == MOST_REASONS)
        failure_release(failures->reasons[--failures->reason_count].failure, budget);
    struct failed_record *reasons =
        ph_resize(failures->reasons, failures->reason_count + 1, sizeof *reasons);
    memmove(reasons + place + 1, reasons + place,
            (failures->reason_count++ - place) * sizeof *reasons);
    reasons[place] = (struct failed_record){.number = number, .failure = failure_keep(failure)};
    failures->reasons = reasons;
}

const struct failures *records_failures(const struct records *records)
{
    return &(records ? records : &no_records)->failures;
}

/* ---- Writing a list ---- */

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
        ph_buf_separate(list, ",");
        ph_buf_printf(list, "%u", first);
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
        ph_buf_add_byte(list, (uint8_t)ph_hex_digit(digit));
    }
}

static void list_failed(const struct records *records, ph_buf *list)
{
    uint32_t end = records->unknown_from ? records->unknown_from : (uint32_t)records->states.size;
    if (list_as_ranges(records, end, LONGEST_RANGES, list) < end) {
        ph_buf_done(list);
        list_as_bits(records, list_as_ranges(records, end, RANGES_BEFORE_BITS, list), end, list);
    }
    if (records->unknown_from) {
        ph_buf_separate(list, ",");
        ph_buf_printf(list, "%u-" UNKNOWN_RECORDS, end);
    }
}

void records_conclude(struct records *records, uint32_t count, struct failure *overall,
                      ph_budget *budget)
{
    records->failures.overall = failure_keep(overall);
    if (records->failures.count >= count && !records->unknown_from)
        return;
    ph_buf list = {0};
    list_failed(records, &list);
    records->failures.list = ph_buf_text(&list);
    ph_budget_charge(budget, list.size);
}

/* ---- In a replay ---- */

void records_keep_part(struct records *records, const ph_replay_part *part, ph_budget *budget)
{
    records->part = *part;
    records->part.records.data = ph_str_copy(part->records);
    records->part.origin.data = ph_str_copy(part->origin);
    ph_budget_charge(budget, charge_of_part(&records->part));
}

const ph_replay_part *records_part(const struct records *records)
{
    return &(records ? records : &no_records)->part;
}

bool records_outdate_part(const struct records *records)
{
    const struct failures *failures = &records->failures;
    if (failures->has_view_failure && !records->part.must_resend)
        return true;
    return failures->list && !ph_str_equal(ph_str_of(failures->list), records->part.records);
}

/* ---- Reading its list ---- */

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
    if (!ph_starts_with(list->at, text))
        return false;
    list->at += strlen(text);
    return true;
}

static bool take_number(struct selection *list, unsigned long *number)
{
    if (!ph_is_digit(*list->at))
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
    for (size_t left = strspn(list->at, "0123456789abcdef"); left; left--, list->at++)
        for (unsigned bit = HIGHEST_BIT; bit; bit /= 2, number++)
            if (((unsigned)ph_hex_value(*list->at) & bit) && !select_range(list, number, number))
                return false;
    return true;
}

static bool select_unknown(struct selection *list, unsigned long first)
{
    if (*list->at || first == 0 || first >= list->count)
        return false;
    if (list->records->part.takes_unknown)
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
    if (take_text(list, "-" UNKNOWN_RECORDS))
        return select_unknown(list, first);
    unsigned long last = first;
    if (take_text(list, "-") && !take_number(list, &last))
        return false;
    return select_range(list, first, last);
}

static bool select_all(struct records *records, uint32_t count, ph_budget *budget)
{
    const char *text = records->part.records.data;
    struct selection list = {.records = records, .count = count, .budget = budget, .at = text};
    do {
        bool may_be_cut = (size_t)(list.at - text) > LONGEST_RANGES;
        if (may_be_cut && take_text(&list, UNKNOWN_RECORDS))
            return select_unknown(&list, list.next);
        if (!select_item(&list))
            return false;
    } while (take_text(&list, ","));
    return *list.at == '\0';
}

/* A dead letter's numbers mean nothing if the settings now split its message in another way. */
bool records_select(struct records *records, uint32_t count, ph_budget *budget, ph_refusal *refusal)
{
    if (count == records->part.record_count && select_all(records, count, budget))
        return true;
    *refusal = (ph_refusal){
        .stage = PH_FAILED_PARSE,
        .message = "the dead letter's list of records is cut short or damaged",
        .summary = "the dead letter's list of records does not fit its message",
    };
    if (count != records->part.record_count)
        snprintf(refusal->message, sizeof refusal->message,
                 "the dead letter is of a message with %u records, but the settings now make %u",
                 records->part.record_count, count);
    return false;
}
