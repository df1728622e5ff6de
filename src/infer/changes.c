#include "changes.h"

#include "declared.h"
#include "pubhouse/sql/quoting.h"

#include <stdlib.h>

/* The members of an event that are looked for. */
enum part {
    BEFORE,
    AFTER,
    SOURCE,
    OP,
    LSN,
    SCN,
    FILE_NAME,
    POSITION,
    ROW,
    TS_NS,
    TS_US,
    TS_MS,
    SOURCE_TS_MS,
    PART_COUNT,
};

#define BIT(part) (1U << (part))
#define BINLOG (BIT(FILE_NAME) | BIT(POSITION) | BIT(ROW))

static const struct {
    const char *pointer;
    const char *column;
} parts[PART_COUNT] = {
    [BEFORE] = {"/before", NULL},
    [AFTER] = {"/after", NULL},
    [SOURCE] = {"/source", NULL},
    [OP] = {"/op", "_op"},
    [LSN] = {"/source/lsn", "_lsn"},
    [SCN] = {"/source/scn", "_scn"},
    [FILE_NAME] = {"/source/file", "_file"},
    [POSITION] = {"/source/pos", "_pos"},
    [ROW] = {"/source/row", "_row"},
    [TS_NS] = {"/ts_ns", "_ts_ns"},
    [TS_US] = {"/ts_us", "_ts_us"},
    [TS_MS] = {"/ts_ms", "_ts_ms"},
    [SOURCE_TS_MS] = {"/source/ts_ms", "_ts_ms"},
};

/* What can order the changes of a row, with the best first: PostgreSQL's, Oracle's and MySQL's
 * places in the log, and then times. Of two changes at one time, the later INSERT wins. */
static const unsigned orders[] = {
    BIT(LSN), BIT(SCN), BINLOG, BIT(TS_NS), BIT(TS_US), BIT(TS_MS), BIT(SOURCE_TS_MS),
};

/* An event is the message, or is beside its schema. */
static const char *const wrappers[] = {"", "/payload"};

/* What the messages have in one of those places. */
struct survey {
    const ph_bound_source *sources[PART_COUNT];
    size_t event_count;
    unsigned parts;      /* that some event has */
    unsigned texts;      /* that some event has as something other than a number */
    bool sends_old_rows; /* an update has `before`, so a delete has more than the key */
};

struct ph_changes {
    const char *columns[PART_COUNT]; /* the name of each part that has one */
    bool sends_old_rows;
    ph_buf settings; /* the lines that were lacking */
    bool has_moved_pointers;
    bool had_columns;
};

/* ---- Knowing them ---- */

/* The caller frees its text. */
static ph_source source_of(const char *wrapper, enum part part)
{
    return (ph_source){.kind = PH_SOURCE_MESSAGE_POINTER,
                       .text = ph_format("%s%s", wrapper, parts[part].pointer)};
}

static void survey_record(struct survey *survey, const ph_record *record)
{
    unsigned present = 0, objects = 0, texts = 0;
    for (enum part part = 0; part < PART_COUNT; part++) {
        ph_resolved value = ph_resolve(survey->sources[part], record);
        if (value.kind != PH_RESOLVED_MISSING)
            present |= BIT(part);
        if (value.kind != PH_RESOLVED_JSON)
            continue;
        if (value.json.kind == PH_JSON_OBJECT)
            objects |= BIT(part);
        ph_str text = ph_json_text(value.in, value.json);
        if (!text.size || ph_count_leading_digits(text) < text.size)
            texts |= BIT(part);
    }
    if (!(objects & BIT(SOURCE)) || !(texts & BIT(OP)) || !(objects & (BIT(BEFORE) | BIT(AFTER))))
        return;
    survey->event_count++;
    survey->parts |= present;
    survey->texts |= texts;
    survey->sends_old_rows |= (objects & BIT(BEFORE)) && (objects & BIT(AFTER));
}

/* Returns the number of records. A message that cannot be opened is left for ph_infer(). */
static size_t survey_messages(struct survey *surveys, const ph_infer_input *input)
{
    ph_resolver *resolver = ph_resolver_new();
    for (size_t i = 0; i < PH_COUNT(wrappers); i++) {
        for (enum part part = 0; part < PART_COUNT; part++) {
            ph_source source = source_of(wrappers[i], part);
            surveys[i].sources[part] = ph_resolver_add(resolver, &source);
            free(source.text);
        }
    }
    size_t count = 0;
    for (size_t i = 0; i < input->count && sample_open(input, i, &(ph_error){0}); i++) {
        for (uint32_t left = ph_reader_count(input->reader); left > 0; left--) {
            ph_record record;
            ph_refusal refusal;
            if (ph_reader_next(input->reader, &record, &(size_t){0}, &refusal) != PH_READ_ROUTED ||
                !record.document || !ph_resolver_read(resolver, &record, &refusal))
                continue;
            count++;
            for (size_t k = 0; k < PH_COUNT(wrappers); k++)
                survey_record(&surveys[k], &record);
        }
        ph_reader_close(input->reader);
    }
    ph_resolver_free(resolver);
    return count;
}

