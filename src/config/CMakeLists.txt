pkg_check_modules(YAML REQUIRED IMPORTED_TARGET yaml-0.1)

add_library(ph_config STATIC addresses.c config.c document.c environment.c load.c nearest.c
                             server_settings.c settings.c values.c)
target_link_libraries(ph_config PUBLIC ph_base PRIVATE PkgConfig::YAML)
