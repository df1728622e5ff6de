#include "pubhouse/json/fields.h"

#include <stdio.h>
#include <stdlib.h>

#define PUNCTUATION_SIZE 3 /* of a prefix: two quotes and a colon */
#define PREFIX_SIZE (PH_PREFIX_WORDS * sizeof(uint64_t))
#define HEAD_SIZE sizeof(ph_name_head)

#define MOST_NOTED_MEMBERS 256 /* of an object */
#define MOST_NOTES_SIZE (240 * PH_KIB)

/* ---- A field's bits ---- */

PH_INLINE ph_child_bits *bits_of(const ph_json_field *child)
{
    return &child->parent->bits[child->index / 64];
}

PH_INLINE uint64_t bit_of(const ph_json_field *child)
{
    return UINT64_C(1) << child->index % 64;
}

static bool is_matched(const ph_json_field *child)
{
    return bits_of(child)->matched & bit_of(child);
}

void ph_field_set_value(ph_json_field *field, ph_json_value value)
{
    field->value = value;
    if (field->parent)
        bits_of(field)->has_value |= bit_of(field);
}

/* ---- Loose names ---- */

/* The next byte that counts, in lower case; -1 at the end. */
static int take_loose_byte(ph_str *name)
{
    while (name->size) {
        uint8_t byte = (uint8_t)*name->data++;
        name->size--;
        if (byte != '_' && byte != '-' && byte != ' ')
            return byte >= 'A' && byte <= 'Z' ? byte + ('a' - 'A') : byte;
    }
    return -1;
}

int ph_names_compare_loosely(ph_str a, ph_str b)
{
    for (;;) {
        int left = take_loose_byte(&a);
        int right = take_loose_byte(&b);
        if (left != right || left < 0)
            return left - right;
    }
}

bool ph_names_match_loosely(ph_str a, ph_str b)
{
    return ph_names_compare_loosely(a, b) == 0;
}

static uint32_t loose_hash(ph_str name)
{
    uint32_t hash = 0;
    for (int byte; (byte = take_loose_byte(&name)) >= 0;)
        hash = hash * 31 + (uint32_t)byte;
    return hash;
}

static void add_to_loose_table(ph_json_field *parent, ph_json_field *child)
{
    if (!parent->loose_table)
        parent->loose_table = ph_alloc_zero(parent->table_size, sizeof *parent->loose_table);
    uint32_t hash = loose_hash(child->name);
    while (parent->loose_table[hash & (parent->table_size - 1)])
        hash++;
    parent->loose_table[hash & (parent->table_size - 1)] = child;
}

/* The next child that `name` matches loosely, and that no member has matched exactly. `hash` starts
 * as the name's. */
static ph_json_field *next_loose_match(const ph_json_field *parent, ph_str name, uint32_t *hash)
{
    for (ph_json_field *child; (child = parent->loose_table[(*hash)++ & (parent->table_size - 1)]);)
        if (!is_matched(child) && ph_names_match_loosely(child->name, name))
            return child;
    return NULL;
}

void ph_field_match_loosely(ph_json_field *field)
{
    if (!field->is_loose)
        add_to_loose_table(field->parent, field);
    field->is_loose = true;
}

void ph_fields_match_loosely(ph_json_field *parent)
{
    for (size_t i = 0; i < parent->child_count; i++)
        ph_field_match_loosely(parent->children[i]);
}

/* ---- Branches ---- */

void ph_field_allow_branch(ph_json_field *field)
{
    field->may_name_branch = field->parent->has_branch_steps = true;
}

ph_str ph_branch_short_name(const char *branch)
{
    const char *dot = strrchr(branch, '.');
    return ph_str_of(dot ? dot + 1 : branch);
}

bool ph_names_branch(ph_str name, const char *branch)
{
    return ph_str_equal(name, ph_branch_short_name(branch)) || ph_str_is(name, branch);
}

