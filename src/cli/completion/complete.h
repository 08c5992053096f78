// What the scripts of `tatolab completion` ask at each Tab.
#pragma once

#define TL_COMPLETE_COMMAND "__complete"

// `words` follow `tatolab`, end with the one being typed, which may be empty, and then NULL. Prints the line `files` or
// `folders`; or `words`, then a line for each that fits, with a tab before any description. It reports no errors.
void tl_complete(char *const *words);
