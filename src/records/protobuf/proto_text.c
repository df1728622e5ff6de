/* What does not bear on reading a message is skipped, with only its brackets checked: services,
 * extensions, reserved names and numbers, and all options but `default` and `json_name`. */
#include "proto_text.h"

#include "lexer.h"
#include "well_known.h"

#include <ctype.h>

#define USE_A_DESCRIPTOR_SET                                                                       \
    "give schemaFile a descriptor set, made by protoc --include_imports -o FILE"

typedef struct {
    ph_pb_model *model;
    ph_pb_lexer token;
    ph_buf text; /* of the last name or string */
    ph_str package;
    bool is_proto3;
    unsigned depth;
    ph_error *error;
} parser;

/* A message whose body is being read. */
typedef struct {
    ph_pb_type *type;
    ph_buf fields;
    uint32_t oneof_count;
} open_message;

static bool parse_body(parser *p, ph_pb_type *type);

/* ---- Tokens ---- */

static void next(parser *p)
{
    ph_pb_next_token(&p->token);
}

static bool token_is(const ph_pb_lexer *token, const char *text)
{
    return token->kind != PH_PB_TOKEN_STRING && ph_str_equal(token->text, ph_str_of(text));
}

static bool accept(parser *p, const char *text)
{
    if (!token_is(&p->token, text))
        return false;
    next(p);
    return true;
}

/* Accepts a word that is a keyword only before a certain mark, and that mark. */
static bool accept_pair(parser *p, const char *word, const char *mark)
{
    ph_pb_lexer start = p->token;
    if (accept(p, word) && accept(p, mark))
        return true;
    p->token = start;
    return false;
}

static bool refuse(parser *p, ph_pb_position position, const char *problem)
{
    ph_fail(p->error, "%s", problem);
    return ph_pb_fail_at(p->error, position);
}

static bool expected(parser *p, const char *what)
{
    ph_str text = p->token.text;
    if (p->token.kind == PH_PB_TOKEN_ERROR)
        ph_fail(p->error, "%s", text.data);
    else if (p->token.kind == PH_PB_TOKEN_END)
        ph_fail(p->error, "expected %s, but the text ends", what);
    else if (p->token.kind == PH_PB_TOKEN_STRING)
        ph_fail(p->error, "expected %s, not a string", what);
    else
        ph_fail(p->error, "expected %s, not '%.*s'", what, (int)PH_MIN(text.size, 60), text.data);
    return ph_pb_fail_at(p->error, p->token.position);
}

static bool expect(parser *p, char mark)
{
    return accept(p, (char[]){mark, 0}) || expected(p, (char[]){'\'', mark, '\'', 0});
}

static bool parse_word(parser *p, const char *what, ph_str *word)
{
    *word = p->token.text;
    if (p->token.kind != PH_PB_TOKEN_WORD)
        return expected(p, what);
    next(p);
    return true;
}

static ph_str keep_text(parser *p)
{
    return ph_pb_keep(p->model, ph_buf_str(&p->text));
}

/* Adds words and the dots between them to `p->text`. */
static bool parse_dotted(parser *p, const char *what)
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
static bool parse_string(parser *p, ph_str *string)
{
    *string = PH_STR("");
    if (p->token.kind != PH_PB_TOKEN_STRING)
        return expected(p, "a string in quotes");
    for (p->text.size = 0; p->token.kind == PH_PB_TOKEN_STRING; next(p))
        if (!ph_pb_unescape(p->token.text, &p->text))
            return refuse(p, p->token.position, "the string has an escape that is not valid");
    *string = keep_text(p);
    return true;
}

/* Skips tokens and what they enclose in brackets, until one of the marks in `ends`. */
static bool skip_to(parser *p, const char *ends)
{
    for (size_t depth = 0;; next(p)) {
        int mark = p->token.kind == PH_PB_TOKEN_MARK ? *p->token.text.data : ' ';
        if (depth == 0 && strchr(ends, mark))
            return true;
        bool closes = strchr(")]}", mark);
        if (p->token.kind == PH_PB_TOKEN_END || p->token.kind == PH_PB_TOKEN_ERROR ||
            (depth == 0 && (closes || (mark == ';' && *ends != '}'))))
            return expect(p, *ends);
        depth = depth + (strchr("([{", mark) != NULL) - closes;
    }
}

