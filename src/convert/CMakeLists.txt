file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(ph_convert STATIC ${sources})
target_link_libraries(ph_convert PUBLIC ph_json)
