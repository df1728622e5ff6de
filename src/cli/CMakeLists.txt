file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(pubhouse ${sources})

foreach(part monitor clickhouse pipeline pubsub credentials config convert base)
  if(TARGET ph_${part})
    target_link_libraries(pubhouse PRIVATE ph_${part})
    list(APPEND libraries ph_${part})
  endif()
endforeach()

if(CMAKE_BUILD_TYPE STREQUAL "Release" AND NOT PUBHOUSE_SANITIZE AND NOT PUBHOUSE_FUZZ)
  include(CheckIPOSupported)
  check_ipo_supported(RESULT link_time_optimisation)
  set_target_properties(pubhouse ${libraries} PROPERTIES
                        INTERPROCEDURAL_OPTIMIZATION ${link_time_optimisation})
endif()
