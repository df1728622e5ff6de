#include "pubhouse/convert/pass.h"

#include <stdlib.h>

struct ph_pass {
    ph_reader *reader;
    ph_converter_of_fn *converter_of;
    void *owner;

    /* The record in hand. */
    uint32_t number;
    enum {
        UNREAD,
        HAS_TARGET,
        HAS_ENDED, /* before any converter */
    } state;
    ph_record_result result;
};

ph_pass *ph_pass_new(ph_reader *reader, ph_converter_of_fn *converter_of, void *owner)
{
    ph_pass *pass = PH_NEW(ph_pass);
    *pass = (ph_pass){.reader = reader, .converter_of = converter_of, .owner = owner};
    return pass;
}

void ph_pass_free(ph_pass *pass)
{
    free(pass);
}

bool ph_pass_has_record(const ph_pass *pass)
{
    return pass->number < ph_reader_count(pass->reader);
}

uint32_t ph_pass_number(const ph_pass *pass)
{
    return pass->number;
}

static void route(ph_pass *pass)
{
    ph_record_result *result = &pass->result;
    ph_read_result read =
        ph_reader_next(pass->reader, &result->record, &result->target, &result->refusal);
    pass->state = read == PH_READ_ROUTED ? HAS_TARGET : HAS_ENDED;
    if (read == PH_READ_DROPPED)
        result->fate = PH_RECORD_DROPPED;
    else if (read == PH_READ_FAILED)
        result->fate = ph_reader_is_settled(pass->reader) ? PH_RECORD_UNREADABLE : PH_RECORD_FAILED;
}

static void convert(ph_pass *pass, size_t row_limit, ph_buf *rows)
{
    ph_record_result *result = &pass->result;
    result->fate = PH_RECORD_ROUTED;
    if (row_limit > 0)
        result->converter = pass->converter_of(pass->owner, result->target, &result->record);
    if (!result->converter)
        return;
    size_t start = rows->size;
    result->conversion =
        ph_convert(result->converter, &result->record, row_limit, rows, &result->refusal);
    result->fate = result->conversion == PH_CONVERTED ? PH_RECORD_CONVERTED : PH_RECORD_FAILED;
    result->row = ph_str_after(ph_buf_str(rows), start);
}

const ph_record_result *ph_pass_convert(ph_pass *pass, size_t row_limit, ph_buf *rows)
{
    pass->result.converter = NULL;
    pass->result.conversion = PH_MALFORMED;
    pass->result.row = (ph_str){0};
    if (pass->state == UNREAD)
        route(pass);
    if (pass->state == HAS_TARGET)
        convert(pass, row_limit, rows);
    return &pass->result;
}

void ph_pass_refuse(ph_pass *pass, const ph_refusal *refusal)
{
    assert(pass->result.fate == PH_RECORD_ROUTED);
    pass->state = HAS_ENDED;
    pass->result.fate = PH_RECORD_FAILED;
    pass->result.refusal = *refusal;
}

void ph_pass_count(ph_pass *pass, ph_record_counts *counts)
{
    assert(pass->state != UNREAD);
    switch (pass->result.fate) {
    case PH_RECORD_CONVERTED:
        counts->rows++;
        break;
    case PH_RECORD_ROUTED:
        counts->only_routed++;
        break;
    case PH_RECORD_DROPPED:
        counts->dropped++;
        break;
    case PH_RECORD_UNREADABLE:
        counts->unreadable++;
        counts->failed++;
        break;
    case PH_RECORD_FAILED:
        counts->failed++;
        break;
    }
    ph_pass_skip(pass);
}

void ph_pass_skip(ph_pass *pass)
{
    if (pass->state == UNREAD)
        ph_reader_skip(pass->reader);
    pass->state = UNREAD;
    pass->number++;
}

void ph_pass_end(ph_pass *pass)
{
    ph_reader_close(pass->reader);
    pass->state = UNREAD;
    pass->number = 0;
}
