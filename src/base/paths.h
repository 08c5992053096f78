// The paths of Tatolab's folders, files and programs.
#pragma once

#include <limits.h>

#include <tatolab/error.h>

#include "base/name.h"

// In the socket folder.
#define TL_SOCKET_FILE "runtime.sock"
// In both folders: the runtime holds a lock on each.
#define TL_LOCK_FILE "runtime.lock"
// In the state folder: a link to the socket folder in use, for commands whose environment names another.
#define TL_POINTER_FILE "socket-folder"
#define TL_RUNTIME_LOG_FILE "runtime.log"
#define TL_KEPT_FOLDER "kept"
// In a project.
#define TL_LOG_FOLDER ".streamlib/logs"

// These only compute a path.
void tl_socket_folder(char path[PATH_MAX]);
void tl_fallback_socket_folder(char path[PATH_MAX]);
int tl_state_folder(char path[PATH_MAX], struct tl_error *err);
// `name` in the state folder.
int tl_state_path(char path[PATH_MAX], const char *name, struct tl_error *err);

// Opens a folder that only this user may enter, and refuses one that is someone else's. With `create` it is made, and
// its mode put right. Returns the descriptor, or -1 with errno set: EPERM for another user's.
int tl_open_private_folder(const char *path, int create, struct tl_error *err);

// This executable, and the `tatolab-python` beside it.
int tl_own_program(char path[PATH_MAX], struct tl_error *err);
int tl_own_launcher(char path[PATH_MAX], struct tl_error *err);

void tl_machine_name(char name[TL_NAME_SIZE]);
