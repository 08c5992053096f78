// `tatolab service`: a systemd user unit that starts the runtime at boot, and again after a crash.
#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/paths.h"
#include "base/util.h"
#include "cli/command.h"
#include "cli/render/output.h"
#include "wire/json.h"
#include "wire/socket.h"

#define UNIT "tatolab.service"
#define WANTS "default.target.wants"
#define MARK "# Written by `tatolab service install`. For changes of your own, use `systemctl --user edit tatolab`.\n"

struct unit_paths {
    char file[PATH_MAX];
    char wants[PATH_MAX];
    char link[PATH_MAX]; // what `systemctl enable` would make; made here, since that needs a running systemd
};

static int find_paths(struct unit_paths *paths, struct tl_error *err)
{
    char folder[PATH_MAX];
    const char *config = getenv("XDG_CONFIG_HOME"), *home = getenv("HOME");
    if (config && *config == '/')
        snprintf(folder, sizeof folder, "%s/systemd/user", config);
    else if (home && *home == '/')
        snprintf(folder, sizeof folder, "%s/.config/systemd/user", home);
    else
        return tl_fail(err, "cannot find the folder of your systemd units: set HOME or XDG_CONFIG_HOME");
    snprintf(paths->file, PATH_MAX, "%s/" UNIT, folder);
    snprintf(paths->wants, PATH_MAX, "%s/" WANTS, folder);
    snprintf(paths->link, PATH_MAX, "%s/" WANTS "/" UNIT, folder);
    return 0;
}

// Returns whether there is a unit of ours, or -1 for one that must be left alone.
static int find_own_unit(const char *path, struct tl_error *err)
{
    TL_AUTO_BUFFER struct tl_buffer text = {0};
    if (tl_read_file(path, &text, TL_MIB, err) < 0)
        return errno == ENOENT ? 0 : -1;
    if (strncmp(tl_buffer_text(&text), MARK, strlen(MARK)) != 0)
        return tl_fail(err, "%s was not written by this command, so it is left as it is: move it away first", path);
    return 1;
}

static void add_escaped(struct tl_buffer *unit, const char *text)
{
    for (; *text; text++) {
        if (*text == '%')
            tl_buffer_add_text(unit, "%%");
        else if (*text == '"' || *text == '\\' || (unsigned char)*text < ' ' || (unsigned char)*text >= 0x7F)
            tl_buffer_printf(unit, "\\x%02x", (unsigned char)*text);
        else
            tl_buffer_add(unit, text, 1);
    }
}

static void compose(struct tl_buffer *unit, const char *program)
{
    tl_buffer_add_text(unit, MARK "[Unit]\n"
                                  "Description=Tatolab runtime\n"
                                  "StartLimitIntervalSec=0\n"
                                  "\n"
                                  "[Service]\n"
                                  "ExecStart=\"");
    add_escaped(unit, program);
    tl_buffer_add_text(unit, "\" runtime\n");
    // systemd does not pass on the shell's environment, and these decide which streams the runtime has, and its name.
    for (const char *const *name = (const char *const[]){"XDG_STATE_HOME", "TATOLAB_MACHINE", NULL}; *name; name++) {
        const char *value = getenv(*name);
        if (!value || !*value)
            continue;
        tl_buffer_printf(unit, "Environment=\"%s=", *name);
        add_escaped(unit, value);
        tl_buffer_add_text(unit, "\"\n");
    }
    tl_buffer_add_text(unit, "Restart=always\n"
                             "RestartSec=1\n"
                             "# The runtime stops its nodes in order, and restarts one that runs out of memory.\n"
                             "KillMode=mixed\n"
                             "OOMPolicy=continue\n"
                             "TimeoutStopSec=15\n"
                             "\n"
                             "[Install]\n"
                             "WantedBy=default.target\n");
}

// Whether it worked. Its own error, such as that there is no bus, goes to stderr.
static bool systemctl(const char *verb, const char *unit)
{
    pid_t pid = 0;
    int status = -1;
    char *arguments[] = {"systemctl", "--user", (char *)verb, (char *)unit, NULL};
    tl_out_flush();
    if (posix_spawnp(&pid, arguments[0], NULL, NULL, arguments, environ) == 0)
        TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
    return status == 0;
}

