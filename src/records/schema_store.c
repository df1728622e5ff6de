/* A compiled schema can take twenty times the size of its definition. So fewer are kept compiled,
 * and of the rest only the definitions, compressed. Both are bounded in bytes. */
#include "pubhouse/records/schema_store.h"

#include <stdlib.h>
#include <zstd.h>

/* A schema of Pub/Sub's has at most 20 revisions, of at most 300 KB. */
#define MAX_COUNT 1024
#define MAX_SIZE (6 * PH_MIB) /* of the entries, without their compiled schemas */
#define MAX_COMPILED_SIZE (8 * PH_MIB)
#define KEPT_SCRATCH (128 * PH_KIB) /* what a schema's readers keep between records */
#define PROBLEM_LIFETIME (60 * PH_SECOND)

/* One that has neither `schema` nor `problem` can be compiled from its definition. */
struct entry {
    struct entry *next; /* used less recently */
    ph_buf name;
    ph_buf revision;
    ph_buf packed; /* the definition */
    size_t definition_size;
    ph_payload_format format; /* unset if there is no definition */
    char *root_message;

    ph_message_schema *schema;
    bool is_denied;   /* and so has a problem */
    bool is_due;      /* the next message that needs it has it compiled */
    char *problem;    /* why it is missing or unusable */
    ph_ms expires_at; /* with a problem */
};

struct ph_schema_store {
    const ph_payload_settings *settings;
    ph_message_schema *of_file;
    struct entry *first;
    const struct entry *in_use; /* a compiled one that is not to be evicted */
    ph_ms now;                  /* as last told */
    ph_ms next_expiry;          /* no problem expires sooner */
};

/* ---- Attributes ---- */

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

static bool says_json(const ph_schema_tag *tag)
{
    return ph_str_is_any_case(tag->encoding, "JSON");
}

ph_payload_encoding ph_encoding_of(const ph_payload_settings *settings, const ph_message *message)
{
    if (settings->encoding != PH_PAYLOAD_ENCODING_UNSET)
        return settings->encoding;
    ph_schema_tag tag = ph_schema_tag_of(message);
    return says_json(&tag) ? PH_PAYLOAD_ENCODING_JSON : PH_PAYLOAD_ENCODING_BINARY;
}

bool ph_is_binary(const ph_payload_settings *settings, const ph_message *message)
{
    bool has_schema = settings->format == PH_FORMAT_UNSET ? ph_schema_tag_of(message).name.size > 0
                                                          : ph_format_has_schema(settings->format);
    return has_schema && ph_encoding_of(settings, message) != PH_PAYLOAD_ENCODING_JSON;
}

/* ---- Entries ---- */

static void remove_entry(struct entry **link)
{
    struct entry *entry = *link;
    *link = entry->next;
    ph_message_schema_free(entry->schema);
    free(entry->problem);
    free(entry->root_message);
    ph_buf_done(&entry->name);
    ph_buf_done(&entry->revision);
    ph_buf_done(&entry->packed);
    free(entry);
}

/* Moves it to the front. NULL if it is not there. */
static struct entry *find_entry(ph_schema_store *store, const ph_schema_tag *tag)
{
    for (struct entry **link = &store->first; *link; link = &(*link)->next) {
        struct entry *entry = *link;
        if (!ph_str_equal(ph_buf_str(&entry->revision), tag->revision) ||
            !ph_str_equal(ph_buf_str(&entry->name), tag->name))
            continue;
        *link = entry->next;
        entry->next = store->first;
        store->first = entry;
        return entry;
    }
    return NULL;
}

static size_t size_of(const struct entry *entry)
{
    return sizeof *entry + entry->name.size + entry->revision.size + entry->packed.size +
           (entry->problem ? strlen(entry->problem) : 0);
}

static void evict(ph_schema_store *store)
{
    size_t count = 1;
    size_t size = size_of(store->first);
    for (struct entry **link = &store->first->next; *link;) {
        size += size_of(*link);
        count++;
        if ((count > MAX_COUNT || size > MAX_SIZE) && *link != store->in_use)
            remove_entry(link);
        else
            link = &(*link)->next;
    }
}

/* With so much room, Zstandard fails only for lack of memory. */
static void pack_definition(struct entry *entry, ph_str definition)
{
    size_t room = ZSTD_compressBound(definition.size);
    char *bytes = ph_alloc(room);
    size_t size = ZSTD_compress(bytes, room, definition.data, definition.size, 1);
    if (ZSTD_isError(size))
        abort();
    ph_buf_add(&entry->packed, bytes, size);
    entry->definition_size = definition.size;
    free(bytes);
}

