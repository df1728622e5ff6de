pkg_check_modules(CODECS REQUIRED IMPORTED_TARGET libdeflate liblz4 libzstd snappy)
add_unit_tests(unpack SOURCES test_unpack.c LIBRARIES ph_payload PkgConfig::CODECS)
