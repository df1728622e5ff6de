#include "writer.h"

void ph_writer_release(ph_writer *writer)
{
    ph_buf_done(&writer->name_tables);
    ph_json_done(&writer->embedded);
    ph_buf_done(&writer->decoded);
    ph_buf_done(&writer->fault_inside);
}

const char *ph_refuse(ph_writer *writer, const ph_type *type, const char *at, const char *reason)
{
    writer->fault = (ph_fault){.kind = PH_FAULT_VALUE, .type = type, .reason = reason, .at = at};
    return NULL;
}

const char *ph_refuse_change(ph_writer *writer, const ph_type *type, const char *at,
                             const char *reason)
{
    ph_refuse(writer, type, at, reason);
    writer->fault.is_change = true;
    return NULL;
}

bool ph_refuse_text(ph_writer *writer, const ph_type *type, ph_str text, const char *reason)
{
    writer->fault = (ph_fault){.kind = PH_FAULT_TEXT, .type = type, .reason = reason, .text = text};
    return false;
}

bool ph_write_sized(ph_writer *writer, ph_str text)
{
    if (!ph_has_room(writer, text.size))
        return false;
    ph_buf_add_sized(&writer->out, text);
    return true;
}

bool ph_write_padding(ph_writer *writer, size_t size)
{
    if (!ph_has_room(writer, size))
        return false;
    if (writer->padding == PH_PADDING_COUNTED) {
        writer->limit -= size;
    } else if (size) {
        memset(ph_buf_reserve(&writer->out, size), 0, size);
        writer->out.size += size;
    }
    return true;
}

void ph_write_count_at(ph_writer *writer, size_t offset, size_t count)
{
    size_t extra = 0;
    for (size_t rest = count; rest >= 0x80; rest >>= 7)
        extra++;
    ph_buf *out = &writer->out;
    if (extra) {
        ph_buf_reserve(out, extra);
        memmove(out->data + offset + extra, out->data + offset, out->size - offset);
        out->size += extra;
    }
    for (; count >= 0x80; count >>= 7)
        out->data[offset++] = (char)(count | 0x80);
    out->data[offset] = (char)count;
}
