/* Serializers write each field once and in order of number, so a record is first read in one pass
 * that assumes this. If that fails for any reason, the record is read again by gathering the fields
 * of each message, which takes any valid bytes and describes what is wrong with others. */
#include "binary_reader.h"

#include "wire_types.h"

#include <stdlib.h>

typedef ph_pb_binary_reader reader;

/* An entry of a map. */
typedef struct {
    ph_pb_value key;
    ph_str bytes; /* `data` is NULL once an earlier entry with the same key has taken them */
} entry;

static bool read_message(reader *r, const ph_pb_type *type, ph_pb_range parts);
static bool read_part(reader *r, const ph_pb_type *type, ph_str bytes);
static bool read_repeated(reader *r, const ph_pb_field *field, ph_pb_range runs);

/* The last occurrence of a scalar counts, and those of a message merge. There may be none. */
PH_INLINE bool read_field(reader *r, const ph_pb_field *field, ph_pb_range found)
{
    if (field->label == PH_PB_REPEATED)
        return read_repeated(r, field, found);
    if (ph_pb_holds_message(field))
        return read_message(r, field->type, found);
    return ph_pb_build_scalar(&r->out, field,
                              found.from < found.to ? &r->stack.items[found.to - 1].value
                                                    : &field->fallback);
}

/* The same, out of line, for the rarer callers. */
static bool read_sole_field(reader *r, const ph_pb_field *field, ph_pb_range found)
{
    return read_field(r, field, found);
}

/* Takes the occurrences of the first number off `rest`, which is not empty. */
PH_INLINE ph_pb_range take_first_field(const reader *r, ph_pb_range *rest)
{
    const ph_pb_occurrence *items = r->stack.items;
    size_t from = rest->from++;
    while (rest->from < rest->to && items[rest->from].number == items[from].number)
        rest->from++;
    return (ph_pb_range){from, rest->from};
}

/* ---- Repeated fields ---- */

/* Goes through the items of a repeated field, which gathering has checked. */
typedef struct {
    ph_pb_range runs;
    ph_str rest;
} item_cursor;

static bool next_item(const reader *r, item_cursor *cursor, ph_pb_item *item)
{
    if (cursor->rest.size == 0) {
        if (cursor->runs.from == cursor->runs.to)
            return false;
        cursor->rest = r->stack.items[cursor->runs.from++].value.bytes;
    }
    return !ph_pb_take_item(&cursor->rest, item);
}

PH_INLINE bool read_element(reader *r, const ph_pb_field *field, const ph_pb_value *value)
{
    return ph_pb_holds_message(field) ? read_part(r, field->type, value->bytes)
                                      : ph_pb_build_scalar(&r->out, field, value);
}

static bool read_packed(reader *r, const ph_pb_field *field, ph_str rest, size_t *index)
{
    for (; rest.size; ++*index) {
        ph_pb_value value = {0};
        const char *problem = ph_pb_take_value(&rest, field->wire, &value);
        if (problem)
            return ph_fail(r->out.error, "%s", problem);
        if (!ph_pb_build_scalar(&r->out, field, &value))
            return false;
    }
    return true;
}

static bool read_array(reader *r, const ph_pb_field *field, ph_pb_range runs)
{
    if (!ph_build_begin_array(&r->out.builder))
        return false;
    size_t index = 0;
    ph_pb_item item = {0};
    for (item_cursor cursor = {.runs = runs}; next_item(r, &cursor, &item);) {
        bool is_packed = item.wire != field->wire;
        if (is_packed ? !read_packed(r, field, item.value.bytes, &index)
                      : !read_element(r, field, &item.value))
            return ph_pb_fail_in_element(&r->out, index);
        index += !is_packed;
    }
    ph_build_end_array(&r->out.builder);
    return true;
}

/* ---- Maps ---- */

