#include "failover.h"

#include "inspection.h"
#include "standbys.h"
#include "watchdog.h"

#include <stdlib.h>

#define PATIENCE_WITH_STANDBY PH_SECOND /* where another is known to be fit */
#define LEAST_PAUSE PH_SECOND           /* between two inspections of a server */
#define USUAL_PAUSE (5 * PH_SECOND)     /* for one that the tables may be waiting for */
#define WELL_BEFORE_RETURN (60 * PH_SECOND)

enum {
    PAUSE_PER_DURATION = 20 /* so that an inspection of many tables takes little of the time */
};

struct member {
    struct failover *failover;
    struct server *server;
    struct watchdog watchdog;

    /* By its latest inspection, or by the trouble for which it was left. */
    enum health health;
    ph_outcome problem; /* unless it is well */
    ph_ms well_since;
    struct identity identity;    /* the latest that could be read */
    struct server_values values; /* that went into it */
    bool has_matched;            /* it has once led to just the same data as the one in use */

    struct inspection *inspection; /* under way */
    ph_ms began_at, ended_at;
    bool is_wanted; /* an inspection, as soon as may be */
};

struct failover {
    ph_loop *loop;
    struct server_set *set;
    ph_table *const *tables;
    ph_server_needs needs;
    ph_timer *timer;
    struct member *members, *end; /* one for each server of the set */
    struct member *current;
    ph_ms entered_at;
    uint64_t moves;

    enum {
        FAILOVER_NEW,
        FAILOVER_CHOOSING,
        FAILOVER_STAYING,
        FAILOVER_LEAVING, /* until a server takes over, or none of them can */
    } state;
    ph_outcome_fn *chosen;
    void *context;
    struct {
        enum health health;
        ph_outcome problem;
        ph_ms since;
    } trouble; /* of `current`, while it is leaving */
};

static ph_field url_field(const char *name, const struct member *member)
{
    return PH_TEXT(name, member->server->url);
}

/* ---- Inspections ---- */

static struct party party_of(const struct member *member)
{
    return (struct party){.identity = &member->identity,
                          .url = member->server->url,
                          .is_balanced = member->server->backends.count > 1};
}

/* Makes `member` unfit if rows would miss something on `other` that they reach on `model`. */
static void compare(struct member *member, const struct member *model, const struct member *other)
{
    ph_outcome problem = {.kind = PH_TRY_LATER};
    problem.advice = identity_find_difference(party_of(model), party_of(other), &problem.error);
    if (problem.advice) {
        member->health = HEALTH_UNFIT;
        member->problem = problem;
    }
}

/* The server in use may have died before a change to both was noticed. So one that has matched may
 * have more views and columns. Only a person can tell whether another difference is such a change.
 */
static void compare_with(struct member *member, const struct member *in_use)
{
    if (member->health <= HEALTH_DOWN)
        return;
    compare(member, in_use, member);
    if (member->health == HEALTH_UNFIT && member->has_matched)
        member->problem.advice = "define it alike on both. If the server in use is down and had the"
                                 " change too, take it out of clickHouseUrl and reload";
    if (member->health != HEALTH_UNFIT && !member->has_matched)
        compare(member, member, in_use);
    member->has_matched |= member->health != HEALTH_UNFIT;
}

static void take_result(struct member *member, struct inspection_result *result)
{
    if (result->reading.kind != PH_DONE) {
        member->health = HEALTH_DOWN;
        member->problem = result->reading;
        return;
    }
    identity_done(&member->identity);
    server_values_done(&member->values);
    member->identity = result->identity;
    member->values = result->values;
    result->identity = (struct identity){0};
    result->values = (struct server_values){0};
    member->health = result->writing.kind == PH_DONE ? HEALTH_WELL : HEALTH_IMPAIRED;
    member->problem = result->writing;
    if (*result->hazard.text) {
        member->health = HEALTH_UNFIT;
        member->problem = (ph_outcome){.kind = PH_TRY_LATER, .error = result->hazard};
    }
}

/* A server that comes back without a table is no better, but for a new reason. */
static void log_standby(const struct member *member, enum health before, int code_before)
{
    const ph_outcome *problem = &member->problem;
    ph_field fix = PH_TEXT_IF_ANY("fix", problem->advice);
    if (member->health == HEALTH_UNFIT)
        ph_alert_counted("a server is not used, since rows would not reach the same data",
                         url_field("server", member), PH_ERROR(&problem->error), fix);
    else if (member->health == HEALTH_WELL && before != HEALTH_WELL)
        ph_info("a server is ready to take over", url_field("server", member));
    else if (member->health != before || problem->code != code_before)
        ph_warn("a server could not take over now", url_field("server", member),
                PH_ERROR(&problem->error), fix);
}

