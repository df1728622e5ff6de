#pragma once

#include "pubhouse/records/message_schema.h"

#include <check.h>

#define PROTO2 "syntax = 'proto2'; "
#define PROTO3 "syntax = 'proto3'; "
#define EDITION "edition = '2024'; "
#define GOOGLE "google.protobuf."

TCase *binary_tests(void);
TCase *edition_tests(void);
TCase *json_tests(void);
TCase *limit_tests(void);
TCase *protoc_tests(void);
TCase *schema_tests(void);

/* Fails the test if the definition is refused. */
ph_message_schema *schema_of(const char *definition);
/* The record as JSON, or else the error. It is valid until the next call. */
const char *decoded(ph_message_schema *schema, bool is_json, ph_str input, size_t limit);
void assert_contains(const char *text, const char *part);
