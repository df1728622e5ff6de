pkg_check_modules(CHECK IMPORTED_TARGET check)
if(NOT CHECK_FOUND)
  message(STATUS "Check is not installed, so the unit tests are not built")
  return()
endif()

# One program for each part. Its sources define test_suites(); see runner.h.
function(add_unit_tests name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LIBRARIES" ${ARGN})
  add_executable(test_${name} ${PROJECT_SOURCE_DIR}/tests/unit/runner.c ${ARG_SOURCES})
  target_include_directories(test_${name} PRIVATE ${PROJECT_SOURCE_DIR}/src
                                                  ${PROJECT_SOURCE_DIR}/tests/unit)
  target_link_libraries(test_${name} PRIVATE ${ARG_LIBRARIES} PkgConfig::CHECK)
  # Check's own macros trip these.
  target_compile_options(test_${name} PRIVATE -Wno-format-extra-args)
  add_test(NAME ${name} COMMAND test_${name})
endfunction()

file(GLOB parts CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(part ${parts})
  get_filename_component(folder ${part} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
