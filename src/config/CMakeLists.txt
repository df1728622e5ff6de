pkg_check_modules(YAML REQUIRED IMPORTED_TARGET yaml-0.1)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(ph_config STATIC ${sources})
target_link_libraries(ph_config PUBLIC ph_base PRIVATE PkgConfig::YAML)
