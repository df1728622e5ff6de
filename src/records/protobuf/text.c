/* What does not bear on reading a message is skipped, with only its brackets checked: services,
 * extensions, reserved names and numbers, and all options but `default` and `json_name`. */
#include "text.h"

#include <ctype.h>
#include <stdlib.h>

#define MAX_DEPTH 100 /* of declarations */
#define USE_A_DESCRIPTOR_SET                                                                       \
    "give schemaFile a descriptor set, made by protoc --include_imports -o FILE"

struct parser {
    struct proto_model *model;
    struct proto_lexer token;
    ph_buf text; /* of the last name or string */
    ph_str package;
    bool is_proto3;
    unsigned depth;
    ph_error *error;
};

/* A message whose body is being read. */
struct open_message {
    struct proto_type *type;
    ph_buf fields;
    uint32_t oneof_count;
};

static bool parse_body(struct parser *p, struct proto_type *type);

/* ---- Tokens ---- */

static void next(struct parser *p)
{
    proto_next_token(&p->token);
}

static bool token_is(const struct proto_lexer *token, const char *text)
{
    return token->kind != PROTO_TOKEN_STRING && ph_str_is(token->text, text);
}

static bool accept(struct parser *p, const char *text)
{
    if (!token_is(&p->token, text))
        return false;
    next(p);
    return true;
}

/* Accepts a word that is a keyword only before a certain mark, and that mark. */
static bool accept_pair(struct parser *p, const char *word, const char *mark)
{
    struct proto_lexer start = p->token;
    if (accept(p, word) && accept(p, mark))
        return true;
    p->token = start;
    return false;
}

static bool refuse(struct parser *p, struct proto_position position, const char *problem)
{
    ph_fail(p->error, "%s", problem);
    return proto_fail_at(p->error, position);
}

static bool expected(struct parser *p, const char *what)
{
    ph_str text = p->token.text;
    if (p->token.kind == PROTO_TOKEN_ERROR)
        ph_fail(p->error, "%s", text.data);
    else if (p->token.kind == PROTO_TOKEN_END)
        ph_fail(p->error, "expected %s, but the text ends", what);
    else if (p->token.kind == PROTO_TOKEN_STRING)
        ph_fail(p->error, "expected %s, not a string", what);
    else
        ph_fail(p->error, "expected %s, not '%.*s'", what, (int)PH_MIN(text.size, 60), text.data);
    return proto_fail_at(p->error, p->token.position);
}

static bool expect(struct parser *p, char mark)
{
    return accept(p, (char[]){mark, 0}) || expected(p, (char[]){'\'', mark, '\'', 0});
}

static bool parse_word(struct parser *p, const char *what, ph_str *word)
{
    *word = p->token.text;
    if (p->token.kind != PROTO_TOKEN_WORD)
        return expected(p, what);
    next(p);
    return true;
}

static ph_str keep_text(struct parser *p)
{
    return proto_keep(p->model, ph_buf_str(&p->text));
}

/* Adds words and the dots between them to `p->text`. */
static bool parse_dotted(struct parser *p, const char *what)
{
    for (ph_str word; parse_word(p, what, &word);) {
        ph_buf_add_str(&p->text, word);
        if (!accept(p, "."))
            return true;
        ph_buf_add_byte(&p->text, '.');
    }
    return false;
}

/* Strings that follow each other are one. */
static bool parse_string(struct parser *p, ph_str *string)
{
    *string = PH_STR("");
    if (p->token.kind != PROTO_TOKEN_STRING)
        return expected(p, "a string in quotes");
    for (p->text.size = 0; p->token.kind == PROTO_TOKEN_STRING; next(p))
        if (!proto_unescape(p->token.text, &p->text))
            return refuse(p, p->token.position, "the string has an escape that is not valid");
    *string = keep_text(p);
    return true;
}

