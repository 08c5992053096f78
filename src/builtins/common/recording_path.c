#include "common/recording_path.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>

#define MIN_FREE_BYTES (1024UL * 1024)
#define NUMBER_SIZE 8 // in a name, for its number

static const struct {
    const char *suffix, *words;
} kinds[] = {[TL_RECORDING_MP4] = {".mp4", "an MP4"}, [TL_RECORDING_WAV] = {".wav", "a WAV"}};

static int fill_in(const char *pattern, char path[PATH_MAX], struct tl_error *err)
{
    char filled[PATH_MAX] = "", expanded[PATH_MAX], folder[PATH_MAX] = "";
    struct tm local;
    localtime_r(&(time_t){time(NULL)}, &local);
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral" // strftime takes no arguments that a pattern could misread
    if (*pattern && strftime(filled, sizeof filled, pattern, &local) == 0)
        return tl_fail(err, "the path that starts with %.60s is too long", pattern);
#pragma GCC diagnostic pop
    if (strstr(pattern, "://"))
        return tl_fail(err, "path is a URL; give it the name of a file");
    if (tl_path_expand(filled, expanded, err) < 0)
        return -1;
    if (*expanded != '/' && !getcwd(folder, sizeof folder))
        return tl_fail_errno(err, "cannot record to %s: the project folder is gone", expanded);
    if (snprintf(path, PATH_MAX, "%s%s%s", folder, *folder ? "/" : "", expanded) >= PATH_MAX - NUMBER_SIZE ||
        strlen(strrchr(path, '/')) > NAME_MAX - NUMBER_SIZE)
        return tl_fail(err, "the path that starts with %.60s is too long", pattern);
    return 0;
}

// Cuts an absolute path down to the innermost of its folders that exists.
static void cut_to_folder(char *path)
{
    struct stat status;
    do {
        char *slash = strrchr(path, '/');
        slash[slash == path] = '\0';
    } while (path[1] && lstat(path, &status) < 0);
}

static bool is_among(const char *suffix, const char *const *suffixes)
{
    while (*suffixes && strcasecmp(suffix, *suffixes) != 0)
        suffixes++;
    return *suffixes;
}

static bool names_another_container(const char *path, enum tl_recording_kind kind)
{
    static const char *const neither[] = {".mkv", ".webm", ".avi", ".ts", ".flv", ".ogg", ".opus", ".mp3", NULL};
    static const char *const not_mp4[] = {".wav", NULL}, *const not_wav[] = {".mp4", ".m4a", ".aac", ".flac", NULL};
    const char *suffix = strrchr(path, '.');
    return suffix && (is_among(suffix, neither) || is_among(suffix, kind == TL_RECORDING_WAV ? not_wav : not_mp4));
}

static int check(const char *pattern, enum tl_recording_kind kind, char folder[PATH_MAX], struct tl_error *err)
{
    char path[PATH_MAX];
    struct stat status;
    if (fill_in(pattern, path, err) < 0)
        return -1;
    if (path[strlen(path) - 1] == '/' || (stat(path, &status) == 0 && !S_ISREG(status.st_mode)))
        return tl_fail(err, "cannot record to %s: it is a folder or a device. Name a file, such as out%s", path,
                       kinds[kind].suffix);
    if (names_another_container(path, kind))
        return tl_fail(err, "cannot record to %s: the file would be %s. End its name in %s", path, kinds[kind].words,
                       kinds[kind].suffix);

    // Only making a file tells: `access` says yes to root in places such as /proc.
    char trial[PATH_MAX + 32];
    memcpy(folder, path, PATH_MAX);
    cut_to_folder(folder);
    snprintf(trial, sizeof trial, "%s/.tatolab-XXXXXX", folder);
    int fd = mkostemp(trial, O_CLOEXEC);
    if (fd < 0 && errno != ENOSPC && errno != EDQUOT)
        return tl_fail(err, "cannot record to %s: no file can be made in %s (%s). Choose another path", path, folder,
                       strerror(errno));
    if (fd >= 0) {
        unlink(trial);
        close(fd);
    }
    return 0;
}

int tl_recording_path_check(const char *pattern, enum tl_recording_kind kind, bool needs_space, struct tl_error *err)
{
    char folder[PATH_MAX];
    struct statvfs disk;
    if (check(pattern, kind, folder, err) < 0)
        return -1;
    // Some network file systems give no figures at all.
    if (!needs_space || statvfs(folder, &disk) < 0 || disk.f_blocks == 0 ||
        (geteuid() == 0 ? disk.f_bfree : disk.f_bavail) * disk.f_frsize >= MIN_FREE_BYTES)
        return 0;
    return tl_fail(err, "cannot record in %s: the disk is full (%s). Free some space, and recording goes on by itself",
                   folder, strerror(ENOSPC));
}

static char *add_literally(char *wildcard, const char *text)
{
    for (; *text; *wildcard++ = *text++)
        if (strchr("*?[\\", *text))
            *wildcard++ = '\\';
    *wildcard = '\0';
    return wildcard;
}

int tl_recording_path_locate(const char *pattern, char folder[PATH_MAX], char wildcard[2 * PATH_MAX],
                             struct tl_error *err)
{
    char fixed[PATH_MAX], example[PATH_MAX];
    const char *slash = memrchr(pattern, '/', strcspn(pattern, "%")), *suffix = strrchr(pattern, '.');
    snprintf(fixed, sizeof fixed, "%.*s-", slash ? (int)(slash + 1 - pattern) : 0, pattern);
    if (fill_in(pattern, example, err) < 0 || fill_in(fixed, folder, err) < 0)
        return -1;
    folder[strlen(folder) - 1] = '\0'; // the name that stood in for a file's
    char *end = add_literally(wildcard, folder);
    for (const char *at = example + strlen(folder); (at = strchr(at, '/')); at += strspn(at, "/"))
        end = stpcpy(end, "*/");
    add_literally(stpcpy(end, "*"), suffix && !strpbrk(suffix, "%/") ? suffix : "");
    return 0;
}

// A failure shows when the file is made.
static void make_folders(char *path)
{
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0777);
        *slash = '/';
    }
}

int tl_recording_path_create(const char *pattern, char path[PATH_MAX], struct tl_error *err)
{
    char plain[PATH_MAX];
    if (fill_in(pattern, plain, err) < 0)
        return -1;
    make_folders(plain);
    const char *name = strrchr(plain, '/') + 1, *dot = strrchr(name, '.');
    const char *suffix = dot && dot > name ? dot : name + strlen(name);
    memcpy(path, plain, PATH_MAX);
    for (int number = 2;; number++) {
        int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (fd < 0 && errno == ENOENT) { // a folder goes with its last old file
            make_folders(plain);
            fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        }
        if (fd >= 0)
            return fd;
        if (errno != EEXIST || snprintf(path, PATH_MAX, "%.*s-%d%s", (int)(suffix - plain), plain, number, suffix) < 0)
            return tl_fail_errno(err, "cannot make the recording %s", path);
    }
}
