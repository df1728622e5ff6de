#include "file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#define READ_SIZE (64 * PH_KIB)
#define MOST_UNDECIDED PH_MIB
#define TEXT_SAMPLE 64

struct file {
    int fd;
    size_t max_window;
    enum {
        UNDECIDED,
        PLAIN,
        PACKED,
        ENDED,
    } state;
    uint64_t bytes_read;
    struct stat status; /* when it was opened */

    ph_buf packed;
    ph_str unused; /* the end of that */
    ph_unpacking *unpacking;
    bool may_unpack_more; /* without a read */
    uint64_t unpacked;    /* bytes */

    off_t start;         /* to go back to after the trial; -1 after that, and for a pipe */
    ph_error damage;     /* that has been met; else it has no text */
    uint64_t sound_size; /* of the unpacked bytes before the stream that has it */
};

struct file *file_open(const char *path, size_t max_window)
{
    struct file *file = PH_NEW(struct file);
    *file = (struct file){
        .fd = path ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : STDIN_FILENO,
        .max_window = max_window,
        .state = max_window ? UNDECIDED : PLAIN,
    };
    char none; /* a folder can be opened, but not read */
    if (file->fd >= 0 && read(file->fd, &none, 0) == 0 && fstat(file->fd, &file->status) == 0) {
        file->start = lseek(file->fd, 0, SEEK_CUR);
        return file;
    }
    int cause = errno;
    file_close(file);
    errno = cause;
    return NULL;
}

void file_close(struct file *file)
{
    if (!file)
        return;
    if (file->fd > STDIN_FILENO)
        close(file->fd);
    ph_unpacking_free(file->unpacking);
    ph_buf_done(&file->packed);
    free(file);
}

bool file_is_ready_by(const struct file *file, ph_ms time)
{
    int wait = time == PH_NEVER ? -1 : (int)PH_MAX(time - ph_now(), 0);
    return file->may_unpack_more ||
           poll(&(struct pollfd){.fd = file->fd, .events = POLLIN}, 1, wait) > 0;
}

/* ---- Reading ---- */

static bool read_into(struct file *file, ph_buf *out, bool *is_at_end, ph_error *error)
{
    file_is_ready_by(file, PH_NEVER); /* a FIFO would seem to end before its writer has come */
    ssize_t size = read(file->fd, ph_buf_reserve(out, READ_SIZE), READ_SIZE);
    if (size == 0 && file_status(file) && lseek(file->fd, 0, SEEK_CUR) < file->status.st_size)
        return ph_fail(error, "it became shorter while it was read");
    *is_at_end = size == 0;
    if (size < 0)
        return errno == EAGAIN || ph_fail(error, "cannot read it: %s", strerror(errno));
    out->size += (size_t)size;
    file->bytes_read += (size_t)size;
    return true;
}

static bool read_packed(struct file *file, bool *is_at_end, ph_error *error)
{
    if (file->unused.data != file->packed.data)
        memmove(file->packed.data, file->unused.data, file->unused.size);
    file->packed.size = file->unused.size;
    bool is_read = read_into(file, &file->packed, is_at_end, error);
    file->unused = ph_buf_str(&file->packed);
    return is_read;
}

static bool may_be_text(ph_str start)
{
    return ph_str_starts_with(start, PH_STR("x^")) && ph_is_utf8(ph_str_cut(start, TEXT_SAMPLE));
}

/* Text can begin as a zlib stream may. Of those that are written in practice, only with x^. */
static ph_codec codec_of_file(ph_str start)
{
    ph_codec codec = ph_codec_of(start);
    bool is_text = codec == PH_CODEC_ZLIB && (*start.data != 'x' || may_be_text(start));
    return is_text ? PH_CODEC_NONE : codec;
}

static bool is_undecided(ph_str start)
{
    return (ph_codec_is_undecided(start) && start.size < MOST_UNDECIDED) ||
           (start.size <= TEXT_SAMPLE && ph_str_starts_with(start, PH_STR("x^")));
}

