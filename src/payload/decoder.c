#include "pubhouse/payload.h"

#include <stdlib.h>

struct ph_decoder {
    ph_document *document;
    ph_record record;
};

ph_decoder *ph_decoder_new(const ph_payload_settings *settings, size_t max_unpacked,
                           ph_error *error)
{
    (void)max_unpacked;
    if (settings->format != PH_FORMAT_JSON || settings->split || settings->records_at_count) {
        ph_fail(error, "only payloads of one JSON object can be read");
        return NULL;
    }
    ph_decoder *decoder = PH_NEW(ph_decoder);
    decoder->document = ph_document_new();
    return decoder;
}

void ph_decoder_free(ph_decoder *decoder)
{
    if (decoder)
        ph_document_free(decoder->document);
    free(decoder);
}

ph_open_result ph_decoder_open(ph_decoder *decoder, const ph_message *message, size_t room,
                               ph_refusal *refusal)
{
    (void)room;
    if (ph_record_load(&decoder->record, decoder->document, message, message->data, refusal))
        return PH_OPENED;
    ph_decoder_close(decoder);
    return PH_OPEN_MALFORMED;
}

uint32_t ph_decoder_count(const ph_decoder *decoder)
{
    (void)decoder;
    return 1;
}

size_t ph_decoder_unpacked_size(const ph_decoder *decoder)
{
    (void)decoder;
    return 0;
}

bool ph_decoder_next(ph_decoder *decoder, ph_record *record, ph_refusal *refusal)
{
    (void)refusal;
    *record = decoder->record;
    return true;
}

void ph_decoder_skip(ph_decoder *decoder)
{
    (void)decoder;
}

void ph_decoder_close(ph_decoder *decoder)
{
    ph_document_trim(decoder->document);
}

ph_schema_tag ph_schema_tag_of(const ph_message *message)
{
    ph_schema_tag tag = {0};
    for (size_t i = 0; i < message->attribute_count; i++) {
        const ph_attribute *each = &message->attributes[i];
        if (ph_str_equal(each->name, PH_STR(PH_SCHEMA_NAME_ATTRIBUTE)))
            tag.name = each->value;
        else if (ph_str_equal(each->name, PH_STR(PH_SCHEMA_REVISION_ATTRIBUTE)))
            tag.revision = each->value;
        else if (ph_str_equal(each->name, PH_STR(PH_SCHEMA_ENCODING_ATTRIBUTE)))
            tag.encoding = each->value;
    }
    return tag;
}

void ph_decoder_add_schema(ph_decoder *decoder, const ph_schema_tag *tag, ph_str definition,
                           const char *root_message)
{
    (void)decoder, (void)tag, (void)definition, (void)root_message;
}

void ph_decoder_add_missing_schema(ph_decoder *decoder, const ph_schema_tag *tag,
                                   const char *reason)
{
    (void)decoder, (void)tag, (void)reason;
}
