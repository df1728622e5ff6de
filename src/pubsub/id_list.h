/* A request that lists ack ids, kept in its encoded form. */
#pragma once

#include "grpc/status.h"

typedef struct {
    ph_buf encoded;
    size_t head_size; /* of the fields before the ids */
    uint32_t id_field;
    size_t count;
} ph_id_list;

ph_id_list ph_id_list_for_acks(const char *subscription);
ph_id_list ph_id_list_for_leases(const char *subscription, unsigned seconds);

void ph_id_list_add(ph_id_list *list, ph_str id);
void ph_id_list_add_all(ph_id_list *list, const ph_id_list *other);
/* Whether the request would be within its limits with `more_ids` of `more_bytes` in all. */
bool ph_id_list_fits(const ph_id_list *list, size_t more_ids, size_t more_bytes, bool exactly_once);
/* Moves the later half of the ids to a new list. */
ph_id_list ph_id_list_split(ph_id_list *list);

/* Applies an exactly-once subscription's verdicts on single ids, leaving those to try again and
 * counting the `refused`. False, with nothing changed, if the status has no such verdicts. */
bool ph_id_list_sift(ph_id_list *list, const ph_status *status, size_t *refused);
