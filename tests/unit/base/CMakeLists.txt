add_unit_tests(base SOURCES test_base.c LIBRARIES ph_base)