/* Skips tokens and what they enclose in brackets, until one of the marks in `ends`. */
static bool skip_to(struct parser *p, const char *ends)
{
    for (size_t depth = 0;; next(p)) {
        int mark = p->token.kind == PROTO_TOKEN_MARK ? *p->token.text.data : ' ';
        if (depth == 0 && strchr(ends, mark))
            return true;
        bool closes = strchr(")]}", mark);
        if (p->token.kind == PROTO_TOKEN_END || p->token.kind == PROTO_TOKEN_ERROR ||
            (depth == 0 && (closes || (mark == ';' && *ends != '}'))))
            return expect(p, *ends);
        depth = depth + (strchr("([{", mark) != NULL) - closes;
    }
}

static bool skip_block(struct parser *p)
{
    return skip_to(p, "{") && expect(p, '{') && skip_to(p, "}") && expect(p, '}');
}

/* NAME = VALUE. It is read closely enough that a missing `;` cannot hide the next field. */
static bool skip_option(struct parser *p)
{
    if (!skip_to(p, "=") || !expect(p, '='))
        return false;
    ph_str string;
    if (p->token.kind == PROTO_TOKEN_STRING)
        return parse_string(p, &string);
    if (token_is(&p->token, "{"))
        return skip_block(p);
    if (!accept(p, "-"))
        accept(p, "+");
    if (p->token.kind != PROTO_TOKEN_NUMBER)
        return parse_dotted(p, "the option's value");
    next(p);
    return true;
}

/* ---- Fields ---- */

static bool parse_default(struct parser *p, struct proto_field *field)
{
    if (p->is_proto3)
        return refuse(p, p->token.position, "proto3 has no declared defaults");
    if (field->kind == PROTO_STRING || field->kind == PROTO_BYTES)
        return parse_string(p, &field->default_text);
    p->text.size = 0;
    if (accept(p, "-"))
        ph_buf_add_byte(&p->text, '-');
    if (p->token.kind != PROTO_TOKEN_NUMBER && p->token.kind != PROTO_TOKEN_WORD)
        return expected(p, "a number or a name");
    ph_buf_add_str(&p->text, p->token.text);
    field->default_text = keep_text(p);
    next(p);
    return true;
}

/* The options in square brackets, if there are any. `field` may be NULL. */
static bool parse_options(struct parser *p, struct proto_field *field)
{
    if (!accept(p, "["))
        return true;
    bool ok;
    do {
        if (field && accept_pair(p, "default", "="))
            ok = parse_default(p, field);
        else if (field && accept_pair(p, "json_name", "="))
            ok = parse_string(p, &field->json_name);
        else
            ok = skip_option(p);
    } while (ok && accept(p, ","));
    return ok && expect(p, ']');
}

/* What follows `reserved` or `extensions`. */
static bool skip_ranges(struct parser *p)
{
    while (p->token.kind == PROTO_TOKEN_NUMBER || p->token.kind == PROTO_TOKEN_STRING ||
           token_is(&p->token, ",") || token_is(&p->token, "-") || token_is(&p->token, "to") ||
           token_is(&p->token, "max"))
        next(p);
    return parse_options(p, NULL) && expect(p, ';');
}

static bool parse_type(struct parser *p, struct proto_field *field)
{
    for (field->kind = PROTO_DOUBLE; field->kind < PROTO_KIND_COUNT; field->kind++)
        if (field->kind != PROTO_MESSAGE && field->kind != PROTO_ENUM &&
            accept(p, proto_kinds[field->kind].name))
            return true;
    field->kind = PROTO_NAMED;
    p->text.size = 0;
    if (accept(p, "."))
        ph_buf_add_byte(&p->text, '.');
    if (!parse_dotted(p, "a type"))
        return false;
    field->type_name = keep_text(p);
    return true;
}

/* NAME = NUMBER [OPTIONS] */
static bool parse_declarator(struct parser *p, struct proto_field *field)
{
    uint64_t number;
    if (!parse_word(p, "the field's name", &field->name) || !expect(p, '='))
        return false;
    if (p->token.kind != PROTO_TOKEN_NUMBER || !proto_parse_unsigned(p->token.text, &number))
        return expected(p, "the field's number");
    next(p);
    field->name = proto_keep(p->model, field->name);
    field->number = (uint32_t)PH_MIN(number, UINT32_MAX);
    return parse_options(p, field);
}

