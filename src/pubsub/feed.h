/* Takes a stream's StreamingPullResponses apart as their bytes come in. A response can be 10 MB,
 * so it is never gathered: only the message in hand has to be whole. */
#pragma once

#include "pubhouse/message.h"

#define PH_MAX_RECEIVED_SIZE (21 * PH_MIB) /* Google's clients take 20 MiB */

typedef struct {
    size_t messages;
    bool has_properties;
    ph_properties properties;
} ph_response_summary;

/* All zero is the start of a stream. */
typedef struct {
    ph_buf bytes;
    size_t taken; /* of `bytes` */
    bool in_response;
    size_t response_left;
    ph_response_summary response; /* the current one, so far */
    ph_str message;               /* after PH_FEED_MESSAGE: the ReceivedMessage */
    size_t wanted;     /* the size of the field in hand, whole or not; 0 if that is not known */
    ph_buf attributes; /* of ph_attribute */
} ph_feed;

typedef enum {
    PH_FEED_HUNGRY,
    PH_FEED_MESSAGE, /* comes again until it is taken */
    PH_FEED_RESPONSE_END,
    PH_FEED_BROKEN,
} ph_feed_state;

void ph_feed_done(ph_feed *feed); /* leaves the start of a stream */
void ph_feed_add(ph_feed *feed, ph_str bytes);
/* Gives the buffer room for just `capacity` bytes, or for those it holds if they are more. */
void ph_feed_resize(ph_feed *feed, size_t capacity);

ph_feed_state ph_feed_next(ph_feed *feed);
/* Decodes the message in hand, which lasts until the feed is next used. False if it is broken. */
PH_MUST_CHECK bool ph_feed_take(ph_feed *feed, ph_delivery *delivery);

static inline size_t ph_feed_size(const ph_feed *feed)
{
    return feed->bytes.size - feed->taken;
}
