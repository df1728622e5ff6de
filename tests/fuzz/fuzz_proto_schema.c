/* The input is .proto text or a descriptor set. If it is accepted, its shape must be a bounded
 * tree, and the bytes after its last '@' are read as a message in both encodings. Text with
 * '~' in it is cut there into the files p/q/a.proto, p/q/b.proto, p/c.proto and d.proto. */
#include "pubhouse/json/document.h"
#include "pubhouse/records/message_schema.h"
#include "rendering.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool condition)
{
    if (!condition)
        abort();
}

static size_t count_nodes(const ph_shape *shape)
{
    require(shape->type_name && *shape->type_name);
    size_t count = 1;
    for (size_t i = 0; i < shape->child_count; i++)
        count += count_nodes(&shape->children[i]);
    return count;
}

static void read_both_ways(ph_message_schema *schema, ph_str message)
{
    ph_document *document = ph_document_new();
    ph_buf json = {0};
    ph_error error;
    if (ph_message_schema_read_json(schema, message, 64 * PH_KIB, document, &error) ==
        PH_JSON_RECORD_READ)
        render_document(document, &json);
    if (ph_message_schema_read_binary(schema, &message, 64 * PH_KIB, document, &error))
        render_document(document, &json);
    ph_buf_done(&json);
    ph_document_free(document);
}

static const char *const folders[] = {"", "p", "p/q"};
static const char *const files[] = {"p/q/a.proto", "p/q/b.proto", "p/c.proto", "d.proto"};
static char root[] = "/tmp/fuzz_proto_schema.XXXXXX";

/* It is valid until the next call. */
static const char *path_of(const char *name)
{
    static char path[sizeof root + 20];
    snprintf(path, sizeof path, "%s/%s", root, name);
    return path;
}

static void remove_files(void)
{
    for (size_t i = 0; i < PH_COUNT(files); i++)
        unlink(path_of(files[i]));
    for (size_t i = PH_COUNT(folders); i-- > 0;)
        rmdir(path_of(folders[i]));
}

static ph_message_schema *open_as_files(ph_str text, ph_error *error)
{
    if (strstr(root, "XXXXXX")) {
        require(mkdtemp(root) && atexit(remove_files) == 0);
        for (size_t i = 1; i < PH_COUNT(folders); i++)
            require(mkdir(path_of(folders[i]), 0700) == 0);
    }
    for (size_t i = 0; i < PH_COUNT(files); i++) {
        const char *end = memchr(text.data, '~', text.size);
        ph_str part = end ? ph_str_between(text.data, end) : text;
        text = ph_str_after(text, part.size + (end != NULL));
        unlink(path_of(files[i]));
        FILE *file = fopen(path_of(files[i]), "w");
        require(file && fwrite(part.data, 1, part.size, file) == part.size && fclose(file) == 0);
    }
    return ph_message_schema_open(PH_FORMAT_PROTOBUF, path_of(files[0]), NULL, error);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ph_str definition = {(const char *)data, size};
    ph_str message = {0};
    const char *mark = memrchr(data, '@', size);
    if (mark) {
        definition.size = (size_t)(mark - definition.data);
        message = (ph_str){mark + 1, size - definition.size - 1};
    }
    ph_error error = {0};
    ph_message_schema *schema =
        memchr(definition.data, '~', definition.size)
            ? open_as_files(definition, &error)
            : ph_message_schema_new(PH_FORMAT_PROTOBUF, definition, NULL, &error);
    if (!schema) {
        require(*error.text && ph_is_utf8(ph_str_of(error.text)));
        return 0;
    }
    require(count_nodes(schema->shape) < 30000 + size);
    read_both_ways(schema, message);
    ph_message_schema_free(schema);
    return 0;
}
