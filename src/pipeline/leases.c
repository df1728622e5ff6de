#include "internal.h"

#include <stdlib.h>

enum {
    SWEEPS_PER_LEASE = 4,
    /* The source copies the ack ids that it is given, so it gets this share of the budget at a
     * time. */
    BUDGET_SHARES = 64,
};

static ph_ms insert_timeout(const ph_pipeline *p)
{
    return p->config->insert_timeout_seconds * PH_SECOND;
}

/* Half of it is for the lease to be confirmed in. The other half is for an abandoned INSERT to
 * end in, since the server's time limit is a soft one. */
static ph_ms guard_margin(const ph_pipeline *p)
{
    return PH_MIN(PH_MAX(insert_timeout(p) / 2, 10 * PH_SECOND), 100 * PH_SECOND);
}

static unsigned guard_seconds(const ph_pipeline *p)
{
    unsigned seconds = (unsigned)((insert_timeout(p) + guard_margin(p)) / PH_SECOND);
    return PH_MAX(seconds, p->config->ack_deadline_seconds);
}

bool leases_outlast_insert(const ph_pipeline *p, const held *message)
{
    return message->leased_until >= p->now + insert_timeout(p) + guard_margin(p) / 2;
}

/* The service also says yes for a lease that has run out, and gone to someone else. */
static bool is_leased(const ph_pipeline *p, const held *message)
{
    return message->leased_until > p->now;
}

void leases_confirm(const ph_pipeline *p, held *message, const lease_request *request)
{
    if (is_leased(p, message) && message->delivery <= request->deliveries)
        message->leased_until = PH_MAX(message->leased_until, request->until);
}

static void on_leased(void *asker, const ph_lease_result *results, size_t count)
{
    lease_request *request = asker;
    request->state = count && results[0] == PH_LEASE_ACCEPTED ? LEASE_CONFIRMED : LEASE_FAILED;
}

typedef struct {
    ph_buf ids; /* of ph_str */
    size_t bytes;
} id_list;

static bool has_room(const ph_pipeline *p, const id_list *list)
{
    return list->bytes < p->budget->limit / BUDGET_SHARES;
}

static void add_id(id_list *list, const held *message)
{
    ph_buf_add(&list->ids, &message->ack_id, sizeof message->ack_id);
    list->bytes += message->ack_id.size + sizeof message->ack_id;
}

static void ask(ph_pipeline *p, id_list *list, unsigned seconds, lease_request *request)
{
    size_t count = list->ids.size / sizeof(ph_str);
    *request = (lease_request){
        .state = count ? LEASE_ASKED : LEASE_FAILED,
        .until = p->now + seconds * PH_SECOND,
        .deliveries = p->ledger.deliveries,
    };
    if (count)
        p->ports.lease(p->ports.context, (const void *)list->ids.data, count, seconds, on_leased,
                       request);
    ph_buf_done(&list->ids);
}

size_t leases_guard(ph_pipeline *p, held *const *messages, size_t count, lease_request *request)
{
    id_list list = {0};
    size_t taken = 0;
    for (; taken < count && has_room(p, &list); taken++) {
        messages[taken]->guarded = true;
        if (is_leased(p, messages[taken]))
            add_id(&list, messages[taken]);
    }
    ask(p, &list, guard_seconds(p), request);
    return taken;
}

static bool is_swept(const ph_pipeline *p, const held *message)
{
    if (!p->config->deduplicate_messages)
        return true;
    /* Whoever got it next would look for its row before the INSERT has ended. */
    if (p->sweep.handing_back && message->in_doubt)
        return false;
    return is_leased(p, message) || message->unplaceable;
}

/* A renewal replaces the deadline, so a guarded message must not get the ordinary one. One request
 * has one length, and a longer lease does no harm but delay a redelivery. */
static void renew_stretch(ph_pipeline *p)
{
    sweep *s = &p->sweep;
    id_list list = {0};
    bool guarded = false;
    s->stretch = s->next;
    for (; s->next && s->next->received_at <= s->started_at && has_room(p, &list);
         s->next = s->next->newer) {
        if (is_swept(p, s->next)) {
            guarded |= s->next->guarded;
            add_id(&list, s->next);
        }
    }
    unsigned seconds = guarded ? guard_seconds(p) : p->config->ack_deadline_seconds;
    ask(p, &list, s->handing_back ? 0 : seconds, &s->request);
    /* Later sweeps may give those that are not guarded the ordinary lease again. */
    s->request.until = p->now + p->config->ack_deadline_seconds * PH_SECOND;
}

static void finish_stretch(ph_pipeline *p)
{
    sweep *s = &p->sweep;
    if (s->request.state == LEASE_CONFIRMED && p->config->deduplicate_messages)
        for (held *message = s->stretch; message && message != s->next; message = message->newer)
            leases_confirm(p, message, &s->request);
    s->request.state = LEASE_IDLE;
    s->stretch = NULL;
}

static void start_sweep(ph_pipeline *p)
{
    p->sweep.started_at = p->now;
    p->sweep.stretch = NULL;
    p->sweep.next = p->ledger.oldest;
    p->sweep.under_way = true;
}

static bool sweep_is_due(ph_pipeline *p)
{
    if (!p->ledger.oldest || p->sweep.handing_back)
        return false;
    ph_ms period = p->config->ack_deadline_seconds * PH_SECOND / SWEEPS_PER_LEASE;
    return is_due(p, PH_MAX(p->sweep.started_at, p->ledger.oldest->received_at) + period);
}

void leases_step(ph_pipeline *p)
{
    sweep *s = &p->sweep;
    while (p->ports.lease && s->request.state != LEASE_ASKED) {
        finish_stretch(p);
        if (!s->next || s->next->received_at > s->started_at) {
            s->next = NULL;
            s->under_way = false;
            if (!sweep_is_due(p))
                return;
            start_sweep(p);
        }
        renew_stretch(p);
    }
}

void leases_hand_back(ph_pipeline *p)
{
    if (!p->ports.lease)
        return;
    start_sweep(p);
    p->sweep.handing_back = true;
}

void leases_on_removal(ph_pipeline *p, const held *message)
{
    if (p->sweep.stretch == message)
        p->sweep.stretch = message->newer;
    if (p->sweep.next == message)
        p->sweep.next = message->newer;
}
