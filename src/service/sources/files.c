#include "pubhouse/service/sources/files.h"

#include "job.h"

#include <stdlib.h>
#include <sys/stat.h>

/* A message's ack id. */
struct place {
    size_t file;
    size_t line;
};

struct load {
    struct job job;
    const ph_load_options *options;
    ph_load_report *report;
    bool deduplicates;
    uint64_t *unsettled; /* messages, of each file */

    size_t file;            /* that is open, or is the next */
    uint64_t bytes_before;  /* it, in the others */
    ph_input *input;        /* or NULL */
    ph_input_state state;   /* of that */
    const ph_message *next; /* that waits for room; or NULL */
    uint64_t file_key;
    ph_watch *watch; /* while a pipe is empty */
};

static ph_input_settings settings_of(const ph_load_options *options, size_t file)
{
    ph_input_settings settings = options->input;
    settings.path = options->paths[file];
    settings.use = PH_INPUT_TO_STORE;
    return settings;
}

/* ---- The port ---- */

static struct place place_of(ph_str ack_id)
{
    struct place place;
    assert(ack_id.size == sizeof place);
    memcpy(&place, ack_id.data, sizeof place);
    return place;
}

static void on_ack(void *context, ph_str ack_id, ph_str ordering_key)
{
    (void)ordering_key;
    struct load *self = context;
    self->unsettled[place_of(ack_id).file]--;
    self->report->unsettled--;
}

static void add_place(void *context, ph_str ack_id, ph_buf *out)
{
    const struct load *self = context;
    struct place place = place_of(ack_id);
    ph_buf_add_printable(out, ph_str_of(self->options->paths[place.file]));
    ph_buf_printf(out, ": %s %zu", ph_input_unit(&self->options->input), place.line);
}

static uint64_t file_key(void *context)
{
    return ((const struct load *)context)->file_key;
}

/* ---- Reading ---- */

static void fail(struct load *self, const ph_error *error)
{
    ph_job_problem_set(&self->job.report->problem, error->text, NULL);
}

static void stop_watching(struct load *self)
{
    ph_watch_free(self->watch);
    self->watch = NULL;
}

static void on_readable(void *self, int fd, short ready)
{
    (void)fd, (void)ready;
    stop_watching(self);
}

static void charge_for(struct load *self, size_t memory)
{
    ph_budget_refund(self->job.source.budget, self->job.own_memory);
    ph_budget_charge(self->job.source.budget, memory);
    self->job.own_memory = memory;
}

static void close_input(struct load *self)
{
    if (!self->input)
        return;
    stop_watching(self);
    charge_for(self, 0);
    ph_input_free(self->input);
    self->input = NULL;
    self->next = NULL;
}

/* These three return whether they have got any further. */

/* Files that begin alike have the same ids. A lookup tells them apart by their times only if it is
 * for one of them, and finds only what is stored. */
static bool open_next(struct load *self)
{
    ph_budget *budget = self->job.source.budget;
    budget->starved = self->deduplicates && self->report->unsettled; /* so that batches close */
    if (budget->starved)
        return false;
    ph_input_settings settings = settings_of(self->options, self->file);
    ph_error error;
    self->input = ph_input_new(&settings, &error);
    self->state = PH_INPUT_GOES_ON;
    self->file_key = 0;
    if (!self->input)
        fail(self, &error);
    return true;
}

static bool deliver(struct load *self)
{
    ph_pipeline *pipeline = self->job.source.pipeline;
    if (!ph_pipeline_wants_more(pipeline) || !job_has_room_for(&self->job, self->next))
        return false;
    if (!self->file_key)
        self->file_key = ph_hash(self->next->id, (uint64_t)self->next->publish_time_ns) | 1;
    struct place place = {.file = self->file, .line = ph_input_line(self->input)};
    self->unsettled[self->file]++;
    self->report->unsettled++;
    self->report->messages_read++;
    ph_pipeline_receive(pipeline, &(ph_delivery){.message = *self->next,
                                                 .ack_id = {(const char *)&place, sizeof place}});
    self->next = ph_input_next(self->input);
    return true;
}