/* Gathers an entry: gives its key, and the occurrences of its value. The caller pops them. */
static bool gather_entry(reader *r, const ph_pb_type *type, ph_str bytes, ph_pb_value *key,
                         ph_pb_range *value)
{
    size_t top = r->stack.count;
    if (!ph_pb_push_part(&r->stack, &r->out, bytes) ||
        !ph_pb_gather(&r->stack, &r->out, type, (ph_pb_range){top, top + 1}))
        return false;
    *key = (ph_pb_value){0};
    *value = (ph_pb_range){top + 1, r->stack.count};
    for (; value->from < value->to && r->stack.items[value->from].number == 1; value->from++)
        *key = r->stack.items[value->from].value;
    return true;
}

static bool make_room_for_entry(reader *r)
{
    if (r->entries.size < r->most_entries_size)
        return true;
    r->most_entries_size += sizeof(entry);
    return ph_pb_set_scratch(&r->out, r->out.scratch + sizeof(entry));
}

static bool list_entries(reader *r, const ph_pb_type *type, ph_pb_range runs)
{
    size_t top = r->stack.count;
    ph_pb_item item = {0};
    size_t index = 0;
    for (item_cursor cursor = {.runs = runs}; next_item(r, &cursor, &item); index++) {
        entry e = {.bytes = item.value.bytes};
        ph_pb_range value;
        if (!make_room_for_entry(r))
            return false;
        if (!gather_entry(r, type, e.bytes, &e.key, &value))
            return ph_pb_fail_in_element(&r->out, index);
        r->stack.count = top;
        if (type->fields[0].kind != PH_PB_STRING)
            e.key.bits = ph_pb_decode_integer(type->fields[0].kind, e.key.bits);
        ph_buf_add(&r->entries, &e, sizeof e);
    }
    return true;
}

static ph_str key_of(const entry *e, ph_pb_kind kind)
{
    return kind == PH_PB_STRING ? e->key.bytes
                                : (ph_str){(const char *)&e->key.bits, sizeof e->key.bits};
}

/* A key that is repeated keeps its first place and gets its last value. */
static void merge_repeated_keys(reader *r, ph_pb_kind kind, entry *entries, size_t count)
{
    size_t slot_count = 2 * count;
    uint32_t *slots = (uint32_t *)ph_buf_reserve(&r->slots, slot_count * sizeof *slots);
    memset(slots, 0, slot_count * sizeof *slots); /* each is an index + 1, or 0 */
    for (size_t i = 0; i < count; i++) {
        ph_str key = key_of(&entries[i], kind);
        size_t at = ph_hash(key, r->seed) % slot_count;
        while (slots[at] && !ph_str_equal(key, key_of(&entries[slots[at] - 1], kind)))
            at = (at + 1) % slot_count;
        if (slots[at]) {
            entries[slots[at] - 1].bytes = entries[i].bytes;
            entries[i].bytes.data = NULL;
            r->out.has_overridden = true;
        } else {
            slots[at] = (uint32_t)i + 1;
        }
    }
}

static bool read_entry(reader *r, const ph_pb_type *type, ph_str bytes)
{
    size_t top = r->stack.count;
    ph_pb_value key;
    ph_pb_range value;
    if (!gather_entry(r, type, bytes, &key, &value))
        return false;
    if (!ph_pb_build_key(&r->out, type->fields[0].kind, key) ||
        !read_sole_field(r, &type->fields[1], value))
        return ph_pb_fail_in_entry(&r->out, type->fields[0].kind, key);
    r->stack.count = top;
    return true;
}

static bool read_map(reader *r, const ph_pb_type *type, ph_pb_range runs)
{
    size_t first = r->entries.size / sizeof(entry);
    if (!ph_build_begin_object(&r->out.builder) || !list_entries(r, type, runs))
        return false;
    size_t end = r->entries.size / sizeof(entry);
    if (end - first > 1)
        merge_repeated_keys(r, type->fields[0].kind, (entry *)r->entries.data + first, end - first);
    for (size_t i = first; i < end; i++) {
        ph_str bytes = ((const entry *)r->entries.data)[i].bytes;
        if (bytes.data && !read_entry(r, type, bytes))
            return false;
    }
    r->entries.size = first * sizeof(entry);
    ph_build_end_object(&r->out.builder);
    return true;
}

