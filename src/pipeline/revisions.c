#include "revisions.h"

#include <stdlib.h>

#define PATIENCE (120 * PH_SECOND)
#define LONGEST_MISSING_WAIT (15 * PH_SECOND)
/* Where more revisions alternate than stay compiled, messages gather this long to share one. */
#define GATHERING_TIME (PH_SECOND / 2)

/* Pub/Sub has a low quota for fetches. */
enum {
    MOST_FETCHES = 4,   /* at a time */
    MOST_MISSING = 512, /* that are asked for again; a schema has at most 20 revisions */
    MOST_WANTED = MOST_MISSING + 64,
};

struct revision {
    struct revision *next;
    struct revisions *owner;
    ph_schema_tag tag; /* borrowed from one of the messages */
    struct queue messages;
    enum {
        REVISION_GATHERING, /* the store has it, but not compiled */
        REVISION_WANTED,
        REVISION_REQUESTED,
        REVISION_FAILED, /* the next step acts on the `result` */
        REVISION_ADDED,
    } state;
    ph_revision_result result;
    ph_ms wanted_since;
    ph_ms due_at;
    ph_ms give_up_at;  /* once it has been missed */
    unsigned failures; /* in a row */
    unsigned misses;
    ph_error *error;
};

struct revisions {
    const struct clock *clock;
    uint64_t *random;
    ph_schema_port port;
    ph_schema_store *store;
    unsigned max_retries;
    ph_ms patience; /* how long a revision that is not found is asked for again */

    struct revision *wanted;
    size_t wanted_count;
    size_t missing_count;  /* of those, the ones that have not been found */
    struct queue overflow; /* messages whose revisions have no place among those yet */
};

/* A message that its source keeps when it fails need not wait for a revision to turn up. */
struct revisions *revisions_new(struct context *context, ph_schema_store *store)
{
    const ph_pipeline_settings *settings = &context->settings;
    struct revisions *revisions = PH_NEW(struct revisions);
    *revisions = (struct revisions){
        .clock = &context->clock,
        .random = &context->random,
        .port = settings->schemas,
        .store = store,
        .max_retries = settings->writes.max_retries,
        .patience =
            context_is_replay(context) || ph_source_is_load(&settings->source) ? 0 : PATIENCE,
    };
    return revisions;
}

static void remove_revision(struct revisions *revisions, struct revision **link)
{
    struct revision *revision = *link;
    *link = revision->next;
    revisions->wanted_count--;
    revisions->missing_count -= revision->misses > 0;
    queue_done(&revision->messages);
    free(revision->error);
    free(revision);
}

void revisions_free(struct revisions *revisions)
{
    if (!revisions)
        return;
    while (revisions->wanted)
        remove_revision(revisions, &revisions->wanted);
    queue_done(&revisions->overflow);
    free(revisions);
}

static struct revision *add_revision(struct revisions *revisions, const ph_schema_tag *tag)
{
    ph_ms now = revisions->clock->now;
    bool is_kept = ph_schema_store_has(revisions->store, tag);
    struct revision *revision = PH_NEW(struct revision);
    *revision = (struct revision){
        .owner = revisions,
        .tag = *tag,
        .state = is_kept ? REVISION_GATHERING : REVISION_WANTED,
        .wanted_since = now,
        .due_at = is_kept ? now + GATHERING_TIME : now,
    };
    revisions->wanted_count++;
    return revision;
}

void revisions_await(struct revisions *revisions, struct message *message)
{
    ph_schema_tag tag = ph_schema_tag_of(&message->content);
    struct revision **link = &revisions->wanted;
    while (*link && !(ph_str_equal((*link)->tag.revision, tag.revision) &&
                      ph_str_equal((*link)->tag.name, tag.name)))
        link = &(*link)->next;
    if (!*link && revisions->wanted_count < MOST_WANTED)
        *link = add_revision(revisions, &tag);
    queue_push(*link ? &(*link)->messages : &revisions->overflow, message);
}

/* ---- Answers ---- */

static void on_answer(void *context, const ph_revision_answer *answer)
{
    struct revision *revision = context;
    if (answer->kind == PH_REVISION_FOUND) {
        ph_schema_store_add(revision->owner->store, &revision->tag, answer->format,
                            answer->definition, answer->root_message);
        revision->state = REVISION_ADDED;
        return;
    }
    free(revision->error);
    revision->error = PH_NEW(ph_error);
    ph_fail(revision->error, "%s", answer->error);
    revision->result = answer->kind;
    revision->state = REVISION_FAILED;
}

static void give_up(struct revisions *revisions, struct revision *revision)
{
    ph_schema_store_add_missing(revisions->store, &revision->tag, revision->error->text);
    revision->state = REVISION_ADDED;
}

static void plan_retry(struct revisions *revisions, struct revision *revision, ph_ms wait)
{
    revision->state = REVISION_WANTED;
    revision->due_at = revisions->clock->now + wait;
    ph_warn_counted(
        "cannot fetch a schema; its messages wait", PH_BYTES("schema", revision->tag.name),
        PH_BYTES("revision", revision->tag.revision), PH_TEXT("error", revision->error->text));
}

