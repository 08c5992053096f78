// Runs a target once on each file, where there is no libFuzzer.
#include <stdio.h>

#include "base/fd.h"
#include "fuzz.h"

int main(int argc, char **argv)
{
    REQUIRE(argc > 1);
    for (int i = 1; i < argc; i++) {
        TL_AUTO_BUFFER struct tl_buffer file = {0};
        fprintf(stderr, "%s\n", argv[i]);
        REQUIRE(tl_read_file(argv[i], &file, 16 * TL_MIB, NULL) == 0);
        // With no terminator and no slack, so that reading one byte too many shows.
        TL_AUTO_FREE uint8_t *data = malloc(TL_MAX(file.size, (size_t)1));
        REQUIRE(data);
        memcpy(data, tl_buffer_text(&file), file.size);
        LLVMFuzzerTestOneInput(data, file.size);
    }
    return 0;
}