/* A last step is exact, so that `after.value` is not the whole of a record called Value. */
static bool names_branch_loosely(const ph_json_field *step, const char *branch)
{
    return step->is_loose && step->child_count &&
           ph_names_match_loosely(step->name, ph_branch_short_name(branch));
}

__attribute__((noinline)) static void offer_branch(ph_json_field *parent, const ph_json *json)
{
    const char *branch = NULL;
    for (size_t i = 0; i < parent->child_count; i++) {
        ph_json_field *child = parent->children[i];
        /* What a string holds must not decide whether a step names its branch. */
        bool is_free = child->value.kind == PH_JSON_MISSING || parent->value.kind == PH_JSON_STRING;
        /* A last step keeps its member, so that `after.Value` can be the field `value`. */
        bool yields = child->loose_name && child->child_count;
        if (!child->may_name_branch || !(is_free || yields))
            continue;
        if (!branch && !(branch = ph_json_branch_at(json, parent->value.start)))
            break;
        bool is_exact = ph_names_branch(child->name, branch);
        if (is_exact || (is_free && names_branch_loosely(child, branch))) {
            ph_field_set_value(child, parent->value);
            child->loose_name = is_exact ? NULL : parent->value.start;
            child->rival_name = NULL;
        }
    }
}

/* Once the members have been read. */
PH_INLINE void read_branch(ph_json_field *parent, const ph_json *json)
{
    if (parent->has_branch_steps && json->branches.size && !ph_field_is_branch(parent))
        offer_branch(parent, json);
}

/* ---- The tree ---- */

ph_json_field *ph_fields_new(void)
{
    return PH_NEW(ph_json_field);
}

void ph_fields_free(ph_json_field *root)
{
    if (!root)
        return;
    for (size_t i = 0; i < root->child_count; i++)
        ph_fields_free(root->children[i]);
    free((void *)root->name.data);
    free(root->children);
    free(root->table);
    free(root->bits);
    free(root->loose_table);
    free(root);
}

/* `padded` is the name's bytes, at a place where a whole head may be read. */
PH_INLINE ph_name_head head_of(const char *padded, size_t size)
{
    static const uint64_t ones_then_zeros[] = {UINT64_MAX, UINT64_MAX, 0, 0};
    const char *mask = (const char *)ones_then_zeros + HEAD_SIZE - PH_MIN(size, HEAD_SIZE);
    return (ph_name_head){.first = ph_load_word(padded) & ph_load_word(mask),
                          .second = ph_load_word(padded + 8) & ph_load_word(mask + 8)};
}

static ph_name_head head_of_unpadded(ph_str name)
{
    ph_name_head head = {0};
    if (name.size)
        memcpy(&head, name.data, PH_MIN(name.size, HEAD_SIZE));
    return head;
}

PH_INLINE uint64_t hash_of_head(ph_name_head head)
{
    __uint128_t product =
        (__uint128_t)(head.first ^ 0x9e3779b97f4a7c15) * (head.second ^ 0xc2b2ae3d27d4eb4f);
    return (uint64_t)(product >> 64) ^ (uint64_t)product;
}

/* The child's place in the table, or the empty one where it would be. Most names are no longer
 * than their head, and are found with no loop over their bytes. */
PH_INLINE ph_json_field **find_place(const ph_json_field *parent, ph_str name, ph_name_head head)
{
    bool is_short = name.size <= HEAD_SIZE;
    for (uint64_t hash = is_short ? hash_of_head(head) : ph_hash(name, 0);; hash++) {
        ph_json_field **place = &parent->table[hash & (parent->table_size - 1)];
        const ph_json_field *child = *place;
        if (!child ||
            (child->head.first == head.first && child->head.second == head.second &&
             (is_short ? child->name.size == name.size : ph_str_equal(child->name, name))))
            return place;
    }
}

static ph_json_field **place_of(const ph_json_field *parent, ph_str name)
{
    return find_place(parent, name, head_of_unpadded(name));
}

