// Traces in Chrome's Trace Event Format, which Perfetto opens.
#pragma once

#include <jansson.h>

// From the `traces` of that operation's result. NULL when out of memory.
json_t *tl_perfetto_events(const json_t *traces);
