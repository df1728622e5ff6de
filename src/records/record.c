/* A whole payload as one record. */
#include "pubhouse/records/record.h"

#include "pubhouse/json/document.h"

#define BOM PH_STR("\xef\xbb\xbf")

static bool refuse(const char *reason, ph_refusal *refusal)
{
    ph_refuse_malformed(refusal, "message", reason);
    return false;
}

static bool starts_with(const char *padded, ph_str prefix)
{
    return memcmp(padded, prefix.data, prefix.size) == 0;
}

/* Moves the record past a byte order mark and white space. */
static bool find_start(ph_record *record, ph_refusal *refusal)
{
    ph_json *json = &record->document->json;
    const char *at = json->text.data;
    if (starts_with(at, PH_STR("\xff\xfe")) || starts_with(at, PH_STR("\xfe\xff")))
        return refuse("is in UTF-16, not UTF-8", refusal);
    if (starts_with(at, PH_STR("\x1f\x8b")))
        return refuse("is compressed with gzip", refusal);
    at = ph_json_skip_space(json, at + (starts_with(at, BOM) ? BOM.size : 0));
    record->offset = record->envelope_offset = (uint32_t)(at - json->text.data);
    return record->offset < json->text.size || refuse("is empty", refusal);
}

bool ph_record_of_document(ph_record *record, ph_document *document, const ph_message *message,
                           ph_refusal *refusal)
{
    ph_str text = ph_document_text(document);
    *record = (ph_record){message, document, .is_whole = true, .bytes = text};
    if (PH_UNLIKELY(text.size > PH_MAX_MESSAGE_SIZE) && !document->json.has_typed_values)
        return refuse(PH_TOO_LARGE, refusal);
    return PH_LIKELY(*text.data == '{') || find_start(record, refusal);
}

bool ph_record_load(ph_record *record, ph_document *document, const ph_message *message,
                    ph_str json, ph_refusal *refusal)
{
    if (json.size > PH_MAX_MESSAGE_SIZE)
        return refuse(PH_TOO_LARGE, refusal);
    ph_document_load(document, json);
    bool is_record = ph_record_of_document(record, document, message, refusal);
    record->bytes = json;
    return is_record;
}
