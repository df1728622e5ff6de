#include "pubhouse/records/source.h"

#include <ctype.h>
#include <stdlib.h>

/* ---- Spelling ---- */

static const char *const prefixes[] = {
    [PH_SOURCE_POINTER] = "",
    [PH_SOURCE_RECORD] = "record",
    [PH_SOURCE_MESSAGE_POINTER] = "message:",
    [PH_SOURCE_ATTRIBUTE] = "attribute:",
    [PH_SOURCE_UNKNOWN_FIELDS] = "unknownFields",
    [PH_SOURCE_NONE] = "none",
};

bool ph_is_pointer(const char *text)
{
    for (const char *tilde = strchr(text, '~'); tilde; tilde = strchr(tilde + 1, '~'))
        if (tilde[1] != '0' && tilde[1] != '1')
            return false;
    return *text == '/';
}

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
        size_t size = strlen(prefixes[kind]);
        if (strncmp(spelling, prefixes[kind], size) == 0 &&
            may_follow_prefix(kind, spelling + size)) {
            *source = (ph_source){.kind = kind, .text = ph_strdup(spelling + size)};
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

    /* Which value `parent_fields` are of. Reading it for each of its records would be quadratic. */
    uint64_t text_serial;
    uint32_t parent_offset;
    uint64_t parent_serial;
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
    ph_fields_free(resolver->record_fields);
    ph_fields_free(resolver->parent_fields);
    free(resolver);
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
        return ph_fields_add_pointer(resolver->parent_fields, source->text);
    default:
        return NULL;
    }
}

const ph_bound_source *ph_resolver_add(ph_resolver *resolver, const ph_source *source)
{
    for (size_t i = 0; i < resolver->source_count; i++) {
        const ph_source *other = &resolver->sources[i]->source;
        if (other->kind == source->kind && strcmp(other->text, source->text) == 0)
            return resolver->sources[i];
    }
    ph_bound_source *bound = PH_NEW(ph_bound_source);
    bound->source = (ph_source){.kind = source->kind, .text = ph_strdup(source->text)};
    bound->field = add_field(resolver, source);
    resolver->sources = ph_resize(resolver->sources, resolver->source_count + 1, sizeof bound);
    resolver->sources[resolver->source_count++] = bound;
    return bound;
}

ph_json_field *ph_resolver_record_fields(const ph_resolver *resolver)
{
    return resolver->record_fields;
}

ph_json_field *ph_resolver_parent_fields(const ph_resolver *resolver)
{
    return resolver->parent_fields;
}

uint64_t ph_resolver_parent_serial(const ph_resolver *resolver)
{
    return resolver->parent_serial;
}

/* ---- Reading a record ---- */

void ph_resolver_read_parents(ph_resolver *resolver, const ph_record *record)
{
    if (!resolver->reads_parents || !record->document)
        return;
    ph_json *json = &record->document->json;
    uint32_t offset = record->parent_count ? record->parents[0] : record->offset;
    if (resolver->text_serial == json->serial && resolver->parent_offset == offset)
        return;
    resolver->text_serial = json->serial;
    resolver->parent_offset = offset;
    resolver->parent_serial++;
    ph_fields_read_value(resolver->parent_fields, json, json->text.data + offset);
}

static const char *read_non_object(ph_json_field *root, ph_json *json, const char *at)
{
    ph_json_value value;
    const char *end = ph_json_read(json, at, 0, &value);
    if (end)
        ph_fields_set(root, json, value);
    return end;
}

bool ph_resolver_read(ph_resolver *resolver, const ph_record *record, ph_refusal *refusal)
{
    if (PH_UNLIKELY(!record->document))
        return true;
    ph_json *json = &record->document->json;
    const char *start = json->text.data + record->offset;
    const char *end = json->text.data + json->text.size;
    const char *at = PH_LIKELY(*start == '{')
                         ? ph_fields_read(resolver->record_fields, json, start)
                         : read_non_object(resolver->record_fields, json, start);
    if (at && at != end && record->is_whole) {
        at = ph_json_skip_space(json, at);
        if (at != end)
            at = ph_json_fail(json, at, PH_JSON_TRAILING_TEXT);
    }
    if (PH_UNLIKELY(!at))
        return ph_refuse_syntax(refusal, json);
    if (PH_UNLIKELY((size_t)(at - start) > PH_MAX_MESSAGE_SIZE) && !json->has_typed_values)
        return ph_refuse_malformed(refusal, record->is_whole ? "message" : "record", PH_TOO_LARGE);
    if (PH_UNLIKELY(resolver->reads_parents))
        ph_resolver_read_parents(resolver, record);
    return true;
}

/* ---- What a source stands for ---- */

static ph_resolved resolve_field(const ph_json_field *field)
{
    if (field->value.kind == PH_JSON_MISSING)
        return (ph_resolved){.kind = PH_RESOLVED_MISSING};
    for (const ph_json_field *step = field; step->parent; step = step->parent)
        if (step->loose_name)
            return (ph_resolved){.kind = PH_RESOLVED_MISSING};
    return (ph_resolved){
        .kind = field->value.kind == PH_JSON_NULL ? PH_RESOLVED_NULL : PH_RESOLVED_JSON,
        .json = field->value,
    };
}

ph_resolved ph_resolve(const ph_bound_source *bound, const ph_record *record)
{
    if (bound->field && record->document)
        return resolve_field(bound->field);
    const ph_str *text = NULL;
    if (bound->source.kind == PH_SOURCE_ATTRIBUTE)
        text = ph_find_attribute(record->message, bound->source.text);
    else if (bound->source.kind == PH_SOURCE_RECORD)
        text = &record->bytes;
    if (!text)
        return (ph_resolved){.kind = PH_RESOLVED_MISSING};
    return (ph_resolved){.kind = PH_RESOLVED_TEXT, .text = *text};
}
