pkg_check_modules(ORACLES REQUIRED IMPORTED_TARGET jansson libcrypto)
add_unit_tests(convert SOURCES suites.c trial.c test_cases.c test_columns.c test_refusals.c
                               test_scanner.c test_values.c
                       LIBRARIES ph_convert PkgConfig::ORACLES)
target_compile_definitions(test_convert PRIVATE CASES_FOLDER="${PROJECT_SOURCE_DIR}/tests/cases")
