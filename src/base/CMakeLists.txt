find_package(Threads REQUIRED)
pkg_check_modules(CURL REQUIRED IMPORTED_TARGET libcurl)
pkg_check_modules(TLS REQUIRED IMPORTED_TARGET openssl)
pkg_check_modules(XXHASH REQUIRED IMPORTED_TARGET libxxhash)

add_library(ph_base STATIC bytes.c clock.c error.c http.c log.c log_output.c loop.c memory.c
    roots.c)
target_link_libraries(ph_base PUBLIC PkgConfig::CURL PRIVATE PkgConfig::TLS PkgConfig::XXHASH Threads::Threads)
