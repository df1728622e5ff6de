#include "containers.h"

/* ---- String ---- */

#define SHORT_STRING ((size_t)96) /* copied whole, whatever its size: no call, and no branch */

_Static_assert(SHORT_STRING <= PH_JSON_PADDING && SHORT_STRING < 0x80, "one byte of length");

/* An enum's number that the schema has no name for. Only an integer type takes it. */
PH_INLINE bool is_unnamed_enum(ph_json_value value)
{
    return (uint8_t)*value.start == PH_TYPED_ENUM &&
           ph_typed_enum_name(ph_typed_at(value.start)).size == 0;
}

/* Its text can be far larger than the message, so it is made in the row and not copied there. */
static const char *write_rendered(struct writer *writer, ph_json_value container)
{
    size_t offset = writer->out.size;
    ph_buf_add_byte(&writer->out, 0);
    ph_json_render_within(writer->json, container, writer->limit, &writer->out);
    if (!writer_has_room(writer, 0))
        return NULL;
    writer_put_count(writer, offset, writer->out.size - offset - 1);
    return ph_json_end(container);
}

__attribute__((noinline)) static const char *
write_any_string(struct writer *writer, const struct encoder *self, ph_json_value value)
{
    if (!value.size)
        value = ph_json_whole(writer->json, value.start);
    if (is_unnamed_enum(value))
        return writer_refuse(writer, self->type, value.start, UNNAMED_ENUM_REASON);
    if (value.kind >= PH_JSON_ARRAY && value.needs_normalizing)
        return write_rendered(writer, value);
    return writer_add_sized(writer, ph_json_text(writer->json, value)) ? ph_json_end(value) : NULL;
}

/* `text` is in the document, so that the bytes after it may be read. */
PH_INLINE void write_short(ph_buf *out, ph_str text)
{
    char *cell = out->data + out->size;
    out->size += 1 + text.size;
    cell[0] = (char)text.size;
    memcpy(cell + 1, text.data, SHORT_STRING);
}

/* A short cut for short text that is written as it stands. */
const char *container_write_string(struct writer *writer, const struct encoder *self,
                                   ph_json_value value)
{
    ph_buf *out = &writer->out;
    if (PH_UNLIKELY(!value.size || value.size > SHORT_STRING ||
                    out->capacity - out->size <= 1 + SHORT_STRING))
        return write_any_string(writer, self, value);
    if (PH_LIKELY(!value.needs_normalizing))
        write_short(out, ph_json_text(writer->json, value));
    else if ((uint8_t)*value.start == PH_TYPED_TEXT)
        write_short(out, ph_typed_at(value.start).payload);
    else
        return write_any_string(writer, self, value);
    return ph_json_end(value);
}

bool container_write_string_text(struct writer *writer, const struct encoder *self, ph_str text)
{
    (void)self;
    return writer_add_sized(writer, text);
}

/* ---- FixedString ---- */

static const char too_long[] = "it has more bytes than the type holds";

static bool write_padded(struct writer *writer, const ph_type *type, ph_str text)
{
    ph_buf_add_str(&writer->out, text);
    return writer_add_padding(writer, type->size - text.size);
}

const char *container_write_fixed_string(struct writer *writer, const struct encoder *self,
                                         ph_json_value value)
{
    if (!value.size)
        value = ph_json_whole(writer->json, value.start);
    if (is_unnamed_enum(value))
        return writer_refuse(writer, self->type, value.start, UNNAMED_ENUM_REASON);
    bool is_raw_uuid = (uint8_t)*value.start == PH_TYPED_UUID && self->type->size == PH_UUID_SIZE;
    ph_str text = is_raw_uuid ? ph_typed_at(value.start).payload
                              : ph_json_text_start(writer->json, value, self->type->size);
    if (text.size > self->type->size)
        return encoder_refuse(writer, self, value, too_long);
    return write_padded(writer, self->type, text) ? ph_json_end(value) : NULL;
}

