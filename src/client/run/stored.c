#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/paths.h"
#include "client/run/run.h"
#include "wire/kept.h"

// The runtime's own lock, so that none reads the file meanwhile. With no state folder there is nothing to guard.
static int lock_store(int *lock, struct tl_error *err)
{
    char path[PATH_MAX];
    if (tl_state_path(path, TL_LOCK_FILE, err) < 0)
        return -1;
    *lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (*lock < 0)
        return errno == ENOENT ? 0 : tl_fail_errno(err, "cannot open %s", path);
    if (flock(*lock, LOCK_EX | LOCK_NB) < 0)
        return tl_fail(err, "a runtime is just starting or exiting: try again in a moment");
    return 0;
}

static json_t *find(const char *name, struct tl_error *err)
{
    json_auto_t *stored = tl_kept_list(err);
    struct tl_choices choices = {.typed = name};
    for (size_t i = 0; i < json_array_size(stored); i++) {
        const char *other = tl_json_get_text(json_array_get(stored, i), "name", "");
        if (strcmp(other, name) == 0)
            return json_incref(json_array_get(stored, i));
        tl_choices_add(&choices, other);
    }
    if (stored)
        tl_fail(err, "there is no stream named %s: no runtime is running. Kept streams: %s", name,
                tl_choices_text(&choices));
    return NULL;
}

static int mark_stopped(const char *path, json_t *kept, struct tl_error *err)
{
    // A damaged file is never rewritten, and its stream cannot start anyway.
    if (json_object_get(kept, "damage") || tl_json_get_bool(kept, "stopped"))
        return 0;
    TL_AUTO_BUFFER struct tl_buffer text = {0};
    text.failed = json_object_set_new(kept, "stopped", json_true()) < 0;
    tl_json_add_indented(&text, kept);
    tl_buffer_add_text(&text, "\n");
    return text.failed ? tl_fail(err, "out of memory for %s", path) : tl_replace_file(path, text.data, text.size, err);
}

int tl_stored_stop(const char *name, bool removes, struct tl_error *err)
{
    char path[PATH_MAX];
    TL_AUTO_CLOSE int lock = -1;
    if (tl_kept_path(path, name, err) < 0 || lock_store(&lock, err) < 0)
        return -1;
    json_auto_t *kept = find(name, err);
    if (kept && removes)
        return unlink(path) < 0 ? tl_fail_errno(err, "cannot remove %s", path) : 0;
    return kept ? mark_stopped(path, kept, err) : -1;
}
