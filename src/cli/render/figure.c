#include "cli/render/figure.h"

#include <stdio.h>

#include "wire/json.h"

// A list ends with a `step` of 0.
struct unit {
    const char *name;
    double step; // to the next
};

static struct tl_figure scale(const json_t *value, const struct unit *unit)
{
    struct tl_figure figure = {"-"};
    if (!json_is_number(value))
        return figure;
    double number = json_number_value(value), size = number < 0 ? -number : number;
    for (; unit->step > 0 && (size >= unit->step || size >= 999.5); unit++)
        size /= unit->step;
    if (size >= 999.5)
        snprintf(figure.text, sizeof figure.text, "%s999%s", number < 0 ? "<-" : ">", unit->name);
    else
        snprintf(figure.text, sizeof figure.text, "%s%.3g%s", number < 0 ? "-" : "", size, unit->name);
    return figure;
}

struct tl_figure tl_figure_count(const json_t *value)
{
    return scale(value, (const struct unit[]){{"", 1000}, {"k", 1000}, {"M", 1000}, {"G", 1000}, {"T", 0}});
}

struct tl_figure tl_figure_duration(const json_t *value)
{
    static const struct unit units[] = {{"ns", 1000}, {"us", 1000}, {"ms", 1000}, {"s", 60},
                                        {"m", 60},    {"h", 24},    {"d", 0}};
    return scale(value, units);
}

struct tl_figure tl_figure_bytes(const json_t *value)
{
    return scale(value, (const struct unit[]){{"", 1024}, {"K", 1024}, {"M", 1024}, {"G", 1024}, {"T", 0}});
}

const char *tl_link_end_text(const json_t *end, bool with_port, char text[TL_ADDRESS_SIZE])
{
    const char *machine = tl_json_get_text(end, "machine", ""), *stream = tl_json_get_text(end, "stream", "");
    snprintf(text, (size_t)TL_ADDRESS_SIZE, "%s%s%s%s%s%s%s", machine, *machine ? "/" : "", stream, *stream ? "/" : "",
             tl_json_get_text(end, "node", ""), with_port ? "/" : "",
             with_port ? tl_json_get_text(end, "port", "") : "");
    return text;
}

const char *tl_state_reason(const json_t *part)
{
    return tl_json_get_text(part, "error_reason", tl_json_get_text(part, "awaiting_remote_reason", ""));
}

const char *tl_network_text(const json_t *link, char text[TL_NETWORK_TEXT_SIZE])
{
    const json_t *network = json_object_get(link, "network"), *lost = json_object_get(network, "lost");
    const json_t *offset = json_object_get(network, "clock_offset_ns");
    int size = 0;
    *text = '\0';
    if (json_is_integer(offset))
        size = snprintf(text, TL_NETWORK_TEXT_SIZE, "clock %s%s, round trip %s",
                        json_integer_value(offset) < 0 ? "" : "+", tl_figure_duration(offset).text,
                        tl_figure_duration(json_object_get(network, "round_trip_ns")).text);
    if (json_integer_value(lost) > 0)
        snprintf(text + size, (size_t)(TL_NETWORK_TEXT_SIZE - size), "%s%s lost on the way", size ? ", " : "",
                 tl_figure_count(lost).text);
    return text;
}
