#include "wire_types.h"

/* One level of a Struct is three messages: the Struct, its entry and the Value. */
#define MAX_DEPTH (3 * (PH_JSON_MAX_DEPTH + 1))

static const char *const wire_names[] = {
    [PH_PB_WIRE_VARINT] = "0 (varint)",          [PH_PB_WIRE_FIXED64] = "1 (64-bit)",
    [PH_PB_WIRE_SIZED] = "2 (length-delimited)", [PH_PB_WIRE_GROUP] = "3 (group)",
    [PH_PB_WIRE_FIXED32] = "5 (32-bit)",
};

bool ph_pb_refuse_wire(ph_pb_output *out, const ph_pb_field *field, ph_pb_wire wire)
{
    ph_fail(out->error, "it has wire type %s, but the schema's %s has wire type %s",
            wire_names[wire], ph_pb_is_map(field) ? "map" : ph_pb_kinds[field->kind].name,
            wire_names[field->wire]);
    return ph_pb_fail_in_field(out, field->name);
}

/* `before` is the part of the message that comes before the occurrence. */
static bool fail_in_occurrence(ph_pb_output *out, const ph_pb_field *field, ph_str before)
{
    size_t index = 0;
    for (ph_pb_item item; before.size && !ph_pb_take_item(&before, &item);)
        index += item.number == field->number;
    if (field->label == PH_PB_REPEATED)
        ph_pb_fail_in_element(out, index);
    return ph_pb_fail_in_field(out, field->name);
}

static bool check_message(ph_pb_output *out, const ph_pb_type *type, ph_str bytes, unsigned depth)
{
    if (depth > MAX_DEPTH)
        return ph_fail(out->error, PH_JSON_TOO_DEEP);
    for (ph_str rest = bytes; rest.size;) {
        ph_str before = {bytes.data, bytes.size - rest.size};
        ph_pb_item item;
        const char *problem = ph_pb_take_item(&rest, &item);
        if (problem)
            return ph_pb_refuse_item(out, type, item.number, problem);
        const ph_pb_field *field = ph_pb_find_field(type, item.number);
        if (!field)
            continue;
        if (!ph_pb_takes_wire(field, item.wire))
            return ph_pb_refuse_wire(out, field, item.wire);
        if (ph_pb_holds_message(field) &&
            !check_message(out, field->type, item.value.bytes, depth + 1))
            return fail_in_occurrence(out, field, before);
    }
    return true;
}

bool ph_pb_check_wire_types(ph_pb_output *out, const ph_pb_type *type, ph_str bytes)
{
    return check_message(out, type, bytes, 0);
}
