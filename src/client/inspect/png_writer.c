#include "client/inspect/png_writer.h"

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
#include "client/inspect/png.h"

#define COLLECT_EVERY_NS (2 * TL_MILLISECOND)

struct job {
    struct tl_frame *frame;
    const uint8_t *pixels;
    uint32_t width, height;
    char file[NAME_MAX + 1];
};

struct tl_saver {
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

static int write_file(struct tl_saver *saver, struct job *job, const void *png, size_t size, struct tl_error *err)
{
    int fd = -1;
    do {
        snprintf(job->file, sizeof job->file, "%s-%06u.png", saver->stem, ++saver->number);
        fd = openat(saver->folder_fd, job->file, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    } while (fd < 0 && errno == EEXIST);
    if (fd < 0)
        return tl_fail_errno(err, "cannot write %s in %s", job->file, saver->folder);

    int result = tl_write_all(fd, png, size);
    if (result < 0)
        tl_close(&fd);
    else
        result = close(fd);
    if (result < 0) {
        tl_fail_errno(err, "cannot write %s in %s", job->file, saver->folder);
        unlinkat(saver->folder_fd, job->file, 0);
    }
    return result;
}

static int save(struct tl_saver *saver, struct job *job, struct tl_error *err)
{
    const struct tl_caller *caller = saver->call->caller;
    if (caller->take_frame)
        return caller->take_frame(caller->user, &job->frame->info, job->pixels, err);
    size_t size = 0;
    TL_AUTO_FREE void *png = tl_png_encode(job->pixels, job->width, job->height, &size, err);
    return png ? write_file(saver, job, png, size, err) : -1;
}

static void *work(void *argument)
{
    struct tl_saver *saver = argument;
    // On Linux this lowers only the thread: on a busy machine the stream comes first.
    setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + 5);
    pthread_mutex_lock(&saver->lock);
    while (!saver->closing && !saver->failed) {
        if (saver->saved == saver->added) {
            pthread_cond_wait(&saver->changed, &saver->lock);
            continue;
        }
        struct job *job = &saver->jobs[saver->saved % TL_LENGTH(saver->jobs)];
        pthread_mutex_unlock(&saver->lock);
        bool failed = save(saver, job, &saver->failure) < 0;
        pthread_mutex_lock(&saver->lock);
        saver->failed = failed;
        saver->saved += !failed;
    }
    pthread_mutex_unlock(&saver->lock);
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

struct tl_saver *tl_saver_open(const struct tl_call *call, const char *folder, const char *stem, struct tl_error *err)
{
    TL_AUTO_CLOSE int fd = call->caller->take_frame ? -1 : open_folder(folder, err);
    if (fd < 0 && !call->caller->take_frame) {
        tl_fail(err, "%s. Choose another --out", err->message);
        return NULL;
    }
    struct tl_saver *saver = malloc(sizeof *saver);
    if (saver) {
        *saver = (struct tl_saver){.call = call,
                                   .folder = folder,
                                   .folder_fd = fd,
                                   .lock = PTHREAD_MUTEX_INITIALIZER,
                                   .changed = PTHREAD_COND_INITIALIZER};
        tl_text_copy(saver->stem, sizeof saver->stem, stem);
        errno = pthread_create(&saver->thread, NULL, work, saver);
    }
    if (!saver || errno) {
        tl_fail_errno(err, "cannot start to save frames");
        free(saver);
        return NULL;
    }
    tl_take_fd(&fd);
    return saver;
}

void tl_saver_close(struct tl_saver *saver)
{
    if (!saver)
        return;
    pthread_mutex_lock(&saver->lock);
    saver->closing = true;
    pthread_cond_signal(&saver->changed);
    pthread_mutex_unlock(&saver->lock);
    pthread_join(saver->thread, NULL);

    tl_saver_collect(saver, NULL);
    for (; saver->collected < saver->added; saver->collected++)
        tl_holder_release(saver->jobs[saver->collected % TL_LENGTH(saver->jobs)].frame);
    tl_close(&saver->folder_fd);
    free(saver);
}

size_t tl_saver_pending(const struct tl_saver *saver)
{
    return saver->added - saver->collected;
}

int tl_saver_add(struct tl_saver *saver, struct tl_frame *frame, struct tl_error *err)
{
    const uint8_t *pixels = tl_holder_pixels(frame, err);
    if (!pixels) {
        tl_holder_release(frame);
        return -1;
    }
    saver->jobs[saver->added % TL_LENGTH(saver->jobs)] =
        (struct job){frame, pixels, frame->info.width, frame->info.height};
    pthread_mutex_lock(&saver->lock);
    saver->added++;
    pthread_cond_signal(&saver->changed);
    pthread_mutex_unlock(&saver->lock);
    return 0;
}

static int announce(const struct tl_saver *saver, const struct job *job, struct tl_error *err)
{
    TL_AUTO_BUFFER struct tl_buffer path = {0};
    bool has_slash = saver->folder[strlen(saver->folder) - 1] == '/';
    tl_buffer_printf(&path, "%s%s%s", saver->folder, has_slash ? "" : "/", job->file);
    json_auto_t *saved = json_pack("{sosssisi}", "path", json_string_nocheck(path.data), "surface_id",
                                   job->frame->info.surface_id, "width", (int)job->width, "height", (int)job->height);
    return tl_call_emit(saver->call, (struct tl_item){saved}, err);
}

int tl_saver_collect(struct tl_saver *saver, struct tl_error *err)
{
    pthread_mutex_lock(&saver->lock);
    size_t saved = saver->saved;
    bool failed = saver->failed;
    pthread_mutex_unlock(&saver->lock);

    int status = 0;
    for (; status == 0 && saver->collected < saved; saver->collected++) {
        struct job *job = &saver->jobs[saver->collected % TL_LENGTH(saver->jobs)];
        status = saver->call->caller->take_frame ? 0 : announce(saver, job, err);
        tl_holder_release(job->frame);
    }
    return failed ? tl_fail(err, "%s", saver->failure.message) : status;
}

int tl_saver_finish(struct tl_saver *saver, struct tl_error *err)
{
    int status = 0;
    while (status == 0 && (status = tl_saver_collect(saver, err)) == 0 && tl_saver_pending(saver))
        status = tl_pause(saver->call->caller->cancel_fd, COLLECT_EVERY_NS, err);
    return status;
}