static bool skip_block(parser *p)
{
    return skip_to(p, "{") && expect(p, '{') && skip_to(p, "}") && expect(p, '}');
}

/* NAME = VALUE. It is read closely enough that a missing `;` cannot hide the next field. */
static bool skip_option(parser *p)
{
    if (!skip_to(p, "=") || !expect(p, '='))
        return false;
    ph_str string;
    if (p->token.kind == PH_PB_TOKEN_STRING)
        return parse_string(p, &string);
    if (token_is(&p->token, "{"))
        return skip_block(p);
    if (!accept(p, "-"))
        accept(p, "+");
    if (p->token.kind != PH_PB_TOKEN_NUMBER)
        return parse_dotted(p, "the option's value");
    next(p);
    return true;
}

/* ---- Fields ---- */

static bool parse_default(parser *p, ph_pb_field *field)
{
    if (p->is_proto3)
        return refuse(p, p->token.position, "proto3 has no declared defaults");
    if (field->kind == PH_PB_STRING || field->kind == PH_PB_BYTES)
        return parse_string(p, &field->default_text);
    p->text.size = 0;
    if (accept(p, "-"))
        ph_buf_add_byte(&p->text, '-');
    if (p->token.kind != PH_PB_TOKEN_NUMBER && p->token.kind != PH_PB_TOKEN_WORD)
        return expected(p, "a number or a name");
    ph_buf_add_str(&p->text, p->token.text);
    field->default_text = keep_text(p);
    next(p);
    return true;
}

/* The options in square brackets, if there are any. `field` is NULL where they are not a field's.
 */
static bool parse_options(parser *p, ph_pb_field *field)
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
static bool skip_ranges(parser *p)
{
    while (p->token.kind == PH_PB_TOKEN_NUMBER || p->token.kind == PH_PB_TOKEN_STRING ||
           token_is(&p->token, ",") || token_is(&p->token, "-") || token_is(&p->token, "to") ||
           token_is(&p->token, "max"))
        next(p);
    return parse_options(p, NULL) && expect(p, ';');
}

static bool parse_type(parser *p, ph_pb_field *field)
{
    for (field->kind = PH_PB_DOUBLE; field->kind < PH_PB_KIND_COUNT; field->kind++)
        if (field->kind != PH_PB_MESSAGE && field->kind != PH_PB_ENUM &&
            accept(p, ph_pb_kinds[field->kind].name))
            return true;
    field->kind = PH_PB_NAMED;
    p->text.size = 0;
    if (accept(p, "."))
        ph_buf_add_byte(&p->text, '.');
    if (!parse_dotted(p, "a type"))
        return false;
    field->type_name = keep_text(p);
    return true;
}

/* NAME = NUMBER [OPTIONS] */
static bool parse_declarator(parser *p, ph_pb_field *field)
{
    uint64_t number;
    if (!parse_word(p, "the field's name", &field->name) || !expect(p, '='))
        return false;
    if (p->token.kind != PH_PB_TOKEN_NUMBER || !ph_pb_parse_unsigned(p->token.text, &number))
        return expected(p, "the field's number");
    next(p);
    field->name = ph_pb_keep(p->model, field->name);
    field->number = (uint32_t)PH_MIN(number, UINT32_MAX);
    return parse_options(p, field);
}

static ph_pb_type *add_type(parser *p, ph_str scope, ph_str name, ph_pb_position position)
{
    ph_pb_type *type = ph_pb_add_type(p->model, scope, name, p->error);
    if (!type) {
        ph_pb_fail_at(p->error, position);
        return NULL;
    }
    type->is_proto3 = p->is_proto3;
    type->position = position;
    return type;
}