bool container_write_fixed_string_text(struct writer *writer, const struct encoder *self,
                                       ph_str text)
{
    return text.size <= self->type->size ? write_padded(writer, self->type, text)
                                         : encoder_refuse_text(writer, self, text, too_long);
}

/* ---- Nullable, Array and Tuple ---- */

const char *container_write_nullable(struct writer *writer, const struct encoder *self,
                                     ph_json_value value)
{
    ph_buf_add_byte(&writer->out, 0);
    return self->children->write(writer, self->children, value);
}

bool container_write_nullable_text(struct writer *writer, const struct encoder *self, ph_str text)
{
    ph_buf_add_byte(&writer->out, 0);
    return encoder_write_text(writer, self->children, text);
}

bool container_refuse_text(struct writer *writer, const struct encoder *self, ph_str text)
{
    return encoder_refuse_text(writer, self, text, "the type takes no string");
}

const char *container_write_array(struct writer *writer, const struct encoder *self,
                                  ph_json_value value)
{
    if (value.kind != PH_JSON_ARRAY)
        return encoder_refuse(writer, self, value, "it is not an array");
    size_t offset = writer->out.size;
    size_t count = 0;
    ph_buf_add_byte(&writer->out, 0);

    const char *at = ph_json_first(writer->json, value);
    for (; *at != ']'; at = ph_json_next(writer->json, at), count++) {
        at = encoder_write_at(writer, self->children, at);
        if (!at)
            return NULL;
    }
    if (self->type->dimension && count != self->type->dimension)
        return writer_refuse(writer, self->type, value.start,
                             "its length is not the type's dimension");
    writer_put_count(writer, offset, count);
    return at + 1;
}

static const char *write_tuple_by_position(struct writer *writer, const struct encoder *self,
                                           ph_json_value array)
{
    const char *at = ph_json_first(writer->json, array);
    for (size_t i = 0; i < self->type->child_count; i++, at = ph_json_next(writer->json, at)) {
        if (*at == ']')
            return writer_refuse(writer, self->type, array.start, "it has too few elements");
        at = encoder_write_at(writer, &self->children[i], at);
        if (!at)
            return NULL;
    }
    if (*at != ']')
        return writer_refuse(writer, self->type, array.start, "it has too many elements");
    return at + 1;
}

static const char *write_tuple_by_name(struct writer *writer, const struct encoder *self,
                                       ph_json_value object)
{
    const char *end = ph_fields_read(self->fields, writer->json, object.start);
    writer->left_over |= ph_fields_left_over(self->fields);
    for (size_t i = 0; i < self->type->child_count; i++) {
        const ph_json_field *field = self->fields->children[i];
        if (PH_UNLIKELY(ph_field_is_ambiguous(field)))
            return writer_refuse(
                writer, self->type, field->rival_name,
                "another name differs from it only in letter case, _, - or spaces, "
                "and both match one field of the Tuple");
        if (!encoder_write_field(writer, &self->children[i], field))
            return NULL;
    }
    return end;
}

const char *container_write_tuple(struct writer *writer, const struct encoder *self,
                                  ph_json_value value)
{
    if (value.kind == PH_JSON_ARRAY)
        return write_tuple_by_position(writer, self, value);
    if (value.kind == PH_JSON_OBJECT && self->fields)
        return write_tuple_by_name(writer, self, value);
    return encoder_refuse(writer, self, value,
                          self->fields ? "it is not an object or an array" : "it is not an array");
}

/* ---- Map ----
 * The server would keep a repeated key and find its first value, while in JSON the last one
 * counts. So the names go into a hash table before anything is written. It holds only offsets into
 * the JSON, because a message can have a million names and this memory is outside the budget. */

#define FEW_MEMBERS 24
#define WRITTEN ((uint32_t)1 << 31)

/* One map's part of `writer->name_tables`, which a map inside it may move. A place holds 0, or the
 * offset of the last member with some name, and then perhaps the flag WRITTEN. */
