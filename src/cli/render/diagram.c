// A graph as Graphviz or Mermaid source. Text from a stream appears only inside quoted labels. Boxes are known by
// number, so no name can be taken for a keyword.
#include <ctype.h>
#include <string.h>

#include "base/text.h"
#include "base/util.h"
#include "cli/render/figure.h"
#include "cli/render/output.h"
#include "cli/render/present.h"
#include "wire/json.h"

#define LINE_BYTES 48
#define TEXT_BYTES 240

struct style {
    const char *line, *fill;
    bool is_dashed;
};

static const struct style healthy = {"#2e7d32", "#e8f5e9", false}, losing = {"#e65100", "#fff3e0", false},
                          failed = {"#c62828", "#ffebee", false}, idle = {"#757575", "#f5f5f5", true};

// Labels are printable UTF-8, with line breaks.
struct syntax {
    const char *opening, *group_closing, *closing;
    void (*open_group)(size_t number, const char *label);
    void (*box)(size_t number, const char *label, const struct style *style);
    void (*arrow)(size_t number, size_t from, size_t to, const char *label, const struct style *style);
};

static void dot_label(const char *text)
{
    tl_out_text("label=\"");
    for (; *text; text++) {
        if (*text == '\n')
            tl_out_text("\\n");
        else if (*text == '&') // Graphviz reads entities in any label
            tl_out_text("&amp;");
        else
            tl_out_printf("%s%c", *text == '"' || *text == '\\' ? "\\" : "", *text);
    }
    tl_out_text("\"");
}

static void dot_group(size_t number, const char *label)
{
    tl_out_printf("  subgraph cluster_%zu {\n  ", number);
    dot_label(label);
    tl_out_text(";\n");
}

static void dot_box(size_t number, const char *label, const struct style *style)
{
    tl_out_printf("  n%zu [", number);
    dot_label(label);
    tl_out_printf(", color=\"%s\", fillcolor=\"%s\", style=\"rounded,filled%s\"];\n", style->line, style->fill,
                  style->is_dashed ? ",dashed" : "");
}

static void dot_arrow(size_t number, size_t from, size_t to, const char *label, const struct style *style)
{
    (void)number;
    tl_out_printf("  n%zu -> n%zu [", from, to);
    dot_label(label);
    tl_out_printf(", color=\"%s\"%s];\n", style->line, style->is_dashed ? ", style=dashed" : "");
}

static const struct syntax dot = {
    .opening = "digraph tatolab {\n"
               "  graph [rankdir=LR, fontname=Helvetica, color=\"#9e9e9e\"];\n"
               "  node [shape=box, fontname=Helvetica, fontsize=11];\n"
               "  edge [fontname=Helvetica, fontsize=10];\n",
    .group_closing = "  }\n",
    .closing = "}\n",
    .open_group = dot_group,
    .box = dot_box,
    .arrow = dot_arrow,
};

// Even between quotes Mermaid reads HTML, Markdown, its directives and `direction LR`. So this lists what is harmless.
static bool is_plain_in_mermaid(const char *label, const char *at)
{
    static const char keyword[] = "direction";
    unsigned char byte = (unsigned char)*at;
    // Any of Unicode's spaces may follow the word, so it is the word that is disguised.
    if (strncmp(at, keyword, strlen(keyword)) == 0)
        return false;
    if (strchr("_-.", byte))
        return at > label && isalnum((unsigned char)at[-1]) && isalnum((unsigned char)at[1]);
    return byte >= 0x80 || isalnum(byte) || strchr(" ,/", byte);
}

static void mermaid_label(const char *label)
{
    tl_out_text("\"");
    for (const char *at = label; *at; at++) {
        if (*at == '\n')
            tl_out_text("<br/>");
        else if (is_plain_in_mermaid(label, at))
            tl_buffer_add(tl_out(), at, 1);
        else
            tl_out_printf("#%d;", *at);
    }
    tl_out_text("\"");
}

static void mermaid_group(size_t number, const char *label)
{
    tl_out_printf("  subgraph s%zu [", number);
    mermaid_label(label);
    tl_out_text("]\n");
}

static void mermaid_box(size_t number, const char *label, const struct style *style)
{
    tl_out_printf("  n%zu(", number);
    mermaid_label(label);
    tl_out_printf(")\n  style n%zu stroke:%s,fill:%s,color:#000%s\n", number, style->line, style->fill,
                  style->is_dashed ? ",stroke-dasharray:4" : "");
}

static void mermaid_arrow(size_t number, size_t from, size_t to, const char *label, const struct style *style)
{
    tl_out_printf("  n%zu %s|", from, style->is_dashed ? "-.->" : "-->");
    mermaid_label(label);
    tl_out_printf("| n%zu\n  linkStyle %zu stroke:%s\n", to, number, style->line);
}

static const struct syntax mermaid = {"flowchart LR\n", "  end\n", "", mermaid_group, mermaid_box, mermaid_arrow};

struct drawing {
    const struct syntax *syntax;
    json_t *boxes; // the number of each, by `[machine/]stream/node`
    size_t arrows;
};

// On lines of its own, folded and cut so that one traceback does not fill the diagram.
static void add_lines(struct tl_buffer *label, const char *text)
{
    size_t size = strlen(text), left = tl_utf8_cut(text, size, TEXT_BYTES);
    bool is_cut = left < size;
    while (left) {
        size_t line = tl_utf8_cut(text, left, LINE_BYTES);
        const char *space = line < left ? memrchr(text, ' ', line + 1) : NULL;
        line = space ? (size_t)(space - text) : line;
        tl_buffer_add_text(label, "\n");
        tl_text_add_printable(label, text, line, " ");
        text += line + (space != NULL);
        left -= line + (space != NULL);
    }
    tl_buffer_add_text(label, is_cut ? "..." : "");
}

