# Each fuzz_NAME.c is a target. Its seeds, if any, are in seeds/NAME.
file(GLOB sources CONFIGURE_DEPENDS fuzz_*.c)
foreach(source ${sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_include_directories(${name} PRIVATE ../unit ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(${name} PRIVATE ph_service)
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
endforeach()
