pkg_check_modules(ZSTD REQUIRED IMPORTED_TARGET libzstd)

add_library(ph_clickhouse STATIC body.c client.c codes.c describe.c engine.c insert.c job.c
                                 letter_reader.c lookup.c outcome.c pins.c wire.c)
target_link_libraries(ph_clickhouse PUBLIC ph_config ph_convert ph_base PRIVATE PkgConfig::ZSTD)
