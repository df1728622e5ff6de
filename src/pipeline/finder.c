#include "pubhouse/pipeline/finder.h"

#include "common/containers.h"
#include "common/waits.h"
#include "pubhouse/json/fields.h"
#include "pubhouse/sql/query.h"

#include <stddef.h>
#include <stdlib.h>

#define GAP_BETWEEN_LISTS (PH_SECOND / 2)
#define LONGEST_WAIT (15 * PH_SECOND) /* after a failure */
/* A refusal holds for records that come this soon after it, and is kept until those are done. */
#define REFUSAL_HOLDS (10 * PH_SECOND)
#define REFUSAL_IS_KEPT (60 * PH_SECOND)
#define MAX_SHOWN_ERROR 500

enum {
    MOST_OPENINGS = 4 /* under way */
};

/* The `marks` of a listed name. */
enum {
    IS_TABLE = 1,
    IS_OF_VIEW = 2,
};

/* A request that is repeated until it succeeds. */
struct attempt {
    enum {
        ATTEMPT_IS_DUE, /* at `next_at` */
        ATTEMPT_SENT,
        ATTEMPT_ANSWERED,
    } state;
    ph_ms sent_at;
    ph_ms next_at;
    ph_outcome outcome; /* without its advice, which is in its error */
    unsigned failures;  /* in a row */
    unsigned failovers; /* further failures, which do not count */
    ph_ms failing_since;
};

struct entry {
    ph_str name;
    enum {
        ENTRY_OPENING,
        ENTRY_OPEN,
        ENTRY_REFUSED,
    } state;
    void *table; /* what the owner has made of it, once it is open */
    ph_ms since; /* it is open, or refused */
    bool creates;
    struct attempt *opening; /* NULL once it is open */
    ph_open_table answer;
    struct queue waiters;
};

struct ph_finder {
    ph_finder_settings settings;
    ph_finder_events events;
    ph_ms now; /* of the latest step */

    struct index by_name;
    struct queue entries;
    size_t unsettled; /* of those, the ones that are not open */

    ph_json_field *listed; /* as a set; NULL until there is a list */
    ph_ms listed_at;       /* when that was asked for */
    size_t listed_count;   /* of the tables that the name can stand for */
    /* Of the entries, those that are or will be tables: in all, and those that the list lacks. */
    size_t used_count, unlisted_count;
    size_t refused_creations;

    struct attempt listing;
    ph_ms wanted_after;
    ph_json_field *answer;
    struct waiter *waiters; /* for a list, in the order of their coming */
    size_t waiter_count;
};

struct waiter {
    void *owner;
    ph_ms since;
};

/* ---- Attempts ---- */

static void begin_attempt(struct attempt *attempt, ph_ms now)
{
    attempt->state = ATTEMPT_SENT;
    attempt->sent_at = now;
}

static void note_answer(struct attempt *attempt, const ph_outcome *outcome)
{
    attempt->state = ATTEMPT_ANSWERED;
    attempt->outcome = *outcome;
    attempt->outcome.advice = NULL;
    if (outcome->advice)
        ph_fail(&attempt->outcome.error, "%.700s; %s", outcome->error.text, outcome->advice);
}

static void back_off(struct attempt *attempt, ph_ms now)
{
    attempt->state = ATTEMPT_IS_DUE;
    if (attempt->outcome.fails_over && attempt->failovers++ < MOST_FAILOVERS) {
        attempt->next_at = now + WAIT_FOR_FAILOVER;
        return;
    }
    if (attempt->failures++ == 0)
        attempt->failing_since = attempt->sent_at;
    attempt->next_at = now + ph_plain_backoff(GAP_BETWEEN_LISTS, LONGEST_WAIT, attempt->failures);
}

/* ---- Entries ---- */

static struct entry *entry_at(const ph_finder *self, size_t index)
{
    return self->entries.items[index];
}

static unsigned marks_of(const ph_finder *self, ph_str name)
{
    const ph_json_field *listed = self->listed ? ph_fields_find(self->listed, name) : NULL;
    return listed ? listed->marks : 0;
}

static bool is_missed(const ph_finder *self, const struct entry *entry)
{
    return entry->state == ENTRY_OPEN && self->listed && entry->since < self->listed_at &&
           !marks_of(self, entry->name);
}

