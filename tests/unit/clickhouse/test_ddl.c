/* Reading the SQL of system.tables. */
#include "pubhouse/sql/ddl.h"
#include "pubhouse/sql/query.h"
#include "pubhouse/sql/quoting.h"
#include "suites.h"

static const struct {
    const char *create, *database, *name;
} views[] = {
    {"CREATE MATERIALIZED VIEW a.v TO b.t (`id` UInt8) AS SELECT 1", "b", "t"},
    {"CREATE MATERIALIZED VIEW a.TO TO `b c`.`t\\`\\n.` AS SELECT 1", "b c", "t`\n."},
    {"CREATE MATERIALIZED VIEW a.`v TO b.t` (`id` UInt8) ENGINE = Log AS SELECT 1", NULL, NULL},
    {"CREATE MATERIALIZED VIEW a.v TO INNER UUID '1' (`id` UInt8) AS SELECT 1", NULL, NULL},
};

START_TEST(the_target_of_a_view)
{
    ph_ddl_target to = {0};
    bool found = ph_ddl_view_target(ph_str_of(views[_i].create), &to);
    ck_assert_pstr_eq(found ? to.database.data : NULL, views[_i].database);
    ck_assert_pstr_eq(found ? to.name.data : NULL, views[_i].name);
    ph_ddl_target_done(&to);
}
END_TEST

static const struct {
    const char *create, *key;
    bool varies;
} keys[] = {
    {"", "cityHash64(brand, 'rand()')", false},
    {"", "rand() % 2", true},
    {"CREATE TABLE t (`k` UInt32 DEFAULT r + 1, `r` UInt32 DEFAULT rand())", "k", true},
    {"CREATE TABLE t (`at` DateTime DEFAULT now(), `k` UInt8) TTL now()", "k", false},
    {"CREATE VIEW v (`k` UInt8) AS SELECT now() AS at, id AS k FROM t", "k", false},
    {"CREATE VIEW v AS SELECT if(id, rand(), 1) AS `a b` FROM t", "intHash32(`a b`)", true},
    {"CREATE VIEW v AS SELECT [rand(), 1][1] AS k FROM t", "k", true},
    {"CREATE VIEW v AS WITH generateUUIDv4() AS u SELECT toString(u) AS k FROM t", "k", true},
};

START_TEST(a_sharding_key_that_varies)
{
    ph_buf names = {0};
    ph_ddl_add_varying_names(ph_str_of(keys[_i].create), &names);
    ck_assert_int_eq(ph_ddl_varies(ph_str_of(keys[_i].key), &names), keys[_i].varies);
    ph_buf_done(&names);
}
END_TEST

START_TEST(settings_and_types)
{
    ck_assert(ph_ddl_setting_is_on(PH_STR("Log SETTINGS a = 0, b = '10'"), "b", false));
    ck_assert(!ph_ddl_setting_is_on(PH_STR("Log SETTINGS a = false, b = 1"), "a", true));
    ck_assert(!ph_ddl_setting_is_on(PH_STR("Log TTL d WHERE a = 1 SETTINGS ab = 1"), "a", false));
    ph_str create = PH_STR("CREATE TABLE t (`t` Tuple(`e` UInt8), `e` Enum8(')' = 1) DEFAULT 1)");
    ph_schema columns = ph_ddl_columns(create);
    ck_assert_str_eq(ph_schema_find(&columns, "e")->type, "Enum8(')' = 1)");
    ck_assert_ptr_null(ph_schema_find(&columns, "x"));
    ph_schema_done(&columns);
}
END_TEST

static const struct {
    const char *query, *replaced;
} sources[] = {
    {"SELECT t.a, 'db.t' FROM db.t", "SELECT t.a, 'db.t' FROM (R) AS t"},
    {"SELECT db.t.a FROM `db`.t AS x JOIN db.tt ON 1", "SELECT t.a FROM (R) AS x JOIN db.tt ON 1"},
    {"SELECT db FROM db.`t` WHERE a IN db.t", "SELECT db FROM (R) AS `t` WHERE a IN (R)"},
    {"SELECT 1 FROM other.t, db.t", "SELECT 1 FROM other.t, (R) AS t"},
};

START_TEST(rows_take_the_place_of_a_table)
{
    ph_buf out = {0};
    ph_ddl_replace_table(&out, ph_str_of(sources[_i].query), PH_STR("db"), PH_STR("t"), "R");
    ck_assert_str_eq(ph_buf_text(&out), sources[_i].replaced);
    ph_buf_done(&out);
}
END_TEST

START_TEST(a_name_is_quoted_as_the_server_does_it)
{
    ph_buf out = {0};
    ph_sql_add_table(&out, "a`\\", "b\n\t'");
    ck_assert_str_eq(ph_buf_text(&out), "`a\\`\\\\`.`b\\n\\t'`");
    ph_buf_done(&out);
}
END_TEST

Suite *ddl_suite(void)
{
    Suite *suite = suite_create("ddl");
    TCase *tests = tcase_create("ddl");
    tcase_add_loop_test(tests, the_target_of_a_view, 0, PH_COUNT(views));
    tcase_add_loop_test(tests, a_sharding_key_that_varies, 0, PH_COUNT(keys));
    tcase_add_test(tests, settings_and_types);
    tcase_add_loop_test(tests, rows_take_the_place_of_a_table, 0, PH_COUNT(sources));
    tcase_add_test(tests, a_name_is_quoted_as_the_server_does_it);
    suite_add_tcase(suite, tests);
    return suite;
}
