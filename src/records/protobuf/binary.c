/* Serializers write each field once and in order of number, so a record is first read in one pass
 * that assumes this. If that fails for any reason, the record is read again by gathering the fields
 * of each message, which takes any valid bytes and describes what is wrong with others. */
#include "binary.h"

#include <stdlib.h>

#define FIRST_CAPACITY 64
#define FEW_OCCURRENCES 24
#define FREE_SCRATCH (16 * PH_MIB)
/* One level of a Struct is three messages: the Struct, its entry and the Value. */
#define MAX_DEPTH (3 * (PH_JSON_MAX_DEPTH + 1))
#define UNKNOWN (1u << 30) /* added to a number that the type lacks, which sorts it last */

struct occurrence {
    const struct proto_field *field; /* NULL if it is unknown */
    ph_proto_value value; /* of a repeated field, the bytes of a run of it, with their tags */
    uint32_t number;
    uint32_t order : 29; /* on the wire; set for sorting */
    uint32_t wire : 3;
};

/* Indexes into the stack, which may move as it grows. */
struct range {
    size_t from;
    size_t to;
};

/* An entry of a map. */
struct entry {
    ph_proto_value key;
    ph_str bytes; /* `data` is NULL once an earlier entry with the same key has taken them */
};

/* ---- Fields that the schema does not take ---- */

/* A repeated number may be packed or not, whatever its declaration says. */
PH_INLINE bool takes_wire(const struct proto_field *field, ph_proto_wire wire)
{
    return PH_LIKELY(wire == field->wire) ||
           (field->label == PROTO_REPEATED && wire == PH_PROTO_BYTES &&
            field->wire != PH_PROTO_GROUP);
}

static const char *const wire_names[] = {
    [PH_PROTO_VARINT] = "0 (varint)",          [PH_PROTO_64_BITS] = "1 (64-bit)",
    [PH_PROTO_BYTES] = "2 (length-delimited)", [PH_PROTO_GROUP] = "3 (group)",
    [PH_PROTO_32_BITS] = "5 (32-bit)",
};

/* For an item that cannot be taken off the wire. */
__attribute__((cold)) static bool refuse_item(struct decoding *out, const struct proto_type *type,
                                              uint32_t number, const char *problem)
{
    ph_fail(out->error, "%s", problem);
    if (number == 0)
        return false;
    const struct proto_field *field = proto_find_field(type, number);
    if (field)
        return proto_fail_in_field(out, field->name);
    ph_buf step = {0};
    ph_buf_printf(&step, ".#%u", number); /* which may be any bytes of a value */
    return decoding_fail_in(out, step, ".#*");
}

__attribute__((cold)) static bool refuse_wire(struct decoding *out, const struct proto_field *field,
                                              ph_proto_wire wire)
{
    ph_fail(out->error, "it has wire type %s, but the schema's %s has wire type %s",
            wire_names[wire], proto_is_map(field) ? "map" : proto_kinds[field->kind].name,
            wire_names[field->wire]);
    return proto_fail_in_field(out, field->name);
}

/* `before` is the part of the message that comes before the occurrence. */
static bool fail_in_occurrence(struct decoding *out, const struct proto_field *field, ph_str before)
{
    size_t index = 0;
    ph_proto_reader input = {.rest = before};
    for (ph_proto_item item; input.rest.size && ph_proto_take_item(&input, &item);)
        index += item.number == field->number;
    if (field->label == PROTO_REPEATED)
        decoding_fail_in_item(out, index);
    return proto_fail_in_field(out, field->name);
}

/* Checks every field of a message, at any depth, even those that a later one overrides. */
static bool check_message(struct decoding *out, const struct proto_type *type, ph_str bytes,
                          unsigned depth)
{
    if (depth > MAX_DEPTH)
        return ph_fail(out->error, PH_JSON_TOO_DEEP);
    for (ph_proto_reader input = {.rest = bytes}; input.rest.size;) {
        ph_str before = {bytes.data, bytes.size - input.rest.size};
        ph_proto_item item = {0};
        if (!ph_proto_take_item(&input, &item))
            return refuse_item(out, type, item.number, input.problem);
        const struct proto_field *field = proto_find_field(type, item.number);
        if (!field)
            continue;
        if (!takes_wire(field, item.wire))
            return refuse_wire(out, field, item.wire);
        if (proto_holds_message(field) &&
            !check_message(out, field->type, item.value.bytes, depth + 1))
            return fail_in_occurrence(out, field, before);
    }
    return true;
}

