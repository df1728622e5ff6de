#include "pubhouse/records/record.h"

/* Moves the record past a byte order mark and white space. */
static bool find_start(ph_record *record, ph_refusal *refusal)
{
    ph_json *json = &record->document->json;
    ph_str text = ph_buf_str(&json->text);
    if (ph_str_starts_with(text, PH_STR("\xff\xfe")) ||
        ph_str_starts_with(text, PH_STR("\xfe\xff")))
        return ph_refuse_malformed(refusal, "message", "is in UTF-16, not UTF-8");
    if (ph_str_starts_with(text, PH_STR("\x1f\x8b")))
        return ph_refuse_malformed(refusal, "message", "is compressed with gzip");
    const char *start = ph_json_skip_space(json, ph_str_without_bom(text).data);
    record->offset = record->envelope_offset = (uint32_t)(start - text.data);
    return record->offset < text.size || ph_refuse_malformed(refusal, "message", "is empty");
}

bool ph_record_of_document(ph_record *record, ph_document *document, const ph_message *message,
                           ph_refusal *refusal)
{
    ph_str text = ph_document_text(document);
    *record =
        (ph_record){.message = message, .document = document, .is_whole = true, .bytes = text};
    if (PH_UNLIKELY(text.size > PH_MAX_MESSAGE_SIZE) && !document->json.has_typed_values)
        return ph_refuse_too_large(refusal, "message");
    return PH_LIKELY(*text.data == '{') || find_start(record, refusal);
}

bool ph_record_load(ph_record *record, ph_document *document, const ph_message *message,
                    ph_str json, ph_refusal *refusal)
{
    if (json.size > PH_MAX_MESSAGE_SIZE)
        return ph_refuse_too_large(refusal, "message");
    ph_document_load(document, json);
    bool is_record = ph_record_of_document(record, document, message, refusal);
    record->bytes = json;
    return is_record;
}
