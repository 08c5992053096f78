#include "wire/words.h"

#include <string.h>

#include <tatolab/node.h>

const char *const tl_execution_names[] = {[TL_EXECUTION_DEFAULT] = "default",
                                          [TL_REACTIVE] = "reactive",
                                          [TL_CONTINUOUS] = "continuous",
                                          [TL_MANUAL] = "manual",
                                          NULL};

const char *const tl_delivery_names[] = {
    [TL_ORDERED] = "ordered", [TL_NEWEST] = "newest", [TL_LOSSLESS] = "lossless", NULL};

int tl_word_index(const char *const *words, const char *word)
{
    for (int index = 0; words[index]; index++)
        if (strcmp(words[index], word) == 0)
            return index;
    return -1;
}
