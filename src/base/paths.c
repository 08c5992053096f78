#include "base/paths.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"

// A relative path in these variables counts as none, says the XDG specification.
static const char *folder_variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value == '/' ? value : NULL;
}

void tl_fallback_socket_folder(char path[PATH_MAX])
{
    snprintf(path, PATH_MAX, "/tmp/tatolab-%u", geteuid());
}

void tl_socket_folder(char path[PATH_MAX])
{
    const char *base = folder_variable("XDG_RUNTIME_DIR");
    if (base)
        snprintf(path, PATH_MAX, "%s/tatolab", base);
    else
        tl_fallback_socket_folder(path);
}

int tl_state_folder(char path[PATH_MAX], struct tl_error *err)
{
    const char *base = folder_variable("XDG_STATE_HOME");
    if (base) {
        snprintf(path, PATH_MAX, "%s/tatolab", base);
        return 0;
    }
    const char *home = folder_variable("HOME");
    const struct passwd *user = home ? NULL : getpwuid(geteuid());
    if (!home && !user)
        return tl_fail(err, "cannot find a folder for Tatolab's state: set HOME or XDG_STATE_HOME");
    snprintf(path, PATH_MAX, "%s/.local/state/tatolab", home ? home : user->pw_dir);
    return 0;
}

int tl_state_path(char path[PATH_MAX], const char *name, struct tl_error *err)
{
    char folder[PATH_MAX];
    if (tl_state_folder(folder, err) < 0)
        return -1;
    snprintf(path, PATH_MAX, "%s/%s", folder, name);
    return 0;
}

static int refuse_owner(const char *path, uid_t owner, struct tl_error *err)
{
    tl_fail(err,
            "%s belongs to another user (uid %u): remove it, or point XDG_RUNTIME_DIR and XDG_STATE_HOME at "
            "folders of your own",
            path, owner);
    errno = EPERM;
    return -1;
}

int tl_open_private_folder(const char *path, int create, struct tl_error *err)
{
    struct stat status;
    if (create && tl_make_folders(path, 0700, err) < 0)
        return -1;
    // The name itself first: in /tmp it could be another user's link to a folder of ours.
    if (lstat(path, &status) == 0 && status.st_uid != geteuid())
        return refuse_owner(path, status.st_uid, err);
    TL_AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &status) < 0)
        return tl_fail_errno(err, "cannot open %s", path);
    if (status.st_uid != geteuid())
        return refuse_owner(path, status.st_uid, err);
    if (create && (status.st_mode & 077) && fchmod(fd, 0700) < 0)
        return tl_fail_errno(err, "cannot close %s to other users", path);
    return tl_take_fd(&fd);
}

// As it was at the first call. An installer may later move this program aside, and put the new one in its place.
int tl_own_program(char path[PATH_MAX], struct tl_error *err)
{
    static char own[PATH_MAX];
    if (!*own && readlink("/proc/self/exe", own, PATH_MAX - 1) < 0)
        return tl_fail_errno(err, "cannot find this program through /proc/self/exe");
    char *mark = strstr(own, " (deleted)");
    if (mark && !mark[strlen(" (deleted)")])
        *mark = '\0';
    memcpy(path, own, PATH_MAX);
    return 0;
}

int tl_own_launcher(char path[PATH_MAX], struct tl_error *err)
{
    char program[PATH_MAX];
    if (tl_own_program(program, err) < 0)
        return -1;
    snprintf(path, PATH_MAX, "%s/tatolab-python", dirname(program));
    if (access(path, X_OK) < 0)
        return tl_fail_errno(err, "this install is incomplete, install Tatolab again: cannot run %s", path);
    return 0;
}

void tl_machine_name(char name[TL_NAME_SIZE])
{
    char host[HOST_NAME_MAX + 1] = "localhost";
    const char *chosen = getenv("TATOLAB_MACHINE");
    gethostname(host, sizeof host - 1);
    tl_name_cast(chosen && *chosen ? chosen : host, name);
}
