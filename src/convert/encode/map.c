/* The server would keep a repeated key and find its first value, while in JSON the last one
 * counts. So the names go into a hash table before anything is written. It holds only offsets into
 * the JSON, because a message can have a million names and this memory is outside the budget. */
#include "map.h"

#include "cures.h"

#define FEW_MEMBERS 24
#define WRITTEN ((uint32_t)1 << 31)

/* One map's part of `writer->name_tables`, which a map inside it may move. A place holds 0, or the
 * offset of the last member with some name, and then perhaps the flag WRITTEN. */
typedef struct {
    size_t start;
    size_t place_count;
    size_t name_count;
    bool has_repeats;
} name_table;

static const char *member_in(const ph_writer *writer, uint32_t place)
{
    return writer->json->text.data + (place & ~WRITTEN);
}

/* The name's place, or the empty one where it would be. */
static uint32_t *place_of(ph_writer *writer, const name_table *table, ph_json_value name)
{
    uint32_t *places = (void *)(writer->name_tables.data + table->start);
    uint64_t hash = (uint32_t)ph_hash(ph_json_text(writer->json, name), writer->name_seed);
    size_t i = hash * table->place_count >> 32;
    while (places[i] && !ph_json_same_string(member_in(writer, places[i]), name.start))
        i = i + 1 < table->place_count ? i + 1 : 0;
    return &places[i];
}

/* False if the object has more than `most` names. */
static bool index_names(ph_writer *writer, ph_json_value object, size_t most, name_table *table)
{
    *table = (name_table){.start = writer->name_tables.size, .place_count = most + most / 3 + 1};
    size_t size = table->place_count * sizeof(uint32_t);
    memset(ph_buf_reserve(&writer->name_tables, size), 0, size);

    ph_json *json = writer->json;
    for (const char *at = ph_json_first(json, object); *at != '}'; at = ph_json_pass(json, at)) {
        ph_json_value name = ph_json_name(json, &at);
        uint32_t *place = place_of(writer, table, name);
        if (*place)
            table->has_repeats = true;
        else if (table->name_count++ == most)
            return false;
        *place = (uint32_t)(name.start - json->text.data);
    }
    return true;
}

static const char *write_member(ph_writer *writer, const ph_encoder *map, const char *at)
{
    ph_json_value name = ph_json_name(writer->json, &at);
    const ph_encoder *key = &map->children[0];
    return key->write(writer, key, name) ? ph_write_at(writer, &map->children[1], at) : NULL;
}

static const char *write_all(ph_writer *writer, const ph_encoder *map, ph_json_value object)
{
    const char *at = ph_json_first(writer->json, object);
    for (; *at != '}'; at = ph_json_next(writer->json, at)) {
        at = write_member(writer, map, at);
        if (!at)
            return NULL;
    }
    return at + 1;
}

/* Each name comes in its first place, with its last value. */
static const char *write_distinct(ph_writer *writer, const ph_encoder *map, ph_json_value object,
                                  const name_table *table)
{
    ph_json *json = writer->json;
    const char *at = ph_json_first(json, object);
    for (; *at != '}'; at = ph_json_pass(json, at)) {
        uint32_t *place = place_of(writer, table, ph_json_name(json, &at));
        if (*place & WRITTEN)
            continue;
        *place |= WRITTEN;
        if (!write_member(writer, map, member_in(writer, *place)))
            return NULL;
    }
    return at + 1;
}

const char *ph_write_map(ph_writer *writer, const ph_encoder *self, ph_json_value value)
{
    if (value.kind != PH_JSON_OBJECT)
        return ph_refuse_with_cure(writer, self, value, "it is not an object");
    name_table table;
    if (!index_names(writer, value, FEW_MEMBERS, &table))
        index_names(writer, value, ph_json_length(writer->json, value), &table);
    ph_buf_add_varint(&writer->out, table.name_count);
    if (!table.has_repeats)
        return write_all(writer, self, value);

    writer->name_tables.size += table.place_count * sizeof(uint32_t);
    const char *end = write_distinct(writer, self, value, &table);
    writer->name_tables.size = table.start;
    return end;
}
