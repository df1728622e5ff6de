/* What follows from the way that tables, views and shards are connected. */
#include "clickhouse/catalog_query.h"
#include "clickhouse/write_path.h"
#include "suites.h"

#include <stdlib.h>

#define PLAIN "MergeTree ORDER BY id"
#define REPLICATED "ReplicatedMergeTree ORDER BY id"
#define VIEW "MaterializedView"
#define SHARDED(table) "Distributed('c', 'db', '" table "', id)"

/* Names are one letter. The rows go to `a`. */
typedef struct {
    const char *name;
    const char *engine;
    const char *views;
    const char *to;
} table;

static const struct {
    const char *layout;
    enum token_risk risk;
    bool stores_once, can_fail_partly;
    table tables[7];
} cases[] = {
    {"a plain table", TOKEN_IS_SAFE, false, false, {{"a", PLAIN, "", ""}}},
    {"a replicated one", TOKEN_IS_SAFE, true, false, {{"a", REPLICATED, "", ""}}},
    {"a table with a view",
     TOKEN_IS_SAFE,
     true,
     true,
     {{"a", REPLICATED, "v", ""}, {"v", VIEW, "", "b"}, {"b", PLAIN, "", ""}}},
    {"Null with one view",
     TOKEN_IS_SAFE,
     true,
     false,
     {{"a", "Null", "v", ""}, {"v", VIEW, "", "b"}, {"b", REPLICATED, "", ""}}},
    {"Null with two views",
     TOKEN_IS_SAFE,
     false,
     true,
     {{"a", "Null", "vw", ""}, {"v", VIEW, "", "b"}, {"w", VIEW, "", "b"}, {"b", PLAIN, "", ""}}},
    {"Null with a cascade",
     TOKEN_IS_SAFE,
     false,
     true,
     {{"a", "Null", "v", ""},
      {"v", VIEW, "", "b"},
      {"b", PLAIN, "w", ""},
      {"w", VIEW, "", "c"},
      {"c", PLAIN, "", ""}}},
    {"a hidden view", TOKEN_TABLE_HIDDEN, false, true, {{"a", "Null", "v", ""}}},
    {"plain shards",
     TOKEN_IS_SAFE,
     false,
     true,
     {{"a", SHARDED("s"), "", ""}, {"s", PLAIN, "", ""}}},
    {"replicated shards",
     TOKEN_IS_SAFE,
     true,
     true,
     {{"a", SHARDED("s"), "", ""}, {"s", REPLICATED, "", ""}}},
    {"shards of shards",
     TOKEN_ARRIVES_TWICE,
     false,
     true,
     {{"a", SHARDED("s"), "", ""}, {"s", SHARDED("t"), "", ""}}},
    {"two Distributed tables over one",
     TOKEN_ARRIVES_TWICE,
     true,
     true,
     {{"a", "Null", "vw", ""},
      {"v", VIEW, "", "b"},
      {"w", VIEW, "", "c"},
      {"b", SHARDED("s"), "", ""},
      {"c", SHARDED("s"), "", ""},
      {"s", REPLICATED, "", ""}}},
    {"a circle", TOKEN_PATH_UNKNOWN, false, true, {{"a", PLAIN, "v", ""}, {"v", VIEW, "", "a"}}},
    {"a table function", TOKEN_PATH_UNKNOWN, false, true, {{"a", "Proxy", "", ""}}},
};

static void add_definition(ph_buf *reply, const table *t)
{
    char *create = ph_format("CREATE MATERIALIZED VIEW db.%s TO db.%s", t->name, t->to);
    ph_str fields[] = {
        PH_STR("db"),         ph_str_of(t->name), {t->engine, strcspn(t->engine, " (")},
        ph_str_of(t->engine), ph_str_of(create),  PH_STR("SELECT 1"),
        PH_STR(".inner")};
    ph_buf_add_str(reply, PH_STR("its host"));
    ph_buf_add_str(reply, PH_STR("its hash"));
    ph_buf_add_str(reply, PH_STR("some age"));
    ph_buf_add_sized(reply, PH_STR("uuid"));
    for (size_t i = 0; i < PH_COUNT(fields); i++)
        ph_buf_add_sized(reply, fields[i]);
    ph_buf_add_varint(reply, strlen(t->views));
    for (const char *view = t->views; *view; view++) {
        ph_buf_add_sized(reply, PH_STR("db"));
        ph_buf_add_sized(reply, (ph_str){view, 1});
    }
    free(create);
}

/* Every server has every table. */
static ph_buf reply_with(const table *tables)
{
    size_t count = 0;
    while (tables[count].name)
        count++;
    ph_buf reply = {0};
    ph_buf_add_sized(&reply, PH_STR("default"));
    ph_buf_add_varint(&reply, count);
    for (size_t i = 0; i < count; i++)
        add_definition(&reply, &tables[i]);
    ph_buf_add(&reply, "\1\0\0\0\0\0\0\0", sizeof(uint64_t)); /* a cluster's number of shards */
    return reply;
}

START_TEST(a_layout)
{
    ph_buf reply = reply_with(cases[_i].tables);
    struct catalog catalog = {0};
    struct write_path path = write_path_trace(&catalog, "db", "a", true);
    for (const char *cluster; (cluster = catalog_wanted_cluster(&catalog));) {
        ph_str row = {reply.data, reply.size - (*cluster ? 0 : sizeof(uint64_t))};
        ck_assert(catalog_read_rows(&catalog, cluster, row));
        path = write_path_trace(&catalog, "db", "a", true);
    }
    ck_assert_msg(path.token_risk == cases[_i].risk && path.stores_once == cases[_i].stores_once &&
                      path.can_fail_partly == cases[_i].can_fail_partly,
                  "%s: risk %u, stores once %d, can fail partly %d", cases[_i].layout,
                  path.token_risk, path.stores_once, path.can_fail_partly);
    catalog_done(&catalog);
    ph_buf_done(&reply);
}
END_TEST

START_TEST(a_reply_that_lacks_bytes_or_a_shard_is_refused)
{
    ph_buf reply = reply_with(cases[2].tables);
    struct catalog catalog = {0};
    catalog_want(&catalog, &(struct table_id){.cluster = "c", .database = "db", .name = "a"});
    for (size_t size = 0; size < reply.size; size++)
        ck_assert(!catalog_read_rows(&catalog, "c", (ph_str){reply.data, size}));
    reply.data[reply.size - sizeof(uint64_t)] = 2;
    ck_assert(!catalog_read_rows(&catalog, "c", ph_buf_str(&reply)));
    catalog_done(&catalog);
    ph_buf_done(&reply);
}
END_TEST

Suite *write_path_suite(void)
{
    Suite *suite = suite_create("write path");
    TCase *tests = tcase_create("write path");
    tcase_add_loop_test(tests, a_layout, 0, PH_COUNT(cases));
    tcase_add_test(tests, a_reply_that_lacks_bytes_or_a_shard_is_refused);
    suite_add_tcase(suite, tests);
    return suite;
}
