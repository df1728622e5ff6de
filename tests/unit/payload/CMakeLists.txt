pkg_check_modules(ZLIB_FOR_TESTS REQUIRED IMPORTED_TARGET zlib)
    add_unit_tests(payload SOURCES suites.c test_encoded.c test_router.c test_splitting.c LIBRARIES
                       ph_payload ph_config PkgConfig::ZLIB_FOR_TESTS)
