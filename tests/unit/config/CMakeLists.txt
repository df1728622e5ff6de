add_unit_tests(config SOURCES loading.c test_columns.c test_config.c test_records.c
               LIBRARIES ph_config)
