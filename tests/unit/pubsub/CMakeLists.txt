add_unit_tests(pubsub SOURCES suites.c test_dead_letters.c test_endpoint.c test_id_list.c
                              test_proto.c test_pull_parser.c test_status.c test_universe.c
                      LIBRARIES ph_pubsub)
add_unit_tests(pubsub_calls SOURCES fake_service.c test_acker.c test_schemas.c LIBRARIES ph_pubsub)