/* ---- Gathering ----
 * On the wire, fields come in any order and any number of times. Gathering them first, in order of
 * number, lets each be written once, and costs nothing for the fields that the message lacks. */

/* What gathering has found so far. */
struct progress {
    uint32_t last_number;
    size_t oneof_members;
    bool is_out_of_order;
};

/* Notes the working memory that the record takes. What is over 16 MiB is taken from the document's
 * share. False if they do not fit. */
static bool set_scratch(struct proto_binary_reader *r, size_t size)
{
    size_t excess = size - PH_MIN(size, FREE_SCRATCH);
    if (size > r->limit || !ph_build_set_limit(&r->out.builder, r->limit - excess))
        return ph_fail(r->out.error, "it is too large once decoded");
    r->scratch = size;
    return true;
}

/* False if the stack would pass its limit. */
static bool grow_stack(struct proto_binary_reader *r)
{
    size_t more = PH_MAX(r->stack.capacity / 8, FIRST_CAPACITY);
    if (!set_scratch(r, r->scratch + more * sizeof *r->stack.items))
        return false;
    r->stack.capacity += more;
    r->stack.items = ph_resize(r->stack.items, r->stack.capacity, sizeof *r->stack.items);
    return true;
}

/* Pushes the bytes of a message, or a run of a repeated field. */
static inline bool push_part(struct proto_binary_reader *r, ph_str part)
{
    if (r->stack.count == r->stack.capacity && !grow_stack(r))
        return false;
    r->stack.items[r->stack.count++].value.bytes = part;
    return true;
}

PH_INLINE bool gather_part(struct proto_binary_reader *r, const struct proto_type *type,
                           ph_str part, bool keeps_unknown, struct progress *seen)
{
    for (ph_proto_reader input = {.rest = part}; input.rest.size;) {
        const char *start = input.rest.data;
        ph_proto_item item;
        if (PH_UNLIKELY(!ph_proto_take_item(&input, &item)))
            return refuse_item(&r->out, type, item.number, input.problem);
        const struct proto_field *field = proto_find_field(type, item.number);
        if (PH_UNLIKELY(!field)) {
            r->out.builder.json->doubts.has_unknown_fields = true;
            if (!keeps_unknown)
                continue;
            item.number += UNKNOWN;
        } else if (!takes_wire(field, item.wire)) {
            return refuse_wire(&r->out, field, item.wire);
        } else if (field->label == PROTO_REPEATED) {
            input.rest = ph_proto_after_run(input.rest, item.number, item.wire);
            item.value.bytes = (ph_str){start, (size_t)(input.rest.data - start)};
        } else {
            seen->oneof_members += field->oneof != 0;
        }
        if (PH_UNLIKELY(r->stack.count == r->stack.capacity) && !grow_stack(r))
            return false;
        r->stack.items[r->stack.count++] = (struct occurrence){
            .field = field,
            .value.bytes = {item.value.bytes.data, item.value.bytes.size},
            .number = item.number,
            .wire = item.wire & 7,
        };
        seen->is_out_of_order |= item.number < seen->last_number;
        seen->last_number = item.number;
    }
    return true;
}

/* A member of a oneof clears the others. So going back from the end, the first member met stays,
 * until another is met. Returns how many occurrences are left. */
static size_t drop_cleared_members(struct occurrence *items, size_t count,
                                   const struct proto_field **last)
{
    static const struct proto_field cleared;
    for (size_t i = count; i-- > 0;) {
        const struct proto_field *field = items[i].field;
        if (!field || !field->oneof)
            continue;
        bool stays = !last[field->oneof] || last[field->oneof] == field;
        last[field->oneof] = stays ? field : &cleared;
        if (!stays)
            items[i].number = 0;
    }
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (items[i].field)
            last[items[i].field->oneof] = NULL;
        if (items[i].number)
            items[kept++] = items[i];
    }
    return kept;
}

