# add_fuzzer(NAME LIBRARIES...) builds fuzz_NAME.c. Its seeds, if any, are in seeds/NAME.
function(add_fuzzer name)
  add_executable(fuzz_${name} fuzz_${name}.c)
  target_include_directories(fuzz_${name} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(fuzz_${name} PRIVATE ${ARGN})
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
endfunction()

add_fuzzer(config ph_config)
add_fuzzer(grpc ph_pubsub)
add_fuzzer(types ph_convert)
add_fuzzer(convert ph_convert)
