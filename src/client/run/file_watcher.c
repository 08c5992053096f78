#include "client/run/file_watcher.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"

#define SAVE_ENDS (IN_CLOSE_WRITE | IN_MOVED_TO)
#define SELF_GONE (IN_DELETE_SELF | IN_MOVE_SELF)
// IN_ATTRIB, since a linker makes its program executable only after it has closed it.
#define EVENTS                                                                                                         \
    (SAVE_ENDS | IN_MODIFY | IN_ATTRIB | IN_CREATE | IN_DELETE | IN_MOVED_FROM | SELF_GONE | IN_ONLYDIR |              \
     IN_EXCL_UNLINK)

#define AFTER_SAVE_NS (50 * TL_MILLISECOND)
// A file that is gone or still open is most likely in the middle of a save.
#define MID_SAVE_NS (500 * TL_MILLISECOND)
#define LONGEST_DELAY_NS (3 * TL_SECOND)

struct scan {
    struct tl_watcher *watcher;
    json_t *visited; // watch numbers, as keys: links can lead in a circle
    uint64_t digest; // a sum, so the order of a folder's entries does not matter
    struct tl_buffer path;
};

// Editors' drafts and locks are hidden, begin with `#`, or have another ending.
static bool is_python(const char *name)
{
    const char *dot = strrchr(name, '.');
    return dot && strcmp(dot, ".py") == 0 && *name != '.' && *name != '#';
}

static bool may_hold_code(const char *folder_name)
{
    return *folder_name != '.' && strcmp(folder_name, "__pycache__") != 0;
}

// FNV-1a.
static uint64_t hash(uint64_t state, const char *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        state = (state ^ (unsigned char)bytes[i]) * UINT64_C(0x100000001B3);
    return state;
}

static int add_watch(struct tl_watcher *watcher, const char *folder)
{
    int number = inotify_add_watch(watcher->fd, folder, EVENTS);
    if (number < 0 && errno == ENOSPC && !watcher->has_warned) {
        tl_call_note(watcher->call,
                     "saves in %s and later folders will go unnoticed: raise the system's fs.inotify.max_user_watches",
                     folder);
        watcher->has_warned = true;
    }
    return number;
}

static void watch_target(struct tl_watcher *watcher, const char *path)
{
    char target[PATH_MAX];
    if (!realpath(path, target))
        return;
    json_object_set_new_nocheck(watcher->targets, strrchr(target, '/') + 1, json_true());
    add_watch(watcher, dirname(target));
}

static void scan_file(struct scan *scan, const char *path)
{
    struct stat status;
    TL_AUTO_CLOSE int fd = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0)
        return;
    uint64_t state = hash(UINT64_C(0xCBF29CE484222325), path, strlen(path) + 1);
    char block[16 * TL_KIB];
    for (ssize_t size; (size = TEMP_FAILURE_RETRY(read(fd, block, sizeof block))) > 0;)
        state = hash(state, block, (size_t)size);
    // FNV's last step is nearly linear, so two changes could otherwise cancel in the sum.
    scan->digest += hash(state, (const char *)&state, sizeof state);
}

static bool is_environment(DIR *folder)
{
    return faccessat(dirfd(folder), "pyvenv.cfg", F_OK, 0) == 0 || faccessat(dirfd(folder), "conda-meta", F_OK, 0) == 0;
}

static bool has_python(DIR *folder)
{
    struct dirent *entry = NULL;
    while ((entry = readdir(folder)) && !is_python(entry->d_name))
        continue;
    rewinddir(folder);
    return entry;
}

static bool is_first_visit(struct scan *scan)
{
    char key[16];
    int number = add_watch(scan->watcher, scan->path.data);
    snprintf(key, sizeof key, "%d", number);
    return number >= 0 && !json_object_get(scan->visited, key) &&
           json_object_set_new(scan->visited, key, json_true()) == 0;
}

static void scan_entries(struct scan *scan, DIR *folder);

// A link to a folder is followed only where that has Python in it, since links often lead to vast sets of data.
static void scan_folder(struct scan *scan, bool is_link)
{
    DIR *folder = opendir(scan->path.data);
    if (!folder)
        return;
    if (!is_environment(folder) && (!is_link || has_python(folder)) && is_first_visit(scan))
        scan_entries(scan, folder);
    closedir(folder);
}

static unsigned type_of(DIR *folder, const struct dirent *entry)
{
    struct stat status;
    if (entry->d_type != DT_UNKNOWN || fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return entry->d_type;
    return IFTODT(status.st_mode);
}

static void scan_entries(struct scan *scan, DIR *folder)
{
    size_t size = scan->path.size;
    for (struct dirent *entry; (entry = readdir(folder)); tl_buffer_resize(&scan->path, size)) {
        unsigned type = type_of(folder, entry);
        tl_buffer_add_text(&scan->path, "/");
        tl_buffer_add_text(&scan->path, entry->d_name);
        if (scan->path.failed)
            return;
        if (type != DT_DIR && is_python(entry->d_name)) {
            if (type == DT_LNK)
                watch_target(scan->watcher, scan->path.data);
            scan_file(scan, scan->path.data);
        } else if ((type == DT_DIR || type == DT_LNK) && may_hold_code(entry->d_name)) {
            scan_folder(scan, type == DT_LNK);
        }
    }
}

// Watches the innermost of the file's folders that exists, for the name that leads on to it.
static void watch_for(struct tl_watcher *watcher, const char *file)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s", file);
    for (char *slash; (slash = strrchr(path, '/'));) {
        json_object_set_new_nocheck(watcher->targets, slash + 1, json_true());
        *slash = '\0';
        if (add_watch(watcher, *path ? path : "/") >= 0)
            return;
    }
}

