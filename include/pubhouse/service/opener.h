/* Opens messages for a dry run: with all the room, and with their schemas fetched if need be.
 *
 *     if (!ph_opener_open(opener, message))
 *         await(ph_opener_task(opener));
 *     if (ph_opener_has_opened(opener, &error))
 *         ...read from ph_opener_reader(opener), and close it
 */
#pragma once

#include "pubhouse/records/reader.h"
#include "pubhouse/service/clients.h"
#include "pubhouse/service/task.h"

typedef struct ph_opener ph_opener;

/* It fails if schemaFile is unusable. */
ph_opener *ph_opener_new(ph_clients *clients, ph_error *error);
void ph_opener_free(ph_opener *opener);
ph_reader *ph_opener_reader(const ph_opener *opener);

/* False if it needs the task, which asks for the schema once, and awaits the answer even after a
 * stop. */
PH_MUST_CHECK bool ph_opener_open(ph_opener *opener, const ph_message *message);
ph_task ph_opener_task(ph_opener *opener);
/* False if the schema cannot be fetched, which would hold the message up rather than fail it. */
PH_MUST_CHECK bool ph_opener_has_opened(const ph_opener *opener, ph_error *error);