ph_json_field *ph_fields_find(const ph_json_field *parent, ph_str name)
{
    return parent->table ? *place_of(parent, name) : NULL;
}

/* The same for a name from ph_json_text(). Out of line, to leave the usual path its registers. */
__attribute__((noinline)) static ph_json_field *find_padded(const ph_json_field *parent,
                                                            ph_str name)
{
    return parent->table ? *find_place(parent, name, head_of(name.data, name.size)) : NULL;
}

static void grow(ph_json_field *parent)
{
    free(parent->loose_table);
    parent->loose_table = NULL;
    free(parent->table);
    parent->table_size = PH_MAX(parent->table_size * 2, 16);
    parent->table = ph_alloc_zero(parent->table_size, sizeof *parent->table);
    parent->children = ph_resize(parent->children, parent->table_size, sizeof *parent->children);
    for (size_t i = 0; i < parent->child_count; i++) {
        *place_of(parent, parent->children[i]->name) = parent->children[i];
        if (parent->children[i]->is_loose)
            add_to_loose_table(parent, parent->children[i]);
    }
}

static bool needs_no_escapes(ph_str name)
{
    for (size_t i = 0; i < name.size; i++)
        if (name.data[i] == '"' || name.data[i] == '\\' || (uint8_t)name.data[i] < ' ')
            return false;
    return ph_is_utf8(name);
}

static void set_prefix(ph_json_field *field)
{
    if (!needs_no_escapes(field->name)) {
        field->prefix[0] = 1; /* which nothing equals under an empty mask */
        return;
    }
    char *prefix = ph_format("\"%s\":", field->name.data);
    size_t size = PH_MIN(field->name.size + PUNCTUATION_SIZE, PREFIX_SIZE);
    memcpy(field->prefix, prefix, size);
    memset(field->prefix_mask, 0xff, size);
    free(prefix);
}

ph_json_field *ph_fields_add(ph_json_field *parent, ph_str name)
{
    ph_json_field *field = ph_fields_find(parent, name);
    if (field)
        return field;
    field = ph_fields_new();
    field->name = (ph_str){ph_str_copy(name), name.size};
    field->head = head_of_unpadded(name);
    field->parent = parent;
    field->index = parent->child_count;
    set_prefix(field);

    if (parent->child_count >= parent->table_size / 4)
        grow(parent);
    size_t words = field->index / 64;
    if (field->index % 64 == 0)
        PH_APPEND(parent->bits, words, (ph_child_bits){0});
    parent->children[parent->child_count++] = field;
    *place_of(parent, name) = field;
    parent->has_indexes |= name.size && ph_is_digit(name.data[0]);
    if (parent->parent)
        parent->parent->has_grandchildren = true;
    return field;
}

ph_json_field *ph_fields_add_pointer(ph_json_field *root, const char *pointer)
{
    ph_json_field *field = root;
    ph_buf name = {0};
    while (*pointer == '/') {
        name.size = 0;
        for (pointer++; *pointer && *pointer != '/'; pointer++) {
            if (*pointer != '~')
                ph_buf_add(&name, pointer, 1);
            else if (pointer[1] == '0' || pointer[1] == '1')
                ph_buf_add_byte(&name, *++pointer == '0' ? '~' : '/');
            else
                break;
        }
        field->opens_strings = true;
        field = ph_fields_add(field, ph_buf_str(&name));
        ph_field_allow_branch(field);
    }
    ph_buf_done(&name);
    return *pointer ? NULL : field;
}

/* ---- Reading ---- */

PH_INLINE bool has_name_at(const ph_json_field *field, const ph_json *json, const char *at)
{
    uint64_t difference = 0;
    for (size_t i = 0; i < PH_PREFIX_WORDS; i++)
        difference |= (ph_load_word(at + 8 * i) & field->prefix_mask[i]) ^ field->prefix[i];
    size_t size = field->name.size;
    if (difference || PH_LIKELY(size + PUNCTUATION_SIZE <= PREFIX_SIZE))
        return !difference;
    return size < (size_t)(json->text.data + json->text.size - at) &&
           memcmp(at + 1, field->name.data, size) == 0 && memcmp(at + 1 + size, "\":", 2) == 0;
}

