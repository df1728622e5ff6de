#include "pubhouse/records/source.h"

#include <ctype.h>
#include <stdlib.h>

#define OBJECTS_LEARNED_FROM 16
#define MAX_LEARNED_NAMES 64
#define MAX_LEARNED_NAME_SIZE 64

bool ph_source_equal(const ph_source *a, const ph_source *b)
{
    return a->kind == b->kind && strcmp(a->text, b->text) == 0;
}

/* ---- Spelling ---- */

static const char *const prefixes[] = {
    [PH_SOURCE_POINTER] = "",
    [PH_SOURCE_RECORD] = "record",
    [PH_SOURCE_MESSAGE_POINTER] = "message:",
    [PH_SOURCE_ATTRIBUTE] = "attribute:",
    [PH_SOURCE_UNKNOWN_FIELDS] = "unknownFields",
    [PH_SOURCE_NONE] = "none",
};

static bool may_follow_prefix(ph_source_kind kind, const char *text)
{
    switch (kind) {
    case PH_SOURCE_POINTER:
    case PH_SOURCE_MESSAGE_POINTER:
        return ph_is_pointer(text);
    case PH_SOURCE_ATTRIBUTE:
        /* After `attribute: region`, no message would ever have the attribute " region". */
        return *text && !isspace((unsigned char)*text);
    default:
        return !*text;
    }
}

bool ph_source_parse(const char *spelling, ph_source *source)
{
    for (ph_source_kind kind = 0; kind < PH_COUNT(prefixes); kind++) {
        const char *text = ph_after_prefix(spelling, prefixes[kind]);
        if (text && may_follow_prefix(kind, text)) {
            *source = (ph_source){.kind = kind, .text = ph_strdup(text)};
            return true;
        }
    }
    return false;
}

const char *ph_source_prefix(ph_source_kind kind)
{
    return prefixes[kind];
}

char *ph_source_spelling(const ph_source *source)
{
    return ph_format("%s%s", prefixes[source->kind], source->text);
}

/* ---- A resolver ---- */

struct ph_resolver {
    ph_bound_source **sources;
    size_t source_count;
    ph_json_field *record_fields;
    ph_json_field *parent_fields;
    bool reads_parents;
    bool learns_names;

    /* Which value `parent_fields` are of. Reading it for each of its records would be quadratic. */
    ph_json_identity parent;
    ph_json_field **stars; /* among those fields, each after any that it is below */
    size_t star_count;
};

ph_resolver *ph_resolver_new(void)
{
    ph_resolver *resolver = PH_NEW(ph_resolver);
    resolver->record_fields = ph_fields_new();
    resolver->parent_fields = ph_fields_new();
    return resolver;
}

void ph_resolver_free(ph_resolver *resolver)
{
    if (!resolver)
        return;
    for (size_t i = 0; i < resolver->source_count; i++) {
        free(resolver->sources[i]->source.text);
        free(resolver->sources[i]);
    }
    free(resolver->sources);
    free((void *)resolver->stars);
    ph_fields_free(resolver->record_fields);
    ph_fields_free(resolver->parent_fields);
    free(resolver);
}

/* Those on the way to `field`, which it returns. */
static ph_json_field *add_stars(ph_resolver *resolver, ph_json_field *field)
{
    for (size_t i = 0; i < resolver->star_count; i++)
        if (resolver->stars[i] == field)
            return field;
    if (field->parent)
        add_stars(resolver, field->parent);
    if (ph_is_star(field))
        PH_APPEND(resolver->stars, resolver->star_count, field);
    return field;
}

static ph_json_field *add_field(ph_resolver *resolver, const ph_source *source)
{
    switch (source->kind) {
    case PH_SOURCE_POINTER:
        return ph_fields_add_pointer(resolver->record_fields, source->text);
    case PH_SOURCE_RECORD:
        return resolver->record_fields;
    case PH_SOURCE_MESSAGE_POINTER:
        resolver->reads_parents = true;
        return add_stars(resolver, ph_fields_add_pointer(resolver->parent_fields, source->text));
    default:
        return NULL;
    }
}

const ph_bound_source *ph_resolver_add(ph_resolver *resolver, const ph_source *source)
{
    for (size_t i = 0; i < resolver->source_count; i++)
        if (ph_source_equal(&resolver->sources[i]->source, source))
            return resolver->sources[i];
    ph_bound_source *bound = PH_NEW(ph_bound_source);
    bound->source = (ph_source){.kind = source->kind, .text = ph_strdup(source->text)};
    bound->field = add_field(resolver, source);
    PH_APPEND(resolver->sources, resolver->source_count, bound);
    return bound;
}

void ph_resolver_read_ahead(ph_resolver *resolver)
{
    resolver->learns_names = resolver->record_fields->reads_ahead = true;
}

ph_json_field *ph_resolver_record_fields(const ph_resolver *resolver)
{
    return resolver->record_fields;
}

