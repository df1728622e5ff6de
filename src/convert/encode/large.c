#include "large.h"

#define MAX_REREADING 3 /* levels that each read through the value */
#define WIDE_PADDING 256

static bool rereads(const ph_encoder *self, unsigned levels)
{
    levels -= self->fields || ph_type_is(self->type, PH_KIND(MAP) | PH_KIND(VARIANT));
    for (size_t i = 0; levels && i < self->type->child_count; i++)
        if (self->children[i].is_deep || rereads(&self->children[i], levels))
            return true;
    return levels == 0;
}

bool ph_prepare_for_large_values(ph_encoder *self)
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
static const char *write_after_counting(ph_writer *writer, const ph_encoder *self,
                                        ph_json_value value)
{
    ph_write_function *write = ph_write_function_of(self->type);
    size_t size = writer->out.size;
    size_t limit = writer->limit;
    writer->padding = PH_PADDING_COUNTED;
    const char *end = write(writer, self, value);
    writer->limit = limit;
    if (end) {
        writer->out.size = size;
        writer->padding = PH_PADDING_FITS;
        end = write(writer, self, value);
    }
    writer->padding = PH_PADDING_WRITTEN;
    return end;
}

const char *ph_write_large(ph_writer *writer, const ph_encoder *self, ph_json_value value)
{
    if (self->is_deep && value.kind >= PH_JSON_ARRAY)
        ph_json_remember_ends(writer->json, value);
    if (self->has_wide_padding && writer->padding == PH_PADDING_WRITTEN)
        return write_after_counting(writer, self, value);
    return ph_write_function_of(self->type)(writer, self, value);
}
