/* Map. The server would keep a repeated key and find its first value, while in JSON the last one
 * counts. So the distinct keys are collected first, each with its last value, and then written. */
#include "encoder.h"

#define FIRST_TABLE_SIZE 32

/* Offsets. A key starts where the one before it ends. */
typedef struct {
    uint32_t key_end; /* after the map's first key in `keys` */
    uint32_t value;   /* in the JSON */
} entry;

/* One map's part of the stacks, which a map inside it may move. */
typedef struct {
    ph_map_scratch *scratch;
    size_t entries_offset;
    size_t keys_offset;
    size_t count;
    size_t table_size; /* a place holds an entry's index plus one, or 0 */
} map;

static entry *entry_at(const map *self, size_t index)
{
    return (entry *)(void *)(self->scratch->entries.data + self->entries_offset) + index;
}

static ph_str key_at(const map *self, size_t index)
{
    size_t start = index ? entry_at(self, index - 1)->key_end : 0;
    return (ph_str){self->scratch->keys.data + self->keys_offset + start,
                    entry_at(self, index)->key_end - start};
}

/* Seeded, so that no message can be made of keys that collide. */
static uint64_t hash_of(ph_str key, uint64_t seed)
{
    uint64_t hash = seed;
    for (size_t i = 0; i < key.size; i++) {
        hash = (hash + (uint8_t)key.data[i]) * 0x9e3779b97f4a7c15;
        hash ^= hash >> 32;
    }
    return hash;
}

static uint32_t *place_of(const map *self, ph_str key)
{
    uint32_t *table = (void *)self->scratch->table.data;
    for (uint64_t hash = hash_of(key, self->scratch->seed);; hash++) {
        uint32_t *place = &table[hash & (self->table_size - 1)];
        if (!*place || ph_str_equal(key_at(self, *place - 1), key))
            return place;
    }
}

static void grow_table(map *self)
{
    self->table_size = PH_MAX(2 * self->table_size, FIRST_TABLE_SIZE);
    size_t size = self->table_size * sizeof(uint32_t);
    memset(ph_buf_reserve(&self->scratch->table, size), 0, size);
    for (size_t i = 0; i < self->count; i++)
        *place_of(self, key_at(self, i)) = (uint32_t)i + 1;
}

static void put(map *self, ph_str key, size_t value)
{
    if (self->count >= self->table_size / 4 * 3)
        grow_table(self);
    uint32_t *place = place_of(self, key);
    if (!*place) {
        ph_buf_add_str(&self->scratch->keys, key);
        entry added = {.key_end = (uint32_t)(self->scratch->keys.size - self->keys_offset)};
        ph_buf_add(&self->scratch->entries, &added, sizeof added);
        *place = (uint32_t)++self->count;
    }
    entry_at(self, *place - 1)->value = (uint32_t)value;
}

/* Keys are compared as encoded, for which the end of the row is borrowed. */
static const char *collect(ph_writer *writer, const ph_encoder *key_encoder, ph_json_value object,
                           map *self)
{
    ph_json *json = &writer->json;
    size_t start = writer->out.size;
    const char *at = ph_json_first(json, object);
    for (; *at != '}'; at = ph_json_next(json, ph_json_end(ph_json_whole(json, at)))) {
        ph_json_value name = ph_json_name(json, &at);
        if (!ph_write_text(writer, key_encoder, ph_json_text(json, name)))
            return writer->fault.kind == PH_FAULT_SIZE
                       ? NULL
                       : ph_refuse(writer, writer->fault.type, name.start, writer->fault.reason);
        put(self, (ph_str){writer->out.data + start, writer->out.size - start},
            (size_t)(at - json->text.data));
        writer->out.size = start;
        if (!ph_has_room(writer, self->scratch->keys.size - self->keys_offset))
            return NULL;
    }
    return at + 1;
}

static bool write_entries(ph_writer *writer, const ph_encoder *value_encoder, const map *self)
{
    ph_buf_add_varint(&writer->out, self->count);
    for (size_t i = 0; i < self->count; i++) {
        ph_buf_add_str(&writer->out, key_at(self, i));
        if (!ph_write_at(writer, value_encoder, writer->json.text.data + entry_at(self, i)->value))
            return false;
    }
    return true;
}

const char *ph_write_map(ph_writer *writer, const ph_encoder *self, ph_json_value value)
{
    if (value.kind != PH_JSON_OBJECT)
        return ph_refuse(writer, self->type, value.start, "it is not an object");
    ph_map_scratch *scratch = &writer->maps;
    map members = {scratch, .entries_offset = scratch->entries.size,
                   .keys_offset = scratch->keys.size};
    const char *end = collect(writer, &self->children[0], value, &members);
    if (end && !write_entries(writer, &self->children[1], &members))
        end = NULL;
    scratch->entries.size = members.entries_offset;
    scratch->keys.size = members.keys_offset;
    return end;
}
