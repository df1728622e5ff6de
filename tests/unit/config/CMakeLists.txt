add_unit_tests(config SOURCES test_config.c LIBRARIES ph_config)
