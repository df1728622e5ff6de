pkg_check_modules(CHECK IMPORTED_TARGET check)
if(NOT CHECK_FOUND)
  message(STATUS "Check is not installed, so the unit tests are not built")
  return()
endif()

# One program for each folder. Its sources define test_suites(); see runner.h.
file(GLOB folders CONFIGURE_DEPENDS LIST_DIRECTORIES true RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *)
list(FILTER folders EXCLUDE REGEX "[.]")
foreach(name ${folders})
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.c)
  add_executable(test_${name} runner.c ${sources})
  target_include_directories(test_${name} PRIVATE . ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(test_${name} PRIVATE ph_service PkgConfig::CHECK)
  # Check's own macros trip this.
  target_compile_options(test_${name} PRIVATE -Wno-format-extra-args)
  add_test(NAME ${name} COMMAND test_${name})
endforeach()
target_compile_definitions(test_convert PRIVATE CASES_FOLDER="${PROJECT_SOURCE_DIR}/tests/cases")
set_tests_properties(pipeline PROPERTIES COST 1000) # the longest, so it starts first
