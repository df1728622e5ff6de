add_unit_tests(protobuf SOURCES suites.c test_binary.c test_json.c test_limits.c test_protoc.c
                                test_schema.c
                        LIBRARIES ph_payload)