// Watches each folder before reading it, so that no save falls between the two.
static uint64_t scan_project(struct tl_watcher *watcher)
{
    json_auto_t *visited = json_object();
    struct scan scan = {watcher, visited};
    char file[PATH_MAX];
    // The project may have been deleted, to be cloned again. A folder's watch has a number that no earlier one had, so
    // the new one is a change even with the same files: the nodes are still in the old one.
    if (add_watch(watcher, watcher->project) < 0)
        watch_for(watcher, watcher->project);
    scan.digest = (uint64_t)add_watch(watcher, watcher->project);
    snprintf(file, sizeof file, "%s/%s", *watcher->file == '/' ? "" : watcher->project, watcher->file);
    watch_target(watcher, file);
    scan_file(&scan, file);

    tl_buffer_add_text(&scan.path, watcher->project);
    DIR *folder = scan.path.failed ? NULL : opendir(watcher->project);
    if (folder && is_first_visit(&scan))
        scan_entries(&scan, folder);
    if (folder)
        closedir(folder);
    tl_buffer_free(&scan.path);
    return scan.digest;
}

// A program that is missing is in the middle of its build, or cleaned away: there is nothing to load yet.
static bool scan_programs(struct tl_watcher *watcher)
{
    bool is_rebuilt = false;
    const char *path = NULL;
    json_t *seen = NULL;
    json_object_foreach(watcher->programs, path, seen) {
        struct stat status;
        watch_for(watcher, path);
        watch_target(watcher, path);
        if (stat(path, &status) < 0)
            continue;
        int64_t changed_ns = status.st_ctim.tv_sec * TL_SECOND + status.st_ctim.tv_nsec;
        is_rebuilt |= changed_ns != json_integer_value(seen);
        json_integer_set(seen, changed_ns);
    }
    return is_rebuilt;
}

void tl_watcher_watch_programs(struct tl_watcher *watcher, json_t *changed_ns)
{
    json_decref(watcher->programs);
    watcher->programs = json_incref(changed_ns);
    if (scan_programs(watcher)) { // during the load
        watcher->was_saved = true;
        watcher->due_ns = tl_now_ns() + MID_SAVE_NS;
    }
}

int tl_watcher_open(struct tl_watcher *watcher, struct tl_error *err)
{
    watcher->due_ns = TL_FOREVER;
    watcher->targets = json_object();
    watcher->fd = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    if (watcher->fd < 0)
        return tl_fail_errno(err, "cannot watch %s (see the system's fs.inotify.max_user_instances)", watcher->project);
    watcher->digest = scan_project(watcher);
    return 0;
}

void tl_watcher_close(struct tl_watcher *watcher)
{
    tl_close(&watcher->fd);
    json_decref(watcher->targets);
    json_decref(watcher->programs);
    watcher->targets = watcher->programs = NULL;
}

static void on_event(struct tl_watcher *watcher, const struct inotify_event *event, int64_t now)
{
    const char *name = event->len ? event->name : "";
    bool is_folder = (event->mask & (IN_Q_OVERFLOW | SELF_GONE)) || ((event->mask & IN_ISDIR) && may_hold_code(name));
    if (!is_folder && !is_python(name) && !json_object_get(watcher->targets, name))
        return;
    watcher->was_saved |= watcher->accepts_any_save && !is_folder && (event->mask & SAVE_ENDS);
    // Folders put nothing off, since a node may be making them all the time. Nor does the change of mode after a save.
    if ((is_folder || (event->mask & IN_ATTRIB)) && watcher->first_event_ns)
        return;
    if (!watcher->first_event_ns)
        watcher->first_event_ns = now;
    int64_t settled_ns = now + (event->mask & SAVE_ENDS ? AFTER_SAVE_NS : MID_SAVE_NS);
    watcher->due_ns = TL_MIN(settled_ns, watcher->first_event_ns + LONGEST_DELAY_NS);
}

static void read_events(struct tl_watcher *watcher, int64_t now)
{
    char events[16 * TL_KIB] __attribute__((aligned(__alignof__(struct inotify_event))));
    ssize_t size = read(watcher->fd, events, sizeof events);
    for (ssize_t at = 0; at < size;) {
        const struct inotify_event *event = (const void *)(events + at);
        on_event(watcher, event, now);
        at += (ssize_t)(sizeof *event + event->len);
    }
}

void tl_watcher_accept_any_save(struct tl_watcher *watcher)
{
    // What the load itself wrote is no save, or one that fails would be tried for ever.
    read_events(watcher, tl_now_ns());
    watcher->accepts_any_save = true;
}

bool tl_watcher_changed(struct tl_watcher *watcher)
{
    int64_t now = tl_now_ns();
    read_events(watcher, now);
    if (now < watcher->due_ns)
        return false;

    uint64_t before = watcher->digest;
    watcher->due_ns = TL_FOREVER;
    watcher->first_event_ns = 0;
    watcher->digest = scan_project(watcher);
    watcher->was_saved |= scan_programs(watcher);
    if (watcher->digest == before && !watcher->was_saved)
        return false;
    watcher->accepts_any_save = watcher->was_saved = false;
    return true;
}
