add_unit_tests(infer SOURCES test_infer.c LIBRARIES ph_infer ph_config)