static bool read_repeated(reader *r, const ph_pb_field *field, ph_pb_range runs)
{
    return ph_pb_is_map(field) ? read_map(r, field->type, runs) : read_array(r, field, runs);
}

/* ---- Messages ---- */

static void build_unknown_value(ph_builder *builder, const ph_pb_occurrence *item)
{
    if (item->wire == PH_PB_WIRE_SIZED || item->wire == PH_PB_WIRE_GROUP)
        ph_build_bytes(builder, item->value.bytes);
    else
        ph_build_uint(builder, item->value.bits);
}

/* An unknown field that occurs more than once becomes an array. */
static void build_unknown(reader *r, ph_pb_range found)
{
    ph_builder *builder = &r->out.builder;
    bool is_array = found.to - found.from > 1;
    ph_build_unknown_name(builder, r->stack.items[found.from].number - PH_PB_UNKNOWN);
    if (is_array)
        ph_build_begin_array(builder);
    for (size_t i = found.from; i < found.to; i++)
        build_unknown_value(builder, &r->stack.items[i]);
    if (is_array)
        ph_build_end_array(builder);
}

static bool read_record(reader *r, const ph_pb_type *type, ph_pb_range rest)
{
    if (!ph_build_begin_object(&r->out.builder))
        return false;
    const ph_pb_field *const *absent = type->filled_in;
    while (rest.from < rest.to) {
        const ph_pb_field *field = r->stack.items[rest.from].field;
        if (!ph_pb_fill_in(&r->out, &absent, r->stack.items[rest.from].number))
            return false;
        ph_pb_range found = take_first_field(r, &rest);
        if (PH_UNLIKELY(!field)) {
            build_unknown(r, found);
            continue;
        }
        ph_build_name(&r->out.builder, field->member_name);
        if (!read_field(r, field, found))
            return ph_pb_fail_in_field(&r->out, field->name);
    }
    return ph_pb_end_record(&r->out, absent);
}

static bool read_time(reader *r, const ph_pb_type *type, ph_pb_range found)
{
    uint64_t seconds = 0;
    uint64_t nanos = 0;
    for (size_t i = found.from; i < found.to; i++)
        *(r->stack.items[i].number == 1 ? &seconds : &nanos) = r->stack.items[i].value.bits;
    return ph_pb_build_time(&r->out, type->form, (int64_t)seconds, (int32_t)nanos);
}

static bool read_gathered(reader *r, const ph_pb_type *type, ph_pb_range found)
{
    switch (type->form) {
    case PH_PB_AS_TIMESTAMP:
    case PH_PB_AS_DURATION:
        return read_time(r, type, found);
    case PH_PB_AS_WRAPPER:
        return read_sole_field(r, type->fields, found);
    case PH_PB_AS_VALUE: /* its first member is the null */
        return read_sole_field(
            r, found.from < found.to ? r->stack.items[found.from].field : type->fields, found);
    default:
        return read_record(r, type, found);
    }
}

static bool read_message(reader *r, const ph_pb_type *type, ph_pb_range parts)
{
    size_t top = r->stack.count;
    bool ok = ph_pb_gather(&r->stack, &r->out, type, parts) &&
              read_gathered(r, type, (ph_pb_range){top, r->stack.count});
    r->stack.count = top;
    return ok;
}

/* ---- Messages in one pass ---- */

static bool read_run(reader *r, const ph_pb_field *field, ph_str run)
{
    size_t top = r->stack.count;
    bool ok = ph_pb_push_part(&r->stack, &r->out, run) &&
              read_repeated(r, field, (ph_pb_range){top, top + 1});
    r->stack.count = top;
    return ok;
}

/* Whether a field is the first of its number and its oneof, and comes before its place has been
 * filled in. Go writes the members of oneofs last, and they are never filled in. */
