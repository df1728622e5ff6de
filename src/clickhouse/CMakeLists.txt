pkg_check_modules(ZSTD REQUIRED IMPORTED_TARGET libzstd)

add_library(ph_clickhouse STATIC)
add_sources_of_folder(ph_clickhouse)
target_link_libraries(ph_clickhouse PUBLIC ph_convert ph_base PRIVATE PkgConfig::ZSTD)