/* After any change of the entries or of the list. */
static void count_entries(ph_finder *self)
{
    self->unsettled = self->used_count = self->unlisted_count = self->refused_creations = 0;
    for (size_t i = 0; i < self->entries.count; i++) {
        const struct entry *entry = entry_at(self, i);
        bool is_listed = marks_of(self, entry->name);
        self->unsettled += entry->state != ENTRY_OPEN;
        if (entry->state == ENTRY_REFUSED) {
            self->refused_creations += !is_listed;
        } else if (!is_missed(self, entry)) {
            self->used_count++;
            self->unlisted_count += !is_listed;
        }
    }
}

static void free_entry(struct entry *entry)
{
    queue_done(&entry->waiters);
    free(entry->opening);
    free((void *)entry->name.data);
    free(entry);
}

static void remove_entry(ph_finder *self, struct entry *entry)
{
    size_t index = 0;
    while (entry_at(self, index) != entry)
        index++;
    queue_remove(&self->entries, index);
    index_remove(&self->by_name, entry);
    free_entry(entry);
    count_entries(self);
}

static void add_entry(ph_finder *self, ph_str name)
{
    struct entry *entry = PH_NEW(struct entry);
    entry->name = (ph_str){ph_str_copy(name), name.size};
    entry->creates = !marks_of(self, name);
    entry->opening = PH_NEW(struct attempt);
    index_put(&self->by_name, entry->name, entry);
    queue_push(&self->entries, entry);
    count_entries(self);
}

/* ---- Finding ---- */

/* The name is a value of the message, so it stays out of the summary. `error` may be NULL. */
static ph_name_result refuse(ph_str name, const char *reason, const ph_error *error,
                             ph_refusal *refusal)
{
    ph_buf detail = {0};
    ph_buf_add_json_string(&detail, name);
    if (error)
        ph_buf_printf(&detail, ": %.*s",
                      (int)ph_str_cut(ph_str_of(error->text), MAX_SHOWN_ERROR).size, error->text);
    ph_refuse_payload(refusal, reason, ph_buf_text(&detail));
    refusal->stage = PH_FAILED_ROUTE;
    ph_buf_done(&detail);
    return PH_NAME_REFUSED;
}

/* Why a name that has no entry gets none, by a fresh list; or NULL. */
static const char *fault_of(const ph_finder *self, ph_str name)
{
    const ph_finder_settings *settings = &self->settings;
    unsigned marks = marks_of(self, name);
    if (settings->name->placeholder_count == 0)
        return NULL;
    const char *reserved = ph_why_table_is_reserved(
        name.data, ph_texts_equal(name.data, settings->dead_letter_table), marks & IS_OF_VIEW);
    if (reserved)
        return reserved;
    if (!marks && !settings->creates)
        return "the record names a table that does not exist, and createTable is off";
    size_t count = marks ? self->used_count : self->listed_count + self->unlisted_count;
    if (count >= settings->max_tables)
        return "the record names one table more than maxTables allows";
    if (!marks && !ph_table_name_fits_file(settings->database, name.data))
        return "the record names a table whose files' names would be too long for ClickHouse";
    if (!marks && settings->may_replicate && strpbrk(name.data, "/{}"))
        return "the record names a new table with / or a brace, which could lead to another table's"
               " path in Keeper";
    if (!marks && self->refused_creations >= settings->max_tables)
        return "the record names a new table, and too many of those have just been refused";
    return NULL;
}

ph_name_result ph_finder_find(ph_finder *self, ph_str name, ph_ms since, void **table,
                              ph_refusal *refusal)
{
    struct entry *entry = index_get(&self->by_name, name);
    if (PH_LIKELY(entry && entry->state == ENTRY_OPEN)) {
        *table = entry->table;
        return PH_NAME_FOUND;
    }
    if (entry && entry->state == ENTRY_OPENING)
        return PH_NAME_AWAITED;
    if (entry && since < entry->since + REFUSAL_HOLDS)
        return refuse(name, "the record names a table that cannot be used",
                      &entry->opening->outcome.error, refusal);
    if (entry)
        remove_entry(self, entry);
    if (!self->listed || self->listed_at <= since) {
        self->wanted_after = PH_MAX(self->wanted_after, since);
        return PH_NAME_AWAITED;
    }
    const char *fault = fault_of(self, name);
    if (fault)
        return refuse(name, fault, NULL, refusal);
    add_entry(self, name);
    return PH_NAME_AWAITED;
}

