#include "client/inspect/frame_writer.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"
#include "client/inspect/npy.h"
#include "client/inspect/png.h"

#define COLLECT_EVERY_NS (2 * TL_MILLISECOND)

struct job {
    struct tl_frame *frame;
    struct tl_image image;
    char file[NAME_MAX + 1];
};

struct tl_frame_writer {
    const struct tl_call *call;
    const char *folder;
    int folder_fd;
    char stem[NAME_MAX - 24];
    unsigned number; // the thread's own

    // Jobs are added, saved and collected in turn. Those from `saved` up to `added` belong to the thread.
    struct job jobs[TL_HOLD_MAX_FRAMES];
    size_t collected;
    pthread_t thread;
    pthread_mutex_t lock; // for the rest
    pthread_cond_t changed;
    size_t added, saved;
    bool closing, failed;
    struct tl_error failure;
};

static int write_file(struct tl_frame_writer *writer, struct job *job, const char *suffix, const void *data,
                      size_t size, struct tl_error *err)
{
    int fd = -1;
    do {
        snprintf(job->file, sizeof job->file, "%s-%06u.%s", writer->stem, ++writer->number, suffix);
        fd = openat(writer->folder_fd, job->file, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    } while (fd < 0 && errno == EEXIST);
    if (fd < 0)
        return tl_fail_errno(err, "cannot write %s in %s", job->file, writer->folder);

    int result = tl_write_all(fd, data, size);
    if (result < 0)
        tl_close(&fd);
    else
        result = close(fd);
    if (result < 0) {
        tl_fail_errno(err, "cannot write %s in %s", job->file, writer->folder);
        unlinkat(writer->folder_fd, job->file, 0);
    }
    return result;
}

static int save(struct tl_frame_writer *writer, struct job *job, struct tl_error *err)
{
    const struct tl_caller *caller = writer->call->caller;
    if (caller->take_frame)
        return caller->take_frame(caller->user, &job->frame->info, &job->image, err);
    size_t size = 0;
    bool is_float = job->image.layout.format == TL_FORMAT_FLOAT32;
    TL_AUTO_FREE void *data = (is_float ? tl_npy_encode : tl_png_encode)(&job->image, &size, err);
    return data ? write_file(writer, job, is_float ? "npy" : "png", data, size, err) : -1;
}

static void *work(void *argument)
{
    struct tl_frame_writer *writer = argument;
    // On Linux this lowers only the thread: on a busy machine the stream comes first.
    setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + 5);
    pthread_mutex_lock(&writer->lock);
    while (!writer->closing && !writer->failed) {
        if (writer->saved == writer->added) {
            pthread_cond_wait(&writer->changed, &writer->lock);
            continue;
        }
        struct job *job = &writer->jobs[writer->saved % TL_LENGTH(writer->jobs)];
        pthread_mutex_unlock(&writer->lock);
        bool failed = save(writer, job, &writer->failure) < 0;
        pthread_mutex_lock(&writer->lock);
        writer->failed = failed;
        writer->saved += !failed;
    }
    pthread_mutex_unlock(&writer->lock);
    return NULL;
}

// Permissions alone do not say whether a file system takes files, so it tries one.
static int open_folder(const char *folder, struct tl_error *err)
{
    if (tl_make_folders(folder, 0777, err) < 0)
        return -1;
    char trial[TL_ID_SIZE];
    tl_make_id(trial, '.');
    TL_AUTO_CLOSE int fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    TL_AUTO_CLOSE int file = fd < 0 ? -1 : openat(fd, trial, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0)
        return tl_fail_errno(err, "cannot write in the folder %s", folder);
    unlinkat(fd, trial, 0);
    return tl_take_fd(&fd);
}

