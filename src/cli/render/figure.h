// A measurement's numbers and addresses, as short text.
#pragma once

#include <jansson.h>

#include "base/address.h"

// At most 7 characters, and "-" for a value that is no number.
struct tl_figure {
    char text[24];
};

struct tl_figure tl_figure_count(const json_t *value);    // 7, 29.9, 1.25k
struct tl_figure tl_figure_duration(const json_t *value); // from nanoseconds: 410us, -2.5s
struct tl_figure tl_figure_bytes(const json_t *value);    // 12.5M, in powers of 1024

// One end of a link: `[machine/][stream/]node[/port]`. Returns `text`.
const char *tl_link_end_text(const json_t *end, bool with_port, char text[TL_ADDRESS_SIZE]);

// Why a node or a link is in its state, or "".
const char *tl_state_reason(const json_t *part);

// "clock +1.2ms, round trip 340us, 12 lost on the way", as far as each is known of a link from another machine; or "".
#define TL_NETWORK_TEXT_SIZE 96
const char *tl_network_text(const json_t *link, char text[TL_NETWORK_TEXT_SIZE]);
