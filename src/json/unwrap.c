#include "pubhouse/json/unwrap.h"

/* Each level of wrappers reads through its value, so beyond this size their ends are remembered. */
#define LARGE_VALUE (4 * PH_KIB)

ph_json_value ph_json_without_wrappers(ph_json *json, ph_json_value value)
{
    if (value.size > LARGE_VALUE && value.kind >= PH_JSON_ARRAY)
        ph_json_remember_ends(json, value);
    while (value.kind == PH_JSON_OBJECT) {
        ph_json_value only = {.start = value.start, .size = value.size, .kind = PH_JSON_NULL};
        for (const char *at = ph_json_first(json, value); *at != '}';) {
            ph_json_value member;
            at = ph_json_read_name(json, at, &member);
            at = ph_json_next(json, ph_json_read(json, at, 0, &member));
            if (member.kind == PH_JSON_NULL)
                continue;
            if (only.kind != PH_JSON_NULL)
                return value;
            only = member;
        }
        value = only;
    }
    return value;
}

/* ---- Lists of entries ---- */

struct entry {
    ph_json_value key;
    ph_json_value value;
};

static struct entry entry_of(ph_json *json, ph_json_value object)
{
    static const char *const names[] = {PH_ENTRY_KEY, PH_ENTRY_VALUE};
    ph_json_value members[PH_COUNT(names)];
    (void)!ph_json_pick(json, object, names, PH_COUNT(names), members);
    return (struct entry){.key = members[0], .value = members[1]};
}

/* Bytes have no text that a name could hold. */
static bool can_be_name(ph_json_value key)
{
    return key.kind > PH_JSON_NULL && key.kind < PH_JSON_ARRAY &&
           (uint8_t)*key.start != PH_TYPED_BYTES;
}

bool ph_json_is_entry_list(ph_json *json, ph_json_value value)
{
    if (value.kind != PH_JSON_ARRAY)
        return false;
    bool has_value = false;
    for (const char *at = ph_json_first(json, value); *at != ']'; at = ph_json_pass(json, at)) {
        if (*at != '{')
            return false;
        struct entry entry = entry_of(json, ph_json_peek(json, at));
        if (!can_be_name(entry.key))
            return false;
        has_value |= entry.value.kind != PH_JSON_MISSING;
    }
    return has_value;
}

/* ---- All of a value ---- */

bool ph_json_add_unwrapped(ph_json *json, ph_json_value value, size_t limit, ph_buf *out)
{
    value = ph_json_without_wrappers(json, value);
    if (value.kind != PH_JSON_ARRAY) {
        bool is_null = value.kind <= PH_JSON_NULL;
        ph_buf_add_str(out, is_null ? PH_STR("null") : (ph_str){value.start, value.size});
        return out->size <= limit;
    }
    bool has_entries = ph_json_is_entry_list(json, value);
    ph_buf_add_byte(out, has_entries ? '{' : '[');
    const char *first = ph_json_first(json, value);
    for (const char *at = first; *at != ']';) {
        ph_json_value element = ph_json_whole(json, at);
        if (at != first)
            ph_buf_add_byte(out, ',');
        at = ph_json_next(json, ph_json_end(element));
        if (has_entries) {
            struct entry entry = entry_of(json, element);
            ph_buf_add_json_string(out, ph_str_cut(ph_json_text(json, entry.key), limit));
            ph_buf_add_byte(out, ':');
            element = entry.value;
        }
        if (!ph_json_add_unwrapped(json, element, limit, out))
            return false;
    }
    ph_buf_add_byte(out, has_entries ? '}' : ']');
    return true;
}
