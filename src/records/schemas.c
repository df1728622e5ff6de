#include "schemas.h"

#include "pubhouse/records/refusal.h"

#include <strings.h>

#define MAX_FILE_SIZE (16 * PH_MIB)
/* What Pub/Sub puts in the attributes once a schema or a revision is deleted. */
#define DELETED_SCHEMA PH_STR("_deleted-schema_")
#define DELETED_REVISION PH_STR("_deleted-schema-revision_")

ph_schema_tag ph_schema_tag_of(const ph_message *message)
{
    ph_schema_tag tag = {0};
    for (size_t i = 0; i < message->attribute_count; i++) {
        const ph_attribute *each = &message->attributes[i];
        if (ph_str_equal(each->name, PH_STR(PH_SCHEMA_NAME_ATTRIBUTE)))
            tag.name = each->value;
        else if (ph_str_equal(each->name, PH_STR(PH_SCHEMA_REVISION_ATTRIBUTE)))
            tag.revision = each->value;
        else if (ph_str_equal(each->name, PH_STR(PH_SCHEMA_ENCODING_ATTRIBUTE)))
            tag.encoding = each->value;
    }
    return tag;
}

ph_payload_encoding ph_encoding_of(const ph_payload_settings *settings, const ph_message *message)
{
    if (settings->encoding != PH_PAYLOAD_ENCODING_UNSET)
        return settings->encoding;
    ph_str stated = ph_schema_tag_of(message).encoding;
    bool is_json = stated.size == 4 && strncasecmp(stated.data, "JSON", 4) == 0;
    return is_json ? PH_PAYLOAD_ENCODING_JSON : PH_PAYLOAD_ENCODING_BINARY;
}

static ph_message_schema *parse(const ph_payload_settings *settings, ph_str definition,
                                const char *root_message, ph_error *error)
{
    if (settings->format == PH_FORMAT_AVRO)
        return ph_avro_schema_new(definition, error);
    const char *message = settings->protobuf_message ? settings->protobuf_message : root_message;
    return ph_protobuf_schema_new(definition, message, error);
}

bool ph_schemas_init(ph_schemas *schemas, const ph_payload_settings *settings, ph_error *error)
{
    *schemas = (ph_schemas){.settings = settings};
    const char *path = settings->schema_file;
    if (!path || settings->encoding == PH_PAYLOAD_ENCODING_CONTAINER)
        return true;
    ph_buf text = {0};
    if (ph_read_file(path, MAX_FILE_SIZE, &text, error) &&
        !(schemas->of_file = parse(settings, (ph_str){ph_buf_text(&text), text.size}, NULL, error)))
        ph_fail_within(error, "%s", path);
    ph_buf_done(&text);
    return schemas->of_file || ph_fail_within(error, "schemaFile");
}

void ph_schemas_done(ph_schemas *schemas)
{
    if (schemas->of_file)
        schemas->of_file->free(schemas->of_file);
    ph_schema_cache_done(&schemas->cache);
}

void ph_schemas_add(ph_schemas *schemas, const ph_schema_tag *tag, ph_str definition,
                    const char *root_message)
{
    ph_cached_schema *cached =
        ph_schema_cache_add(&schemas->cache, tag->name, tag->revision, definition, root_message);
    cached->is_due = true;
}

void ph_schemas_add_missing(ph_schemas *schemas, const ph_schema_tag *tag, const char *reason)
{
    ph_cached_schema *cached =
        ph_schema_cache_add(&schemas->cache, tag->name, tag->revision, (ph_str){0}, NULL);
    ph_schema_cache_set_problem(&schemas->cache, cached, reason);
}

bool ph_schemas_has(ph_schemas *schemas, const ph_schema_tag *tag)
{
    return ph_schema_cache_find(&schemas->cache, tag->name, tag->revision) != NULL;
}

void ph_schemas_recall(ph_schemas *schemas, const ph_schema_tag *tag)
{
    ph_cached_schema *cached = ph_schema_cache_find(&schemas->cache, tag->name, tag->revision);
    if (cached)
        cached->is_due = true;
}

static bool needs_compiling(const ph_cached_schema *cached)
{
    return !cached->schema && !cached->problem;
}

/* `tag` is NULL for the schema of a container. */
static void compile(ph_schemas *schemas, ph_cached_schema *cached, ph_str definition,
                    const ph_schema_tag *tag)
{
    ph_error error;
    ph_message_schema *schema = parse(schemas->settings, definition, cached->root_message, &error);
    cached->is_due = false;
    if (schema) {
        ph_schema_cache_set_schema(&schemas->cache, cached, schema);
        return;
    }
    if (tag)
        ph_fail_within(&error, "%.*s@%.*s", (int)tag->name.size, tag->name.data,
                       (int)tag->revision.size, tag->revision.data);
    ph_schema_cache_set_problem(&schemas->cache, cached, error.text);
}

static ph_open_result use(ph_schemas *schemas, const ph_cached_schema *cached,
                          ph_message_schema **schema, ph_refusal *refusal)
{
    schemas->cache.in_use = cached->schema ? cached : NULL;
    *schema = cached->schema;
    if (cached->schema)
        return PH_OPENED;
    ph_refuse_payload(refusal, "the message's schema cannot be used", cached->problem);
    return PH_OPEN_MALFORMED;
}

/* Why no schema can be fetched for `tag`; NULL if one can. */
static const char *problem_of(const ph_schema_tag *tag)
{
    if (tag->name.size == 0)
        return "the message names no schema";
    if (ph_str_equal(tag->name, DELETED_SCHEMA))
        return "the message's schema has been deleted";
    if (ph_str_equal(tag->revision, DELETED_REVISION))
        return "the message's schema revision has been deleted";
    return tag->revision.size ? NULL : "the message names no revision of its schema";
}

ph_open_result ph_schemas_find(ph_schemas *schemas, const ph_schema_tag *tag,
                               ph_message_schema **schema, ph_refusal *refusal)
{
    *schema = schemas->of_file;
    if (*schema)
        return PH_OPENED;
    const char *problem = problem_of(tag);
    if (problem) {
        ph_refuse_payload(refusal, problem, NULL);
        ph_refusal_add_hint(refusal, "set schemaFile to read such messages");
        return PH_OPEN_MALFORMED;
    }
    ph_cached_schema *cached = ph_schema_cache_find(&schemas->cache, tag->name, tag->revision);
    if (!cached || (needs_compiling(cached) && !cached->is_due))
        return PH_OPEN_NEEDS_SCHEMA;
    if (needs_compiling(cached)) {
        ph_buf text = {0};
        ph_cached_definition(cached, &text);
        compile(schemas, cached, (ph_str){ph_buf_text(&text), text.size}, tag);
        ph_buf_done(&text);
    }
    ph_open_result result = use(schemas, cached, schema, refusal);
    if (result != PH_OPENED) /* unlike a container's, this problem quotes no payload */
        ph_refusal_add_detail(refusal, ": ", cached->problem);
    return result;
}

/* Its text serves as its name. */
ph_open_result ph_schemas_of_container(ph_schemas *schemas, ph_str definition,
                                       ph_message_schema **schema, ph_refusal *refusal)
{
    const ph_str none = {0};
    ph_cached_schema *cached = ph_schema_cache_find(&schemas->cache, definition, none);
    if (!cached)
        cached = ph_schema_cache_add(&schemas->cache, definition, none, none, NULL);
    if (needs_compiling(cached))
        compile(schemas, cached, definition, NULL);
    return use(schemas, cached, schema, refusal);
}
