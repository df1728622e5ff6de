pkg_check_modules(MICROHTTPD REQUIRED IMPORTED_TARGET libmicrohttpd)
pkg_check_modules(SYSTEMD REQUIRED IMPORTED_TARGET libsystemd)

add_library(ph_monitor STATIC endpoints.c metrics.c monitor.c)
target_link_libraries(ph_monitor PUBLIC ph_base PRIVATE PkgConfig::MICROHTTPD PkgConfig::SYSTEMD)
