#include <string.h>

#include "common/builtins.h"

#define MAX_CLASSES 32

extern const struct tl_node_class *first_class[] __asm__("__start_tl_builtins");
extern const struct tl_node_class *after_last_class[] __asm__("__stop_tl_builtins");

int main(int argc, char **argv)
{
    if (tl_print_devices && argc > 1 && strcmp(argv[1], "--devices") == 0)
        return tl_print_devices();

    static const struct tl_node_class *classes[MAX_CLASSES + 1];
    for (size_t i = 0; i < MAX_CLASSES && (uintptr_t)&first_class[i] < (uintptr_t)after_last_class; i++)
        classes[i] = first_class[i];
    return tl_node_main(argc, argv, classes);
}
