add_unit_tests(types SOURCES suites.c test_identifiers.c test_numbers.c test_syntax.c test_times.c
                     LIBRARIES ph_convert m)
