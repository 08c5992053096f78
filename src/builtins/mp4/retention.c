#include "mp4/retention.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <libavutil/common.h>
#include <libavutil/md5.h>

#include "common/recording_path.h"
#include "common/util.h"

#define MARK_VERSION "1"
#define HEADER_BYTES 32768
// The wall clock may be set meanwhile.
#define MAX_SLEEP_NS (600 * TL_SECOND)
#define MIN_SLEEP_NS TL_SECOND

struct clip {
    const char *path;
    int64_t bytes, modified_ns, changed_ns;
    int64_t rank_ns; // as `modified_ns`, but a file that was written later comes later even if the clock was set back
    enum {
        UNREAD,
        OURS,
        FOREIGN
    } owner;
    bool is_open;
};

// The files that the wildcard matched, by path.
struct survey {
    glob_t found;
    struct clip *clips;
    size_t count;
    int64_t newest_ns; // the highest rank of ours
};

struct tl_retention {
    struct tl_context *ctx;
    int64_t keep_ns, keep_bytes;
    char folder[PATH_MAX], wildcard[2 * PATH_MAX];
    const char *pattern;    // the part below the folder
    char project[PATH_MAX]; // empty when the folder is inside it, and so moves with it

    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    char open_path[PATH_MAX];
    bool is_due;
    _Atomic int64_t stop_ns; // when the thread has to give up; 0 while the node runs

    // The thread's.
    struct survey last;
    uint64_t failures;
};

struct tl_retention_mark tl_retention_mark(const struct tl_retention *self, const char *path)
{
    char identity[4 * PATH_MAX];
    snprintf(identity, sizeof identity, "%s\n%s/%s\n%s\n%s", self->project, tl_node_stream_name(self->ctx),
             tl_node_name(self->ctx), self->pattern, path + strlen(self->folder));
    uint8_t sum[16];
    av_md5_sum(sum, (const uint8_t *)identity, strlen(identity));
    struct tl_retention_mark mark = {"tatolab-clip-" MARK_VERSION "-"};
    for (size_t i = 0; i < sizeof sum; i++)
        snprintf(mark.text + strlen(mark.text), 3, "%02x", sum[i]);
    return mark;
}

static bool has_mark(const struct tl_retention *self, const char *path)
{
    char header[HEADER_BYTES];
    struct tl_retention_mark mark = tl_retention_mark(self, path);
    int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    ssize_t size = fd < 0 ? 0 : read(fd, header, sizeof header);
    if (fd >= 0)
        close(fd);
    return size > 0 && memmem(header, (size_t)size, mark.text, strlen(mark.text));
}

static int64_t to_ns(struct timespec time)
{
    return av_clip64(time.tv_sec, 0, INT64_MAX / 2 / TL_SECOND) * TL_SECOND + time.tv_nsec;
}

static int64_t wall_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return to_ns(now);
}

static bool is_out_of_time(const struct tl_retention *self)
{
    return self->stop_ns && tl_now_ns() > self->stop_ns;
}

static int by_path(const void *a, const void *b)
{
    return strcmp(((const struct clip *)a)->path, ((const struct clip *)b)->path);
}

static int newest_first(const void *a, const void *b)
{
    int order = FFDIFFSIGN(((const struct clip *)b)->rank_ns, ((const struct clip *)a)->rank_ns);
    if (!order)
        order = FFDIFFSIGN(((const struct clip *)b)->modified_ns, ((const struct clip *)a)->modified_ns);
    return order ? order : by_path(b, a);
}

static void free_survey(struct survey *survey)
{
    globfree(&survey->found);
    free(survey->clips);
}

static bool is_open(struct tl_retention *self, const char *path)
{
    pthread_mutex_lock(&self->lock);
    bool is_same = strcmp(path, self->open_path) == 0;
    pthread_mutex_unlock(&self->lock);
    return is_same;
}

