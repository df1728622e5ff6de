/* What does not bear on reading a message is skipped, with only its brackets checked: services,
 * extensions, reserved names and numbers, and all options but `default`, `json_name` and features.
 */
#include "text.h"

#include <ctype.h>

#define MAX_DEPTH 100 /* of declarations */

struct parser {
    struct proto_model *model;
    struct proto_file *file;
    struct proto_lexer token;
    ph_buf text;    /* of the last name or string */
    ph_buf imports; /* of proto_import */
    enum proto_edition edition;
    struct proto_features features; /* of the file */
    unsigned depth;
    ph_error *error;
};

/* A message whose body is being read. */
struct open_message {
    struct proto_type *type;
    ph_buf fields;
    uint32_t oneof_count;
    struct proto_features features;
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

/* ---- Features ---- */

/* NAME = VALUE, where `mark` stands for the sign. */
static bool parse_feature(struct parser *p, char mark, struct proto_features *features)
{
    struct proto_position position = p->token.position;
    ph_str name;
    if (!parse_word(p, "the name of a feature", &name) || !expect(p, mark))
        return false;
    if (!proto_set_named_feature(features, name, p->token.text, p->error))
        return proto_fail_at(p->error, position);
    next(p);
    return true;
}

/* What follows `features =`. The features of a language have their name in square brackets. */
static bool parse_feature_set(struct parser *p, struct proto_features *features)
{
    bool ok = expect(p, '{');
    while (ok && !accept(p, "}")) {
        if (accept(p, "["))
            ok = skip_to(p, "]") && expect(p, ']') && skip_to(p, "{<") &&
                 (accept(p, "<") ? skip_to(p, ">") && expect(p, '>') : skip_block(p));
        else
            ok = accept(p, ",") || accept(p, ";") || parse_feature(p, ':', features);
    }
    return ok;
}

/* NAME = VALUE */
static bool parse_option(struct parser *p, struct proto_features *features)
{
    if (p->edition >= PROTO_2023 && accept_pair(p, "features", "="))
        return parse_feature_set(p, features);
    if (p->edition >= PROTO_2023 && accept_pair(p, "features", ".") && !token_is(&p->token, "("))
        return parse_feature(p, '=', features);
    return skip_option(p);
}

/* An option holds for its whole block, wherever it stands there, so it is applied at the end. The
 * block's types are the model's newest, from `number` on. */
static void pass_on(struct parser *p, size_t number, struct proto_features features)
{
    for (struct proto_type *type = p->model->types; type && type->number >= number;
         type = type->next)
        for (size_t i = 0; i < type->field_count; i++)
            proto_inherit(&type->fields[i].features, features);
}

/* ---- Fields ---- */

static bool parse_default(struct parser *p, struct proto_field *field)
{
    if (p->edition == PROTO_3)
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
            ok = field ? parse_option(p, &field->features) : skip_option(p);
    } while (ok && accept(p, ","));
    return ok && expect(p, ']');
}

/* What follows `reserved` or `extensions`. */
static bool skip_ranges(struct parser *p)
{
    if (p->edition >= PROTO_2023 && p->token.kind == PROTO_TOKEN_WORD) {
        ph_str name;
        while (parse_word(p, "a name", &name))
            if (!accept(p, ","))
                return expect(p, ';');
        return false;
    }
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
    struct proto_type *type = proto_add_type(p->model, p->file, scope, name, p->error);
    if (!type) {
        proto_fail_at(p->error, position);
        return NULL;
    }
    type->position = position;
    return type;
}