static struct proto_type *add_type(struct parser *p, ph_str scope, ph_str name,
                                   struct proto_position position)
{
    struct proto_type *type = proto_add_type(p->model, scope, name, p->error);
    if (!type) {
        proto_fail_at(p->error, position);
        return NULL;
    }
    type->is_proto3 = p->is_proto3;
    type->position = position;
    return type;
}

/* A group declares a type, and a field that has the type's name in lower case. */
static bool parse_group(struct parser *p, struct open_message *message, struct proto_field *field)
{
    field->type_name = field->name;
    p->text.size = 0;
    for (size_t i = 0; i < field->name.size; i++)
        ph_buf_add_byte(&p->text, (uint8_t)tolower(field->name.data[i]));
    field->name = keep_text(p);
    struct proto_type *type = add_type(p, message->type->name, field->type_name, field->position);
    return type && parse_body(p, type);
}

/* The name of the type of a map's entries: page_views gives PageViewsEntry. */
static ph_str entry_name(struct parser *p, ph_str name)
{
    p->text.size = 0;
    ph_buf_printf(&p->text, "%sEntry", proto_camel_case(p->model, name).data);
    *p->text.data = (char)toupper(*p->text.data);
    return keep_text(p);
}

/* What follows `map<`. A map is a repeated message of a key and a value. */
static bool parse_map(struct parser *p, struct open_message *message, struct proto_field *field)
{
    struct proto_field pair[] = {
        {.name = PH_STR("key"), .number = 1, .position = field->position},
        {.name = PH_STR("value"), .number = 2, .position = field->position}};
    pair[0].label = pair[1].label = p->is_proto3 ? PROTO_IMPLICIT : PROTO_OPTIONAL;
    if (!parse_type(p, &pair[0]) || !expect(p, ',') || !parse_type(p, &pair[1]) ||
        !expect(p, '>') || !parse_declarator(p, field))
        return false;
    field->label = PROTO_REPEATED;
    field->type_name = entry_name(p, field->name);
    struct proto_type *entry = add_type(p, message->type->name, field->type_name, field->position);
    if (!entry)
        return false;
    ph_buf fields = {0};
    ph_buf_add(&fields, pair, sizeof pair);
    proto_set_fields(p->model, entry, &fields);
    entry->form = PROTO_AS_MAP_ENTRY;
    return expect(p, ';');
}

static bool parse_label(struct parser *p, struct proto_field *field)
{
    if (accept(p, "optional"))
        field->label = PROTO_OPTIONAL;
    else if (accept(p, "required"))
        field->label = PROTO_REQUIRED;
    else if (accept(p, "repeated"))
        field->label = PROTO_REPEATED;
    else if (field->oneof || p->is_proto3)
        return true;
    else
        return expected(p, "'optional', 'required' or 'repeated' (without syntax = \"proto3\"; "
                           "at the top, the text is proto2)");
    return !field->oneof || refuse(p, field->position, "a member of a oneof takes no label");
}

static bool parse_field(struct parser *p, struct open_message *message, uint32_t oneof)
{
    struct proto_field field = {.oneof = oneof, .position = p->token.position};
    bool ok;
    if (!oneof && accept_pair(p, "map", "<"))
        ok = parse_map(p, message, &field);
    else
        ok = parse_label(p, &field) && parse_type(p, &field) && parse_declarator(p, &field) &&
             (field.kind == PROTO_GROUP ? parse_group(p, message, &field) : expect(p, ';'));
    ph_buf_add(&message->fields, &field, sizeof field);
    return ok;
}

/* ---- Types ---- */