ph_json_field *ph_resolver_parent_fields(const ph_resolver *resolver)
{
    return resolver->parent_fields;
}

/* ---- Reading a value ---- */

/* A name that is in the tree is recognised faster than another is ruled out. So the first few
 * objects add their other names, if those are not too many. */
static void learn_names(ph_json_field *root, ph_json *json)
{
    const char *at = ph_json_first(json, root->value);
    for (; *at != '}' && root->child_count < MAX_LEARNED_NAMES; at = ph_json_pass(json, at)) {
        ph_str name = ph_json_text(json, ph_json_name(json, &at));
        if (name.size <= MAX_LEARNED_NAME_SIZE && !ph_fields_find(root, name))
            ph_fields_add(root, name)->is_unwanted = true;
    }
}

static const char *read_without_members(ph_json_field *root, ph_json *json, const char *at)
{
    ph_json_value value;
    const char *end = ph_json_read(json, at, 0, &value);
    if (end && root->child_count)
        ph_fields_set(root, json, value);
    else
        ph_field_set_value(root, value);
    return end;
}

const char *ph_pointers_read(ph_json_field *root, ph_json *json, const char *at)
{
    if (*at != '{' || (root->child_count == 0 && !root->reads_ahead))
        return read_without_members(root, json, at);
    const char *end = ph_fields_read(root, json, at);
    if (PH_UNLIKELY(root->read_count <= OBJECTS_LEARNED_FROM) && end && root->other_count)
        learn_names(root, json);
    return end;
}

/* Whoever borrows a tree needs to know which members no field took, so that one learns nothing. */
PH_INLINE const char *read_value(ph_json_field *root, ph_json *json, const char *at, bool learns)
{
    if (PH_LIKELY(*at == '{' && !learns))
        return ph_fields_read(root, json, at);
    return ph_pointers_read(root, json, at);
}

/* ---- Reading a record ---- */

/* Gives a `*` the element of its array that the record is or lies in, unless it has that. */
static void read_element(const ph_resolver *resolver, ph_json_field *star, const ph_record *record)
{
    ph_json_value array = ph_field_content(star->parent);
    if (array.kind != PH_JSON_ARRAY)
        return;
    uint32_t level = 0;
    while (level < record->parent_count && record->parents[level].array != array.start)
        level++;
    ph_json *json = star->parent->json;
    const char *element = level < record->parent_count   ? record->parents[level].start
                          : record->array == array.start ? json->text.data + record->offset
                                                         : NULL;
    json->outermost->level = level;
    if (!element)
        ph_fields_set(star, json, (ph_json_value){.kind = PH_JSON_MISSING});
    else if (star->value.kind == PH_JSON_MISSING || star->value.start != element)
        read_value(star, json, element, resolver->learns_names);
}

static void read_parents(ph_resolver *resolver, const ph_record *record)
{
    ph_json *json = &record->document->json;
    ph_parent outermost =
        record->parent_count ? record->parents[0]
                             : (ph_parent){.json = json, .start = json->text.data + record->offset};
    ph_json_identity identity = ph_json_identify(outermost.json, outermost.start);
    if (!ph_json_is_same(resolver->parent, identity)) {
        resolver->parent = identity;
        json->outermost->level = 0;
        read_value(resolver->parent_fields, outermost.json, outermost.start,
                   resolver->learns_names);
    }
    for (size_t i = 0; i < resolver->star_count; i++)
        read_element(resolver, resolver->stars[i], record);
}

bool ph_resolver_read_parents(ph_resolver *resolver, const ph_record *record, ph_refusal *refusal)
{
    if (!record->document)
        return true;
    if (PH_UNLIKELY(resolver->reads_parents))
        read_parents(resolver, record);
    const ph_document *outermost = record->document->json.outermost;
    if (PH_UNLIKELY(outermost->open_texts) && ph_has_oversized_inner_text(outermost))
        return ph_refuse_payload(refusal, PH_OVERSIZED_INNER_TEXT, NULL);
    return true;
}

bool ph_resolver_read(ph_resolver *resolver, const ph_record *record, ph_refusal *refusal)
{
    if (PH_UNLIKELY(!record->document))
        return true;
    ph_json *json = &record->document->json;
    const char *start = json->text.data + record->offset;
    json->outermost->level = record->parent_count;
    const char *at = read_value(resolver->record_fields, json, start, resolver->learns_names);
    if (record->is_whole)
        at = ph_json_expect_end(json, at);
    if (PH_UNLIKELY(!at))
        return ph_refuse_syntax(refusal, json);
    if (PH_UNLIKELY((size_t)(at - start) > PH_MAX_MESSAGE_SIZE) && !json->has_typed_values)
        return ph_refuse_too_large(refusal, record->is_whole ? "message" : "record");
    return ph_resolver_read_parents(resolver, record, refusal);
}
