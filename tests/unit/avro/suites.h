/* In the schemas and the JSON of these tests, ' stands for ". */
#pragma once

#include "pubhouse/records/message_schema.h"

#include <check.h>

#define assert_contains(text, part) ck_assert_msg(strstr(text, part), "no %s in: %s", part, text)
#define ADD_EXAMPLES(tcase, test, table) tcase_add_loop_test(tcase, test, 0, (int)PH_COUNT(table))

#define RECORD(name, fields) "{'type':'record','name':'" name "','fields':[" fields "]}"
#define FIELD(name, type) "{'name':'" name "','type':" type "}"
#define ARRAY(items) "{'type':'array','items':" items "}"
#define MAP(values) "{'type':'map','values':" values "}"
#define LOGICAL(base, name) "{'type':'" base "','logicalType':'" name "'}"
#define FIXED(size, more) "{'type':'fixed','name':'F','size':" #size more "}"
#define DECIMAL(precision, scale)                                                                  \
    ",'logicalType':'decimal','precision':" #precision ",'scale':" #scale
#define SUIT "{'type':'enum','name':'cards.Suit','symbols':['CLUBS','HEARTS']}"
#define LIST RECORD("List", FIELD("next", "['null','List']"))

typedef enum {
    BINARY,
    JSON,
} encoding;

typedef struct {
    const char *schema;
    const char *input;  /* JSON, or bytes in hexadecimal */
    const char *wanted; /* the document as JSON, or "!" and part of the error */
} example;

char *with_double_quotes(const char *text);
ph_buf from_hex(const char *hex);
ph_message_schema *parse_schema(const char *text);
/* Each of `levels` records has two fields of the one before, and the first has two of `leaf`. */
char *doubling_schema(const char *leaf, int levels);

/* The document as JSON, or "!" and the error. A binary record must take all of the input. */
char *decode(ph_message_schema *schema, encoding how, ph_str input, size_t limit);
void check_example(const example *given, encoding how);

TCase *binary_tests(void);
TCase *container_tests(void);
TCase *json_tests(void);
TCase *schema_tests(void);