static void collect_inspection(struct failover *self, struct member *member)
{
    struct inspection_result *result =
        member->inspection ? inspection_result(member->inspection) : NULL;
    if (!result)
        return;
    enum health before = member->health;
    int code_before = member->problem.code;
    if (member != self->current || !member->is_wanted) /* else it may be from before a change */
        take_result(member, result);
    inspection_free(member->inspection);
    member->inspection = NULL;
    member->ended_at = ph_now();
    if (self->state != FAILOVER_CHOOSING && member != self->current) {
        compare_with(member, self->current);
        log_standby(member, before, code_before);
    }
    if (before != HEALTH_WELL)
        member->well_since = member->ended_at;
}

static ph_ms next_inspection(const struct failover *self, const struct member *member)
{
    unsigned review_seconds = member->server->settings->review_seconds;
    ph_ms least = PAUSE_PER_DURATION * PH_MIN(member->ended_at - member->began_at, PH_SECOND);
    if (member->is_wanted)
        return member == self->current ? 0 : member->began_at + LEAST_PAUSE;
    ph_ms usual = member->ended_at + PH_MAX(least, USUAL_PAUSE);
    ph_ms return_at = member->well_since + WELL_BEFORE_RETURN;
    if (member->health != HEALTH_WELL)
        return usual;
    if (member < self->current) /* a long pause must not put off the return */
        return member->ended_at < return_at ? PH_MIN(usual, return_at) : usual;
    return review_seconds ? member->ended_at + PH_MAX(least, review_seconds * PH_SECOND) : PH_NEVER;
}

static void inspect(struct failover *self, struct member *member)
{
    member->is_wanted = false;
    member->began_at = ph_now();
    member->inspection = inspection_new(member->server, &self->needs, self->timer);
}

/* ---- Trouble ---- */

static bool has_standby(const struct failover *self)
{
    for (struct member *each = self->members; each < self->end; each++)
        if (each != self->current && each->health == HEALTH_WELL)
            return true;
    return false;
}

static void note_trouble(struct member *member, enum health health, const ph_outcome *problem)
{
    struct failover *self = member->failover;
    if (health == HEALTH_DOWN && self->set->former == member->server)
        self->set->former = NULL;
    if (member != self->current || self->state < FAILOVER_STAYING)
        return;
    if (self->state == FAILOVER_STAYING) {
        self->state = FAILOVER_LEAVING;
        self->trouble.health = HEALTH_WELL;
        self->trouble.since = ph_now();
        for (struct member *each = self->members; each < self->end; each++)
            each->is_wanted |= each != member && !each->inspection;
        ph_timer_set(self->timer, 0);
    }
    if (health < self->trouble.health) {
        self->trouble.health = health;
        self->trouble.problem = *problem;
    }
}

static void note_hang(void *context, const ph_outcome *problem)
{
    struct member *member = context;
    note_trouble(member, HEALTH_DOWN, problem);
    ph_timer_set(member->failover->timer, 0);
}

static bool hear(void *context, const struct server *server, const struct reply *reply)
{
    struct failover *self = context;
    struct member *member = &self->members[server - self->set->servers];
    watchdog_hear(&member->watchdog, reply);
    enum health health = reply_health(reply);
    if (health != HEALTH_WELL) {
        ph_outcome problem = outcome_of_query(reply);
        problem.advice = NULL; /* which may not last */
        note_trouble(member, health, &problem);
    }
    if (self->state < FAILOVER_STAYING)
        return false;
    if (member != self->current)
        return health != HEALTH_WELL || reply_has_timed_out(reply);
    return health != HEALTH_WELL && has_standby(self);
}

static const ph_error *reason_to_leave(void *context)
{
    const struct failover *self = context;
    return self->state == FAILOVER_LEAVING && has_standby(self) ? &self->trouble.problem.error
                                                                : NULL;
}

static size_t place_in_needs(const struct failover *self, const ph_table *table)
{
    size_t place = 0;
    while (place < self->needs.count && self->needs.tables[place] != table)
        place++;
    return place;
}

/* The server may die before it has been inspected. */
static void note_change(void *context, const ph_table *table)
{
    struct failover *self = context;
    struct member *member = self->current;
    if (!failover_has_chosen(self) || place_in_needs(self, table) == self->needs.count)
        return;
    struct table_id id = table_id_of(table);
    identity_update_table(&member->identity, &table->catalog, &id, &member->values);
    member->is_wanted = true;
    ph_timer_set(self->timer, 0);
}

/* ---- Moving ---- */

static void use(struct failover *self, struct member *member)
{
    for (ph_table *table = *self->tables; table; table = table->next)
        table_move(table, member->server, self->entered_at);
    self->set->current = member->server;
    self->current = member;
    self->entered_at = ph_now();
    self->state = FAILOVER_STAYING;
}

