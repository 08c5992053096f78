#include "client/inspect/npy.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// The magic, version 1.0 and the length of the text that follows, which is padded to align the values.
#define PREFIX "\x93NUMPY\x01\x00\x76\x00"
#define PREFIX_SIZE (sizeof PREFIX - 1)
#define HEADER_SIZE (PREFIX_SIZE + 0x76)

void *tl_npy_encode(const struct tl_image *image, size_t *size, struct tl_error *err)
{
    *size = HEADER_SIZE + tl_layout_size(&image->layout, NULL);
    char *file = malloc(*size), text[HEADER_SIZE];
    if (!file) {
        tl_fail(err, "out of memory for a frame");
        return NULL;
    }
    int length = snprintf(text, sizeof text, "{'descr': '<f4', 'fortran_order': False, 'shape': (%u, %u), }",
                          image->layout.height, image->layout.width);
    memset(file, ' ', HEADER_SIZE);
    memcpy(mempcpy(file, PREFIX, PREFIX_SIZE), text, (size_t)length);
    file[HEADER_SIZE - 1] = '\n';
    memcpy(file + HEADER_SIZE, image->planes[0], *size - HEADER_SIZE);
    return file;
}
