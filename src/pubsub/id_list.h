/* A request that lists ack ids, kept in its encoded form. Each id has a tag, a number of the
 * caller's that stays with it when the list is split or filtered. */
#pragma once

#include "grpc/status.h"
#include "pubhouse/base/protobuf.h"

struct id_list {
    ph_buf encoded;
    size_t head_size; /* of the fields before the ids */
    uint32_t id_field;
    size_t count;
    ph_buf tags; /* of uint32_t */
};

struct id_list id_list_for_acks(const char *subscription);
struct id_list id_list_for_leases(const char *subscription, unsigned seconds);
void id_list_done(struct id_list *list);

void id_list_add(struct id_list *list, ph_str id, uint32_t tag);
void id_list_add_all(struct id_list *list, const struct id_list *other);
/* Whether the request would be within its limits with `more_ids` of `more_bytes` in all. */
bool id_list_fits(const struct id_list *list, size_t more_ids, size_t more_bytes,
                  bool exactly_once);
/* Moves the later half of the ids to a new list. */
struct id_list id_list_split(struct id_list *list);

/* Each field that it reads is an id. */
ph_proto_reader id_list_reader(const struct id_list *list);

static inline uint32_t id_list_tag(const struct id_list *list, size_t index)
{
    return ((const uint32_t *)(const void *)list->tags.data)[index];
}

/* Applies an exactly-once subscription's result for each id. Those that were accepted or refused
 * move to these two lists, which it creates; those to try again stay. False, with nothing changed
 * or created, if the status names none of the ids. */
bool id_list_apply_results(struct id_list *list, const struct grpc_status *status,
                           struct id_list *accepted, struct id_list *refused);