static void survey_schema(struct survey *survey, const char *wrapper, const ph_shape *shape,
                          bool splits)
{
    unsigned records = 0;
    for (enum part part = 0; part < PART_COUNT; part++) {
        ph_source source = source_of(wrapper, part);
        source.kind = PH_SOURCE_POINTER;
        struct declared found = declared_find(
            &(struct declared_query){.message = shape, .splits = splits, .source = &source});
        if (found.count)
            survey->parts |= BIT(part);
        if (found.count && found.shapes[0].shape->kind == PH_SHAPE_RECORD)
            records |= BIT(part);
        free(found.shapes);
        free(source.text);
    }
    survey->event_count =
        (survey->parts & BIT(OP)) && (records & BIT(SOURCE)) && (records & BIT(AFTER));
}

/* ---- Their settings ---- */

/* The sources in the settings that point into a record. */
struct pointers {
    ph_source **list;
    size_t count;
};

static void add_pointer(struct pointers *pointers, const ph_source *source)
{
    if (source->kind == PH_SOURCE_POINTER)
        PH_APPEND(pointers->list, pointers->count, (ph_source *)source);
}

static void add_pointers_of_columns(struct pointers *pointers, ph_mapping *mapping)
{
    for (size_t i = 0; i < mapping->column_count; i++)
        for (size_t k = 0; k < mapping->columns[i].source_count; k++)
            add_pointer(pointers, &mapping->columns[i].sources[k]);
}

static struct pointers pointers_of(ph_config *config)
{
    struct pointers pointers = {0};
    for (size_t i = 0; i < config->route_count; i++)
        for (size_t k = 0; ph_route_source(&config->routes[i], k); k++)
            add_pointer(&pointers, ph_route_source(&config->routes[i], k));
    for (size_t i = 0; i < config->target_count; i++)
        add_pointers_of_columns(&pointers, &config->targets[i].mapping);
    add_pointers_of_columns(&pointers, &config->mapping);
    return pointers;
}

/* What follows the part in the pointer; NULL if that does not go there. */
static const char *rest_after(const char *pointer, const char *wrapper, enum part part)
{
    ph_str rest = ph_str_of(pointer);
    bool goes_there = ph_str_take_prefix(&rest, ph_str_of(wrapper)) &&
                      ph_str_take_prefix(&rest, ph_str_of(parts[part].pointer));
    return goes_there && (!rest.size || *rest.data == '/') ? rest.data : NULL;
}

static bool is_pointer_to(const char *pointer, const char *wrapper, enum part part)
{
    return ph_texts_equal(rest_after(pointer, wrapper, part), "");
}

/* Has the settings' pointers lead to the same values once the rows are the records. False if they
 * cannot, or if they read rows in their own way. */
static bool move_pointers(ph_changes *self, ph_config *config, const char *wrapper)
{
    const char *records_at = config->payload.records_at_count ? *config->payload.records_at : NULL;
    if (records_at &&
        (is_pointer_to(records_at, wrapper, AFTER) || is_pointer_to(records_at, wrapper, BEFORE)))
        return true;
    struct pointers pointers = pointers_of(config);
    bool can_move = true;
    for (size_t i = 0; i < pointers.count; i++)
        can_move &= !records_at && !rest_after(pointers.list[i]->text, wrapper, AFTER) &&
                    !rest_after(pointers.list[i]->text, wrapper, BEFORE);
    for (size_t i = 0; can_move && i < pointers.count; i++)
        pointers.list[i]->kind = PH_SOURCE_MESSAGE_POINTER;
    self->has_moved_pointers = pointers.count > 0;
    free(pointers.list);
    return can_move;
}

