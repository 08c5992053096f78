// The names of the public enums' values in plans and messages. Each list is indexed by its enum, and ends with NULL.
#pragma once

extern const char *const tl_execution_names[];
extern const char *const tl_delivery_names[];

// The index of `word`, or -1.
int tl_word_index(const char *const *words, const char *word);