static int compare_occurrences(const void *left, const void *right)
{
    const struct occurrence *a = left;
    const struct occurrence *b = right;
    if (a->number != b->number)
        return a->number < b->number ? -1 : 1;
    return (int)a->order - (int)b->order;
}

static void sort_by_insertion(struct occurrence *items, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        struct occurrence item = items[i];
        size_t place = i;
        for (; place > 0 && items[place - 1].number > item.number; place--)
            items[place] = items[place - 1];
        items[place] = item;
    }
}

/* Some serializers write every message backwards. qsort() is slow to start, and works on a copy. */
static bool sort(struct proto_binary_reader *r, struct occurrence *items, size_t count)
{
    if (count <= FEW_OCCURRENCES) {
        sort_by_insertion(items, count);
        return true;
    }
    size_t scratch = r->scratch;
    if (!set_scratch(r, scratch + count * sizeof *items))
        return false;
    for (size_t i = 0; i < count; i++)
        items[i].order = i & PH_PROTO_MAX_NUMBER;
    qsort(items, count, sizeof *items, compare_occurrences);
    return set_scratch(r, scratch);
}

/* Pushes the fields of a message whose bytes are in `parts`. Of a oneof, only the last member is
 * kept. Unknown fields are kept only in the outermost record. */
static bool gather(struct proto_binary_reader *r, const struct proto_type *type, struct range parts)
{
    size_t first = r->stack.count;
    bool keeps_unknown = r->out.builder.depth == 0 && proto_is_record(type);
    struct progress seen = {0};
    for (size_t i = parts.from; i < parts.to; i++)
        if (!gather_part(r, type, r->stack.items[i].value.bytes, keeps_unknown, &seen))
            return false;
    if (seen.oneof_members > 1) {
        size_t count = r->stack.count - first;
        size_t kept = drop_cleared_members(r->stack.items + first, count, r->oneofs);
        r->stack.count = first + kept;
        r->has_overridden |= kept < count;
    }
    return !seen.is_out_of_order || sort(r, r->stack.items + first, r->stack.count - first);
}

/* ---- Fields ---- */

static bool read_message(struct proto_binary_reader *r, const struct proto_type *type,
                         struct range parts);
static bool read_part(struct proto_binary_reader *r, const struct proto_type *type, ph_str bytes);
static bool read_repeated(struct proto_binary_reader *r, const struct proto_field *field,
                          struct range runs);

/* The last occurrence of a scalar counts, and those of a message merge. There may be none. */
PH_INLINE bool read_field(struct proto_binary_reader *r, const struct proto_field *field,
                          struct range found)
{
    if (field->label == PROTO_REPEATED)
        return read_repeated(r, field, found);
    if (proto_holds_message(field))
        return read_message(r, field->type, found);
    return proto_build_scalar(&r->out, field,
                              found.from < found.to ? &r->stack.items[found.to - 1].value
                                                    : &field->fallback);
}

/* The same, out of line, for the rarer callers. */
static bool read_sole_field(struct proto_binary_reader *r, const struct proto_field *field,
                            struct range found)
{
    return read_field(r, field, found);
}

/* Takes the occurrences of the first number off `rest`, which is not empty. */
PH_INLINE struct range take_first_field(const struct proto_binary_reader *r, struct range *rest)
{
    const struct occurrence *items = r->stack.items;
    size_t from = rest->from++;
    while (rest->from < rest->to && items[rest->from].number == items[from].number)
        rest->from++;
    return (struct range){.from = from, .to = rest->from};
}

/* ---- Repeated fields ---- */

/* Goes through the items of a repeated field, which gathering has checked. */
struct item_cursor {
    struct range runs;
    ph_proto_reader run;
};

static bool next_item(const struct proto_binary_reader *r, struct item_cursor *cursor,
                      ph_proto_item *item)
{
    if (cursor->run.rest.size == 0) {
        if (cursor->runs.from == cursor->runs.to)
            return false;
        cursor->run.rest = r->stack.items[cursor->runs.from++].value.bytes;
    }
    return ph_proto_take_item(&cursor->run, item);
}