struct tl_frame_writer *tl_frame_writer_open(const struct tl_call *call, const char *folder, const char *stem,
                                             struct tl_error *err)
{
    TL_AUTO_CLOSE int fd = call->caller->take_frame ? -1 : open_folder(folder, err);
    if (fd < 0 && !call->caller->take_frame) {
        tl_fail(err, "%s. Choose another --out", err->message);
        return NULL;
    }
    struct tl_frame_writer *writer = malloc(sizeof *writer);
    if (writer) {
        *writer = (struct tl_frame_writer){.call = call,
                                           .folder = folder,
                                           .folder_fd = fd,
                                           .lock = PTHREAD_MUTEX_INITIALIZER,
                                           .changed = PTHREAD_COND_INITIALIZER};
        tl_text_copy(writer->stem, sizeof writer->stem, stem);
        errno = pthread_create(&writer->thread, NULL, work, writer);
    }
    if (!writer || errno) {
        tl_fail_errno(err, "cannot start to save frames");
        free(writer);
        return NULL;
    }
    tl_take_fd(&fd);
    return writer;
}

void tl_frame_writer_close(struct tl_frame_writer *writer)
{
    if (!writer)
        return;
    pthread_mutex_lock(&writer->lock);
    writer->closing = true;
    pthread_cond_signal(&writer->changed);
    pthread_mutex_unlock(&writer->lock);
    pthread_join(writer->thread, NULL);

    tl_frame_writer_collect(writer, NULL);
    for (; writer->collected < writer->added; writer->collected++)
        tl_holder_release(writer->jobs[writer->collected % TL_LENGTH(writer->jobs)].frame);
    tl_close(&writer->folder_fd);
    free(writer);
}

size_t tl_frame_writer_pending(const struct tl_frame_writer *writer)
{
    return writer->added - writer->collected;
}

int tl_frame_writer_add(struct tl_frame_writer *writer, struct tl_frame *frame, struct tl_error *err)
{
    struct job job = {frame};
    int status = frame->layout.format == TL_FORMAT_BYTES
                     ? tl_fail(err, "%s is an array, not an image. Only a node can read it", frame->info.surface_id)
                     : tl_holder_image(frame, &job.image, err);
    if (status < 0) {
        tl_holder_release(frame);
        return -1;
    }
    writer->jobs[writer->added % TL_LENGTH(writer->jobs)] = job;
    pthread_mutex_lock(&writer->lock);
    writer->added++;
    pthread_cond_signal(&writer->changed);
    pthread_mutex_unlock(&writer->lock);
    return 0;
}

static int announce(const struct tl_frame_writer *writer, const struct job *job, struct tl_error *err)
{
    TL_AUTO_BUFFER struct tl_buffer path = {0};
    bool has_slash = writer->folder[strlen(writer->folder) - 1] == '/';
    tl_buffer_printf(&path, "%s%s%s", writer->folder, has_slash ? "" : "/", job->file);
    json_auto_t *saved =
        json_pack("{sosssisi}", "path", json_string_nocheck(path.data), "surface_id", job->frame->info.surface_id,
                  "width", (int)job->frame->info.width, "height", (int)job->frame->info.height);
    return tl_call_emit(writer->call, (struct tl_item){saved}, err);
}

int tl_frame_writer_collect(struct tl_frame_writer *writer, struct tl_error *err)
{
    pthread_mutex_lock(&writer->lock);
    size_t saved = writer->saved;
    bool failed = writer->failed;
    pthread_mutex_unlock(&writer->lock);

    int status = 0;
    for (; status == 0 && writer->collected < saved; writer->collected++) {
        struct job *job = &writer->jobs[writer->collected % TL_LENGTH(writer->jobs)];
        status = writer->call->caller->take_frame ? 0 : announce(writer, job, err);
        tl_holder_release(job->frame);
    }
    return failed ? tl_fail(err, "%s", writer->failure.message) : status;
}

int tl_frame_writer_finish(struct tl_frame_writer *writer, struct tl_error *err)
{
    int status = 0;
    while (status == 0 && (status = tl_frame_writer_collect(writer, err)) == 0 && tl_frame_writer_pending(writer))
        status = tl_sleep(writer->call->caller->cancel_fd, COLLECT_EVERY_NS, err);
    return status;
}
