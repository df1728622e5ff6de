#include "wire.h"

const char *ph_pb_take_group(ph_str *input, uint32_t number, ph_str *content)
{
    uint32_t open[PH_PB_MAX_DEPTH] = {number};
    size_t depth = 1;
    *content = (ph_str){input->data, 0};
    while (depth > 0) {
        if (input->size == 0)
            return "the message ends inside a group";
        content->size = (size_t)(input->data - content->data);
        ph_pb_item item;
        const char *problem = ph_pb_take_tag(input, &item);
        if (problem)
            return problem;
        if (item.wire == PH_PB_WIRE_GROUP) {
            if (depth == PH_COUNT(open))
                return "groups are nested too deeply";
            open[depth++] = item.number;
        } else if (item.wire == PH_PB_WIRE_GROUP_END) {
            if (open[--depth] != item.number)
                return "a group ends with another number than it began with";
        } else if ((problem = ph_pb_take_value(input, item.wire, &item.value))) {
            return problem;
        }
    }
    return NULL;
}

ph_str ph_pb_after_run(ph_str rest, uint32_t number, ph_pb_wire wire)
{
    ph_pb_item item;
    for (ph_str next = rest; next.size && !ph_pb_take_item(&next, &item); rest = next)
        if (item.number != number || item.wire != wire)
            break;
    return rest;
}
