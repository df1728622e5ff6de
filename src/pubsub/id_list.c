#include "id_list.h"

#include "fields.h"
#include "pubhouse/records/message.h"

#include <stdlib.h>

enum {
    MAX_IDS = 1000,
    MAX_SIZE = 500000, /* the service takes 524,288 */
    /* An exactly-once subscription names each failed id in one trailer, and nghttp2 ends the
     * connection over a trailer of more than 64 KiB. This much stays below that in base64. */
    MAX_RESULTS_SIZE = 48000,
    RESULT_SIZE = 40,
};

static struct id_list new_list(const char *subscription, uint32_t id_field)
{
    struct id_list list = {.id_field = id_field};
    ph_proto_add_bytes(&list.encoded, REQUEST_RESOURCE, ph_str_of(subscription));
    list.head_size = list.encoded.size;
    return list;
}

struct id_list id_list_for_acks(const char *subscription)
{
    return new_list(subscription, ACKNOWLEDGE_ID);
}

struct id_list id_list_for_leases(const char *subscription, unsigned seconds)
{
    struct id_list list = new_list(subscription, MODIFY_ID);
    ph_proto_add_integer(&list.encoded, MODIFY_SECONDS, seconds);
    list.head_size = list.encoded.size;
    return list;
}

static struct id_list empty_like(const struct id_list *list)
{
    struct id_list empty = {.head_size = list->head_size, .id_field = list->id_field};
    ph_buf_add(&empty.encoded, list->encoded.data, list->head_size);
    return empty;
}

ph_proto_reader id_list_reader(const struct id_list *list)
{
    return (ph_proto_reader){
        .rest = {list->encoded.data + list->head_size, list->encoded.size - list->head_size}};
}

void id_list_done(struct id_list *list)
{
    ph_buf_done(&list->encoded);
    ph_buf_done(&list->tags);
}

void id_list_add(struct id_list *list, ph_str id, uint32_t tag)
{
    ph_buf_add(&list->tags, &tag, sizeof tag);
    ph_proto_add_bytes(&list->encoded, list->id_field, id);
    list->count++;
}

void id_list_add_all(struct id_list *list, const struct id_list *other)
{
    ph_proto_reader reader = id_list_reader(other);
    ph_proto_field id;
    for (size_t i = 0; ph_proto_next(&reader, &id); i++)
        id_list_add(list, id.bytes, id_list_tag(other, i));
}

bool id_list_fits(const struct id_list *list, size_t more_ids, size_t more_bytes, bool exactly_once)
{
    size_t count = list->count + more_ids;
    size_t size = list->encoded.size + more_bytes;
    if (count <= 1)
        return true;
    return count <= MAX_IDS &&
           (exactly_once ? size + count * RESULT_SIZE <= MAX_RESULTS_SIZE : size <= MAX_SIZE);
}

struct id_list id_list_split(struct id_list *list)
{
    struct id_list later = empty_like(list);
    later.count = list->count / 2;
    list->count -= later.count;
    ph_proto_reader reader = id_list_reader(list);
    ph_proto_field id;
    for (size_t i = 0; i < list->count; i++)
        ph_proto_next(&reader, &id);
    ph_buf_add_str(&later.encoded, reader.rest);
    list->encoded.size -= reader.rest.size;
    list->tags.size = list->count * sizeof(uint32_t);
    ph_buf_add(&later.tags, list->tags.data + list->tags.size, later.count * sizeof(uint32_t));
    return later;
}

/* ---- Results for single ids ---- */

static int compare_names(const void *left, const void *right)
{
    const ph_attribute *a = left;
    const ph_attribute *b = right;
    return ph_str_compare(a->name, b->name);
}

bool id_list_apply_results(struct id_list *list, const struct grpc_status *status,
                           struct id_list *accepted, struct id_list *refused)
{
    ph_buf results = {0};
    grpc_status_metadata(status, &results);
    size_t result_count = results.size / sizeof(ph_attribute);
    if (result_count == 0)
        return false;
    qsort(results.data, result_count, sizeof(ph_attribute), compare_names);

    struct id_list again = empty_like(list);
    *accepted = empty_like(list);
    *refused = empty_like(list);
    /* Ids without a result took effect, unless the call as a whole failed too. */
    struct id_list *unnamed = status->code == GRPC_INVALID_ARGUMENT ? accepted : &again;
    bool names_any = false;
    ph_proto_reader reader = id_list_reader(list);
    ph_proto_field id;
    for (size_t i = 0; ph_proto_next(&reader, &id); i++) {
        const ph_attribute *result = bsearch(&(ph_attribute){.name = id.bytes}, results.data,
                                             result_count, sizeof *result, compare_names);
        names_any |= result != NULL;
        struct id_list *to = unnamed;
        if (result)
            to = ph_str_starts_with(result->value, PH_STR("TRANSIENT_")) ? &again : refused;
        id_list_add(to, id.bytes, id_list_tag(list, i));
    }
    ph_buf_done(&results);

    if (names_any) {
        id_list_done(list);
        *list = again;
    } else {
        id_list_done(&again);
        id_list_done(accepted);
        id_list_done(refused);
    }
    return names_any;
}
