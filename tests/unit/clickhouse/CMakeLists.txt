add_unit_tests(clickhouse SOURCES suites.c test_ddl.c test_replies.c test_write_path.c
                          LIBRARIES ph_clickhouse)