/* The notes of an object are its head, and then an entry for each member. */
struct note {
    union {
        size_t member_count;
        const char *name; /* its opening quote */
    };
    ph_json_value value;
};

struct progress {
    ph_json_field **guess; /* the link that predicts the next wanted member */
    struct note *note;     /* the next to fill, while it is below `notes_end` */
    struct note *notes_end;
    ph_json_value other; /* the value of a member that no child takes */
};

/* Reads the name at `*at`, which moves on to the member's value, or becomes NULL. Returns the place
 * for that value. */
PH_INLINE ph_json_value *match_name(ph_json_field *parent, ph_json *json, const char **at,
                                    struct progress *so_far)
{
    ph_json_field *field = *so_far->guess;
    if (PH_LIKELY(field && has_name_at(field, json, *at))) {
        *at = ph_json_skip_space(json, *at + field->name.size + PUNCTUATION_SIZE);
    } else {
        ph_json_value name;
        *at = ph_json_read_name(json, *at, &name);
        field = *at ? find_padded(parent, ph_json_text(json, name)) : NULL;
        if (!field) {
            parent->other_count++;
            return &so_far->other;
        }
        *so_far->guess = field;
    }
    so_far->guess = &field->next;
    parent->bits[field->index / 64].matched |= bit_of(field);
    return &field->value;
}

PH_INLINE const char *read_member(ph_json_field *parent, ph_json *json, const char *at,
                                  struct progress *so_far)
{
    const char *name = at;
    ph_json_value *value = match_name(parent, json, &at, so_far);
    if (PH_UNLIKELY(!at))
        return NULL;
    ph_json_value read;
    at = ph_json_read(json, at, 1, &read);
    *value = read;
    if (so_far->note != so_far->notes_end)
        *so_far->note++ = (struct note){.name = name, .value = read};
    return at;
}

PH_INLINE const char *read_members(ph_json_field *parent, ph_json *json, const char *at,
                                   struct progress *so_far)
{
    at = ph_json_skip_space(json, at + 1);
    if (*at == '}')
        return at + 1;
    for (;; at = ph_json_skip_space(json, at + 1)) {
        at = read_member(parent, json, at, so_far);
        if (PH_UNLIKELY(!at))
            return NULL;
        if (*at != ',' && *(at = ph_json_skip_space(json, at)) != ',')
            return *at == '}' ? at + 1 : ph_json_reject(json, at, PH_SYNTAX_NO_COMMA_OR_BRACE);
    }
}

/* Objects are noted in the order of the text. */
static const char *read_and_note(ph_json_field *parent, ph_json *json, const char *object)
{
    ph_json_notes *notes = &json->notes;
    size_t room = (1 + MOST_NOTED_MEMBERS) * sizeof(struct note);
    struct note *head = (void *)ph_buf_reserve(&notes->entries, room);
    struct progress so_far = {
        .guess = &parent->first, .note = head + 1, .notes_end = head + 1 + MOST_NOTED_MEMBERS};
    const char *end = read_members(parent, json, object, &so_far);
    if (!end || so_far.note == so_far.notes_end)
        return end;
    *head = (struct note){.member_count = (size_t)(so_far.note - head - 1),
                          .value = {.start = object, .size = (uint32_t)(end - object)}};
    notes->entries.size += (1 + head->member_count) * sizeof *head;
    notes->last = object;
    return end;
}

/* The head of an object that is not after the last; NULL if it is not noted, or has been passed. */
static const struct note *find_notes(ph_json_notes *notes, const char *object)
{
    const struct note *head = (const void *)(notes->entries.data + notes->current);
    while (head->value.start < object)
        head += 1 + head->member_count;
    if (head->value.start != object)
        return NULL;
    notes->current = (size_t)((const char *)head - notes->entries.data);
    return head;
}

