file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(ph_pipeline STATIC ${sources})
target_include_directories(ph_pipeline PRIVATE .)
target_link_libraries(ph_pipeline PUBLIC ph_payload ph_convert ph_base)
