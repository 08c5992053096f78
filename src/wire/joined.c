#include "wire/joined.h"

#include <errno.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/paths.h"
#include "base/util.h"
#include "wire/json.h"
#include "wire/servers.h"

#define FILE_NAME "joined.json"
#define MAX_FILE (256 * TL_KIB)

int tl_joined_check(const json_t *joined, struct tl_error *err)
{
    static const char *const optional[] = {"creds", "tls_ca", "tls_cert", "tls_key"};
    int64_t version = tl_json_get_int(joined, "version", 0);
    if (version > TL_JOINED_VERSION)
        return tl_fail(err, "it has format version %jd, from a newer Tatolab", (intmax_t)version);
    if (version < 1)
        return tl_fail(err, "it has no format version");

    char name[TL_NAME_SIZE];
    const char *machine = tl_json_get_text(joined, "machine", "");
    tl_name_cast(machine, name);
    if (!*name || strcmp(name, machine) != 0 || !*tl_json_get_text(joined, "identity", ""))
        return tl_fail(err, "its machine or identity is wrong");
    if (*tl_json_get_text(joined, "launcher", "") != '/')
        return tl_fail(err, "its launcher is no absolute path");
    for (size_t i = 0; i < TL_LENGTH(optional); i++)
        if (json_object_get(joined, optional[i]) && *tl_json_get_text(joined, optional[i], "") != '/')
            return tl_fail(err, "its %s is no absolute path", optional[i]);
    struct tl_servers servers;
    return tl_servers_parse(tl_json_get_text(joined, "url", ""), &servers, err);
}

int tl_joined_read(json_t **joined, struct tl_error *err)
{
    char path[PATH_MAX];
    TL_AUTO_BUFFER struct tl_buffer text = {0};
    *joined = NULL;
    if (tl_state_path(path, FILE_NAME, err) < 0)
        return -1;
    if (tl_read_file(path, &text, MAX_FILE, err) < 0)
        return errno == ENOENT || errno == ENOTDIR ? 0 : -1;

    struct tl_error why;
    json_error_t fault;
    json_auto_t *read = json_loadb(tl_buffer_text(&text), text.size, 0, &fault);
    // Not Jansson's message: it quotes the file, which may hold a password.
    if (!read)
        tl_fail(&why, "no valid JSON at line %d, column %d", fault.line, fault.column);
    if (!read || tl_joined_check(read, &why) < 0)
        return tl_fail(err, "cannot use %s: %s. Run `tatolab join` again, or `tatolab leave`", path, why.message);
    *joined = json_incref(read);
    return 0;
}

int tl_joined_write(const json_t *joined, struct tl_error *err)
{
    char folder[PATH_MAX], path[PATH_MAX];
    if (tl_state_folder(folder, err) < 0 || tl_state_path(path, FILE_NAME, err) < 0)
        return -1;
    TL_AUTO_CLOSE int private = tl_open_private_folder(folder, true, err);
    if (private < 0)
        return -1;
    // Two commands would otherwise write the same temporary file.
    TEMP_FAILURE_RETRY(flock(private, LOCK_EX));
    TL_AUTO_BUFFER struct tl_buffer text = {0};
    tl_json_add_indented(&text, joined);
    tl_buffer_add_text(&text, "\n");
    return text.failed ? tl_fail(err, "out of memory") : tl_replace_file(path, text.data, text.size, err);
}

int tl_joined_remove(struct tl_error *err)
{
    char path[PATH_MAX];
    if (tl_state_path(path, FILE_NAME, err) < 0)
        return -1;
    if (unlink(path) == 0)
        return 1;
    return errno == ENOENT ? 0 : tl_fail_errno(err, "cannot delete %s", path);
}

json_t *tl_joined_shown_url(const json_t *joined)
{
    struct tl_servers servers;
    return tl_servers_parse(tl_json_get_text(joined, "url", ""), &servers, NULL) < 0 ? NULL
                                                                                     : json_string(servers.shown);
}

void tl_joined_machine_name(char name[TL_NAME_SIZE])
{
    json_auto_t *joined = NULL;
    tl_joined_read(&joined, NULL);
    if (joined)
        tl_name_cast(tl_json_get_text(joined, "machine", ""), name);
    else
        tl_machine_name(name);
}