static void unpack_definition(const struct entry *entry, ph_buf *out)
{
    size_t size = entry->definition_size;
    char *text = ph_buf_reserve(out, size);
    if (size && ZSTD_decompress(text, size, entry->packed.data, entry->packed.size) != size)
        abort();
    out->size += size;
}

static struct entry *add_entry(ph_schema_store *store, const ph_schema_tag *tag, ph_str definition)
{
    if (find_entry(store, tag) && store->first->is_denied)
        remove_entry(&store->first);
    struct entry *entry = PH_NEW(struct entry);
    ph_buf_add_str(&entry->name, tag->name);
    ph_buf_add_str(&entry->revision, tag->revision);
    if (definition.size)
        pack_definition(entry, definition);
    entry->next = store->first;
    store->first = entry;
    evict(store);
    return entry;
}

static void set_problem(ph_schema_store *store, struct entry *entry, const char *problem)
{
    entry->problem = ph_strdup(problem);
    entry->expires_at = store->now + PROBLEM_LIFETIME;
    store->next_expiry = PH_MIN(store->next_expiry, entry->expires_at);
}

/* ---- Compiling ---- */

/* Others, even the one in use, lose their compiled schemas if there is not room for all. */
static void make_room_for(ph_schema_store *store, const ph_message_schema *schema)
{
    size_t size = schema->memory + KEPT_SCRATCH;
    for (struct entry *other = store->first; other; other = other->next) {
        size += other->schema ? other->schema->memory + KEPT_SCRATCH : 0;
        if (size > MAX_COMPILED_SIZE) {
            ph_message_schema_free(other->schema);
            other->schema = NULL;
        }
    }
}

static bool needs_compiling(const struct entry *entry)
{
    return !entry->schema && !entry->problem;
}

/* Gives the entry a schema or a problem. */
static void compile(ph_schema_store *store, struct entry *entry, ph_str definition)
{
    ph_error error;
    const char *chosen = store->settings->protobuf_message;
    ph_message_schema *schema = ph_message_schema_new(
        entry->format, definition, chosen ? chosen : entry->root_message, &error);
    entry->is_due = false;
    if (schema) {
        make_room_for(store, schema);
        entry->schema = schema;
        return;
    }
    if (entry->revision.size)
        ph_fail_within(&error, "%s@%s", ph_buf_text(&entry->name), ph_buf_text(&entry->revision));
    set_problem(store, entry, error.text);
}

/* ---- The store ---- */

ph_schema_store *ph_schema_store_new(const ph_payload_settings *settings, ph_error *error)
{
    ph_message_schema *of_file = NULL;
    if (settings->schema_file && settings->encoding != PH_PAYLOAD_ENCODING_CONTAINER) {
        of_file = ph_message_schema_open(settings->format, settings->schema_file,
                                         settings->protobuf_message, error);
        if (!of_file) {
            ph_fail_within(error, "schemaFile");
            return NULL;
        }
    }
    ph_schema_store *store = PH_NEW(ph_schema_store);
    *store = (ph_schema_store){.settings = settings, .of_file = of_file};
    return store;
}

void ph_schema_store_free(ph_schema_store *store)
{
    if (!store)
        return;
    ph_message_schema_free(store->of_file);
    while (store->first)
        remove_entry(&store->first);
    free(store);
}

/* ---- Revisions ---- */

void ph_schema_store_add(ph_schema_store *store, const ph_schema_tag *tag, ph_payload_format format,
                         ph_str definition, const char *root_message)
{
    struct entry *entry = add_entry(store, tag, definition);
    entry->format = format;
    entry->root_message = ph_strdup_or_null(root_message);
    entry->is_due = true;
}

void ph_schema_store_add_missing(ph_schema_store *store, const ph_schema_tag *tag,
                                 const char *reason)
{
    set_problem(store, add_entry(store, tag, (ph_str){0}), reason);
}

void ph_schema_store_add_denied(ph_schema_store *store, const ph_schema_tag *tag)
{
    ph_schema_store_add_missing(store, tag, "denied");
    store->first->is_denied = true;
}

bool ph_schema_store_can_do_without(const ph_schema_store *store, const ph_schema_tag *tag)
{
    return store->settings->format == PH_FORMAT_UNSET && says_json(tag);
}

