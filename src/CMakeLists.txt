# Each folder is a part: a library whose interface is in include/pubhouse/. A part may use those
# before it in this file. tests/structure.py has the same order, and checks the includes.

function(add_part name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.c)
  add_library(ph_${name} STATIC ${sources})
  target_include_directories(ph_${name} PRIVATE .)
  target_link_libraries(ph_${name} PUBLIC ${earlier_part})
  if(ARGN)
    pkg_check_modules(for_${name} REQUIRED IMPORTED_TARGET ${ARGN})
    target_link_libraries(ph_${name} PUBLIC PkgConfig::for_${name})
  endif()
  set(earlier_part ph_${name} PARENT_SCOPE)
endfunction()

find_package(Threads REQUIRED)
set(earlier_part m Threads::Threads)

add_part(base libcurl>=7.87 libxxhash openssl)
add_part(values)
add_part(sql)
add_part(json)
add_part(records jansson libdeflate libisal liblz4 libzstd snappy zlib)
add_part(convert)
add_part(config yaml-0.1)
add_part(infer)
# Here come the ports, which are only headers.
add_part(clickhouse libzstd)
add_part(pubsub jansson libnghttp2 openssl)
add_part(pipeline)
add_part(monitor jansson libmicrohttpd libsystemd)
add_part(service)

file(GLOB sources CONFIGURE_DEPENDS cli/*.c)
add_executable(pubhouse ${sources})
target_include_directories(pubhouse PRIVATE .)
target_link_libraries(pubhouse PRIVATE ${earlier_part})
