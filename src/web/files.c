// The page's files, which the build puts in the program.
#include <string.h>

#include "web/route.h"

static const struct file {
    const char *path, *data;
    size_t size;
} files[] = {
#include "page.inc"
    {0},
};

static const char *type_of(const char *path)
{
    const char *extension = strrchr(path, '.');
    return strcmp(extension, ".js") == 0    ? "text/javascript; charset=utf-8"
           : strcmp(extension, ".css") == 0 ? "text/css; charset=utf-8"
           : strcmp(extension, ".svg") == 0 ? "image/svg+xml"
                                            : "text/html; charset=utf-8";
}

bool tl_web_reply_file(struct tl_web_request *request, const char *path)
{
    if (strcmp(path, "/") == 0)
        path = "/index.html";
    const struct file *file = files;
    while (file->path && strcmp(file->path, path) != 0)
        file++;
    if (file->path)
        tl_web_reply(request, type_of(path),
                     MHD_create_response_from_buffer(file->size, (void *)file->data, MHD_RESPMEM_PERSISTENT), NULL);
    return file->path;
}
