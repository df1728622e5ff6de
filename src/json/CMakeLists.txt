file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(ph_json STATIC ${sources})
target_include_directories(ph_json PUBLIC ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(ph_json PUBLIC ph_base m)
