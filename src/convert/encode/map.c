/* The server would keep a repeated key and find its first value, while in JSON the last one
 * counts. So the keys go into a hash table before anything is written. It holds only offsets into
 * the JSON, because a message can have a million keys and this memory is outside the budget. */
#include "map.h"

#include "pubhouse/json/unwrap.h"

#define FEW_KEYS 24
#define WRITTEN ((uint32_t)1 << 31)

/* ---- Pairs: the members of an object, or the entries of a list ---- */

struct pairs {
    struct writer *writer;
    const struct encoder *map;
    ph_json_value all;
    char closing; /* bracket */
};

struct pair {
    ph_json_value key;
    const char *value; /* of a member; that of an entry is in the map's tree */
};

ph_json_field *map_new_entry_fields(void)
{
    ph_json_field *entry = ph_fields_new();
    ph_fields_add(entry, PH_STR(PH_ENTRY_KEY));
    ph_fields_add(entry, PH_STR(PH_ENTRY_VALUE));
    return entry;
}

static bool is_list(const struct pairs *self)
{
    return self->all.kind == PH_JSON_ARRAY;
}

/* The key of an element that is no entry is missing. */
static struct pair pair_at(const struct pairs *self, const char *at)
{
    ph_json *json = self->writer->json;
    if (!is_list(self)) {
        ph_json_value name = ph_json_name(json, &at);
        return (struct pair){.key = name, .value = at};
    }
    ph_fields_read_value(self->map->entry, json, at);
    return (struct pair){.key = self->map->entry->children[0]->value};
}

/* From the pair that was read last to the next, or to the closing bracket. */
static const char *pass(const struct pairs *self, struct pair pair)
{
    ph_json *json = self->writer->json;
    return pair.value ? ph_json_pass(json, pair.value)
                      : ph_json_next(json, ph_json_end(self->map->entry->value));
}

/* Returns as pass() does, or NULL. */
static const char *write_pair(const struct pairs *self, struct pair pair)
{
    struct writer *writer = self->writer;
    const struct encoder *map = self->map;
    const struct encoder *key = &map->children[0];
    if (!key->write(writer, key, pair.key))
        return NULL;
    if (pair.value) {
        const char *end = encoder_write_at(writer, &map->children[1], pair.value);
        return end ? ph_json_next(writer->json, end) : NULL;
    }
    if (map_watches_entries(map))
        writer->left_over |= ph_fields_left_over(map->entry);
    bool is_written = encoder_write_field(writer, &map->children[1], map_entry_value(map)) &&
                      writer_has_room(writer, 0);
    return is_written ? pass(self, pair) : NULL;
}

/* ---- The table of keys ---- */

/* One map's part of `writer->name_tables`, which a map inside it may move. A place holds 0, or the
 * offset of the last pair with some key, and then perhaps the flag WRITTEN. */
struct key_table {
    size_t start;
    size_t place_count;
    size_t key_count;
    bool has_repeats;
};

static const char *pair_in(const struct pairs *self, uint32_t place)
{
    return self->writer->json->text.data + (place & ~WRITTEN);
}

static bool has_key(const struct pairs *self, uint32_t place, ph_json_value key)
{
    if (!is_list(self))
        return ph_json_same_string(pair_in(self, place), key.start);
    ph_json *json = self->writer->json;
    ph_buf *text = &self->writer->decoded;
    text->size = 0;
    ph_buf_add_str(text, ph_json_text(json, key));
    return ph_str_equal(ph_buf_str(text),
                        ph_json_text(json, pair_at(self, pair_in(self, place)).key));
}

/* The key's place, or the empty one where it would be. It reads other pairs. */
static uint32_t *place_of(const struct pairs *self, const struct key_table *table,
                          ph_json_value key)
{
    struct writer *writer = self->writer;
    uint32_t *places = (void *)(writer->name_tables.data + table->start);
    uint64_t hash = (uint32_t)ph_hash(ph_json_text(writer->json, key), writer->name_seed);
    size_t i = hash * table->place_count >> 32;
    while (places[i] && !has_key(self, places[i], key))
        i = i + 1 < table->place_count ? i + 1 : 0;
    return &places[i];
}

/* False if there are more than `most` keys, or an element is no entry. */
static bool index_keys(const struct pairs *self, size_t most, struct key_table *table)
{
    ph_json *json = self->writer->json;
    ph_buf *tables = &self->writer->name_tables;
    *table = (struct key_table){.start = tables->size, .place_count = most + most / 3 + 1};
    size_t size = table->place_count * sizeof(uint32_t);
    memset(ph_buf_reserve(tables, size), 0, size);

    for (const char *at = ph_json_first(json, self->all), *next; *at != self->closing; at = next) {
        struct pair pair = pair_at(self, at);
        if (pair.key.kind <= PH_JSON_NULL)
            return writer_refuse(self->writer, self->map->type, at,
                                 "an array for a Map must hold objects of key and value");
        next = pass(self, pair);
        uint32_t *place = place_of(self, table, pair.key);
        if (*place)
            table->has_repeats = true;
        else if (table->key_count++ == most)
            return false;
        *place = (uint32_t)(at - json->text.data);
    }
    return true;
}

/* ---- Writing ---- */

static const char *write_all(const struct pairs *self)
{
    const char *at = ph_json_first(self->writer->json, self->all);
    while (at && *at != self->closing)
        at = write_pair(self, pair_at(self, at));
    return at ? at + 1 : NULL;
}

/* Each key comes in its first place, with its last value. */
static const char *write_distinct(const struct pairs *self, const struct key_table *table)
{
    const char *at = ph_json_first(self->writer->json, self->all);
    while (*at != self->closing) {
        struct pair pair = pair_at(self, at);
        at = pass(self, pair);
        uint32_t *place = place_of(self, table, pair.key);
        if (*place & WRITTEN)
            continue;
        *place |= WRITTEN;
        if (!write_pair(self, pair_at(self, pair_in(self, *place))))
            return NULL;
    }
    return at + 1;
}

const char *map_write(struct writer *writer, const struct encoder *self, ph_json_value value)
{
    if (value.kind < PH_JSON_ARRAY)
        return encoder_refuse(writer, self, value, "it is not an object");
    struct pairs pairs = {.writer = writer,
                          .map = self,
                          .all = value,
                          .closing = value.kind == PH_JSON_ARRAY ? ']' : '}'};
    struct key_table table;
    if (!index_keys(&pairs, FEW_KEYS, &table) &&
        !index_keys(&pairs, ph_json_length(writer->json, value), &table))
        return NULL;
    ph_buf_add_varint(&writer->out, table.key_count);
    if (!table.has_repeats)
        return write_all(&pairs);

    writer->name_tables.size += table.place_count * sizeof(uint32_t);
    const char *end = write_distinct(&pairs, &table);
    writer->name_tables.size = table.start;
    return end;
}
