#include "service.h"

#include <signal.h>
#include <stdlib.h>

#define PUBLIC_HOST "pubsub.googleapis.com" /* of the default pubsubEndpoint */

static void describe(ph_pubsub *pubsub)
{
    const char *authority = pubsub->endpoint.authority;
    free(pubsub->description);
    pubsub->description =
        pubsub->credentials
            ? ph_format("%s, with %s", authority, credentials_description(pubsub->credentials))
            : ph_format("the emulator at %s", authority);
}

static bool find_access(ph_pubsub *pubsub, ph_http *http, ph_error *error)
{
    if (!grpc_endpoint_init(&pubsub->endpoint, pubsub->settings.endpoint, pubsub->settings.ca_file,
                            error))
        return false;
    if (!pubsub->endpoint.tls)
        return true;
    bool any_universe = strcasecmp(pubsub->endpoint.host, PUBLIC_HOST) != 0;
    pubsub->credentials = credentials_find(pubsub->loop, http, pubsub->settings.credentials_file,
                                           any_universe, error);
    return pubsub->credentials != NULL;
}

ph_pubsub *ph_pubsub_new(ph_loop *loop, ph_http *http, const ph_pubsub_settings *settings,
                         ph_error *error)
{
    signal(SIGPIPE, SIG_IGN); /* OpenSSL writes to its socket with write(2) */
    ph_pubsub *pubsub = PH_NEW(ph_pubsub);
    *pubsub = (ph_pubsub){
        .loop = loop,
        .settings = *settings,
        .subscription =
            {
                .kind = "subscription",
                .field = "subscription",
                .name = settings->subscription,
                .setting = "inputSubscription",
                .role = "roles/pubsub.subscriber",
            },
        .topic =
            {
                .kind = "topic",
                .field = "topic",
                .name = settings->dead_letter_topic,
                .setting = "deadLetterTopic",
                .role = "roles/pubsub.publisher",
            },
        .random = ph_random_seed(),
    };
    if (!find_access(pubsub, http, error)) {
        ph_pubsub_free(pubsub);
        return NULL;
    }
    for (size_t i = 0; i < CHANNEL_COUNT; i++)
        pubsub->channels[i] = (struct grpc_channel){
            .pool = {.loop = loop, .http = http, .endpoint = &pubsub->endpoint},
            .credentials = pubsub->credentials,
        };
    describe(pubsub);
    return pubsub;
}

void ph_pubsub_free(ph_pubsub *pubsub)
{
    if (!pubsub)
        return;
    for (size_t i = 0; i < CHANNEL_COUNT; i++)
        grpc_pool_done(&pubsub->channels[i].pool);
    credentials_free(pubsub->credentials);
    grpc_endpoint_done(&pubsub->endpoint);
    free(pubsub->description);
    free(pubsub);
}

bool ph_pubsub_reload(ph_pubsub *pubsub, ph_error *error)
{
    if (pubsub->credentials && !credentials_reload(pubsub->credentials, error))
        return false;
    describe(pubsub);
    return true;
}

const char *ph_pubsub_description(const ph_pubsub *pubsub)
{
    return pubsub->description;
}

static void on_token(void *context)
{
    ph_pubsub *pubsub = context;
    for (size_t i = 0; i < CHANNEL_COUNT; i++)
        grpc_channel_on_token(&pubsub->channels[i]);
}

struct grpc_call *pubsub_call(ph_pubsub *pubsub, enum pubsub_channel channel,
                              const struct grpc_call_spec *spec)
{
    if (pubsub->credentials)
        credentials_start(pubsub->credentials, on_token, pubsub);
    return grpc_call_start(&pubsub->channels[channel], spec);
}
