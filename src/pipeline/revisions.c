#include "revisions.h"

#include <stdlib.h>

#define FIRST_RETRY_WAIT PH_SECOND
#define LONGEST_RETRY_WAIT (30 * PH_SECOND)

enum {
    MOST_FETCHES = 4 /* at a time; Pub/Sub has a low quota for them */
};

struct revision {
    struct revision *next;
    struct revisions *owner;
    ph_schema_tag tag; /* borrowed from the first message */
    struct queue messages;
    enum {
        REVISION_WANTED,
        REVISION_REQUESTED,
        REVISION_FAILED,
        REVISION_ADDED,
    } state;
    ph_ms wanted_since;
    ph_ms fetch_at;
    unsigned failures;
    char *error;
};

static void revision_free(struct revision *revision)
{
    queue_done(&revision->messages);
    free(revision->error);
    free(revision);
}

void revisions_done(struct revisions *revisions)
{
    for (struct revision *next; revisions->wanted; revisions->wanted = next) {
        next = revisions->wanted->next;
        revision_free(revisions->wanted);
    }
}

void revisions_await(struct revisions *revisions, struct message *message)
{
    ph_schema_tag tag = ph_schema_tag_of(&message->content);
    struct revision **link = &revisions->wanted;
    while (*link && !(ph_str_equal((*link)->tag.revision, tag.revision) &&
                      ph_str_equal((*link)->tag.name, tag.name)))
        link = &(*link)->next;
    if (!*link) {
        *link = PH_NEW(struct revision);
        **link = (struct revision){
            .owner = revisions, .tag = tag, .wanted_since = revisions->clock->now};
    }
    queue_push(&(*link)->messages, message);
}

static void on_answer(void *context, const ph_revision_answer *answer)
{
    struct revision *revision = context;
    ph_decoder *decoder = revision->owner->decoder;
    revision->state = REVISION_ADDED;
    if (answer->kind == PH_REVISION_FOUND) {
        ph_decoder_add_schema(decoder, &revision->tag, answer->definition, answer->root_message);
    } else if (answer->kind == PH_REVISION_DELETED) {
        ph_decoder_add_missing_schema(decoder, &revision->tag, answer->error);
    } else {
        revision->state = REVISION_FAILED;
        free(revision->error);
        revision->error = ph_strdup(answer->error);
    }
}

static void plan_retry(struct revisions *revisions, struct revision *revision)
{
    revision->state = REVISION_WANTED;
    revision->fetch_at =
        revisions->clock->now +
        ph_backoff(FIRST_RETRY_WAIT, LONGEST_RETRY_WAIT, ++revision->failures, revisions->random);
    ph_warn_counted(
        "cannot fetch a schema; its messages wait", PH_BYTES("schema", revision->tag.name),
        PH_BYTES("revision", revision->tag.revision), PH_TEXT("error", revision->error));
}

static size_t count_fetches(const struct revisions *revisions)
{
    size_t count = 0;
    for (const struct revision *each = revisions->wanted; each; each = each->next)
        count += each->state == REVISION_REQUESTED;
    return count;
}

ph_ms revisions_step(struct revisions *revisions, struct queue *ready)
{
    ph_ms wake_at = PH_NEVER;
    size_t fetches = count_fetches(revisions);
    for (struct revision **link = &revisions->wanted, *revision; (revision = *link);) {
        bool may_fetch = revision->state == REVISION_WANTED && fetches < MOST_FETCHES;
        if (may_fetch && revision->fetch_at <= revisions->clock->now) {
            revision->state = REVISION_REQUESTED;
            revisions->port.fetch(revisions->port.context, revision->tag.name,
                                  revision->tag.revision, on_answer, revision);
            fetches += revision->state == REVISION_REQUESTED;
        }
        if (revision->state == REVISION_FAILED)
            plan_retry(revisions, revision);
        if (revision->state == REVISION_WANTED && fetches < MOST_FETCHES)
            wake_at = earlier(wake_at, revision->fetch_at);
        if (revision->state != REVISION_ADDED) {
            link = &revision->next;
            continue;
        }
        queue_move(ready, &revision->messages, revision->messages.count);
        *link = revision->next;
        revision_free(revision);
    }
    return wake_at;
}

void revisions_find_stall(const struct revisions *revisions, struct stall *stall)
{
    for (const struct revision *each = revisions->wanted; each; each = each->next)
        if (each->failures > revisions->max_retries)
            stall_set(stall, each->wanted_since, "cannot fetch a schema: %s", each->error);
}
