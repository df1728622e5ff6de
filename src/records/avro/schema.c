/* Avro as a ph_message_schema. */
#include "binary.h"
#include "json_encoding.h"
#include "shape.h"

#include <stdlib.h>

/* What the allocator and jansson add, in bytes. */
enum {
    TYPE_OVERHEAD = 64,
    INDEX_OVERHEAD = 256,
    MEMBER_OVERHEAD = 224,
};

typedef struct {
    ph_message_schema base;
    ph_avro_types types;
    ph_avro_json_memory json_memory;
} avro_schema;

static bool read_binary(ph_message_schema *base, ph_str *input, size_t limit, ph_document *out,
                        ph_error *error)
{
    return ph_avro_read_binary(&((avro_schema *)base)->types, input, limit, out, error) ||
           ph_note_summary(base, error);
}

static bool read_json(ph_message_schema *base, ph_str input, size_t limit, ph_document *out,
                      ph_error *error)
{
    avro_schema *self = (avro_schema *)base;
    return ph_avro_read_json(&self->types, &self->json_memory, input, limit, out, error) ||
           ph_note_summary(base, error);
}

static void free_schema(ph_message_schema *base)
{
    avro_schema *self = (avro_schema *)base;
    ph_avro_shape_free(base->shape);
    ph_avro_types_done(&self->types);
    ph_avro_json_memory_done(&self->json_memory);
    free(self);
}

static size_t memory_of_shape(const ph_shape *shape)
{
    size_t size = sizeof *shape + shape->symbol_count * sizeof *shape->symbols;
    for (size_t i = 0; i < shape->child_count; i++)
        size += memory_of_shape(&shape->children[i]);
    return size;
}

/* A member's name is in the member, its key and the index. The JSON reader copies the defaults. */
static size_t memory_of_types(const ph_avro_types *types)
{
    size_t size = 2 * types->defaults.capacity;
    for (const ph_avro_type *type = types->all; type; type = type->next) {
        size += sizeof *type + TYPE_OVERHEAD + strlen(type->name);
        size += type->index ? INDEX_OVERHEAD : 0;
        for (size_t i = 0; i < type->member_count; i++)
            size += sizeof *type->members + MEMBER_OVERHEAD + 3 * type->members[i].name.size;
    }
    return size;
}

ph_message_schema *ph_avro_schema_new(ph_str text, ph_error *error)
{
    ph_avro_types types = {0};
    if (!ph_avro_types_parse(&types, text, error)) {
        ph_avro_types_done(&types);
        return NULL;
    }
    avro_schema *self = PH_NEW(avro_schema);
    self->types = types;
    self->base = (ph_message_schema){
        .shape = ph_avro_shape_new(types.root),
        .read_binary = read_binary,
        .read_json = read_json,
        .free = free_schema,
    };
    self->base.memory = memory_of_types(&self->types) + memory_of_shape(self->base.shape);
    return &self->base;
}
