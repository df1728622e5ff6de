#include "well_known.h"

#include "text.h"

#include <stdlib.h>

static const struct {
    const char *name;
    enum proto_form form;
    const char *body;
} definitions[] = {
    {"Timestamp", PROTO_AS_TIMESTAMP, "int64 seconds = 1; int32 nanos = 2;"},
    {"Duration", PROTO_AS_DURATION, "int64 seconds = 1; int32 nanos = 2;"},
    {"DoubleValue", PROTO_AS_WRAPPER, "double value = 1;"},
    {"FloatValue", PROTO_AS_WRAPPER, "float value = 1;"},
    {"Int64Value", PROTO_AS_WRAPPER, "int64 value = 1;"},
    {"UInt64Value", PROTO_AS_WRAPPER, "uint64 value = 1;"},
    {"Int32Value", PROTO_AS_WRAPPER, "int32 value = 1;"},
    {"UInt32Value", PROTO_AS_WRAPPER, "uint32 value = 1;"},
    {"BoolValue", PROTO_AS_WRAPPER, "bool value = 1;"},
    {"StringValue", PROTO_AS_WRAPPER, "string value = 1;"},
    {"BytesValue", PROTO_AS_WRAPPER, "bytes value = 1;"},
    {"Struct", PROTO_AS_WRAPPER, "map<string, Value> fields = 1;"},
    {"ListValue", PROTO_AS_WRAPPER, "repeated Value values = 1;"},
    {"Value", PROTO_AS_VALUE,
     "oneof kind { NullValue null_value = 1; double number_value = 2; string string_value = 3;"
     "bool bool_value = 4; Struct struct_value = 5; ListValue list_value = 6; }"},
    {"NullValue", PROTO_AS_NULL, "NULL_VALUE = 0;"},
    {"Any", PROTO_AS_ANY, "string type_url = 1; bytes value = 2;"},
    {"FieldMask", PROTO_AS_FIELD_MASK, "repeated string paths = 1;"},
    {"Empty", PROTO_AS_RECORD, ""},
    {"SourceContext", PROTO_AS_RECORD, "string file_name = 1;"},
    {"Syntax", PROTO_AS_SYMBOL, "SYNTAX_PROTO2 = 0; SYNTAX_PROTO3 = 1;"},
    {"Option", PROTO_AS_RECORD, "string name = 1; Any value = 2;"},
    {"Type", PROTO_AS_RECORD,
     "string name = 1; repeated Field fields = 2; repeated string oneofs = 3;"
     "repeated Option options = 4; SourceContext source_context = 5; Syntax syntax = 6;"},
    {"Field", PROTO_AS_RECORD,
     "Kind kind = 1; Cardinality cardinality = 2; int32 number = 3; string name = 4;"
     "string type_url = 6; int32 oneof_index = 7; bool packed = 8; repeated Option options = 9;"
     "string json_name = 10; string default_value = 11;"
     "enum Kind { TYPE_UNKNOWN = 0; TYPE_DOUBLE = 1; TYPE_FLOAT = 2; TYPE_INT64 = 3;"
     "TYPE_UINT64 = 4; TYPE_INT32 = 5; TYPE_FIXED64 = 6; TYPE_FIXED32 = 7; TYPE_BOOL = 8;"
     "TYPE_STRING = 9; TYPE_GROUP = 10; TYPE_MESSAGE = 11; TYPE_BYTES = 12; TYPE_UINT32 = 13;"
     "TYPE_ENUM = 14; TYPE_SFIXED32 = 15; TYPE_SFIXED64 = 16; TYPE_SINT32 = 17; TYPE_SINT64 = 18; }"
     "enum Cardinality { CARDINALITY_UNKNOWN = 0; CARDINALITY_OPTIONAL = 1;"
     "CARDINALITY_REQUIRED = 2; CARDINALITY_REPEATED = 3; }"},
    {"Enum", PROTO_AS_RECORD,
     "string name = 1; repeated EnumValue enumvalue = 2; repeated Option options = 3;"
     "SourceContext source_context = 4; Syntax syntax = 5;"},
    {"EnumValue", PROTO_AS_RECORD,
     "string name = 1; int32 number = 2; repeated Option options = 3;"},
    {"Api", PROTO_AS_RECORD,
     "string name = 1; repeated Method methods = 2; repeated Option options = 3;"
     "string version = 4; SourceContext source_context = 5; repeated Mixin mixins = 6;"
     "Syntax syntax = 7;"},
    {"Method", PROTO_AS_RECORD,
     "string name = 1; string request_type_url = 2; bool request_streaming = 3;"
     "string response_type_url = 4; bool response_streaming = 5; repeated Option options = 6;"
     "Syntax syntax = 7;"},
    {"Mixin", PROTO_AS_RECORD, "string name = 1; string root = 2;"},
};

static void mark(struct proto_type *type)
{
    type->is_built_in = true;
    for (size_t i = 0; i < PH_COUNT(definitions); i++)
        if (strcmp(type->name.data + sizeof PROTO_GOOGLE, definitions[i].name) == 0)
            type->form = definitions[i].form;
}

void proto_add_well_known(struct proto_model *model)
{
    ph_buf text = {0};
    ph_buf_add_str(&text, PH_STR("syntax = 'proto3'; package " PROTO_GOOGLE ";"));
    for (size_t i = 0; i < PH_COUNT(definitions); i++) {
        bool is_enum = proto_is_enum(&(struct proto_type){.form = definitions[i].form});
        ph_buf_printf(&text, "%s %s {%s}", is_enum ? "enum" : "message", definitions[i].name,
                      definitions[i].body);
    }
    ph_error error;
    if (!proto_parse_text(model, proto_add_file(model), ph_buf_str(&text), NULL, &error))
        abort();
    ph_buf_done(&text);
    for (struct proto_type *type = model->types; type; type = type->next)
        mark(type);
}

bool proto_is_well_known_file(ph_str name)
{
    static const char *const files[] = {
        "any.proto",        "api.proto",      "duration.proto",       "empty.proto",
        "field_mask.proto", "struct.proto",   "source_context.proto", "timestamp.proto",
        "type.proto",       "wrappers.proto",
    };
    return ph_str_take_prefix(&name, PH_STR("google/protobuf/")) &&
           ph_str_is_one_of(name, files, PH_COUNT(files));
}