static void move(struct failover *self, struct member *to)
{
    struct member *from = self->current;
    self->set->former = from->health > HEALTH_DOWN ? from->server : NULL;
    self->moves++;
    use(self, to);
}

static bool is_awaited(const struct member *member)
{
    return member->is_wanted || member->inspection;
}

static void try_to_leave(struct failover *self)
{
    struct member *from = self->current, *best = NULL;
    bool awaits_others = false;
    for (struct member *each = self->members; each < self->end; each++) {
        if (each == from)
            continue;
        awaits_others |= is_awaited(each);
        if (!is_awaited(each) && each->health > (best ? best->health : self->trouble.health))
            best = each;
    }
    if (awaits_others && (!best || ph_now() < self->trouble.since + PATIENCE_WITH_STANDBY))
        return;
    self->state = FAILOVER_STAYING;
    if (!best)
        return;
    ph_warn("moving to another server", url_field("from", from), url_field("to", best),
            PH_ERROR(&self->trouble.problem.error));
    from->health = self->trouble.health;
    from->problem = self->trouble.problem;
    from->began_at = from->ended_at = ph_now();
    move(self, best);
}

static void try_to_return(struct failover *self)
{
    for (struct member *each = self->members; each < self->current; each++) {
        if (each->health == HEALTH_WELL && !is_awaited(each) &&
            each->ended_at >= each->well_since + WELL_BEFORE_RETURN) {
            ph_info("returning to an earlier server", url_field("from", self->current),
                    url_field("to", each));
            move(self, each);
        }
    }
}

/* ---- The first choice ---- */

/* If none works, the answer is that of one that may be waking. */
static void finish_choice(struct failover *self)
{
    struct member *best = self->members;
    const ph_outcome *failure = &best->problem;
    for (struct member *each = self->members; each < self->end; each++) {
        if (each->inspection)
            return;
        if (each->health > best->health)
            best = each;
        if (each->health == HEALTH_DOWN && !each->problem.needs_operator)
            failure = &each->problem;
    }
    if (best->health <= HEALTH_DOWN) {
        self->state = FAILOVER_NEW;
        self->chosen(self->context, failure);
        return;
    }
    best->has_matched = true;
    for (struct member *each = self->members; each < self->end; each++)
        if (each != best)
            compare_with(each, best);
    use(self, best);
    self->chosen(self->context, &(ph_outcome){.kind = PH_DONE});
}

void failover_choose(struct failover *self, const ph_server_needs *needs, ph_outcome_fn *done,
                     void *context)
{
    free((void *)self->needs.tables);
    ph_table **tables = ph_alloc_zero(needs->count, sizeof(ph_table *));
    for (size_t i = 0; i < needs->count; i++)
        tables[i] = needs->tables[i];
    self->needs = *needs;
    self->needs.tables = tables;
    self->state = FAILOVER_CHOOSING;
    self->chosen = done;
    self->context = context;
    for (struct member *each = self->members; each < self->end; each++)
        inspect(self, each);
    ph_timer_set(self->timer, 0);
}

void failover_cancel_choice(struct failover *self)
{
    if (self->state != FAILOVER_CHOOSING)
        return;
    self->state = FAILOVER_NEW;
    for (struct member *each = self->members; each < self->end; each++) {
        inspection_free(each->inspection);
        each->inspection = NULL;
    }
}

bool failover_has_chosen(const struct failover *self)
{
    return self->state >= FAILOVER_STAYING;
}

static void review_member(const struct failover *self, const struct member *member,
                          const char *subject, ph_reporter reporter)
{
    const ph_outcome *problem = &member->problem;
    const struct identity *model = &self->current->identity;
    bool is_fatal = member->health == HEALTH_UNFIT || ph_outcome_is_lasting(problem) ||
                    !failover_has_chosen(self);
    ph_error text;
    if (member->health == HEALTH_WELL) {
        ph_fail(&text, "ClickHouse %s, %s", member->server->capabilities.version,
                member == self->current ? "which gets the rows"
                                        : "which leads to the same data, and can take over");
        ph_report_finding(reporter, PH_LOG_INFO, subject, text.text, NULL);
        return;
    }
    ph_report_finding(reporter, is_fatal ? PH_LOG_ERROR : PH_LOG_WARN, subject, problem->error.text,
                      problem->advice);
    if (!is_fatal && member->health == HEALTH_DOWN && *model->unshared.text) {
        ph_fail(&text, "it cannot lead to the same data: on %s, %s", self->current->server->url,
                model->unshared.text);
        ph_report_finding(reporter, PH_LOG_ERROR, subject, text.text, model->fix);
    }
}

void failover_review(const struct failover *self, ph_reporter reporter)
{
    for (struct member *each = self->members; each < self->end; each++) {
        char *subject = ph_format("server %s", each->server->url);
        review_member(self, each, subject, reporter);
        free(subject);
    }
}

