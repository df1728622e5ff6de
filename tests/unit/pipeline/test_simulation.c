/* Runs the real pipeline and converter through random histories. A seed chooses:
 *
 *  - the settings, and one instance or two;
 *  - one server or, for every third seed, two whose replication lags, and which are killed, frozen
 *    or made read-only;
 *  - the tables: plain, with a view, a Null table with a view, or two shards;
 *  - the messages, which may have several records for several tables;
 *  - delays, slow INSERTs, outages, lost replies, partial and late writes, rejected rows, rows that
 *    a view throws on, ALTERs, views and columns that change between an INSERT and its ack,
 *    redeliveries, refused ack ids, stops and kills.
 *
 * A history passes only if:
 *
 *  - a message is acked only after each of its records is stored whole and in its view, dropped or
 *    in a stored dead letter;
 *  - every message is acked in the end, except one whose dead letter no destination takes;
 *  - each row is in the right table and has its new field, and a key's acks are in order;
 *  - a good record becomes a dead letter only after a rename, at a stop, or if a view that throws
 *    cannot be tried;
 *  - the memory budget holds, and all of it is given back;
 *  - with two servers and no other trouble, no stall is reported while one works;
 *  - a token never names two different INSERTs, but for the same rows less those that a view throws
 *    on;
 *  - with deduplicateMessages, no record is stored twice, except where the log has warned of it.
 *
 * SIMULATION_SEEDS=7 or =1-50000 runs other seeds, and SIMULATION_LOG=1 shows the log. */
#include "suites.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct {
    uint64_t first, last;
} seed_range;

static seed_range chosen_seeds(uint64_t usual_count)
{
    const char *choice = getenv("SIMULATION_SEEDS");
    if (!choice)
        return (seed_range){1, usual_count};
    char *end;
    uint64_t first = strtoull(choice, &end, 10);
    return (seed_range){first, *end ? strtoull(end + 1, NULL, 10) : first};
}

static void run_seeds(bool deduplicate_messages, bool has_new_fields)
{
    seed_range seeds = chosen_seeds(has_new_fields ? 200 : 1000);
    for (uint64_t seed = seeds.first; seed <= seeds.last; seed++) {
        world *history = world_new(seed);
        if (seed % 3 == 0)
            replicas_add(history);
        if (has_new_fields)
            world_add_columns(history);
        simulate(history, deduplicate_messages);
        for (size_t i = 0; i < MAX_INSTANCES; i++)
            instance_kill(&history->instances[i]);
        ck_assert_msg(!*history->broken, "seed %" PRIu64 ", %s", seed, history->broken);
        world_free(history);
    }
}

START_TEST(every_history_keeps_the_promises)
{
    run_seeds(false, false);
}

START_TEST(with_deduplicate_messages_each_message_is_one_row)
{
    run_seeds(true, false);
}

START_TEST(every_new_field_gets_its_column_first)
{
    run_seeds(_i, true);
}

START_TEST(a_seed_gives_one_history)
{
    world *twin = world_new(1);
    simulate(w, true);
    simulate(twin, true);
    const attempt *a = w->server.attempts, *b = twin->server.attempts;
    ck_assert_ptr_nonnull(a);
    for (; a && b; a = a->next, b = b->next)
        ck_assert(a->sent_at == b->sent_at && a->hash == b->hash && a->stored == b->stored);
    ck_assert(!a && !b);
    world_free(twin);
}

/* ---- The simulation can fail: each of these lies to the pipeline, and must be found out ---- */

static void ignore(void *caller, const ph_outcome *outcome)
{
    (void)caller;
    (void)outcome;
}

static void see_no_change(void *self, place table, bool seeks_other_server, ph_outcome_fn *done,
                          void *caller)
{
    (void)self, (void)table, (void)seeks_other_server;
    done(caller, &(ph_outcome){.kind = PH_DONE});
}

static void ack_without_looking(model_ports *ports)
{
    ports->look = see_no_change;
}

/* So the acks go when the INSERT is sent, not when it is stored. */
static void insert_and_claim_success(void *self, place table, const ph_insert *insert,
                                     ph_outcome_fn *done, void *caller)
{
    server_insert(self, table, insert, ignore, NULL);
    done(caller, &(ph_outcome){.kind = PH_DONE});
}

static void ack_before_storing(model_ports *ports)
{
    ports->insert = insert_and_claim_success;
    ports->look = see_no_change;
}

static void swallow_ack(void *self, ph_str ack_id, ph_str ordering_key)
{
    if (strncmp(ack_id.data, "0/", 2) != 0)
        subscription_ack(self, ack_id, ordering_key);
}

static void never_ack_the_first(model_ports *ports)
{
    ports->ack = swallow_ack;
}

static void lease_briefly(void *self, const ph_str *ack_ids, size_t count, unsigned seconds,
                          ph_leased_fn *done, void *caller)
{
    unsigned ordinary = ((instance *)self)->world->config.ack_deadline_seconds;
    subscription_lease(self, ack_ids, count, PH_MIN(seconds, ordinary), done, caller);
}

static void let_inserts_outlast_leases(model_ports *ports)
{
    ports->lease = lease_briefly;
}

static const struct {
    void (*tamper)(model_ports *ports);
    bool deduplicate_messages;
    const char *finding;
} sabotage[] = {
    {ack_before_storing, false, "is acked before it is stored"},
    {ack_without_looking, false, "is acked before it is stored"},
    {never_ack_the_first, true, "never acked"},
    {let_inserts_outlast_leases, true, "is stored twice"},
};

START_TEST(sabotage_is_caught)
{
    bool caught = false;
    for (uint64_t seed = 1; seed <= 1000 && !caught; seed++) {
        world *history = world_new(seed);
        history->tamper = sabotage[_i].tamper;
        simulate(history, sabotage[_i].deduplicate_messages);
        caught = strstr(history->broken, sabotage[_i].finding);
        world_free(history);
    }
    ck_assert_msg(caught, "no history found that something %s", sabotage[_i].finding);
}

TCase *simulation_tests(void)
{
    TCase *tests = case_with_world("simulation");
    tcase_add_test(tests, every_history_keeps_the_promises);
    tcase_add_test(tests, with_deduplicate_messages_each_message_is_one_row);
    tcase_add_loop_test(tests, every_new_field_gets_its_column_first, 0, 2);
    tcase_add_test(tests, a_seed_gives_one_history);
    tcase_add_loop_test(tests, sabotage_is_caught, 0, PH_COUNT(sabotage));
    return tests;
}
