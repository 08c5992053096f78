// How `diagnose` prints.
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/render/output.h"
#include "cli/render/present.h"
#include "wire/json.h"

#define INDENT "\n    "

static bool has_severity(const json_t *finding, const char *severity)
{
    return strcmp(tl_json_get_text(finding, "severity", ""), severity) == 0;
}

bool tl_has_problems(const json_t *result)
{
    const json_t *first = json_array_get(json_object_get(result, "findings"), 0);
    return first && !has_severity(first, "info");
}

static void print_indented(const char *label, const char *text)
{
    tl_out_printf(INDENT "%s", label);
    tl_text_add_printable(tl_out(), text, strlen(text), INDENT);
}

static void print_finding(const json_t *finding)
{
    bool has_colour = tl_has_colour(STDOUT_FILENO);
    const char *colour = has_severity(finding, "error")  ? "\033[1;31m"
                         : has_severity(finding, "warn") ? "\033[1;33m"
                                                         : "\033[1m";
    const char *node = tl_json_get_text(finding, "node", "");
    tl_out_printf("%s%s%s %s%s%s: %s", has_colour ? colour : "", tl_json_get_text(finding, "severity", ""),
                  has_colour ? "\033[0m" : "", tl_json_get_text(finding, "stream", ""), *node ? "/" : "", node,
                  tl_json_get_text(finding, "code", ""));
    print_indented("", tl_json_get_text(finding, "message", ""));
    print_indented("Next: ", tl_json_get_text(finding, "advice", ""));
    tl_out_text("\n");
}

static void print_list(const char *title, const json_t *lines)
{
    tl_out_printf("\n%s", title);
    for (size_t i = 0; i < json_array_size(lines); i++)
        print_indented("", json_string_value(json_array_get(lines, i)));
    tl_out_text("\n");
}

void tl_print_findings(const json_t *arguments, const json_t *result)
{
    if (tl_json_get_bool(arguments, "json")) {
        tl_out_json(result);
        return;
    }
    const json_t *findings = json_object_get(result, "findings");
    intmax_t nodes = tl_json_get_int(result, "nodes_examined", 0);
    bool is_well = !tl_has_problems(result);
    if (is_well && nodes)
        tl_out_printf("No problem found in %jd node%s.\n", nodes, nodes == 1 ? "" : "s");
    else if (is_well)
        tl_out_text("No node is running.\n");
    for (size_t i = 0; i < json_array_size(findings); i++) {
        tl_out_text(i || is_well ? "\n" : "");
        print_finding(json_array_get(findings, i));
    }
    if (is_well && nodes) {
        print_list("It checked:", json_object_get(result, "checked"));
        print_list("It cannot judge:", json_object_get(result, "not_judged"));
    }
}
