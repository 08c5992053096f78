#include "common/builtins.h"

int main(int argc, char **argv)
{
    static const struct tl_node_class *const classes[] = {&tl_display_window, NULL};
    return tl_node_main(argc, argv, classes);
}