PH_INLINE bool is_in_order(const ph_pb_field *field, uint32_t *last_number, uint64_t *oneofs)
{
    bool ok = field->number > *last_number;
    if (field->oneof) {
        uint64_t bit = (uint64_t)1 << field->oneof % 64;
        ok = !(*oneofs & bit);
        *oneofs |= bit;
    }
    *last_number = PH_MAX(*last_number, field->number);
    return ok;
}

static bool read_in_order(reader *r, const ph_pb_type *type, ph_str rest)
{
    const ph_pb_field *const *absent = type->filled_in;
    uint32_t last_number = 0;
    uint64_t oneofs = 0;
    if (!ph_build_begin_object(&r->out.builder))
        return false;
    while (rest.size) {
        const char *start = rest.data;
        ph_pb_item item;
        if (ph_pb_take_item(&rest, &item))
            return false;
        const ph_pb_field *field = ph_pb_find_field(type, item.number);
        if (!field || !ph_pb_takes_wire(field, item.wire) ||
            !is_in_order(field, &last_number, &oneofs) ||
            !ph_pb_fill_in(&r->out, &absent, item.number))
            return false;
        ph_build_name(&r->out.builder, field->member_name);
        if (field->label == PH_PB_REPEATED) {
            rest = ph_pb_after_run(rest, item.number, item.wire);
            if (!read_run(r, field, (ph_str){start, (size_t)(rest.data - start)}))
                return false;
        } else if (!read_element(r, field, &item.value)) {
            return false;
        }
    }
    return ph_pb_end_record(&r->out, absent);
}

/* A message that is in one piece. */
static bool read_part(reader *r, const ph_pb_type *type, ph_str bytes)
{
    if (r->assumes_order && type->form == PH_PB_AS_RECORD)
        return read_in_order(r, type, bytes);
    size_t top = r->stack.count;
    bool ok = ph_pb_push_part(&r->stack, &r->out, bytes) &&
              read_message(r, type, (ph_pb_range){top, top + 1});
    r->stack.count = top;
    return ok;
}

/* ---- The reader ---- */

ph_pb_binary_reader ph_pb_binary_reader_of(ph_pb_model *model)
{
    return (reader){.stack.oneofs = ph_pb_alloc(model, model->max_oneof + 1, sizeof(void *)),
                    .seed = ph_random_seed()};
}

static void free_scratch(reader *r)
{
    free(r->stack.items);
    r->stack = (ph_pb_stack){.oneofs = r->stack.oneofs};
    ph_buf_done(&r->entries);
    ph_buf_done(&r->slots);
}

void ph_pb_binary_reader_done(ph_pb_binary_reader *r)
{
    free_scratch(r);
    ph_buf_done(&r->out.path);
    ph_buf_done(&r->out.fields);
}

static bool attempt(reader *r, const ph_pb_type *type, ph_str input, ph_document *document)
{
    r->out.builder = ph_build_start(document, r->out.limit);
    r->out.scratch = r->out.path.size = r->out.fields.size = 0;
    r->out.has_overridden = false;
    r->stack.count = r->entries.size = r->most_entries_size = 0;
    bool ok = read_part(r, type, input);
    if (r->stack.capacity * sizeof *r->stack.items + r->entries.capacity > PH_PB_KEPT_SCRATCH)
        free_scratch(r);
    return ok;
}

bool ph_pb_read_binary(ph_pb_binary_reader *r, const ph_pb_type *type, ph_str input, size_t limit,
                       ph_document *document, ph_error *error)
{
    r->out.error = error;
    r->out.limit = PH_MIN(limit, PH_MAX_DOCUMENT_SIZE);
    r->assumes_order = true;
    bool ok = attempt(r, type, input, document);
    if (!ok) {
        ph_document_trim(document);
        r->assumes_order = false;
        ok = attempt(r, type, input, document);
    }
    if (ok && r->out.has_overridden)
        ok = ph_pb_check_wire_types(&r->out, type, input);
    return ph_pb_finish(&r->out, ok);
}
