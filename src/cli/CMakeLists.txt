set(parts ph_monitor ph_clickhouse ph_pipeline ph_pubsub ph_credentials ph_config ph_convert ph_base)

add_executable(pubhouse check.c convert.c main.c preflight.c replay.c run.c session.c)
target_link_libraries(pubhouse PRIVATE ${parts})

if(CMAKE_BUILD_TYPE STREQUAL "Release" AND NOT PUBHOUSE_SANITIZE AND NOT PUBHOUSE_FUZZ)
  include(CheckIPOSupported)
  check_ipo_supported(RESULT link_time_optimisation)
  set_target_properties(pubhouse ${parts} PROPERTIES
                        INTERPROCEDURAL_OPTIMIZATION ${link_time_optimisation})
endif()