/* A group declares a type, and a field that has the type's name in lower case. */
static bool parse_group(parser *p, open_message *message, ph_pb_field *field)
{
    field->type_name = field->name;
    p->text.size = 0;
    for (size_t i = 0; i < field->name.size; i++)
        ph_buf_add_byte(&p->text, (uint8_t)tolower(field->name.data[i]));
    field->name = keep_text(p);
    ph_pb_type *type = add_type(p, message->type->name, field->type_name, field->position);
    return type && parse_body(p, type);
}

/* The name of the type of a map's entries: page_views gives PageViewsEntry. */
static ph_str entry_name(parser *p, ph_str name)
{
    p->text.size = 0;
    for (size_t i = 0; i < name.size; i++) {
        bool starts_word = i == 0 || name.data[i - 1] == '_';
        if (name.data[i] != '_')
            ph_buf_add_byte(&p->text,
                            (uint8_t)(starts_word ? toupper(name.data[i]) : name.data[i]));
    }
    ph_buf_add_str(&p->text, PH_STR("Entry"));
    return keep_text(p);
}

/* What follows `map<`. A map is a repeated message of a key and a value. */
static bool parse_map(parser *p, open_message *message, ph_pb_field *field)
{
    ph_pb_field pair[] = {{.name = PH_STR("key"), .number = 1, .position = field->position},
                          {.name = PH_STR("value"), .number = 2, .position = field->position}};
    pair[0].label = pair[1].label = p->is_proto3 ? PH_PB_IMPLICIT : PH_PB_OPTIONAL;
    if (!parse_type(p, &pair[0]) || !expect(p, ',') || !parse_type(p, &pair[1]) ||
        !expect(p, '>') || !parse_declarator(p, field))
        return false;
    field->label = PH_PB_REPEATED;
    field->type_name = entry_name(p, field->name);
    ph_pb_type *entry = add_type(p, message->type->name, field->type_name, field->position);
    if (!entry)
        return false;
    ph_buf fields = {0};
    ph_buf_add(&fields, pair, sizeof pair);
    ph_pb_set_fields(p->model, entry, &fields);
    entry->form = PH_PB_AS_MAP_ENTRY;
    return expect(p, ';');
}

static bool parse_label(parser *p, ph_pb_field *field)
{
    if (accept(p, "optional"))
        field->label = PH_PB_OPTIONAL;
    else if (accept(p, "required"))
        field->label = PH_PB_REQUIRED;
    else if (accept(p, "repeated"))
        field->label = PH_PB_REPEATED;
    else if (field->oneof || p->is_proto3)
        return true;
    else
        return expected(p, "'optional', 'required' or 'repeated' (without syntax = \"proto3\"; "
                           "at the top, the text is proto2)");
    return !field->oneof || refuse(p, field->position, "a member of a oneof takes no label");
}

static bool parse_field(parser *p, open_message *message, uint32_t oneof)
{
    ph_pb_field field = {.oneof = oneof, .position = p->token.position};
    bool ok;
    if (!oneof && accept_pair(p, "map", "<"))
        ok = parse_map(p, message, &field);
    else
        ok = parse_label(p, &field) && parse_type(p, &field) && parse_declarator(p, &field) &&
             (field.kind == PH_PB_GROUP ? parse_group(p, message, &field) : expect(p, ';'));
    ph_buf_add(&message->fields, &field, sizeof field);
    return ok;
}

/* ---- Types ---- */

static bool parse_symbol(parser *p, ph_buf *symbols)
{
    ph_str name;
    if (!parse_word(p, "a name or '}'", &name) || !expect(p, '='))
        return false;
    bool negative = accept(p, "-");
    uint64_t magnitude;
    ph_pb_value value;
    if (p->token.kind != PH_PB_TOKEN_NUMBER || !ph_pb_parse_unsigned(p->token.text, &magnitude) ||
        !ph_pb_encode_integer(PH_PB_INT32, negative, magnitude, &value))
        return expected(p, "an integer of 32 bits");
    next(p);
    ph_pb_symbol symbol = {ph_pb_keep(p->model, name), (int32_t)value.bits};
    ph_buf_add(symbols, &symbol, sizeof symbol);
    return parse_options(p, NULL) && expect(p, ';');
}

