pkg_check_modules(PAYLOAD REQUIRED IMPORTED_TARGET jansson libdeflate liblz4 libzstd snappy zlib)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(ph_payload STATIC ${sources})
target_include_directories(ph_payload PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(ph_payload PUBLIC ph_convert ph_base PRIVATE PkgConfig::PAYLOAD)