/* ---- Tables that come and go ---- */

/* What an inspection under way would find is about the tables as they were. */
static void inspect_all_anew(struct failover *self)
{
    for (struct member *each = self->members; each < self->end; each++) {
        inspection_free(each->inspection);
        each->inspection = NULL;
        each->is_wanted = true;
    }
    ph_timer_set(self->timer, 0);
}

static bool are_all_one_server(const struct failover *self)
{
    const char *server = self->current->identity.server;
    for (const struct member *each = self->members; each < self->end; each++)
        if (!server || !*server || !ph_texts_equal(server, each->identity.server))
            return false;
    return true;
}

void failover_find_elsewhere(struct failover *self, ph_table *table, ph_outcome_fn *done,
                             void *context)
{
    if (place_in_needs(self, table) < self->needs.count)
        done(context, &(ph_outcome){.kind = PH_DONE});
    else
        standbys_find_table(self->loop, table, done, context);
}

bool failover_admit(struct failover *self, ph_table *table, ph_error *error)
{
    struct member *current = self->current;
    if (place_in_needs(self, table) < self->needs.count)
        return true;
    struct table_id id = table_id_of(table);
    struct identity own = {0};
    identity_add_table(&own, &table->catalog, &id, &current->values);
    bool is_shared = !*own.unshared.text || are_all_one_server(self);
    if (!is_shared)
        ph_fail(error, "with several servers, %.600s; %s", own.unshared.text, own.fix);
    identity_done(&own);
    if (!is_shared)
        return false;

    ph_table **tables =
        ph_resize((void *)self->needs.tables, self->needs.count + 1, sizeof(ph_table *));
    memmove((void *)(tables + 1), (void *)tables, self->needs.count++ * sizeof(ph_table *));
    tables[0] = table;
    self->needs.tables = tables;
    self->needs.written_count++;
    note_change(self, table);
    inspect_all_anew(self);
    return true;
}

void failover_dismiss(struct failover *self, const ph_table *table)
{
    size_t place = place_in_needs(self, table);
    if (place == self->needs.count)
        return;
    ph_table **tables = (ph_table **)self->needs.tables;
    memmove((void *)(tables + place), (void *)(tables + place + 1),
            (--self->needs.count - place) * sizeof(ph_table *));
    self->needs.written_count -= place < self->needs.written_count;
    inspect_all_anew(self);
}

/* ---- The whole ---- */

/* The ticks of all pipelines fall together, so that an idle process wakes once for them. */
static void on_timer(void *context)
{
    struct failover *self = context;
    if (self->state == FAILOVER_NEW)
        return;
    ph_timer_set(self->timer, (ph_now() / WATCHDOG_TICK + 1) * WATCHDOG_TICK);
    for (struct member *each = self->members; each < self->end; each++)
        collect_inspection(self, each);
    if (self->state == FAILOVER_CHOOSING)
        finish_choice(self);
    else if (self->state == FAILOVER_LEAVING)
        try_to_leave(self);
    else
        try_to_return(self);
    for (struct member *each = self->members; each < self->end; each++) {
        /* Requests to the server in use are left to wait, since they have nowhere else to go. */
        if (each != self->current || self->state == FAILOVER_CHOOSING)
            watchdog_give_up_requests(&each->watchdog);
        watchdog_tick(&each->watchdog);
        if (failover_has_chosen(self) && !each->inspection &&
            next_inspection(self, each) <= ph_now())
            inspect(self, each);
    }
}

struct failover *failover_new(ph_loop *loop, struct server_set *set, ph_table *const *tables)
{
    struct failover *self = PH_NEW(struct failover);
    *self = (struct failover){
        .loop = loop,
        .set = set,
        .tables = tables,
        .timer = ph_timer_new(loop, on_timer, self),
        .members = ph_alloc_zero(set->count, sizeof *self->members),
    };
    self->current = self->members;
    self->end = self->members + set->count;
    for (size_t i = 0; i < set->count; i++) {
        struct member *member = &self->members[i];
        *member = (struct member){.failover = self, .server = &set->servers[i]};
        watchdog_init(&member->watchdog, member->server, note_hang, member);
    }
    set->observer = (struct server_observer){
        .context = self,
        .hear = hear,
        .note_change = note_change,
        .reason_to_leave = reason_to_leave,
    };
    return self;
}

void failover_free(struct failover *self)
{
    if (!self)
        return;
    for (struct member *each = self->members; each < self->end; each++) {
        inspection_free(each->inspection);
        identity_done(&each->identity);
        server_values_done(&each->values);
    }
    ph_timer_free(self->timer);
    free((void *)self->needs.tables);
    free(self->members);
    free(self);
}

uint64_t failover_move_count(const struct failover *self)
{
    return self->moves;
}