static void note_failure(struct revisions *revisions, struct revision *revision)
{
    revision->failures++;
    plan_retry(
        revisions, revision,
        ph_backoff(FIRST_RETRY_WAIT, LONGEST_RETRY_WAIT, revision->failures, revisions->random));
}

/* Moves the messages that can do without the revision to `ready`. For the others it is an outage.
 */
static void note_denial(struct revisions *revisions, struct revision *revision, struct queue *ready)
{
    ph_schema_store_add_denied(revisions->store, &revision->tag);
    struct queue *messages = &revision->messages;
    for (size_t left = messages->count; left > 0; left--) {
        struct message *message = queue_pop(messages);
        ph_schema_tag tag = ph_schema_tag_of(&message->content);
        bool goes_on = ph_schema_store_can_do_without(revisions->store, &tag);
        queue_push(goes_on ? ready : messages, message);
        if (!goes_on)
            revision->tag = tag;
    }
    if (messages->count)
        note_failure(revisions, revision);
    else
        revision->state = REVISION_ADDED;
}

/* The last try is made when the time is up. */
static void note_miss(struct revisions *revisions, struct revision *revision)
{
    ph_ms now = revisions->clock->now;
    revision->failures = 0;
    if (revision->misses++ == 0) {
        bool has_place = revisions->missing_count++ < MOST_MISSING;
        revision->give_up_at = has_place ? now + revisions->patience : now;
    }
    if (revision->give_up_at <= now) {
        give_up(revisions, revision);
        return;
    }
    ph_ms wait =
        ph_backoff(FIRST_RETRY_WAIT, LONGEST_MISSING_WAIT, revision->misses, revisions->random);
    plan_retry(revisions, revision, earlier(wait, revision->give_up_at - now));
}

/* ---- A step ---- */

static size_t count_fetches(const struct revisions *revisions)
{
    size_t count = 0;
    for (const struct revision *each = revisions->wanted; each; each = each->next)
        count += each->state == REVISION_REQUESTED;
    return count;
}

static void advance(struct revisions *revisions, struct revision *revision, size_t *fetches,
                    struct queue *ready)
{
    bool is_due = revision->due_at <= revisions->clock->now;
    if (revision->state == REVISION_GATHERING && is_due) {
        ph_schema_store_recall(revisions->store, &revision->tag);
        revision->state = REVISION_ADDED;
    } else if (revision->state == REVISION_WANTED && is_due && *fetches < MOST_FETCHES) {
        revision->state = REVISION_REQUESTED;
        revisions->port.fetch(revisions->port.context, revision->tag.name, revision->tag.revision,
                              on_answer, revision);
        *fetches += revision->state == REVISION_REQUESTED;
    }
    if (revision->state != REVISION_FAILED)
        return;
    if (revision->result == PH_REVISION_NOT_FOUND)
        note_miss(revisions, revision);
    else if (revision->result == PH_REVISION_MISNAMED)
        give_up(revisions, revision);
    else if (revision->result == PH_REVISION_DENIED)
        note_denial(revisions, revision, ready);
    else
        note_failure(revisions, revision);
}

ph_ms revisions_step(struct revisions *revisions, struct queue *ready)
{
    ph_ms wake_at = ph_schema_store_expire(revisions->store, revisions->clock->now);
    while (revisions->overflow.count && revisions->wanted_count < MOST_WANTED)
        revisions_await(revisions, queue_pop(&revisions->overflow));

    size_t fetches = count_fetches(revisions);
    for (struct revision **link = &revisions->wanted; *link;) {
        struct revision *revision = *link;
        advance(revisions, revision, &fetches, ready);
        if (revision->state == REVISION_ADDED) {
            queue_move_all(ready, &revision->messages);
            remove_revision(revisions, link);
            continue;
        }
        if (revision->state == REVISION_GATHERING ||
            (revision->state == REVISION_WANTED && fetches < MOST_FETCHES))
            wake_at = earlier(wake_at, revision->due_at);
        link = &revision->next;
    }
    return ready->count ? revisions->clock->now : wake_at;
}

void revisions_refresh(struct revisions *revisions)
{
    ph_schema_store_expire(revisions->store, PH_NEVER);
    for (struct revision *each = revisions->wanted; each; each = each->next)
        each->due_at = revisions->clock->now;
}

bool revisions_are_awaited(const struct revisions *revisions)
{
    return revisions->wanted_count > 0;
}

bool revisions_are_missing(const struct revisions *revisions)
{
    return revisions->missing_count > 0;
}

bool revisions_are_idle(const struct revisions *revisions)
{
    return revisions->wanted_count == revisions->missing_count && !revisions->overflow.count;
}

void revisions_find_stall(const struct revisions *revisions, struct stall *stall)
{
    for (const struct revision *each = revisions->wanted; each; each = each->next)
        if (each->failures > revisions->max_retries)
            stall_set(stall, each->wanted_since, each->error, "cannot fetch a schema");
}