static size_t add_box(struct drawing *drawing, const char *address, const char *label, const struct style *style)
{
    size_t number = json_object_size(drawing->boxes);
    tl_out()->failed |= json_object_set_new(drawing->boxes, address, json_integer((json_int_t)number)) < 0;
    drawing->syntax->box(number, label, style);
    return number;
}

static void draw_node(struct drawing *drawing, const char *stream, const json_t *node)
{
    TL_AUTO_BUFFER struct tl_buffer address = {0}, label = {0};
    const char *name = tl_json_get_text(node, "name", ""), *state = tl_json_get_text(node, "state", "");
    bool raises = json_number_value(json_object_get(node, "errors_per_s")) > 0;
    tl_buffer_printf(&address, "%s/%s", stream, name);
    tl_buffer_add_text(&label, name);
    add_lines(&label, tl_json_get_text(node, "type", ""));
    tl_buffer_printf(&label, "\n%s%s", state, raises ? ", but raises" : "");
    add_lines(&label,
              tl_json_get_text(node, "error_reason", raises ? tl_json_get_text(node, "last_exception", "") : ""));
    const json_t *call = json_object_get(node, "current_call_ns");
    bool is_stalled = json_integer_value(call) >= 2 * TL_SECOND;
    if (is_stalled)
        tl_buffer_printf(&label, "\nin one call for %s", tl_figure_duration(call).text);
    const struct style *style = is_stalled ? &losing : strcmp(state, "Running") == 0 ? &healthy : &idle;
    add_box(drawing, tl_buffer_text(&address), tl_buffer_text(&label),
            raises || strcmp(state, "Error") == 0 ? &failed : style);
}

// A node that is in no stream of the drawing gets a box with only its address.
static size_t box_at(struct drawing *drawing, const char *stream, const json_t *end)
{
    char node[TL_ADDRESS_SIZE];
    TL_AUTO_BUFFER struct tl_buffer text = {0};
    if (!json_object_get(end, "stream"))
        tl_buffer_printf(&text, "%s/", stream);
    tl_buffer_add_text(&text, tl_link_end_text(end, false, node));
    const char *address = tl_buffer_text(&text);
    int64_t number = tl_json_get_int(drawing->boxes, address, -1);
    return number < 0 ? add_box(drawing, address, address, &idle) : (size_t)number;
}

static void draw_link(struct drawing *drawing, const char *stream, const json_t *link)
{
    const json_t *source = json_object_get(link, "source"), *target = json_object_get(link, "target");
    const char *state = tl_json_get_text(link, "state", ""), *profile = tl_json_get_text(link, "delivery_profile", "");
    TL_AUTO_BUFFER struct tl_buffer label = {0};
    tl_buffer_printf(&label, "%s to %s, %s\n%s/s, %s dropped", tl_json_get_text(source, "port", ""),
                     tl_json_get_text(target, "port", ""), profile,
                     tl_figure_count(json_object_get(link, "sent_per_s")).text,
                     tl_figure_count(json_object_get(link, "dropped")).text);
    const json_t *drops = json_object_get(link, "dropped_per_s");
    bool is_dropping = json_number_value(drops) > 0;
    if (is_dropping)
        tl_buffer_printf(&label, " (%s/s)", tl_figure_count(drops).text);
    char network[TL_NETWORK_TEXT_SIZE];
    add_lines(&label, tl_network_text(link, network));

    const struct style *style = is_dropping && strcmp(profile, "newest") != 0 ? &losing : &healthy;
    if (strcmp(state, "wired") != 0) {
        style = strcmp(state, "error") == 0 ? &failed : &idle;
        add_lines(&label, state);
        add_lines(&label, tl_state_reason(link));
    }
    size_t from = box_at(drawing, stream, source), to = box_at(drawing, stream, target);
    drawing->syntax->arrow(drawing->arrows++, from, to, tl_buffer_text(&label), style);
}

static void draw(const struct syntax *syntax, const json_t *streams)
{
    json_auto_t *boxes = json_object();
    struct drawing drawing = {syntax, boxes, 0};
    size_t index = 0, at = 0;
    json_t *stream = NULL, *part = NULL;
    tl_out_text(syntax->opening);
    json_array_foreach(streams, index, stream) {
        const char *name = tl_json_get_text(stream, "stream", "");
        syntax->open_group(index, name);
        json_array_foreach(json_object_get(stream, "nodes"), at, part)
            draw_node(&drawing, name, part);
        tl_out_text(syntax->group_closing);
    }
    // After every group, since an arrow inside one would pull its other end in.
    json_array_foreach(streams, index, stream)
        json_array_foreach(json_object_get(stream, "links"), at, part)
            draw_link(&drawing, tl_json_get_text(stream, "stream", ""), part);
    tl_out_text(syntax->closing);
}

void tl_print_graph(const json_t *arguments, const json_t *result)
{
    const char *format = tl_json_get_text(arguments, "format", "json");
    if (strcmp(format, "json") == 0)
        tl_out_json(result);
    else
        draw(strcmp(format, "dot") == 0 ? &dot : &mermaid, json_object_get(result, "streams"));
}