bool ph_schema_store_has(ph_schema_store *store, const ph_schema_tag *tag)
{
    const struct entry *entry = find_entry(store, tag);
    return entry && !entry->is_denied;
}

void ph_schema_store_recall(ph_schema_store *store, const ph_schema_tag *tag)
{
    struct entry *entry = find_entry(store, tag);
    if (entry)
        entry->is_due = true;
}

ph_ms ph_schema_store_expire(ph_schema_store *store, ph_ms now)
{
    if (now != PH_NEVER)
        store->now = now;
    if (now < store->next_expiry)
        return store->next_expiry;
    store->next_expiry = PH_NEVER;
    for (struct entry **link = &store->first; *link;) {
        struct entry *entry = *link;
        if (entry->problem && entry->expires_at <= now) {
            remove_entry(link);
            continue;
        }
        if (entry->problem)
            store->next_expiry = PH_MIN(store->next_expiry, entry->expires_at);
        link = &entry->next;
    }
    return store->next_expiry;
}

/* ---- Finding a message's schema ---- */

static ph_message_schema *use(ph_schema_store *store, const struct entry *entry,
                              ph_refusal *refusal)
{
    store->in_use = entry->schema ? entry : NULL;
    if (!entry->schema)
        ph_refuse_payload(refusal, "the message's schema cannot be used", entry->problem);
    return entry->schema;
}

/* Why the revision cannot even be asked for, or NULL. */
static const char *fault_of(const ph_schema_tag *tag)
{
    if (tag->name.size == 0)
        return "the message names no schema";
    if (ph_str_is(tag->name, PH_DELETED_SCHEMA))
        return "the message's schema has been deleted";
    if (ph_str_is(tag->revision, PH_DELETED_REVISION))
        return "the message's schema revision has been deleted";
    return tag->revision.size ? NULL : "the message names no revision of its schema";
}

static ph_schema_search refuse_tag(const ph_schema_store *store, const char *fault,
                                   ph_refusal *refusal)
{
    ph_refuse_payload(refusal, fault, NULL);
    ph_refusal_add_hint(refusal, store->settings->format == PH_FORMAT_UNSET
                                     ? "set payloadFormat and schemaFile to read such messages"
                                     : "set schemaFile to read such messages");
    return PH_SCHEMA_UNUSABLE;
}

ph_schema_search ph_schema_store_find(ph_schema_store *store, const ph_schema_tag *tag,
                                      ph_message_schema **schema, ph_refusal *refusal)
{
    *schema = store->of_file;
    if (*schema)
        return PH_SCHEMA_FOUND;
    bool is_optional = ph_schema_store_can_do_without(store, tag);
    const char *fault = fault_of(tag);
    if (fault)
        return is_optional ? PH_SCHEMA_OUT_OF_REACH : refuse_tag(store, fault, refusal);
    struct entry *entry = find_entry(store, tag);
    if (entry && is_optional && entry->format != PH_FORMAT_AVRO)
        return entry->format == PH_FORMAT_PROTOBUF ? PH_SCHEMA_OF_PROTOBUF : PH_SCHEMA_OUT_OF_REACH;
    if (!entry || entry->is_denied || (needs_compiling(entry) && !entry->is_due))
        return PH_SCHEMA_WANTED;
    if (needs_compiling(entry)) {
        ph_buf text = {0};
        unpack_definition(entry, &text);
        compile(store, entry, (ph_str){ph_buf_text(&text), text.size});
        ph_buf_done(&text);
    }
    *schema = use(store, entry, refusal);
    if (*schema)
        return PH_SCHEMA_FOUND;
    /* Unlike a container's, this problem quotes no payload. */
    ph_refusal_add_detail(refusal, ": ", entry->problem);
    return PH_SCHEMA_UNUSABLE;
}

ph_message_schema *ph_schema_store_of_container(ph_schema_store *store, ph_str definition,
                                                ph_refusal *refusal)
{
    ph_schema_tag tag = {.name = definition}; /* its text serves as its name */
    struct entry *entry = find_entry(store, &tag);
    if (!entry)
        entry = add_entry(store, &tag, (ph_str){0});
    entry->format = PH_FORMAT_AVRO;
    if (needs_compiling(entry))
        compile(store, entry, definition);
    return use(store, entry, refusal);
}

const ph_message_schema *ph_schema_store_of_file(const ph_schema_store *store)
{
    return store->of_file;
}
