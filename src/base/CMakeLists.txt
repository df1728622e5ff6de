pkg_check_modules(CURL REQUIRED IMPORTED_TARGET libcurl)

add_library(ph_base STATIC bytes.c clock.c error.c http.c log.c loop.c memory.c)
target_link_libraries(ph_base PUBLIC PkgConfig::CURL)
