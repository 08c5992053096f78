// What an error or a waiting reason is, for code that must act on it. Nothing may read a message to decide.
#pragma once

#include <tatolab/error.h>

// The names show in `graph` and in the runtime's replies, so none may change. The numbers never leave a process.
#define TL_ERROR_CODES(X)                                                                                              \
    X(TL_ERR_OTHER, "other")                                                                                           \
    X(TL_ERR_FRAME_LIMIT, "frame_limit")                                                                               \
    X(TL_ERR_NO_STREAM, "no_stream")                                                                                   \
    X(TL_ERR_NO_NODE, "no_node")                                                                                       \
    X(TL_ERR_NO_PORT, "no_port")                                                                                       \
    X(TL_ERR_BAD_VALUE, "bad_value")                                                                                   \
    X(TL_ERR_NOT_RUNNING, "not_running")                                                                               \
    X(TL_ERR_NOT_EXPOSED, "not_exposed")                                                                               \
    X(TL_ERR_NOT_READ, "not_read")                                                                                     \
    X(TL_ERR_STREAM_ENDING, "stream_ending")                                                                           \
    X(TL_ERR_STREAM_LIMIT, "stream_limit")                                                                             \
    X(TL_ERR_READER_LIMIT, "reader_limit")                                                                             \
    X(TL_ERR_NAME_KEPT, "name_kept")                                                                                   \
    X(TL_ERR_NAME_ATTACHED, "name_attached")                                                                           \
    X(TL_ERR_KEPT_FILE_DAMAGED, "kept_file_damaged")                                                                   \
    X(TL_ERR_NOT_JOINED, "not_joined")                                                                                 \
    X(TL_ERR_NO_BRIDGE, "no_bridge")                                                                                   \
    X(TL_ERR_NO_SERVER, "no_server")                                                                                   \
    X(TL_ERR_MACHINE_NAME_IN_USE, "machine_name_in_use")                                                               \
    X(TL_ERR_NO_MACHINE, "no_machine")                                                                                 \
    X(TL_ERR_OTHER_VERSION, "other_version")                                                                           \
    X(TL_ERR_IMPORT_LIMIT, "import_limit")                                                                             \
    X(TL_ERR_NETWORK_TOO_SLOW, "network_too_slow")

#define TL_ERROR_ENUMERATOR(code, name) code,
enum tl_error_code {
    TL_ERROR_CODES(TL_ERROR_ENUMERATOR)
};

// As tl_fail, which gives TL_ERR_OTHER. To add to a message and keep its code, pass `tl_error_code(err)`.
int tl_fail_as(struct tl_error *err, enum tl_error_code code, const char *format, ...) TL_PRINTF(3, 4);

// Nodes are built against the size of `struct tl_error`, so the code is kept in the last byte of the message's array.
#define TL_ERROR_CODE_AT (sizeof(struct tl_error){0}.message - 1)

// Only of an error that one of the tl_fail functions filled.
static inline enum tl_error_code tl_error_code(const struct tl_error *err)
{
    return (enum tl_error_code)err->message[TL_ERROR_CODE_AT];
}

const char *tl_error_code_name(enum tl_error_code code);
// TL_ERR_OTHER for a name that it does not know.
enum tl_error_code tl_error_code_named(const char *name);
