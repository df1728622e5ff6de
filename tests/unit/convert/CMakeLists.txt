pkg_check_modules(ORACLES REQUIRED IMPORTED_TARGET jansson libcrypto)
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_unit_tests(convert SOURCES ${sources} LIBRARIES ph_convert ph_config PkgConfig::ORACLES)
target_compile_definitions(test_convert PRIVATE CASES_FOLDER="${PROJECT_SOURCE_DIR}/tests/cases")