static void set_payload(ph_changes *self, ph_payload_settings *payload, const char *wrapper)
{
    if (payload->records_at_count != 2 || !is_pointer_to(payload->records_at[0], wrapper, AFTER) ||
        !is_pointer_to(payload->records_at[1], wrapper, BEFORE)) {
        while (payload->records_at_count)
            free(payload->records_at[--payload->records_at_count]);
        PH_APPEND(payload->records_at, payload->records_at_count, source_of(wrapper, AFTER).text);
        PH_APPEND(payload->records_at, payload->records_at_count, source_of(wrapper, BEFORE).text);
        ph_buf_printf(&self->settings, "recordsAt: [%s, %s]\n", payload->records_at[0],
                      payload->records_at[1]);
    }
    if (ph_format_is_json(payload->format) && payload->empty_message != PH_EMPTY_MESSAGE_DROP) {
        payload->empty_message = PH_EMPTY_MESSAGE_DROP;
        ph_buf_add_text(&self->settings, "emptyMessage: drop\n");
    }
}

/* NULL unless the mapping fills a column from that source alone, and does not make it a time. */
static const char *column_with_source(const ph_mapping *mapping, const ph_source *source)
{
    for (size_t i = 0; i < mapping->column_count; i++) {
        const ph_column_settings *column = &mapping->columns[i];
        if (column->source_count == 1 && ph_source_equal(column->sources, source) &&
            !column->has_epoch_unit)
            return column->name;
    }
    return NULL;
}

/* Returns the name of the part's column. An entry that it has to add is added to `lines` too. */
static const char *set_column(ph_config *config, const char *wrapper, enum part part, ph_buf *lines)
{
    ph_source source = source_of(wrapper, part);
    const char *name = column_with_source(&config->mapping, &source);
    if (!name) {
        name = parts[part].column;
        ph_column_settings column = {.name = (char *)name, .sources = &source, .source_count = 1};
        for (size_t i = 0; i < config->target_count; i++) {
            ph_mapping *mapping = &config->targets[i].mapping;
            if (!ph_mapping_find(mapping, ph_str_of(name)))
                PH_APPEND(mapping->columns, mapping->column_count,
                          ph_column_settings_copy(&column));
        }
        ph_buf_printf(lines, "  %s: message:%s\n", name, source.text);
    }
    free(source.text);
    return name;
}

static void set_columns(ph_changes *self, ph_config *config, const char *wrapper, unsigned wanted)
{
    ph_buf lines = {0};
    for (enum part part = 0; part < PART_COUNT; part++)
        if (wanted & BIT(part))
            self->columns[part] = set_column(config, wrapper, part, &lines);
    if (lines.size)
        ph_buf_printf(&self->settings, "columns:\n%s", ph_buf_text(&lines));
    self->had_columns = lines.size && config->mapping.column_count;
    ph_buf_done(&lines);
}

static unsigned choose_order(const struct survey *survey)
{
    unsigned usable = survey->parts & ~(survey->texts & ~BIT(FILE_NAME));
    for (size_t i = 0; i < PH_COUNT(orders); i++)
        if ((usable & orders[i]) == orders[i])
            return orders[i];
    return 0;
}

ph_changes *ph_changes_set_up(ph_config *config, const ph_infer_input *input)
{
    struct survey surveys[PH_COUNT(wrappers)] = {0};
    size_t count = survey_messages(surveys, input);
    const ph_shape *shape = input->count ? NULL : ph_reader_shape(input->reader);
    ph_changes *self = PH_NEW(ph_changes);
    for (size_t i = 0; i < PH_COUNT(wrappers); i++) {
        if (shape)
            survey_schema(&surveys[i], wrappers[i], shape, config->payload.split);
        if (2 * surveys[i].event_count > count && move_pointers(self, config, wrappers[i])) {
            set_payload(self, &config->payload, wrappers[i]);
            set_columns(self, config, wrappers[i], BIT(OP) | choose_order(&surveys[i]));
            self->sends_old_rows = surveys[i].sends_old_rows;
            return self;
        }
    }
    free(self);
    return NULL;
}

void ph_changes_free(ph_changes *changes)
{
    if (changes)
        ph_buf_done(&changes->settings);
    free(changes);
}

void changes_add_settings(const ph_changes *changes, ph_buf *sql)
{
    ph_sql_add(sql,
               "-- These are change events. Query with FINAL, to see each row as it is now.\n");
    if (!changes->settings.size)
        return;
    ph_buf_printf(sql, "-- They need these settings%s:\n/*\n",
                  changes->had_columns ? ", beside your own entries of `columns`" : "");
    ph_buf_add_str(sql, ph_buf_str(&changes->settings));
    ph_sql_add(sql, "*/\n");
    if (changes->has_moved_pointers)
        ph_sql_add(sql, "-- Each of your own pointers must then begin with `message:`.\n");
}

/* ---- Their columns ---- */