/* A group declares a type, and a field that has the type's name in lower case. */
static bool parse_group(struct parser *p, struct open_message *message, struct proto_field *field)
{
    if (p->edition >= PROTO_2023)
        return refuse(p, field->position,
                      "an edition has no groups; use features.message_encoding = DELIMITED");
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
    if (!parse_type(p, &pair[0]) || !expect(p, ',') || !parse_type(p, &pair[1]) ||
        !expect(p, '>') || !parse_declarator(p, field))
        return false;
    pair[0].features = pair[1].features = field->features;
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
    else if (field->oneof || p->edition != PROTO_2)
        return true;
    else
        return expected(p, "'optional', 'required' or 'repeated' (without syntax = \"proto3\"; "
                           "at the top, the text is proto2)");
    if (p->edition >= PROTO_2023 && field->label != PROTO_REPEATED)
        return refuse(p, field->position,
                      "an edition has no 'optional' or 'required'; use features.field_presence");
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
    struct proto_features features = {0}; /* none of an enum's bears on reading */
    bool ok = expect(p, '{');
    while (ok && !accept(p, "}")) {
        if (accept(p, "option"))
            ok = parse_option(p, &features) && expect(p, ';');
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
    size_t first = message->fields.size;
    struct proto_features features = {0};
    ph_str name;
    bool ok = parse_word(p, "a name", &name) && expect(p, '{');
    while (ok && !accept(p, "}")) {
        if (accept(p, "option"))
            ok = parse_option(p, &features) && expect(p, ';');
        else
            ok = accept(p, ";") || parse_field(p, message, oneof);
    }
    for (size_t at = first; at < message->fields.size; at += sizeof(struct proto_field))
        proto_inherit(&((struct proto_field *)(message->fields.data + at))->features, features);
    return ok;
}

static bool parse_message(struct parser *p, ph_str scope)
{
    struct proto_type *type = parse_type_name(p, scope);
    if (!p->file->first)
        p->file->first = type;
    return type && parse_body(p, type);
}

/* Skips `export` or `local` before a declaration. They only limit who may use the type. */
static void skip_visibility(struct parser *p)
{
    struct proto_lexer start = p->token;
    if (p->edition < PROTO_2024 || !(accept(p, "export") || accept(p, "local")))
        return;
    struct proto_lexer keyword = p->token;
    bool declares =
        (accept(p, "message") || accept(p, "enum")) && p->token.kind == PROTO_TOKEN_WORD;
    p->token = declares ? keyword : start;
}

static bool parse_member(struct parser *p, struct open_message *message)
{
    skip_visibility(p);
    if (accept(p, "message"))
        return parse_message(p, message->type->name);
    if (accept(p, "enum"))
        return parse_enum(p, message->type->name);
    if (accept(p, "oneof"))
        return parse_oneof(p, message);
    if (accept(p, "option"))
        return parse_option(p, &message->features) && expect(p, ';');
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
    pass_on(p, type->number, message.features);
    p->depth--;
    return ok;
}

/* ---- The file ---- */

static bool refuse_edition(struct parser *p, struct proto_position position, ph_str name)
{
    p->text.size = 0;
    ph_buf_add_excerpt(&p->text, name, 60);
    ph_fail(p->error, "the edition is \"%s\", but " PROTO_KNOWN_EDITIONS, ph_buf_text(&p->text));
    return proto_fail_at(p->error, position);
}

static bool parse_syntax(struct parser *p)
{
    struct proto_position position = p->token.position;
    bool is_edition = accept(p, "edition");
    if (!is_edition && !accept(p, "syntax"))
        return true;
    ph_str name;
    if (!expect(p, '=') || !parse_string(p, &name))
        return false;
    if (ph_str_is(name, is_edition ? "2023" : "proto2"))
        p->edition = is_edition ? PROTO_2023 : PROTO_2;
    else if (ph_str_is(name, is_edition ? "2024" : "proto3"))
        p->edition = is_edition ? PROTO_2024 : PROTO_3;
    else if (!is_edition)
        return refuse(p, position, "the syntax must be \"proto2\" or \"proto3\"");
    else
        return refuse_edition(p, position, name);
    return expect(p, ';');
}

/* An `import option` brings no types, so it is not kept. */
static bool parse_import(struct parser *p)
{
    struct proto_import import = {.is_public = accept(p, "public")};
    bool brings_types =
        import.is_public || accept(p, "weak") || p->edition < PROTO_2024 || !accept(p, "option");
    import.position = p->token.position;
    if (!parse_string(p, &import.name))
        return false;
    if (brings_types)
        ph_buf_add(&p->imports, &import, sizeof import);
    return expect(p, ';');
}

static bool parse_package(struct parser *p)
{
    if (p->file->package.size)
        return refuse(p, p->token.position, "the package is named twice");
    p->text.size = 0;
    if (!parse_dotted(p, "the package's name"))
        return false;
    p->file->package = keep_text(p);
    return expect(p, ';');
}

static bool parse_statement(struct parser *p)
{
    skip_visibility(p);
    if (accept(p, "message"))
        return parse_message(p, PH_STR(""));
    if (accept(p, "enum"))
        return parse_enum(p, PH_STR(""));
    if (accept(p, "import"))
        return parse_import(p);
    if (accept(p, "package"))
        return parse_package(p);
    if (accept(p, "option"))
        return parse_option(p, &p->features) && expect(p, ';');
    if (accept(p, "service") || accept(p, "extend"))
        return skip_block(p);
    return accept(p, ";") || expected(p, "'message', 'enum' or another statement of a .proto file");
}

/* The package holds for the whole file, wherever it is named, so it is applied last. */
static bool apply_package(struct parser *p)
{
    for (struct proto_type *type = p->model->types; type && type->file == p->file;
         type = type->next)
        if (!proto_name_type(p->model, type, p->file->package, type->name, p->error))
            return proto_fail_at(p->error, type->position);
    return true;
}

bool proto_parse_text(struct proto_model *model, struct proto_file *file, ph_str text,
                      const char *path, ph_error *error)
{
    struct parser p = {
        .model = model,
        .file = file,
        .token = proto_first_token(text, path),
        .edition = PROTO_2,
        .error = error,
    };
    if (ph_is_utf16(text))
        return refuse(&p, (struct proto_position){.path = path},
                      "the text is in UTF-16; save it as UTF-8");
    size_t first_number = model->type_count;
    bool ok = parse_syntax(&p);
    while (ok && p.token.kind != PROTO_TOKEN_END)
        ok = parse_statement(&p);
    proto_inherit(&p.features, proto_features_of(p.edition));
    pass_on(&p, first_number, p.features);
    proto_set_imports(model, file, &p.imports);
    ph_buf_done(&p.text);
    return ok && apply_package(&p);
}
