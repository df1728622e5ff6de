add_unit_tests(pubsub SOURCES suites.c test_dead_letters.c test_endpoint.c test_id_list.c
                              test_proto.c test_pull_parser.c test_status.c
                      LIBRARIES ph_pubsub)
