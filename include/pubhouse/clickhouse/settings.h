/* What a ClickHouse client and its tables are made from. What these point to must outlive the
 * client. What is unset is NULL. */
#pragma once

#include "pubhouse/config.h"

/* An idle hosted service can take a minute or more to wake. */
#define PH_WAKING_TIME (120 * PH_SECOND)

typedef struct {
    ph_urls urls;            /* of servers with the same data, in the order of preference */
    unsigned review_seconds; /* how often they are compared again; 0: only before a move */
    const char *username;
    /* Returns the password as it is now, which the client frees, or NULL. */
    char *(*read_password)(const void *source, ph_error *error);
    const void *password_source;
    const char *ca_file;
    const char *cert_file;
    const char *key_file;
    unsigned timeout_seconds;

    /* For INSERTs. */
    bool compress;
    bool deduplicate;
    bool distributed_sync;
    bool server_enforces_timeout; /* so that an INSERT ends in time even if this process dies */
    unsigned max_block_rows;
    const char *quorum; /* digits or "auto" */
    ph_pairs extra;     /* the user's own server settings */
} ph_clickhouse_settings;

/* A table copies the texts. */
typedef struct {
    const char *database;
    const char *name;
    const char *setting;    /* the one that names the table, for advice: "clickHouseTable" */
    const char *definition; /* what follows the name in CREATE TABLE; NULL if it is never created */
} ph_table_settings;
