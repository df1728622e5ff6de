#include "pubhouse/json/fields.h"

#include <stdlib.h>

#define HEAD_SIZE sizeof(ph_name_head)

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

ph_loose_search ph_fields_search_loosely(const ph_json_field *parent, ph_str name)
{
    uint32_t hash = parent->loose_table ? loose_hash(name) : 0;
    return (ph_loose_search){.parent = parent, .name = name, .hash = hash};
}

ph_json_field *ph_loose_search_next(ph_loose_search *search)
{
    const ph_json_field *parent = search->parent;
    if (!parent->loose_table)
        return NULL;
    for (;;) {
        ph_json_field *child = parent->loose_table[search->hash++ & (parent->table_size - 1)];
        if (!child || ph_names_match_loosely(child->name, search->name))
            return child;
    }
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

/* Out of line, to leave the usual path of its caller its registers. */
__attribute__((noinline)) ph_json_field *ph_fields_find_padded(const ph_json_field *parent,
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
    size_t size = PH_MIN(ph_field_key_size(field), sizeof field->prefix);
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

/* ---- JSON Pointers ---- */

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