bool changes_have_column(const ph_changes *changes, const char *name, struct proposal *type)
{
    for (enum part part = 0; part < PART_COUNT; part++) {
        if (!ph_texts_equal(changes->columns[part], name))
            continue;
        /* An incremental snapshot has no place in the log. */
        *type = (struct proposal){.kind = PH_TYPE_UINT, .size = 8, .is_nullable = true};
        if (part == OP || part == FILE_NAME)
            *type = (struct proposal){
                .kind = PH_TYPE_STRING, .is_nullable = part != OP, .is_low_cardinality = true};
        return true;
    }
    return false;
}

bool changes_compute_column(ph_str name)
{
    return ph_str_is(name, "_version") || ph_str_is(name, "_is_deleted");
}

/* Adds SQL in which each ? stands for the column of the next part, from `first` on. */
static void add_with_columns(ph_buf *sql, const ph_changes *changes, enum part first,
                             const char *text)
{
    for (; *text; text++) {
        if (*text == '?')
            ph_sql_add_name(sql, changes->columns[first++]);
        else
            ph_buf_add(sql, text, 1);
    }
}

void changes_add_computed_columns(const ph_changes *changes, ph_buf *sql)
{
    enum part order = OP + 1;
    while (order < PART_COUNT && !changes->columns[order])
        order++;
    ph_sql_add(sql, "    `_version` ");
    if (order == PART_COUNT)
        ph_sql_add(sql, "DateTime64(6) MATERIALIZED " PH_PUBLISH_TIME_COLUMN);
    else if (order == FILE_NAME)
        add_with_columns(
            sql, changes, order,
            "UInt128 MATERIALIZED\n"
            "        bitShiftLeft(toUInt128OrZero(extract(ifNull(?, ''), '[0-9]+$')), 96)\n"
            "        + bitShiftLeft(toUInt128(ifNull(?, 0)), 32) + ifNull(?, 0) * 2");
    else
        add_with_columns(sql, changes, order, "UInt64 MATERIALIZED ifNull(?, 0) * 2");
    if (order != PART_COUNT) /* at one place in the log, a change is newer than a snapshot */
        add_with_columns(sql, changes, OP, " + (? != 'r')");
    add_with_columns(sql, changes, OP, ",\n    `_is_deleted` UInt8 MATERIALIZED ? = 'd'");
}

/* ---- Their key ----
 * An event does not say which columns are the key, so there are only signs. */

struct key_search {
    const ph_changes *changes;
    const struct members *columns;
    const struct sampled_target *target;
    ph_json *json;
    struct members key;
};

static bool can_be_key(const struct key_search *self, ph_str name)
{
    const struct member *column = members_find(self->columns, name);
    unsigned kinds = column ? values_kinds(&column->values, self->json) : 0;
    return kinds && kinds < VALUE_ARRAY &&
           !changes_have_column(self->changes, column->name.data, &(struct proposal){0});
}

/* Each of the next functions adds what it finds to `key`. */

/* Debezium Server makes the ordering key of the row's key, as JSON. */
static void find_in_ordering_key(struct key_search *self)
{
    ph_json json = {0};
    const char *start = ph_json_load(&json, self->target->ordering_key);
    ph_json_field *root = ph_fields_new();
    const ph_json_field *schema = ph_fields_add(root, PH_STR("schema"));
    const ph_json_field *payload = ph_fields_add(root, PH_STR("payload"));
    if (*start == '{' && ph_fields_read(root, &json, start)) {
        if (schema->value.kind != PH_JSON_MISSING && payload->value.kind == PH_JSON_OBJECT)
            start = payload->value.start;
        for (const char *at = ph_json_first(&json, ph_json_peek(&json, start)); *at != '}';
             at = ph_json_pass(&json, at))
            members_add(&self->key, ph_json_text(&json, ph_json_name(&json, &at)));
    }
    ph_fields_free(root);
    ph_json_done(&json);
}

/* Whether it is what stands in a delete for a column that cannot be null. */
static bool is_blank(ph_str text)
{
    size_t zeros = 0;
    while (zeros < text.size && strchr("0.-:", text.data[zeros]))
        zeros++;
    return zeros == text.size || ph_str_is(text, "false") || ph_str_is(text, "AA==") ||
           ph_str_is(text, "[]") || ph_str_is(text, "{}") ||
           ph_str_starts_with(text, PH_STR("1970-01-01"));
}

static size_t count_filled(const struct member *field, ph_json *json)
{
    size_t count = 0;
    for (size_t i = 0; field && i < field->values.count; i++)
        count += !is_blank(ph_json_text(json, values_whole(&field->values, json, i)));
    return count;
}