PH_INLINE bool read_element(struct proto_binary_reader *r, const struct proto_field *field,
                            const ph_proto_value *value)
{
    return proto_holds_message(field) ? read_part(r, field->type, value->bytes)
                                      : proto_build_scalar(&r->out, field, value);
}

static bool read_packed(struct proto_binary_reader *r, const struct proto_field *field,
                        ph_str packed, size_t *index)
{
    for (ph_proto_reader input = {.rest = packed}; input.rest.size; ++*index) {
        ph_proto_value value = {0};
        if (!ph_proto_take_value(&input, field->wire, &value))
            return ph_fail(r->out.error, "%s", input.problem);
        if (!proto_build_scalar(&r->out, field, &value))
            return false;
    }
    return true;
}

static bool read_array(struct proto_binary_reader *r, const struct proto_field *field,
                       struct range runs)
{
    if (!ph_build_begin_array(&r->out.builder))
        return false;
    size_t index = 0;
    ph_proto_item item = {0};
    for (struct item_cursor cursor = {.runs = runs}; next_item(r, &cursor, &item);) {
        bool is_packed = item.wire != field->wire;
        if (is_packed ? !read_packed(r, field, item.value.bytes, &index)
                      : !read_element(r, field, &item.value))
            return decoding_fail_in_item(&r->out, index);
        index += !is_packed;
    }
    ph_build_end_array(&r->out.builder);
    return true;
}

/* ---- Maps ---- */

/* Gathers an entry: gives its key, and the occurrences of its value. The caller pops them. */
static bool gather_entry(struct proto_binary_reader *r, const struct proto_type *type, ph_str bytes,
                         ph_proto_value *key, struct range *value)
{
    size_t top = r->stack.count;
    if (!push_part(r, bytes) || !gather(r, type, (struct range){.from = top, .to = top + 1}))
        return false;
    *key = (ph_proto_value){0};
    *value = (struct range){.from = top + 1, .to = r->stack.count};
    for (; value->from < value->to && r->stack.items[value->from].number == 1; value->from++)
        *key = r->stack.items[value->from].value;
    return true;
}

static bool make_room_for_entry(struct proto_binary_reader *r)
{
    if (r->entries.size < r->most_entries_size)
        return true;
    r->most_entries_size += sizeof(struct entry);
    return set_scratch(r, r->scratch + sizeof(struct entry));
}

static bool list_entries(struct proto_binary_reader *r, const struct proto_type *type,
                         struct range runs)
{
    size_t top = r->stack.count;
    ph_proto_item item = {0};
    size_t index = 0;
    for (struct item_cursor cursor = {.runs = runs}; next_item(r, &cursor, &item); index++) {
        struct entry e = {.bytes = item.value.bytes};
        struct range value;
        if (!make_room_for_entry(r))
            return false;
        if (!gather_entry(r, type, e.bytes, &e.key, &value))
            return decoding_fail_in_item(&r->out, index);
        r->stack.count = top;
        if (type->fields[0].kind != PROTO_STRING)
            e.key.bits = proto_decode_integer(type->fields[0].kind, e.key.bits);
        ph_buf_add(&r->entries, &e, sizeof e);
    }
    return true;
}

static ph_str key_of(const struct entry *e, enum proto_kind kind)
{
    return kind == PROTO_STRING ? e->key.bytes
                                : (ph_str){(const char *)&e->key.bits, sizeof e->key.bits};
}

/* A key that is repeated keeps its first place and gets its last value. */
static void merge_repeated_keys(struct proto_binary_reader *r, enum proto_kind kind,
                                struct entry *entries, size_t count)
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
            r->has_overridden = true;
        } else {
            slots[at] = (uint32_t)i + 1;
        }
    }
}

static bool read_entry(struct proto_binary_reader *r, const struct proto_type *type, ph_str bytes)
{
    size_t top = r->stack.count;
    ph_proto_value key;
    struct range value;
    if (!gather_entry(r, type, bytes, &key, &value))
        return false;
    if (!proto_build_key(&r->out, type->fields[0].kind, key) ||
        !read_sole_field(r, &type->fields[1], value))
        return proto_fail_in_entry(&r->out, type->fields[0].kind, key);
    r->stack.count = top;
    return true;
}