// A file is opened only if it matters whose it is, and then once, unless it changes.
static struct survey take_survey(struct tl_retention *self)
{
    struct survey survey = {0};
    if (glob(self->wildcard, GLOB_NOSORT, NULL, &survey.found) == 0)
        survey.clips = calloc(survey.found.gl_pathc, sizeof *survey.clips);
    for (size_t i = 0; survey.clips && i < survey.found.gl_pathc && !is_out_of_time(self); i++) {
        struct clip clip = {survey.found.gl_pathv[i]};
        struct stat status;
        bool was_open = is_open(self, clip.path);
        if (lstat(clip.path, &status) < 0 || !S_ISREG(status.st_mode) || !(status.st_mode & S_IWUSR))
            continue;
        clip = (struct clip){clip.path, status.st_size, to_ns(status.st_mtim), to_ns(status.st_ctim)};
        clip.is_open = was_open || is_open(self, clip.path);
        const struct clip *old =
            self->last.count ? bsearch(&clip, self->last.clips, self->last.count, sizeof clip, by_path) : NULL;
        bool is_same = old && old->changed_ns == clip.changed_ns && old->bytes == clip.bytes;
        clip.owner = is_same ? old->owner : UNREAD;
        if (clip.owner == UNREAD && (self->keep_bytes || clip.modified_ns + self->keep_ns <= wall_ns()))
            clip.owner = has_mark(self, clip.path) ? OURS : FOREIGN;
        bool has_rank = old && !old->is_open && old->bytes == clip.bytes;
        clip.rank_ns = has_rank ? old->rank_ns : FFMAX(clip.modified_ns, self->last.newest_ns + 1);
        if (clip.is_open)
            clip.rank_ns = INT64_MAX;
        else if (clip.owner == OURS)
            survey.newest_ns = FFMAX(survey.newest_ns, clip.rank_ns);
        survey.clips[survey.count++] = clip;
    }
    return survey;
}

// With the folders that the pattern made for it, once they are empty.
static void delete_clip(struct tl_retention *self, struct clip *clip, const char *limit)
{
    const char *path = clip->path;
    if (!has_mark(self, path))
        return;
    if (unlink(path) < 0) {
        if (tl_is_power_of_ten(++self->failures))
            tl_log(self->ctx, TL_WARN, "cannot delete %s: %s (%" PRIu64 " failures so far)", path, strerror(errno),
                   self->failures);
        return;
    }
    clip->bytes = -1; // a new clip may take its name, but not its rank
    tl_log(self->ctx, TL_INFO, "deleted %s, which is past %s", path, limit);
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s", path);
    for (char *slash; (slash = strrchr(folder + strlen(self->folder), '/')) && (*slash = '\0', rmdir(folder) == 0);)
        continue;
}

// Returns when the next file expires.
static int64_t enforce(struct tl_retention *self, struct survey *survey)
{
    qsort(survey->clips, survey->count, sizeof *survey->clips, newest_first);
    size_t within = 0; // the clips before this one fit, and the newest finished one always does
    for (int64_t bytes = 0, finished = 0; within < survey->count; within++) {
        const struct clip *clip = &survey->clips[within];
        bytes += clip->owner == OURS ? clip->bytes : 0;
        finished += clip->owner == OURS && !clip->is_open;
        if (self->keep_bytes && bytes > self->keep_bytes && finished > 1)
            break;
    }
    int64_t next_ns = INT64_MAX, now_ns = wall_ns();
    for (size_t i = survey->count; i-- > 0 && !is_out_of_time(self);) {
        struct clip *clip = &survey->clips[i];
        int64_t expiry_ns = self->keep_ns ? clip->modified_ns + self->keep_ns : INT64_MAX;
        if (clip->owner == FOREIGN || clip->is_open)
            continue;
        if (i >= within || expiry_ns <= now_ns)
            delete_clip(self, clip, i >= within ? "keep_bytes" : "keep_seconds");
        else
            next_ns = FFMIN(next_ns, expiry_ns);
    }
    qsort(survey->clips, survey->count, sizeof *survey->clips, by_path);
    return next_ns;
}