static const char *recall_members(ph_json_field *parent, ph_json *json, const struct note *head)
{
    struct progress so_far = {.guess = &parent->first};
    for (const struct note *each = head + 1; each <= head + head->member_count; each++) {
        const char *at = each->name;
        *match_name(parent, json, &at, &so_far) = each->value;
    }
    return ph_json_end(head->value);
}

PH_INLINE const char *find_members(ph_json_field *parent, ph_json *json, const char *object)
{
    ph_json_notes *notes = &json->notes;
    if (notes->last && object <= notes->last) {
        const struct note *head = find_notes(notes, object);
        if (head)
            return recall_members(parent, json, head);
    } else if (parent->reads_ahead && notes->entries.size < MOST_NOTES_SIZE) {
        return read_and_note(parent, json, object);
    }
    return read_members(parent, json, object, &(struct progress){.guess = &parent->first});
}

/* Gives a member to the children that it matches loosely. */
static void offer_loosely(ph_json_field *parent, ph_json *json, ph_json_value name,
                          ph_json_value value)
{
    ph_str text = ph_json_text(json, name);
    uint32_t hash = loose_hash(text);
    bool is_taken = false;
    for (ph_json_field *child; (child = next_loose_match(parent, text, &hash)); is_taken = true) {
        if (!child->loose_name)
            child->loose_name = name.start;
        else if (!ph_json_same_string(child->loose_name, name.start))
            child->rival_name = name.start;
        ph_field_set_value(child, value);
    }
    if (!is_taken)
        return;
    ph_json_field *exact = ph_fields_find(parent, text);
    if (!exact)
        parent->other_count--;
    else if (exact->is_unwanted)
        exact->value.kind = PH_JSON_MISSING;
}

/* A second pass, since only the first shows which children have an exact match. */
__attribute__((noinline)) static void match_loosely(ph_json_field *parent, ph_json *json,
                                                    const char *object)
{
    bool lacks_one = false;
    for (size_t i = 0; i < parent->child_count; i++) {
        ph_json_field *child = parent->children[i];
        child->loose_name = child->rival_name = NULL;
        lacks_one |= child->is_loose && !is_matched(child);
    }
    for (const char *at = ph_json_skip_space(json, object + 1); lacks_one && *at != '}';) {
        ph_json_value name = ph_json_name(json, &at);
        ph_json_value value = ph_json_whole(json, at);
        offer_loosely(parent, json, name, value);
        at = ph_json_next(json, ph_json_end(value));
    }
}

static const char *read_object(ph_json_field *parent, ph_json *json, const char *object)
{
    size_t words = (parent->child_count + 63) / 64;
    parent->read_count++;
    parent->other_count = 0;
    for (size_t i = 0; i < words; i++)
        parent->bits[i].matched = 0;
    const char *end = find_members(parent, json, object);
    for (size_t i = 0; i < words; i++) {
        ph_child_bits *bits = &parent->bits[i];
        for (uint64_t gone = bits->has_value & ~bits->matched; gone; gone &= gone - 1)
            parent->children[64 * i + (size_t)__builtin_ctzll(gone)]->value.kind = PH_JSON_MISSING;
        bits->has_value = bits->matched;
    }
    if (PH_UNLIKELY(parent->loose_table && end))
        match_loosely(parent, json, object);
    return end;
}

/* In a JSON Pointer, an element's name is its index. */
static void read_elements(ph_json_field *parent, ph_json *json, ph_json_value array)
{
    const char *at = ph_json_first(json, array);
    for (size_t index = 0, found = 0; *at != ']' && found < parent->child_count; index++) {
        char name[24];
        snprintf(name, sizeof name, "%zu", index);
        ph_json_value element = ph_json_whole(json, at);
        ph_json_field *field = ph_fields_find(parent, ph_str_of(name));
        if (field) {
            ph_field_set_value(field, element);
            field->loose_name = field->rival_name = NULL;
            found++;
        }
        at = ph_json_next(json, ph_json_end(element));
    }
}

