add_library(ph_infer STATIC)
add_sources_of_folder(ph_infer)
target_include_directories(ph_infer PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(ph_infer PUBLIC ph_payload ph_convert ph_base m)
