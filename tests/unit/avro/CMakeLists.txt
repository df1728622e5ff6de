add_unit_tests(avro SOURCES suites.c test_binary.c test_container.c test_json.c test_schema.c
                    LIBRARIES ph_payload)