static ph_pb_type *parse_type_name(parser *p, ph_str scope)
{
    ph_pb_position position = p->token.position;
    ph_str name;
    return parse_word(p, "a name", &name) ? add_type(p, scope, name, position) : NULL;
}

static bool parse_enum(parser *p, ph_str scope)
{
    ph_pb_type *type = parse_type_name(p, scope);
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
    ph_pb_set_symbols(p->model, type, &symbols);
    return ok;
}

static bool parse_oneof(parser *p, open_message *message)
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

static bool parse_message(parser *p, ph_str scope)
{
    ph_pb_type *type = parse_type_name(p, scope);
    if (!p->model->first)
        p->model->first = type;
    return type && parse_body(p, type);
}

static bool parse_member(parser *p, open_message *message)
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
    if (p->token.kind != PH_PB_TOKEN_WORD && !token_is(&p->token, "."))
        return accept(p, ";") || expected(p, "a field or '}'");
    return parse_field(p, message, 0);
}

static bool parse_body(parser *p, ph_pb_type *type)
{
    if (p->depth == PH_PB_MAX_DEPTH)
        return refuse(p, type->position, "messages are nested too deeply");
    p->depth++;
    open_message message = {.type = type};
    bool ok = expect(p, '{');
    while (ok && !accept(p, "}"))
        ok = parse_member(p, &message);
    ph_pb_set_fields(p->model, type, &message.fields);
    p->depth--;
    return ok;
}

/* ---- The file ---- */

static bool parse_syntax(parser *p)
{
    ph_pb_position position = p->token.position;
    ph_str syntax;
    if (accept(p, "edition"))
        return refuse(p, position, PH_PB_NO_EDITIONS);
    if (!accept(p, "syntax"))
        return true;
    if (!expect(p, '=') || !parse_string(p, &syntax))
        return false;
    p->is_proto3 = ph_str_equal(syntax, PH_STR("proto3"));
    if (!p->is_proto3 && !ph_str_equal(syntax, PH_STR("proto2")))
        return refuse(p, position, "the syntax must be \"proto2\" or \"proto3\"");
    return expect(p, ';');
}

static bool parse_import(parser *p)
{
    if (!accept(p, "public"))
        accept(p, "weak");
    ph_pb_position position = p->token.position;
    ph_str path;
    if (!parse_string(p, &path))
        return false;
    if (ph_pb_is_well_known_file(path))
        return expect(p, ';');
    p->text.size = 0;
    ph_buf_add_printable(&p->text, ph_str_cut(path, 200));
    ph_fail(p->error,
            "cannot import \"%s\": .proto text can import only Google's well-known types; %s",
            ph_buf_text(&p->text), USE_A_DESCRIPTOR_SET);
    return ph_pb_fail_at(p->error, position);
}

static bool parse_package(parser *p)
{
    if (p->package.size)
        return refuse(p, p->token.position, "the package is named twice");
    p->text.size = 0;
    if (!parse_dotted(p, "the package's name"))
        return false;
    p->package = keep_text(p);
    return expect(p, ';');
}

static bool parse_statement(parser *p)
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
static bool apply_package(parser *p, const ph_pb_type *end)
{
    for (ph_pb_type *type = p->model->types; type != end; type = type->next)
        if (!ph_pb_name_type(p->model, type, p->package, type->name, p->error))
            return ph_pb_fail_at(p->error, type->position);
    return true;
}

bool ph_pb_parse_text(ph_pb_model *model, ph_str text, ph_error *error)
{
    if (text.size >= 2 && (!memcmp(text.data, "\xFF\xFE", 2) || !memcmp(text.data, "\xFE\xFF", 2)))
        return ph_fail(error, "the text is in UTF-16; save it as UTF-8");
    const ph_pb_type *earlier = model->types;
    parser p = {.model = model, .token = ph_pb_first_token(text), .error = error};
    bool ok = parse_syntax(&p);
    while (ok && p.token.kind != PH_PB_TOKEN_END)
        ok = parse_statement(&p);
    ph_buf_done(&p.text);
    return ok && apply_package(&p, earlier);
}
