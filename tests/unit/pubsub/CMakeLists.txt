pkg_check_modules(TLS REQUIRED IMPORTED_TARGET openssl)
add_unit_tests(pubsub SOURCES suites.c test_endpoint.c test_feed.c test_id_list.c test_letters.c
                              test_proto.c test_status.c
                      LIBRARIES ph_pubsub PkgConfig::TLS)