/* Its descendants become missing. */
static void clear(ph_json_field *parent)
{
    for (size_t i = 0; i < parent->child_count; i++) {
        parent->children[i]->value.kind = PH_JSON_MISSING;
        if (parent->children[i]->has_values)
            clear(parent->children[i]);
    }
    parent->other_count = 0;
    parent->has_values = false;
}

static void read_grandchildren(const ph_json_field *parent, ph_json *json);

static void read_inside(ph_json_field *field, ph_json *json)
{
    if (field->value.kind != PH_JSON_OBJECT && field->has_values)
        clear(field);
    if (field->value.kind <= PH_JSON_NULL)
        return;
    bool opens = field->value.kind == PH_JSON_STRING && field->opens_strings;
    field->inner = opens ? ph_open_inner_text(json, field->value) : NULL;
    ph_json_value content = ph_field_content(field);
    field->json =
        field->inner && content.kind != PH_JSON_MISSING ? &field->inner->document.json : json;
    if (content.kind == PH_JSON_OBJECT)
        read_object(field, field->json, content.start);
    else if (content.kind == PH_JSON_ARRAY && field->has_indexes)
        read_elements(field, field->json, content);
    read_branch(field, json);
    field->has_values = true;
    if (field->has_grandchildren)
        read_grandchildren(field, field->json);
}

static void read_grandchildren(const ph_json_field *parent, ph_json *json)
{
    for (size_t i = 0; i < parent->child_count; i++)
        if (parent->children[i]->child_count)
            read_inside(parent->children[i], json);
}

const char *ph_fields_read(ph_json_field *root, ph_json *json, const char *at)
{
    root->json = json;
    root->has_values = true; /* even if the object turns out to be broken */
    const char *end = read_object(root, json, at);
    if (!end)
        return NULL;
    ph_field_set_value(root, (ph_json_value){.start = at,
                                             .size = (uint32_t)(end - at),
                                             .kind = PH_JSON_OBJECT,
                                             .needs_normalizing = true});
    read_branch(root, json);
    if (root->has_grandchildren)
        read_grandchildren(root, json);
    return end;
}

void ph_fields_set(ph_json_field *root, ph_json *json, ph_json_value value)
{
    ph_field_set_value(root, value);
    read_inside(root, json);
}

void ph_fields_read_value(ph_json_field *root, ph_json *json, const char *at)
{
    if (*at == '{')
        ph_fields_read(root, json, at);
    else
        ph_fields_set(root, json, ph_json_whole(json, at));
}

ph_json_field *ph_fields_match(const ph_json_field *parent, ph_str name)
{
    uint32_t hash = parent->loose_table ? loose_hash(name) : 0;
    ph_json_field *field = parent->loose_table ? next_loose_match(parent, name, &hash) : NULL;
    while (field && ph_field_is_branch(field))
        field = next_loose_match(parent, name, &hash);
    if (!field)
        field = ph_fields_find(parent, name);
    return field && !field->is_unwanted ? field : NULL;
}

bool ph_is_pointer(const char *text)
{
    for (const char *tilde = strchr(text, '~'); tilde; tilde = strchr(tilde + 1, '~'))
        if (tilde[1] != '0' && tilde[1] != '1')
            return false;
    return *text == '/';
}

void ph_add_pointer_step(ph_buf *out, ph_str name)
{
    ph_buf_add_byte(out, '/');
    for (size_t i = 0; i < name.size; i++) {
        if (name.data[i] == '~' || name.data[i] == '/')
            ph_buf_add(out, name.data[i] == '~' ? "~0" : "~1", 2);
        else
            ph_buf_add(out, &name.data[i], 1);
    }
}