/* The members of the rows whose `op` is one of these letters. Returns the number of rows. */
static size_t collect_rows(const struct key_search *self, const char *wanted,
                           struct members *fields)
{
    const struct sampled_target *target = self->target;
    const ph_column_settings *op =
        ph_mapping_find(target->mapping, ph_str_of(self->changes->columns[OP]));
    const struct values *ops = op ? &target->columns[op - target->mapping->columns].values : NULL;
    struct values rows = {0};
    for (size_t i = 0; ops && ops->count == target->records.count && i < ops->count; i++) {
        ph_str letter = ph_json_text(self->json, values_whole(ops, self->json, i));
        if (letter.size == 1 && strchr(wanted, *letter.data))
            PH_APPEND(rows.offsets, rows.count, target->records.offsets[i]);
    }
    *fields = members_collect(&rows, self->json, false);
    size_t count = rows.count;
    values_done(&rows);
    return count;
}

/* A delete has only the key, if it lacks something that all other rows have. */
static void find_in_deletes(struct key_search *self)
{
    struct members deleted, others;
    collect_rows(self, "d", &deleted);
    size_t other_count = collect_rows(self, "cru", &others);
    bool has_only_key = false;
    for (size_t i = 0; !self->changes->sends_old_rows && i < others.count; i++)
        has_only_key |= count_filled(others.list[i], self->json) == other_count &&
                        !count_filled(members_find(&deleted, others.list[i]->name), self->json);
    for (size_t i = 0; has_only_key && i < deleted.count; i++)
        if (count_filled(deleted.list[i], self->json))
            members_add(&self->key, deleted.list[i]->name);
    members_done(&deleted);
    members_done(&others);
}

static void find_by_name(struct key_search *self)
{
    for (size_t i = 0; !self->key.count && i < self->columns->count; i++)
        if (ph_str_is_any_case(self->columns->list[i]->name, "id"))
            members_add(&self->key, self->columns->list[i]->name);
}

/* Adds a field's values to the hashes of its rows. Returns how many of those differ. */
static size_t tell_apart(uint64_t *hashes, const struct values *values, ph_json *json)
{
    uint64_t *sorted = ph_alloc_zero(values->count, sizeof *sorted);
    for (size_t i = 0; i < values->count; i++)
        sorted[i] = hashes[i] =
            ph_hash(ph_json_text(json, values_whole(values, json, i)), hashes[i]);
    size_t distinct = tally_hashes(sorted, values->count).distinct;
    free(sorted);
    return distinct;
}

/* A few rows may be equal, since an event can come twice. */
static void find_in_inserts(struct key_search *self)
{
    struct members fields;
    size_t count = collect_rows(self, "cr", &fields), distinct = 0;
    size_t enough = count - count / 20;
    uint64_t *hashes = ph_alloc_zero(count, sizeof *hashes);
    for (size_t i = 0; i < fields.count && distinct < enough; i++) {
        const struct member *field = fields.list[i];
        if (field->values.count != count || !can_be_key(self, field->name))
            continue;
        members_add(&self->key, field->name);
        distinct = tell_apart(hashes, &field->values, self->json);
    }
    if (distinct < enough)
        members_done(&self->key);
    free(hashes);
    members_done(&fields);
}

static void find_first(struct key_search *self)
{
    for (size_t i = 0; !self->key.count && i < self->columns->count; i++)
        if (can_be_key(self, self->columns->list[i]->name))
            members_add(&self->key, self->columns->list[i]->name);
}

struct members changes_guess_key(const ph_changes *changes, const struct members *columns,
                                 const struct sampled_target *target, ph_json *json,
                                 const char **reason)
{
    static const struct {
        void (*find)(struct key_search *self);
        const char *reason;
    } signs[] = {
        {find_in_ordering_key, "what the ordering key has"},
        {find_in_deletes, "what a delete has"},
        {find_by_name, "a guess by its name"},
        {find_in_inserts, "the first columns, as many as tell the sample's new rows apart"},
        {find_first, "only the first column"},
    };
    struct key_search self = {
        .changes = changes, .columns = columns, .target = target, .json = json};
    for (size_t i = 0; !self.key.count && i < PH_COUNT(signs); i++) {
        signs[i].find(&self);
        *reason = signs[i].reason;
        for (size_t k = 0; k < self.key.count; k++)
            if (!can_be_key(&self, self.key.list[k]->name))
                members_done(&self.key);
    }
    return self.key;
}