static void start_unit(void)
{
    TL_AUTO_CLOSE int other = tl_socket_connect(NULL);
    if (!systemctl("daemon-reload", NULL))
        tl_eprint("systemd could not be reached, so the service is not running yet. It starts with your next login, or "
                  "with `systemctl --user start tatolab`.");
    else if (other >= 0)
        tl_eprint("A runtime is running already, and keeps its streams. Unless it is the service's, hand over with:\n"
                  "  kill \"$(tatolab streams --json | jq .runtime.pid)\" && systemctl --user start tatolab");
    else if (systemctl("start", UNIT))
        tl_eprint("The service is running.");
    else
        tl_eprint("The service did not start: see `systemctl --user status tatolab`.");
}

static void explain_lingering(void)
{
    char flag[PATH_MAX];
    const struct passwd *user = getpwuid(geteuid());
    snprintf(flag, sizeof flag, "/var/lib/systemd/linger/%s", user ? user->pw_name : "?");
    if (access(flag, F_OK) == 0)
        tl_eprint("Lingering is on for you, so it starts at boot and outlasts your logins.");
    else
        tl_eprint(
            "systemd starts it only when you log in, and stops it when you log out, unless lingering is on. To have "
            "it run from boot to shutdown:\n  loginctl enable-linger");
}

static int install(const struct unit_paths *paths, struct tl_error *err)
{
    char program[PATH_MAX];
    TL_AUTO_BUFFER struct tl_buffer unit = {0};
    if (tl_own_program(program, err) < 0)
        return -1;
    if (strpbrk(program, "\"'\\\n\t"))
        return tl_fail(err, "systemd cannot run %s, whose path has a quote or a backslash: install it elsewhere",
                       program);
    compose(&unit, program);
    if (unit.failed)
        return tl_fail(err, "out of memory");
    if (tl_make_folders(paths->wants, 0755, err) < 0 || tl_replace_file(paths->file, unit.data, unit.size, err) < 0)
        return -1;
    // systemd warns of a unit that others cannot read, and this one holds no secret.
    if (chmod(paths->file, 0644) < 0 || (symlink(paths->file, paths->link) < 0 && errno != EEXIST))
        return tl_fail_errno(err, "cannot enable %s", paths->file);
    tl_out_printable(paths->file);
    tl_out_text("\n");
    start_unit();
    explain_lingering();
    return 0;
}

static int uninstall(const struct unit_paths *paths, bool is_installed, struct tl_error *err)
{
    if (!is_installed) {
        tl_eprint("The service is not installed: there is no %s.", paths->file);
        return 0;
    }
    bool is_stopped = systemctl("stop", UNIT);
    if ((unlink(paths->link) < 0 && errno != ENOENT) || unlink(paths->file) < 0)
        return tl_fail_errno(err, "cannot remove %s", paths->file);
    if (is_stopped)
        systemctl("daemon-reload", NULL);
    tl_eprint("Removed %s%s. Kept streams stay stored, and come back with the next runtime.", paths->file,
              is_stopped ? ", and stopped the service" : "");
    return 0;
}

int tl_service_main(const json_t *arguments)
{
    struct tl_error err;
    struct unit_paths paths;
    int result = find_paths(&paths, &err) < 0 ? -1 : find_own_unit(paths.file, &err);
    if (result >= 0 && strcmp(tl_json_get_text(arguments, "action", ""), "install") == 0)
        result = install(&paths, &err);
    else if (result >= 0)
        result = uninstall(&paths, result, &err);
    return result < 0 ? tl_eprint_error(err.message) : TL_EXIT_DONE;
}

static const struct tl_option options[] = {
    {.name = "action",
     .type = TL_OPTION_TEXT,
     .value_name = "ACTION",
     .choices = (const char *const[]){"install", "uninstall", NULL},
     .positional = true,
     .required = true,
     .help = "What to do"},
    {0},
};

const struct tl_usage tl_service_usage = {
    .name = "service",
    .summary = "Have systemd start the runtime at boot",
    .details = "`install` writes and enables the user unit `tatolab.service`, prints its path, and starts it unless a "
               "runtime is running. Kept streams then come back after a reboot or a crash. For that to work while you "
               "are logged out, also turn on lingering: `loginctl enable-linger`.\n"
               "`uninstall` stops the service and removes the unit. Kept streams stay stored.",
    .examples = "tatolab service install",
    .options = options,
};