bool ph_finder_await(ph_finder *self, ph_str name, ph_ms since, void *waiter)
{
    struct entry *entry = index_get(&self->by_name, name);
    if (entry) {
        struct queue *waiters = &entry->waiters;
        if (waiters->count && waiters->items[waiters->count - 1] == waiter)
            return false;
        queue_push(waiters, waiter);
        return true;
    }
    if (self->waiter_count && self->waiters[self->waiter_count - 1].owner == waiter)
        return false;
    PH_APPEND(self->waiters, self->waiter_count, (struct waiter){.owner = waiter, .since = since});
    return true;
}

/* ---- The list ---- */

static bool wants_list(const ph_finder *self)
{
    return self->wanted_after != INT64_MIN &&
           (!self->listed || self->listed_at <= self->wanted_after);
}

static void add_names(ph_json_field *set, const ph_buf *names, unsigned marks)
{
    for (const char *each = NULL; (each = ph_names_next(names, each));)
        ph_fields_add(set, ph_str_of(each))->marks |= marks;
}

static void on_listed(void *context, const ph_table_list *list, const ph_outcome *outcome)
{
    ph_finder *self = context;
    note_answer(&self->listing, outcome);
    if (!list)
        return;
    self->answer = ph_fields_new();
    add_names(self->answer, &list->tables, IS_TABLE);
    add_names(self->answer, &list->of_views, IS_OF_VIEW);
}

static void take_list(ph_finder *self)
{
    ph_fields_free(self->listed);
    self->listed = self->answer;
    self->answer = NULL;
    self->listed_at = self->listing.sent_at;
    self->listing = (struct attempt){.next_at = self->listed_at + GAP_BETWEEN_LISTS};
    self->listed_count = 0;
    for (size_t i = 0; i < self->listed->child_count; i++) {
        const ph_json_field *each = self->listed->children[i];
        self->listed_count += each->marks == IS_TABLE &&
                              !ph_texts_equal(each->name.data, self->settings.dead_letter_table);
    }
    count_entries(self);

    size_t left = 0;
    for (size_t i = 0; i < self->waiter_count; i++) {
        if (self->waiters[i].since < self->listed_at)
            self->events.resume(self->events.context, self->waiters[i].owner);
        else
            self->waiters[left++] = self->waiters[i];
    }
    self->waiter_count = left;
}

static ph_ms step_listing(ph_finder *self)
{
    struct attempt *listing = &self->listing;
    if (listing->state == ATTEMPT_IS_DUE) {
        ph_ms due_at = PH_MAX(listing->next_at, self->wanted_after + 1);
        if (!wants_list(self) || due_at > self->now)
            return wants_list(self) ? due_at : PH_NEVER;
        begin_attempt(listing, self->now);
        self->settings.port.list(self->settings.port.context, on_listed, self);
    }
    if (listing->state != ATTEMPT_ANSWERED)
        return PH_NEVER;
    if (self->answer) {
        take_list(self);
    } else {
        ph_warn_counted("cannot list the tables", PH_TEXT("database", self->settings.database),
                        PH_TEXT("error", listing->outcome.error.text));
        back_off(listing, self->now);
    }
    return self->now;
}

/* ---- Opening ---- */

static void on_opened(void *context, const ph_open_table *table, const ph_outcome *outcome)
{
    struct entry *entry = context;
    note_answer(entry->opening, outcome);
    if (table)
        entry->answer = *table;
}

static void resume_waiters(ph_finder *self, struct entry *entry)
{
    for (size_t i = 0; i < entry->waiters.count; i++)
        self->events.resume(self->events.context, entry->waiters.items[i]);
    queue_done(&entry->waiters);
}

static void settle(ph_finder *self, struct entry *entry)
{
    ph_outcome *outcome = &entry->opening->outcome;
    if (outcome->kind == PH_DONE) {
        entry->table = self->events.opened(self->events.context, &entry->answer, &outcome->error);
        if (!entry->table)
            self->settings.port.close(self->settings.port.context, &entry->answer.port);
    }
    entry->state = entry->table ? ENTRY_OPEN : ENTRY_REFUSED;
    entry->since = self->now;
    if (entry->table) {
        free(entry->opening);
        entry->opening = NULL;
    } else {
        ph_warn_counted("a table that records name cannot be used", PH_BYTES("table", entry->name),
                        PH_TEXT("error", outcome->error.text));
    }
    count_entries(self);
    resume_waiters(self, entry);
}

/* One that has gone since it was listed is judged anew, by the next list. */
static void take_opening(ph_finder *self, struct entry *entry)
{
    const ph_outcome *outcome = &entry->opening->outcome;
    if (outcome->kind == PH_DONE || (outcome->blames_table && !outcome->fails_over)) {
        settle(self, entry);
    } else if (outcome->is_missing && !entry->creates) {
        self->listed_at = INT64_MIN;
        resume_waiters(self, entry);
        remove_entry(self, entry);
    } else {
        ph_warn_counted("cannot open a table; trying again", PH_BYTES("table", entry->name),
                        PH_TEXT("error", outcome->error.text));
        back_off(entry->opening, self->now);
    }
}

