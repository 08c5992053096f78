// `joined.json`. It is either usable, or refused with a reason and a remedy. Nothing here connects.
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/paths.h"
#include "support/fuzz.h"
#include "wire/joined.h"
#include "wire/json.h"
#include "wire/servers.h"

// The corpus has this in its passwords. No host can hold it.
#define MARK '~'

static char home[] = "/tmp/tatolab-fuzz-XXXXXX", folder[PATH_MAX], path[PATH_MAX];

static void remove_state(void)
{
    unlink(path);
    rmdir(folder);
    rmdir(home);
}

static void make_state(void)
{
    REQUIRE(mkdtemp(home) && setenv("XDG_STATE_HOME", home, true) == 0);
    REQUIRE(tl_state_folder(folder, NULL) == 0 && tl_make_folders(folder, 0700, NULL) == 0);
    REQUIRE(tl_state_path(path, "joined.json", NULL) == 0);
    atexit(remove_state);
}

// Not by tl_joined_write, which waits for the disk.
static void put(const void *data, size_t size)
{
    unlink(path);
    FILE *file = fopen(path, "wb");
    REQUIRE(file && fwrite(data, 1, size, file) == size && fclose(file) == 0);
}

// The runtime and the bridge use all of this without looking again.
static void check_usable(const json_t *joined)
{
    static const char *const paths[] = {"launcher", "creds", "tls_ca", "tls_cert", "tls_key"};
    REQUIRE(tl_json_get_int(joined, "version", 0) == TL_JOINED_VERSION && *tl_json_get_text(joined, "identity", ""));
    for (size_t i = 0; i < TL_LENGTH(paths); i++) {
        const json_t *value = json_object_get(joined, paths[i]);
        TL_AUTO_FREE char *bytes = tl_json_unescape_bytes(value);
        REQUIRE(bytes ? *bytes == '/' : i > 0 && !value);
    }
    char name[TL_NAME_SIZE];
    tl_joined_machine_name(name);
    require_name(name);
    REQUIRE(strcmp(name, tl_json_get_text(joined, "machine", "")) == 0);

    struct tl_servers servers;
    json_auto_t *shown = tl_joined_shown_url(joined);
    REQUIRE(shown && !strchr(json_string_value(shown), MARK));
    REQUIRE(tl_servers_parse(json_string_value(shown), &servers, NULL) == 0 && !*servers.user);
}

static void require_it_can_be_stored_again(const json_t *joined)
{
    TL_AUTO_BUFFER struct tl_buffer text = {0};
    json_auto_t *again = NULL;
    tl_json_add(&text, joined);
    put(text.data, text.size);
    REQUIRE(tl_joined_read(&again, NULL) == 0 && json_equal(again, joined));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!*path)
        make_state();
    put(data, size);
    struct tl_error err = {0};
    json_auto_t *joined = NULL;
    if (tl_joined_read(&joined, &err) == 0) {
        check_usable(joined);
        require_it_can_be_stored_again(joined);
        return 0;
    }
    const char *named = strstr(err.message, "joined.json: "), *remedy = strstr(err.message, ". Run `tatolab join`");
    REQUIRE(!joined && named && remedy && remedy > named + strlen("joined.json: ") && !strchr(err.message, MARK));
    require_printable(err.message, strlen(err.message));
    return 0;
}