static bool read_map(struct proto_binary_reader *r, const struct proto_type *type,
                     struct range runs)
{
    size_t first = r->entries.size / sizeof(struct entry);
    if (!ph_build_begin_object(&r->out.builder) || !list_entries(r, type, runs))
        return false;
    size_t end = r->entries.size / sizeof(struct entry);
    if (end - first > 1)
        merge_repeated_keys(r, type->fields[0].kind, (struct entry *)r->entries.data + first,
                            end - first);
    for (size_t i = first; i < end; i++) {
        ph_str bytes = ((const struct entry *)r->entries.data)[i].bytes;
        if (bytes.data && !read_entry(r, type, bytes))
            return false;
    }
    r->entries.size = first * sizeof(struct entry);
    ph_build_end_object(&r->out.builder);
    return true;
}

static bool read_repeated(struct proto_binary_reader *r, const struct proto_field *field,
                          struct range runs)
{
    return proto_is_map(field) ? read_map(r, field->type, runs) : read_array(r, field, runs);
}

/* ---- Messages ---- */

static void build_unknown_value(ph_builder *builder, const struct occurrence *item)
{
    if (item->wire == PH_PROTO_BYTES || item->wire == PH_PROTO_GROUP)
        ph_build_bytes(builder, item->value.bytes);
    else
        ph_build_uint(builder, item->value.bits);
}

/* An unknown field that occurs more than once becomes an array. */
static void build_unknown(struct proto_binary_reader *r, struct range found)
{
    ph_builder *builder = &r->out.builder;
    bool is_array = found.to - found.from > 1;
    ph_build_unknown_name(builder, r->stack.items[found.from].number - UNKNOWN);
    if (is_array)
        ph_build_begin_array(builder);
    for (size_t i = found.from; i < found.to; i++)
        build_unknown_value(builder, &r->stack.items[i]);
    if (is_array)
        ph_build_end_array(builder);
}

static bool read_record(struct proto_binary_reader *r, const struct proto_type *type,
                        struct range rest)
{
    if (!ph_build_begin_object(&r->out.builder))
        return false;
    const struct proto_field *const *absent = type->filled_in;
    while (rest.from < rest.to) {
        const struct proto_field *field = r->stack.items[rest.from].field;
        if (!proto_fill_in(&r->out, &absent, r->stack.items[rest.from].number))
            return false;
        struct range found = take_first_field(r, &rest);
        if (PH_UNLIKELY(!field)) {
            build_unknown(r, found);
            continue;
        }
        ph_build_name(&r->out.builder, field->member_name);
        if (!read_field(r, field, found))
            return proto_fail_in_field(&r->out, field->name);
    }
    return proto_end_record(&r->out, absent);
}

static bool read_time(struct proto_binary_reader *r, const struct proto_type *type,
                      struct range found)
{
    uint64_t seconds = 0;
    uint64_t nanos = 0;
    for (size_t i = found.from; i < found.to; i++)
        *(r->stack.items[i].number == 1 ? &seconds : &nanos) = r->stack.items[i].value.bits;
    return proto_build_time(&r->out, type->form, (int64_t)seconds, (int32_t)nanos);
}

static bool read_gathered(struct proto_binary_reader *r, const struct proto_type *type,
                          struct range found)
{
    switch (type->form) {
    case PROTO_AS_TIMESTAMP:
    case PROTO_AS_DURATION:
        return read_time(r, type, found);
    case PROTO_AS_WRAPPER:
        return read_sole_field(r, type->fields, found);
    case PROTO_AS_VALUE: /* its first member is the null */
        return read_sole_field(
            r, found.from < found.to ? r->stack.items[found.from].field : type->fields, found);
    default:
        return read_record(r, type, found);
    }
}

static bool read_message(struct proto_binary_reader *r, const struct proto_type *type,
                         struct range parts)
{
    size_t top = r->stack.count;
    bool ok = gather(r, type, parts) &&
              read_gathered(r, type, (struct range){.from = top, .to = r->stack.count});
    r->stack.count = top;
    return ok;
}

