// A log record for a person: time, level, node, message, then `key=value`. Further lines are indented.
#pragma once

#include <stdbool.h>
#include <time.h>

#include <jansson.h>

#define TL_TIME_TEXT_SIZE 40

// Local time, to the second.
void tl_format_time(time_t seconds, bool with_date, char text[TL_TIME_TEXT_SIZE]);

// Adds it to tl_out.
void tl_print_record_text(const json_t *record, bool with_date);
