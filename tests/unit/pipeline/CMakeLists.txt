file(GLOB sources CONFIGURE_DEPENDS *.c)
add_unit_tests(pipeline SOURCES ${sources} LIBRARIES ph_pipeline)