struct name_table {
    size_t start;
    size_t place_count;
    size_t name_count;
    bool has_repeats;
};

static const char *member_in(const struct writer *writer, uint32_t place)
{
    return writer->json->text.data + (place & ~WRITTEN);
}

/* The name's place, or the empty one where it would be. */
static uint32_t *place_of(struct writer *writer, const struct name_table *table, ph_json_value name)
{
    uint32_t *places = (void *)(writer->name_tables.data + table->start);
    uint64_t hash = (uint32_t)ph_hash(ph_json_text(writer->json, name), writer->name_seed);
    size_t i = hash * table->place_count >> 32;
    while (places[i] && !ph_json_same_string(member_in(writer, places[i]), name.start))
        i = i + 1 < table->place_count ? i + 1 : 0;
    return &places[i];
}

/* False if the object has more than `most` names. */
static bool index_names(struct writer *writer, ph_json_value object, size_t most,
                        struct name_table *table)
{
    *table =
        (struct name_table){.start = writer->name_tables.size, .place_count = most + most / 3 + 1};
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

static const char *write_member(struct writer *writer, const struct encoder *map, const char *at)
{
    ph_json_value name = ph_json_name(writer->json, &at);
    const struct encoder *key = &map->children[0];
    return key->write(writer, key, name) ? encoder_write_at(writer, &map->children[1], at) : NULL;
}

static const char *write_all(struct writer *writer, const struct encoder *map, ph_json_value object)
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
static const char *write_distinct(struct writer *writer, const struct encoder *map,
                                  ph_json_value object, const struct name_table *table)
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

const char *container_write_map(struct writer *writer, const struct encoder *self,
                                ph_json_value value)
{
    if (value.kind != PH_JSON_OBJECT)
        return encoder_refuse(writer, self, value, "it is not an object");
    struct name_table table;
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

/* ---- Large values ---- */

#define MAX_REREADING 3 /* levels that each read through the value */
#define WIDE_PADDING 256

static bool rereads(const struct encoder *self, unsigned levels)
{
    levels -= self->fields || ph_type_is(self->type, PH_KIND(MAP) | PH_KIND(VARIANT));
    for (size_t i = 0; levels && i < self->type->child_count; i++)
        if (self->children[i].is_deep || rereads(&self->children[i], levels))
            return true;
    return levels == 0;
}

bool container_prepare_for_large_values(struct encoder *self)
{
    const ph_type *type = self->type;
    self->is_deep = rereads(self, MAX_REREADING + 1);
    self->has_wide_padding = type->kind == PH_TYPE_FIXED_STRING && type->size > WIDE_PADDING;
    for (size_t i = 0; i < type->child_count; i++)
        self->has_wide_padding |= self->children[i].has_wide_padding;
    return self->is_deep ||
           (self->has_wide_padding && ph_type_is(type, PH_KIND(ARRAY) | PH_KIND(MAP)));
}

/* Writes the value twice: first with its padding only counted, to see whether it fits. */
static const char *write_after_counting(struct writer *writer, const struct encoder *self,
                                        ph_json_value value)
{
    size_t size = writer->out.size;
    size_t limit = writer->limit;
    writer->padding = PADDING_COUNTED;
    const char *end = self->write_once(writer, self, value);
    writer->limit = limit;
    if (end) {
        writer->out.size = size;
        writer->padding = PADDING_FITS;
        end = self->write_once(writer, self, value);
    }
    writer->padding = PADDING_WRITTEN;
    return end;
}

const char *container_write_large(struct writer *writer, const struct encoder *self,
                                  ph_json_value value)
{
    if (self->is_deep && value.kind >= PH_JSON_ARRAY)
        ph_json_remember_ends(writer->json, value);
    if (self->has_wide_padding && writer->padding == PADDING_WRITTEN)
        return write_after_counting(writer, self, value);
    return self->write_once(writer, self, value);
}
