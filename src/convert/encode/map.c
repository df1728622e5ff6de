/* The server would keep a repeated key and find its first value, while in JSON the last one
 * counts. So a map is written again if it turns out to have one. To find that among many keys, they
 * go into a hash table. It holds only offsets into the JSON, because a message can have a million
 * keys and this memory is outside the budget. */
#include "map.h"

#include "pubhouse/json/unwrap.h"

#define FEW_KEYS 32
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

/* Records a fault if what is at `at` is none. */
static bool is_pair(const struct pairs *self, struct pair pair, const char *at)
{
    return pair.key.kind > PH_JSON_NULL ||
           writer_refuse(self->writer, self->map->type, at,
                         "an array for a Map must hold objects of key and value");
}

/* From the pair that was read last to the next, or to the closing bracket. */
static const char *pass(const struct pairs *self, struct pair pair)
{
    ph_json *json = self->writer->json;
    return pair.value ? ph_json_pass(json, pair.value)
                      : ph_json_next(json, ph_json_end(self->map->entry->value));
}

static uint32_t hash_of(const struct pairs *self, ph_json_value key)
{
    return (uint32_t)ph_hash(ph_json_text(self->writer->json, key), self->writer->name_seed);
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
    const ph_json_field *value = map_entry_value(map);
    if (value->value.kind == PH_JSON_MISSING && !map->children[1].takes_absence)
        return writer_refuse(writer, map->children[1].type, map->entry->value.start,
                             "the entry has no value, and the type is not Nullable");
    bool is_written =
        encoder_write_field(writer, &map->children[1], value) && writer_has_room(writer, 0);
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
    size_t i = (uint64_t)hash_of(self, key) * table->place_count >> 32;
    while (places[i] && !has_key(self, places[i], key))
        i = i + 1 < table->place_count ? i + 1 : 0;
    return &places[i];
}

/* False if an element is no entry. */
static bool index_keys(const struct pairs *self, struct key_table *table)
{
    ph_json *json = self->writer->json;
    ph_buf *tables = &self->writer->name_tables;
    size_t count = ph_json_length(json, self->all);
    *table = (struct key_table){.start = tables->size, .place_count = count + count / 3 + 1};
    size_t size = table->place_count * sizeof(uint32_t);
    memset(ph_buf_reserve(tables, size), 0, size);

    for (const char *at = ph_json_first(json, self->all), *next; *at != self->closing; at = next) {
        struct pair pair = pair_at(self, at);
        if (!is_pair(self, pair, at))
            return false;
        next = pass(self, pair);
        uint32_t *place = place_of(self, table, pair.key);
        table->has_repeats |= *place != 0;
        table->key_count += *place == 0;
        *place = (uint32_t)(at - json->text.data);
    }
    return true;
}

/* ---- Writing ---- */

/* Writes every pair. Sets `is_distinct` if it is sure that no key is repeated. */
static const char *write_all(const struct pairs *self, bool *is_distinct)
{
    struct writer *writer = self->writer;
    size_t offset = writer->out.size;
    ph_buf_add_byte(&writer->out, 0);
    uint32_t hashes[FEW_KEYS];
    bool may_repeat = false;
    size_t count = 0;
    const char *at = ph_json_first(writer->json, self->all);
    for (; *at != self->closing; count++) {
        struct pair pair = pair_at(self, at);
        if (!is_pair(self, pair, at))
            return NULL;
        if (count < FEW_KEYS) {
            hashes[count] = hash_of(self, pair.key);
            for (size_t i = 0; i < count; i++)
                may_repeat |= hashes[i] == hashes[count];
        }
        at = write_pair(self, pair);
        if (!at)
            return NULL;
    }
    *is_distinct = !may_repeat && count <= FEW_KEYS;
    writer_put_count(writer, offset, count);
    return at + 1;
}

/* Each key comes in its first place, with its last value. */
static const char *write_distinct(const struct pairs *self, const struct key_table *table)
{
    ph_buf_add_varint(&self->writer->out, table->key_count);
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
    size_t row_size = writer->out.size;
    size_t limit = writer->limit;
    bool is_distinct = false;
    const char *end = write_all(&pairs, &is_distinct);
    if (PH_LIKELY(is_distinct))
        return end;

    /* A fault too may be of a value that a later one overrides. */
    struct key_table table;
    if (!index_keys(&pairs, &table))
        return NULL;
    if (!table.has_repeats)
        return end;
    writer->out.size = row_size;
    writer->limit = limit;
    writer->name_tables.size += table.place_count * sizeof(uint32_t);
    end = write_distinct(&pairs, &table);
    writer->name_tables.size = table.start;
    return end;
}