static bool parse_symbol(struct parser *p, ph_buf *symbols)
{
    ph_str name;
    if (!parse_word(p, "a name or '}'", &name) || !expect(p, '='))
        return false;
    bool negative = accept(p, "-");
    uint64_t magnitude;
    ph_proto_value value;
    if (p->token.kind != PROTO_TOKEN_NUMBER || !proto_parse_unsigned(p->token.text, &magnitude) ||
        !proto_encode_integer(PROTO_INT32, negative, magnitude, &value))
        return expected(p, "an integer of 32 bits");
    next(p);
    struct proto_symbol symbol = {.name = proto_keep(p->model, name),
                                  .number = (int32_t)value.bits};
    ph_buf_add(symbols, &symbol, sizeof symbol);
    return parse_options(p, NULL) && expect(p, ';');
}

static struct proto_type *parse_type_name(struct parser *p, ph_str scope)
{
    struct proto_position position = p->token.position;
    ph_str name;
    return parse_word(p, "a name", &name) ? add_type(p, scope, name, position) : NULL;
}

static bool parse_enum(struct parser *p, ph_str scope)
{
    struct proto_type *type = parse_type_name(p, scope);
    if (!type)
        return false;
    ph_buf symbols = {0};
    bool ok = expect(p, '{');
    while (ok && !accept(p, "}")) {
        if (accept(p, "option"))
            ok = skip_option(p) && expect(p, ';');
        else if (accept(p, "reserved"))
            ok = skip_ranges(p);
        else
            ok = accept(p, ";") || parse_symbol(p, &symbols);
    }
    proto_set_symbols(p->model, type, &symbols);
    return ok;
}

static bool parse_oneof(struct parser *p, struct open_message *message)
{
    uint32_t oneof = ++message->oneof_count;
    ph_str name;
    bool ok = parse_word(p, "a name", &name) && expect(p, '{');
    while (ok && !accept(p, "}")) {
        if (accept(p, "option"))
            ok = skip_option(p) && expect(p, ';');
        else
            ok = accept(p, ";") || parse_field(p, message, oneof);
    }
    return ok;
}

static bool parse_message(struct parser *p, ph_str scope)
{
    struct proto_type *type = parse_type_name(p, scope);
    if (!p->model->first)
        p->model->first = type;
    return type && parse_body(p, type);
}

static bool parse_member(struct parser *p, struct open_message *message)
{
    if (accept(p, "message"))
        return parse_message(p, message->type->name);
    if (accept(p, "enum"))
        return parse_enum(p, message->type->name);
    if (accept(p, "oneof"))
        return parse_oneof(p, message);
    if (accept(p, "option"))
        return skip_option(p) && expect(p, ';');
    if (accept(p, "reserved") || accept(p, "extensions"))
        return skip_ranges(p);
    if (accept(p, "extend"))
        return skip_block(p);
    if (p->token.kind != PROTO_TOKEN_WORD && !token_is(&p->token, "."))
        return accept(p, ";") || expected(p, "a field or '}'");
    return parse_field(p, message, 0);
}

static bool parse_body(struct parser *p, struct proto_type *type)
{
    if (p->depth == MAX_DEPTH)
        return refuse(p, type->position, "messages are nested too deeply");
    p->depth++;
    struct open_message message = {.type = type};
    bool ok = expect(p, '{');
    while (ok && !accept(p, "}"))
        ok = parse_member(p, &message);
    proto_set_fields(p->model, type, &message.fields);
    p->depth--;
    return ok;
}

/* ---- The file ---- */

static bool parse_syntax(struct parser *p)
{
    struct proto_position position = p->token.position;
    ph_str syntax;
    if (accept(p, "edition"))
        return refuse(p, position, PROTO_NO_EDITIONS);
    if (!accept(p, "syntax"))
        return true;
    if (!expect(p, '=') || !parse_string(p, &syntax))
        return false;
    p->is_proto3 = ph_str_is(syntax, "proto3");
    if (!p->is_proto3 && !ph_str_is(syntax, "proto2"))
        return refuse(p, position, "the syntax must be \"proto2\" or \"proto3\"");
    return expect(p, ';');
}