static size_t count_openings(const ph_finder *self)
{
    size_t count = 0;
    for (size_t i = 0; i < self->entries.count; i++)
        count += entry_at(self, i)->state == ENTRY_OPENING &&
                 entry_at(self, i)->opening->state != ATTEMPT_IS_DUE;
    return count;
}

static ph_ms step_entry(ph_finder *self, struct entry *entry, size_t *openings)
{
    if (entry->state == ENTRY_REFUSED) {
        if (entry->since + REFUSAL_IS_KEPT <= self->now)
            remove_entry(self, entry);
        return PH_NEVER;
    }
    struct attempt *opening = entry->opening;
    if (opening->state == ATTEMPT_IS_DUE) {
        if (opening->next_at > self->now || *openings == MOST_OPENINGS)
            return *openings == MOST_OPENINGS ? PH_NEVER : opening->next_at;
        ++*openings;
        begin_attempt(opening, self->now);
        self->settings.port.open(self->settings.port.context, entry->name.data, entry->creates,
                                 on_opened, entry);
    }
    if (opening->state != ATTEMPT_ANSWERED)
        return PH_NEVER;
    take_opening(self, entry);
    return self->now;
}

ph_ms ph_finder_step(ph_finder *self, ph_ms now)
{
    self->now = now;
    ph_ms wake_at = step_listing(self);
    size_t openings = self->unsettled ? count_openings(self) : 0;
    for (size_t i = 0; self->unsettled && i < self->entries.count; i++) {
        size_t count = self->entries.count;
        if (entry_at(self, i)->state == ENTRY_OPEN)
            continue;
        ph_ms due_at = step_entry(self, entry_at(self, i), &openings);
        wake_at = PH_MIN(wake_at, due_at);
        if (self->entries.count < count)
            return now;
    }
    return wake_at;
}

/* ---- The whole ---- */

ph_finder *ph_finder_new(const ph_finder_settings *settings, const ph_finder_events *events,
                         uint64_t seed)
{
    ph_finder *self = PH_NEW(ph_finder);
    *self = (ph_finder){
        .settings = *settings,
        .events = *events,
        .by_name = {.key_offset = offsetof(struct entry, name), .seed = seed},
        .wanted_after = INT64_MIN,
    };
    return self;
}

void ph_finder_free(ph_finder *self)
{
    if (!self)
        return;
    for (size_t i = 0; i < self->entries.count; i++)
        free_entry(entry_at(self, i));
    queue_done(&self->entries);
    index_done(&self->by_name);
    ph_fields_free(self->listed);
    ph_fields_free(self->answer);
    free(self->waiters);
    free(self);
}

bool ph_finder_is_busy(const ph_finder *self)
{
    for (size_t i = 0; self->unsettled && i < self->entries.count; i++)
        if (entry_at(self, i)->state == ENTRY_OPENING)
            return true;
    return wants_list(self);
}

static void compare_failure(ph_finder_failure *worst, const struct attempt *attempt)
{
    if (attempt->failures > worst->count && attempt->outcome.kind != PH_DONE)
        *worst = (ph_finder_failure){.count = attempt->failures,
                                     .since = attempt->failing_since,
                                     .outcome = &attempt->outcome};
}

ph_finder_failure ph_finder_worst_failure(const ph_finder *self)
{
    ph_finder_failure worst = {0};
    compare_failure(&worst, &self->listing);
    for (size_t i = 0; self->unsettled && i < self->entries.count; i++)
        if (entry_at(self, i)->state == ENTRY_OPENING)
            compare_failure(&worst, entry_at(self, i)->opening);
    return worst;
}

void ph_finder_close(ph_finder *self, const char *name, const ph_table_port *table)
{
    struct entry *entry = index_get(&self->by_name, ph_str_of(name));
    if (entry)
        remove_entry(self, entry);
    self->listed_at = INT64_MIN;
    self->settings.port.close(self->settings.port.context, table);
}

void ph_finder_forget_refusals(ph_finder *self)
{
    for (size_t i = self->entries.count; i-- > 0;)
        if (entry_at(self, i)->state == ENTRY_REFUSED)
            remove_entry(self, entry_at(self, i));
}