static bool read_on(struct load *self)
{
    uint64_t *done = &self->job.report->progress.done;
    if (self->state == PH_INPUT_ENDED) {
        close_input(self);
        self->bytes_before = *done;
        self->file++;
        return true;
    }
    if (self->watch)
        return false;
    int awaited = ph_input_awaits(self->input);
    if (awaited >= 0) {
        self->watch = ph_watch_new(ph_clients_loop(self->job.source.clients), awaited, POLLIN,
                                   on_readable, self);
        return false;
    }
    ph_error error;
    self->state = ph_input_read(self->input, &error);
    if (self->state == PH_INPUT_FAILED)
        fail(self, &error);
    else
        self->next = ph_input_next(self->input);
    charge_for(self, ph_input_memory(self->input));
    *done = self->bytes_before + ph_input_offset(self->input);
    return true;
}

/* One read at most, so that the loop turns. Returns whether the pipeline has news to act on. */
static bool go_on(struct load *self)
{
    const ph_budget *budget = self->job.source.budget;
    bool was_starved = budget->starved;
    bool has_gone_on = !self->next && (self->input ? read_on(self) : open_next(self));
    while (self->next && deliver(self))
        has_gone_on = true;
    return has_gone_on || budget->starved != was_starved;
}

/* ---- The source ---- */

static ph_preflight *plan_checks(ph_message_source *source)
{
    return ph_preflight_load(source->clients, source->reporter);
}

static ph_source_port connect_port(ph_message_source *source, ph_pipeline_target *targets)
{
    struct load *self = (struct load *)source;
    job_begin(&self->job, targets);
    return (ph_source_port){
        .context = self,
        .ack = on_ack,
        .add_place = add_place,
        .file_key = self->deduplicates ? file_key : NULL,
    };
}

static ph_ms step(ph_message_source *source)
{
    struct load *self = (struct load *)source;
    ph_progress *progress = &self->job.report->progress;
    ph_stats stats;
    job_follow(&self->job, &stats);
    progress->failed = stats.dead_letters_written;
    if (job_is_to_log(&self->job))
        ph_info("loading", PH_INT("read", self->report->messages_read),
                PH_INT("inserted", progress->inserted), PH_INT("dead-letters", progress->failed));

    if (source->state != PH_SOURCE_IS_OPEN)
        return self->job.next_log;
    if (!job_ends_early(&self->job) && self->file < self->options->count)
        return go_on(self) ? 0 : self->job.next_log;
    close_input(self);
    source->budget->starved = false;
    source->state = PH_SOURCE_IS_EXHAUSTED;
    return 0;
}

static void finish(ph_message_source *source)
{
    struct load *self = (struct load *)source;
    ph_load_report *report = self->report;
    job_finish(&self->job);
    while (report->files_done < self->file && !self->unsettled[report->files_done])
        report->files_done++;
}

static void free_source(ph_message_source *source)
{
    struct load *self = (struct load *)source;
    close_input(self);
    free(self->unsettled);
    free(self);
}

/* The total stays 0 if one of them has no size. */
static bool check_files(const ph_load_options *options, bool deduplicates, uint64_t *total,
                        ph_error *error)
{
    bool has_pipe = false;
    for (size_t i = 0; i < options->count; i++) {
        ph_input_settings settings = settings_of(options, i);
        if (!ph_input_check(&settings, error))
            return false;
        struct stat status;
        if (strcmp(settings.path, "-") != 0 && stat(settings.path, &status) == 0 &&
            S_ISREG(status.st_mode))
            *total += (uint64_t)status.st_size;
        else if (deduplicates)
            return ph_fail(
                error,
                "%.500s: deduplicateMessages needs a file, whose modification time is the "
                "same at each load; save the input as one",
                settings.path);
        else
            has_pipe = true;
    }
    *total = has_pipe ? 0 : *total;
    return true;
}

ph_message_source *ph_file_source_new(const ph_load_options *options, ph_load_report *report,
                                      bool deduplicates, ph_error *error)
{
    if (!check_files(options, deduplicates, &report->job.progress.total, error))
        return NULL;
    struct load *self = PH_NEW(struct load);
    *self = (struct load){
        .job = {.source = {.plan_checks = plan_checks,
                           .connect = connect_port,
                           .step = step,
                           .finish = finish,
                           .free = free_source},
                .report = &report->job},
        .options = options,
        .report = report,
        .deduplicates = deduplicates,
        .unsettled = ph_alloc_zero(options->count, sizeof *self->unsettled),
    };
    return &self->job.source;
}