static bool is_well_known_file(ph_str path)
{
    /* descriptor.proto is imported to declare options, which are skipped. Its types are left
     * out. */
    static const char *const files[] = {
        "google/protobuf/any.proto",        "google/protobuf/api.proto",
        "google/protobuf/descriptor.proto", "google/protobuf/duration.proto",
        "google/protobuf/empty.proto",      "google/protobuf/field_mask.proto",
        "google/protobuf/struct.proto",     "google/protobuf/source_context.proto",
        "google/protobuf/timestamp.proto",  "google/protobuf/type.proto",
        "google/protobuf/wrappers.proto",
    };
    return ph_str_is_one_of(path, files, PH_COUNT(files));
}

static bool parse_import(struct parser *p)
{
    if (!accept(p, "public"))
        accept(p, "weak");
    struct proto_position position = p->token.position;
    ph_str path;
    if (!parse_string(p, &path))
        return false;
    if (is_well_known_file(path))
        return expect(p, ';');
    p->text.size = 0;
    ph_buf_add_printable(&p->text, ph_str_cut(path, 200));
    ph_fail(p->error,
            "cannot import \"%s\": .proto text can import only Google's well-known types; %s",
            ph_buf_text(&p->text), USE_A_DESCRIPTOR_SET);
    return proto_fail_at(p->error, position);
}

static bool parse_package(struct parser *p)
{
    if (p->package.size)
        return refuse(p, p->token.position, "the package is named twice");
    p->text.size = 0;
    if (!parse_dotted(p, "the package's name"))
        return false;
    p->package = keep_text(p);
    return expect(p, ';');
}

static bool parse_statement(struct parser *p)
{
    if (accept(p, "message"))
        return parse_message(p, PH_STR(""));
    if (accept(p, "enum"))
        return parse_enum(p, PH_STR(""));
    if (accept(p, "import"))
        return parse_import(p);
    if (accept(p, "package"))
        return parse_package(p);
    if (accept(p, "option"))
        return skip_option(p) && expect(p, ';');
    if (accept(p, "service") || accept(p, "extend"))
        return skip_block(p);
    return accept(p, ";") || expected(p, "'message', 'enum' or another statement of a .proto file");
}

/* The package holds for the whole file, wherever it is named, so it is applied last. */
static bool apply_package(struct parser *p, const struct proto_type *end)
{
    for (struct proto_type *type = p->model->types; type != end; type = type->next)
        if (!proto_name_type(p->model, type, p->package, type->name, p->error))
            return proto_fail_at(p->error, type->position);
    return true;
}

bool proto_parse_text(struct proto_model *model, ph_str text, ph_error *error)
{
    if (ph_is_utf16(text))
        return ph_fail(error, "the text is in UTF-16; save it as UTF-8");
    const struct proto_type *earlier = model->types;
    struct parser p = {.model = model, .token = proto_first_token(text), .error = error};
    bool ok = parse_syntax(&p);
    while (ok && p.token.kind != PROTO_TOKEN_END)
        ok = parse_statement(&p);
    ph_buf_done(&p.text);
    return ok && apply_package(&p, earlier);
}

/* ---- The well-known types ---- */

#define PACKAGE "google.protobuf"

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
        if (strcmp(type->name.data + sizeof PACKAGE, definitions[i].name) == 0)
            type->form = definitions[i].form;
}

void proto_add_well_known(struct proto_model *model)
{
    ph_buf text = {0};
    ph_buf_add_str(&text, PH_STR("syntax = 'proto3'; package " PACKAGE ";"));
    for (size_t i = 0; i < PH_COUNT(definitions); i++) {
        bool is_enum = proto_is_enum(&(struct proto_type){.form = definitions[i].form});
        ph_buf_printf(&text, "%s %s {%s}", is_enum ? "enum" : "message", definitions[i].name,
                      definitions[i].body);
    }
    ph_error error;
    if (!proto_parse_text(model, ph_buf_str(&text), &error))
        abort();
    ph_buf_done(&text);
    for (struct proto_type *type = model->types; type; type = type->next)
        mark(type);
    model->first = NULL;
}
