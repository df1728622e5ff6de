/* Reads a value, and gives each field of a tree the member that matches it. */
#include "pubhouse/json/fields.h"

#include <stdio.h>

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

/* ---- Members ---- */

PH_INLINE bool has_name_at(const ph_json_field *field, const ph_json *json, const char *at)
{
    uint64_t difference = 0;
    for (size_t i = 0; i < PH_PREFIX_WORDS; i++)
        difference |= (ph_load_word(at + 8 * i) & field->prefix_mask[i]) ^ field->prefix[i];
    size_t size = field->name.size;
    if (difference || PH_LIKELY(ph_field_key_size(field) <= sizeof field->prefix))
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
        *at = ph_json_skip_space(json, *at + ph_field_key_size(field));
    } else {
        ph_json_value name;
        *at = ph_json_read_name(json, *at, &name);
        field = *at ? ph_fields_find_padded(parent, ph_json_text(json, name)) : NULL;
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

/* ---- Loose names ---- */

/* It passes over the children that a member has matched exactly. */
static ph_json_field *next_loose_match(ph_loose_search *search)
{
    ph_json_field *child = ph_loose_search_next(search);
    while (child && is_matched(child))
        child = ph_loose_search_next(search);
    return child;
}

/* Gives a member to the children that it matches loosely. */
static void offer_loosely(ph_json_field *parent, ph_json *json, ph_json_value name,
                          ph_json_value value)
{
    ph_str text = ph_json_text(json, name);
    ph_loose_search search = ph_fields_search_loosely(parent, text);
    bool is_taken = false;
    for (ph_json_field *child; (child = next_loose_match(&search)); is_taken = true) {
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

/* ---- Branches ---- */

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

/* ---- The whole tree ---- */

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
    ph_loose_search search = ph_fields_search_loosely(parent, name);
    ph_json_field *field = next_loose_match(&search);
    while (field && ph_field_is_branch(field))
        field = next_loose_match(&search);
    if (!field)
        field = ph_fields_find(parent, name);
    return field && !field->is_unwanted ? field : NULL;
}