// Returns how long until the next is due.
static int64_t sweep(struct tl_retention *self)
{
    struct survey survey = take_survey(self);
    int64_t next_ns = survey.count ? enforce(self, &survey) : INT64_MAX;
    free_survey(&self->last);
    self->last = survey;
    return av_clip64(next_ns - wall_ns(), MIN_SLEEP_NS, MAX_SLEEP_NS);
}

static void *run(void *retention)
{
    struct tl_retention *self = retention;
    for (bool goes_on = true; goes_on;) {
        int64_t due_ns = sweep(self) + tl_now_ns();
        struct timespec due = {due_ns / TL_SECOND, due_ns % TL_SECOND};
        pthread_mutex_lock(&self->lock);
        while (!self->is_due && !self->stop_ns && tl_now_ns() < due_ns)
            pthread_cond_clockwait(&self->changed, &self->lock, CLOCK_MONOTONIC, &due);
        goes_on = self->is_due || !self->stop_ns;
        self->is_due = false;
        pthread_mutex_unlock(&self->lock);
    }
    return NULL;
}

static bool has_limit(const struct tl_retention *self)
{
    return self->keep_ns || self->keep_bytes;
}

// Whether the folder, which may not exist yet, really lies in the project. It may be a link to a disk that others
// share.
static bool is_inside(const char *folder, const char *project)
{
    char existing[PATH_MAX], real[PATH_MAX] = "";
    snprintf(existing, sizeof existing, "%s", folder);
    for (char *slash; !realpath(existing, real) && (slash = strrchr(existing, '/'));)
        *slash = '\0';
    size_t size = strlen(project);
    return strncmp(real, project, size) == 0 && (real[size] == '/' || real[size] == '\0');
}

static int start(struct tl_retention *self, const char *pattern, struct tl_error *err)
{
    if (tl_recording_path_locate(pattern, self->folder, self->wildcard, err) < 0)
        return -1;
    const char *slash = memrchr(pattern, '/', strcspn(pattern, "%"));
    self->pattern = slash ? slash + 1 : pattern;
    if (!getcwd(self->project, sizeof self->project))
        return tl_fail_errno(err, "cannot record: the project folder is gone");
    if (is_inside(self->folder, self->project))
        *self->project = '\0';
    errno = has_limit(self) ? pthread_create(&self->thread, NULL, run, self) : 0;
    return errno ? tl_fail_errno(err, "cannot start a thread to delete old files") : 0;
}

struct tl_retention *tl_retention_start(struct tl_context *ctx, const char *pattern, int64_t keep_ns,
                                        int64_t keep_bytes, struct tl_error *err)
{
    struct tl_retention *self = malloc(sizeof *self);
    if (!self) {
        tl_fail(err, "cannot record: out of memory");
        return NULL;
    }
    *self = (struct tl_retention){ctx, keep_ns, keep_bytes, .lock = PTHREAD_MUTEX_INITIALIZER,
                                  .changed = PTHREAD_COND_INITIALIZER};
    if (start(self, pattern, err) == 0)
        return self;
    free(self);
    return NULL;
}

void tl_retention_note_open(struct tl_retention *self, const char *path)
{
    pthread_mutex_lock(&self->lock);
    snprintf(self->open_path, sizeof self->open_path, "%s", path);
    self->is_due |= !*path;
    pthread_cond_signal(&self->changed);
    pthread_mutex_unlock(&self->lock);
}

void tl_retention_stop(struct tl_retention *self, int64_t patience_ns)
{
    pthread_mutex_lock(&self->lock);
    self->stop_ns = tl_now_ns() + patience_ns;
    pthread_cond_signal(&self->changed);
    pthread_mutex_unlock(&self->lock);
    if (has_limit(self))
        pthread_join(self->thread, NULL);
    free_survey(&self->last);
    free(self);
}