static void decide(struct file *file, bool is_at_end, ph_buf *out)
{
    if (!is_at_end && is_undecided(file->unused))
        return;
    ph_codec codec = codec_of_file(file->unused);
    if (codec == PH_CODEC_NONE) {
        ph_buf_add_str(out, file->unused);
        file->unused = (ph_str){0};
        file->state = is_at_end ? ENDED : PLAIN;
    } else {
        file->unpacking = ph_unpacking_new(codec, file->max_window);
        file->may_unpack_more = true;
        file->state = PACKED;
    }
}

static bool fail_at_damage(const struct file *file, size_t fresh, ph_buf *out, ph_error *error)
{
    uint64_t doubtful = file->unpacked - file->sound_size;
    out->size -= (size_t)PH_MIN(doubtful, fresh);
    return ph_fail(error, "%.300s%s", file->damage.text,
                   doubtful > fresh ? "; earlier lines may be damaged too" : "");
}

static bool unpack(struct file *file, ph_buf *out, ph_error *error)
{
    size_t unused = file->unused.size, size = out->size;
    ph_error cause;
    ph_unpack_result result = ph_unpacking_step(file->unpacking, &file->unused, out, &cause);
    file->may_unpack_more = file->unused.size < unused || out->size > size;
    file->unpacked += out->size - size;
    if (result == PH_UNPACK_TOO_BIG)
        return ph_fail(error,
                       "%.200s for a quarter of maxBufferedBytes; raise that, or unpack the"
                       " file into a pipe",
                       cause.text);
    if (result == PH_UNPACK_FAILED) {
        ph_fail(&file->damage, "%.200s, at about byte %" PRIu64, cause.text, file_offset(file));
        file->sound_size = file->unpacked - ph_unpacking_unchecked(file->unpacking);
    }
    return !*file->damage.text || file->unpacked < file->sound_size ||
           fail_at_damage(file, out->size - size, out, error);
}

bool file_read(struct file *file, ph_buf *out, ph_error *error)
{
    bool is_at_end = false;
    if (file->state == PLAIN) {
        bool is_read = read_into(file, out, &is_at_end, error);
        file->state = is_at_end ? ENDED : PLAIN;
        return is_read;
    }
    if (!file->may_unpack_more && !read_packed(file, &is_at_end, error))
        return false;
    if (file->state == UNDECIDED) {
        decide(file, is_at_end, out);
        return true;
    }
    if (!is_at_end)
        return unpack(file, out, error);
    if (ph_unpacking_end(file->unpacking, file->unused, error)) {
        file->state = ENDED;
        return true;
    }
    ph_error cause = *error;
    return ph_fail(error, "%.200s at byte %" PRIu64, cause.text, file->bytes_read);
}

bool file_has_ended(const struct file *file)
{
    return file->state == ENDED;
}

bool file_needs_trial(const struct file *file)
{
    return file->unpacking && file->start >= 0;
}

void file_restart(struct file *file)
{
    lseek(file->fd, file->start, SEEK_SET);
    ph_unpacking_free(file->unpacking);
    ph_buf_done(&file->packed);
    *file = (struct file){.fd = file->fd,
                          .max_window = file->max_window,
                          .status = file->status,
                          .start = -1,
                          .damage = file->damage,
                          .sound_size = file->sound_size};
}

int file_descriptor(const struct file *file)
{
    return file->fd;
}

const struct stat *file_status(const struct file *file)
{
    return S_ISREG(file->status.st_mode) ? &file->status : NULL;
}

uint64_t file_offset(const struct file *file)
{
    return file->bytes_read - file->unused.size;
}

size_t file_memory(const struct file *file)
{
    return file->packed.size + (file->unpacking ? ph_unpacking_memory(file->unpacking) : 0);
}
