file(GLOB sources CONFIGURE_DEPENDS *.c)
add_unit_tests(pipeline SOURCES ${sources} LIBRARIES ph_pipeline)
target_include_directories(test_pipeline PRIVATE ${PROJECT_SOURCE_DIR}/src/pipeline)
