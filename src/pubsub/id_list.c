#include "id_list.h"

#include "fields.h"
#include "pubhouse/ports/delivery.h"

#include <stdlib.h>

enum {
    MAX_IDS = 1000,
    MAX_SIZE = 500000, /* the service takes 524,288 */
    /* An exactly-once subscription names each failed id in one trailer, and nghttp2 ends the
     * connection over a trailer of more than 64 KiB. This much stays below that in base64. */
    MAX_RESULTS_SIZE = 48000,
    RESULT_SIZE = 40,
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

ph_proto_reader ph_id_list_reader(const ph_id_list *list)
{
    return (ph_proto_reader){
        .rest = {list->encoded.data + list->head_size, list->encoded.size - list->head_size}};
}

void ph_id_list_done(ph_id_list *list)
{
    ph_buf_done(&list->encoded);
    ph_buf_done(&list->tags);
}

void ph_id_list_add(ph_id_list *list, ph_str id, uint32_t tag)
{
    ph_buf_add(&list->tags, &tag, sizeof tag);
    ph_proto_add_bytes(&list->encoded, list->id_field, id);
    list->count++;
}

void ph_id_list_add_all(ph_id_list *list, const ph_id_list *other)
{
    ph_proto_reader reader = ph_id_list_reader(other);
    ph_proto_field id;
    for (size_t i = 0; ph_proto_next(&reader, &id); i++)
        ph_id_list_add(list, id.bytes, ph_id_list_tag(other, i));
}

bool ph_id_list_fits(const ph_id_list *list, size_t more_ids, size_t more_bytes, bool exactly_once)
{
    size_t count = list->count + more_ids;
    size_t size = list->encoded.size + more_bytes;
    if (count <= 1)
        return true;
    return count <= MAX_IDS &&
           (exactly_once ? size + count * RESULT_SIZE <= MAX_RESULTS_SIZE : size <= MAX_SIZE);
}

ph_id_list ph_id_list_split(ph_id_list *list)
{
    ph_id_list later = empty_like(list);
    later.count = list->count / 2;
    list->count -= later.count;
    ph_proto_reader reader = ph_id_list_reader(list);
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
    ph_str a = ((const ph_attribute *)left)->name;
    ph_str b = ((const ph_attribute *)right)->name;
    if (a.size != b.size)
        return a.size < b.size ? -1 : 1;
    return a.size ? memcmp(a.data, b.data, a.size) : 0;
}

static bool is_transient(ph_str result)
{
    ph_str prefix = PH_STR("TRANSIENT_");
    return ph_str_equal((ph_str){result.data, PH_MIN(result.size, prefix.size)}, prefix);
}

bool ph_id_list_apply_results(ph_id_list *list, const ph_status *status, ph_id_list *accepted,
                              ph_id_list *refused)
{
    ph_buf results = {0};
    ph_status_metadata(status, &results);
    size_t result_count = results.size / sizeof(ph_attribute);
    if (result_count == 0)
        return false;
    qsort(results.data, result_count, sizeof(ph_attribute), compare_names);

    ph_id_list again = empty_like(list);
    *accepted = empty_like(list);
    *refused = empty_like(list);
    /* Ids without a result took effect, unless the call as a whole failed too. */
    ph_id_list *unnamed = status->code == PH_GRPC_INVALID_ARGUMENT ? accepted : &again;
    bool names_any = false;
    ph_proto_reader reader = ph_id_list_reader(list);
    ph_proto_field id;
    for (size_t i = 0; ph_proto_next(&reader, &id); i++) {
        const ph_attribute *result = bsearch(&(ph_attribute){.name = id.bytes}, results.data,
                                             result_count, sizeof *result, compare_names);
        names_any |= result != NULL;
        ph_id_list *to = !result ? unnamed : is_transient(result->value) ? &again : refused;
        ph_id_list_add(to, id.bytes, ph_id_list_tag(list, i));
    }
    ph_buf_done(&results);

    if (names_any) {
        ph_id_list_done(list);
        *list = again;
    } else {
        ph_id_list_done(&again);
        ph_id_list_done(accepted);
        ph_id_list_done(refused);
    }
    return names_any;
}
