#include "common/path.h"

#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// NULL when there is no such user. The empty name is the current one.
static const char *home_of(const char *user)
{
    const char *home = getenv("HOME");
    if (!*user && home && *home)
        return home;
    const struct passwd *entry = *user ? getpwnam(user) : getpwuid(getuid());
    return entry ? entry->pw_dir : NULL;
}

int tl_path_expand(const char *text, char path[PATH_MAX], struct tl_error *err)
{
    if (!*text)
        return tl_fail(err, "path is empty; give it the name of a file");

    const char *home = NULL;
    size_t first_part = strcspn(text, "/");
    if (*text == '~' && first_part < LOGIN_NAME_MAX) {
        char user[LOGIN_NAME_MAX];
        snprintf(user, first_part, "%s", text + 1);
        home = home_of(user);
    }
    if (snprintf(path, PATH_MAX, "%s%s", home ? home : "", home ? text + first_part : text) >= PATH_MAX)
        return tl_fail(err, "the path that starts with %.60s is longer than %d bytes", text, PATH_MAX - 1);
    return 0;
}
