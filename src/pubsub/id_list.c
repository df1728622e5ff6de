#include "id_list.h"

#include "fields.h"
#include "grpc/proto.h"
#include "pubhouse/message.h"

enum {
    MAX_IDS = 1000,
    MAX_SIZE = 500000, /* the service takes 524,288 */
    /* An exactly-once subscription names each failed id in one trailer, and nghttp2 ends the
     * connection over a trailer of more than 64 KiB. This much stays below that in base64. */
    MAX_VERDICTS_SIZE = 48000,
    VERDICT_SIZE = 40,
};

static ph_id_list new_list(const char *subscription, uint32_t id_field)
{
    ph_id_list list = {.id_field = id_field};
    ph_proto_add_bytes(&list.encoded, REQUEST_RESOURCE, ph_str_of(subscription));
    list.head_size = list.encoded.size;
    return list;
}

ph_id_list ph_id_list_for_acks(const char *subscription)
{
    return new_list(subscription, ACKNOWLEDGE_ID);
}

ph_id_list ph_id_list_for_leases(const char *subscription, unsigned seconds)
{
    ph_id_list list = new_list(subscription, MODIFY_ID);
    ph_proto_add_integer(&list.encoded, MODIFY_SECONDS, seconds);
    list.head_size = list.encoded.size;
    return list;
}

static ph_id_list empty_like(const ph_id_list *list)
{
    ph_id_list empty = {.head_size = list->head_size, .id_field = list->id_field};
    ph_buf_add(&empty.encoded, list->encoded.data, list->head_size);
    return empty;
}

static ph_proto_reader read_ids(const ph_id_list *list)
{
    return (ph_proto_reader){
        .rest = {list->encoded.data + list->head_size, list->encoded.size - list->head_size}};
}

void ph_id_list_add(ph_id_list *list, ph_str id)
{
    ph_proto_add_bytes(&list->encoded, list->id_field, id);
    list->count++;
}

void ph_id_list_add_all(ph_id_list *list, const ph_id_list *other)
{
    ph_proto_reader reader = read_ids(other);
    for (ph_proto_field id; ph_proto_next(&reader, &id);)
        ph_id_list_add(list, id.bytes);
}

bool ph_id_list_fits(const ph_id_list *list, size_t more_ids, size_t more_bytes, bool exactly_once)
{
    size_t count = list->count + more_ids;
    size_t size = list->encoded.size + more_bytes;
    if (count <= 1)
        return true;
    return count <= MAX_IDS &&
           (exactly_once ? size + count * VERDICT_SIZE <= MAX_VERDICTS_SIZE : size <= MAX_SIZE);
}

ph_id_list ph_id_list_split(ph_id_list *list)
{
    ph_id_list later = empty_like(list);
    later.count = list->count / 2;
    list->count -= later.count;
    ph_proto_reader reader = read_ids(list);
    ph_proto_field id;
    for (size_t i = 0; i < list->count; i++)
        ph_proto_next(&reader, &id);
    ph_buf_add_str(&later.encoded, reader.rest);
    list->encoded.size -= reader.rest.size;
    return later;
}

static const ph_str *verdict_on(ph_str id, const ph_buf *metadata)
{
    const ph_attribute *entries = (const void *)metadata->data;
    for (size_t i = 0; i < metadata->size / sizeof *entries; i++)
        if (ph_str_equal(entries[i].name, id))
            return &entries[i].value;
    return NULL;
}

static bool is_transient(ph_str verdict)
{
    ph_str prefix = PH_STR("TRANSIENT_");
    return ph_str_equal((ph_str){verdict.data, PH_MIN(verdict.size, prefix.size)}, prefix);
}

bool ph_id_list_sift(ph_id_list *list, const ph_status *status, size_t *refused)
{
    ph_buf metadata = {0};
    ph_status_metadata(status, &metadata);
    /* Ids without a verdict took effect, unless the call as a whole failed too. */
    bool others_failed = status->code != PH_GRPC_INVALID_ARGUMENT;
    bool judged = false;
    *refused = 0;
    ph_id_list again = empty_like(list);
    ph_proto_reader reader = read_ids(list);
    for (ph_proto_field id; metadata.size && ph_proto_next(&reader, &id);) {
        const ph_str *verdict = verdict_on(id.bytes, &metadata);
        judged |= verdict != NULL;
        if (verdict ? is_transient(*verdict) : others_failed)
            ph_id_list_add(&again, id.bytes);
        else if (verdict)
            ++*refused;
    }
    ph_buf_done(&metadata);
    ph_buf_done(judged ? &list->encoded : &again.encoded);
    if (judged)
        *list = again;
    return judged;
}