/* ---- Messages in one pass ---- */

static bool read_run(struct proto_binary_reader *r, const struct proto_field *field, ph_str run)
{
    size_t top = r->stack.count;
    bool ok =
        push_part(r, run) && read_repeated(r, field, (struct range){.from = top, .to = top + 1});
    r->stack.count = top;
    return ok;
}

/* Whether a field is the first of its number and its oneof, and comes before its place has been
 * filled in. Go writes the members of oneofs last, and they are never filled in. */
PH_INLINE bool is_in_order(const struct proto_field *field, uint32_t *last_number, uint64_t *oneofs)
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

static bool read_in_order(struct proto_binary_reader *r, const struct proto_type *type,
                          ph_str bytes)
{
    const struct proto_field *const *absent = type->filled_in;
    uint32_t last_number = 0;
    uint64_t oneofs = 0;
    if (!ph_build_begin_object(&r->out.builder))
        return false;
    for (ph_proto_reader input = {.rest = bytes}; input.rest.size;) {
        const char *start = input.rest.data;
        ph_proto_item item;
        if (!ph_proto_take_item(&input, &item))
            return false;
        const struct proto_field *field = proto_find_field(type, item.number);
        if (!field || !takes_wire(field, item.wire) || !is_in_order(field, &last_number, &oneofs) ||
            !proto_fill_in(&r->out, &absent, item.number))
            return false;
        ph_build_name(&r->out.builder, field->member_name);
        if (field->label == PROTO_REPEATED) {
            input.rest = ph_proto_after_run(input.rest, item.number, item.wire);
            if (!read_run(r, field, (ph_str){start, (size_t)(input.rest.data - start)}))
                return false;
        } else if (!read_element(r, field, &item.value)) {
            return false;
        }
    }
    return proto_end_record(&r->out, absent);
}

/* A message that is in one piece. */
static bool read_part(struct proto_binary_reader *r, const struct proto_type *type, ph_str bytes)
{
    if (r->assumes_order && type->form == PROTO_AS_RECORD)
        return read_in_order(r, type, bytes);
    size_t top = r->stack.count;
    bool ok =
        push_part(r, bytes) && read_message(r, type, (struct range){.from = top, .to = top + 1});
    r->stack.count = top;
    return ok;
}

/* ---- The reader ---- */

struct proto_binary_reader proto_binary_reader_of(struct proto_model *model)
{
    return (struct proto_binary_reader){
        .oneofs = proto_alloc(model, model->max_oneof + 1, sizeof(void *)),
        .seed = ph_random_seed(),
    };
}

void proto_binary_reader_done(struct proto_binary_reader *r)
{
    free(r->stack.items);
    r->stack.items = NULL;
    r->stack.capacity = 0;
    ph_buf_done(&r->entries);
    ph_buf_done(&r->slots);
}

static bool attempt(struct proto_binary_reader *r, const struct proto_type *type, ph_str input,
                    ph_document *document, ph_error *error)
{
    decoding_start(&r->out, document, r->limit, error);
    r->scratch = 0;
    r->has_overridden = false;
    r->stack.count = r->entries.size = r->most_entries_size = 0;
    bool ok = read_part(r, type, input);
    if (r->stack.capacity * sizeof *r->stack.items + r->entries.capacity > DECODING_KEPT_MEMORY)
        proto_binary_reader_done(r);
    return ok;
}

bool proto_read_binary(struct proto_binary_reader *r, const struct proto_type *type, ph_str input,
                       size_t limit, ph_document *document, ph_error *error)
{
    r->limit = PH_MIN(limit, PH_MAX_DOCUMENT_SIZE);
    r->assumes_order = true;
    bool ok = attempt(r, type, input, document, error);
    if (!ok) {
        decoding_abandon(&r->out);
        ph_document_trim(document);
        r->assumes_order = false;
        ok = attempt(r, type, input, document, error);
    }
    if (ok && r->has_overridden)
        ok = check_message(&r->out, type, input, 0);
    return proto_finish(&r->out, ok);
}
