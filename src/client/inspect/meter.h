// Rates, as the difference between two looks at the counters. docs/reference/top.md has the form of a measurement.
#pragma once

#include "client/call.h"

// Looks at the call's `stream`, or at all, twice and a second apart. The measurement becomes the call's result.
int tl_meter_once(struct tl_call *call, struct tl_error *err);
