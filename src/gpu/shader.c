// The shader has three parts: ours, the user's, and our `main`. `#line` names each, so that an error can be traced.
#include "gpu/shader.h"

#include <string.h>

#include "base/util.h"
#include "gpu/glslc.h"

#define ERRORS_SHOWN 4
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"

static const char *const type_names[] = {
    [TL_DIAL_FLOAT] = "float", [TL_DIAL_INT] = "int", [TL_DIAL_VEC2] = "vec2", [TL_DIAL_VEC4] = "vec4"};

static const char helpers[] =
    "layout(push_constant) uniform streamlib_frame { ivec2 streamlib_extent; float streamlib_elapsed_seconds; };\n"
    "vec4 streamlib_source_at(ivec2 at) {\n"
    "    at = clamp(at, ivec2(0), streamlib_extent - 1);\n"
    "    return imageLoad(streamlib_source, at.y * streamlib_extent.x + at.x);\n"
    "}\n"
    "vec4 streamlib_source_uv(vec2 uv) {\n"
    "    vec2 place = clamp(uv, 0.0, 1.0) * vec2(streamlib_extent) - 0.5, share = fract(place);\n"
    "    ivec2 at = ivec2(floor(place));\n"
    "    return mix(mix(streamlib_source_at(at), streamlib_source_at(at + ivec2(1, 0)), share.x),\n"
    "               mix(streamlib_source_at(at + ivec2(0, 1)), streamlib_source_at(at + 1), share.x), share.y);\n"
    "}\n";

static const char entry_point[] =
    "void main() {\n"
    "    ivec2 streamlib_at = ivec2(gl_GlobalInvocationID.xy);\n"
    "    if (any(greaterThanEqual(streamlib_at, streamlib_extent))) return;\n"
    "    int streamlib_index = streamlib_at.y * streamlib_extent.x + streamlib_at.x;\n"
    "    vec4 streamlib_color = effect(imageLoad(streamlib_source, streamlib_index), streamlib_at);\n"
    "    imageStore(streamlib_target, streamlib_index, streamlib_color);\n"
    "}\n";

static int fail_dial_name(struct tl_error *err, const char *name)
{
    return tl_fail(err,
                   "a dial cannot be named \"%.100s\". Use letters, digits and _, start with a letter, and avoid "
                   "GLSL's own words",
                   name);
}

static int check_dials(const struct tl_dial *dials, size_t count, struct tl_error *err)
{
    if (count > TL_EFFECT_MAX_DIALS)
        return tl_fail(err, "an effect has %d dials at most, not %zu", TL_EFFECT_MAX_DIALS, count);
    for (size_t i = 0; i < count; i++) {
        const char *name = dials[i].name;
        if (!strspn(name, LETTERS) || name[strspn(name, LETTERS "0123456789")])
            return fail_dial_name(err, name);
        if ((size_t)dials[i].type >= TL_LENGTH(type_names))
            return tl_fail(err, "the dial %s has no valid type", name);
    }
    return 0;
}

static void write_source(struct tl_buffer *out, const char *glsl, const struct tl_dial *dials, size_t count)
{
    tl_buffer_printf(out,
                     "#version 450\n"
                     "layout(local_size_x = %d, local_size_y = %d) in;\n"
                     "layout(binding = %d, rgba8) readonly uniform imageBuffer streamlib_source;\n"
                     "layout(binding = %d, rgba8) writeonly uniform imageBuffer streamlib_target;\n"
                     "%s"
                     "layout(binding = %d, std140) uniform streamlib_dials {\n"
                     "#line 1 \"dials\"\n",
                     TL_GROUP_WIDTH, TL_GROUP_HEIGHT, TL_BINDING_SOURCE, TL_BINDING_TARGET, helpers, TL_BINDING_DIALS);
    for (size_t i = 0; i < count; i++)
        tl_buffer_printf(out, "layout(offset = %zu) %s %s;\n", i * sizeof(union tl_dial_value),
                         type_names[dials[i].type], dials[i].name);
    tl_buffer_printf(out, "%s} dials;\n#line 1 \"effect\"\n%s\n\n#line 1 \"main\"\n%s",
                     count ? "" : "int streamlib_none;", glsl, entry_point);
}

// The line that an error such as "effect:3: error: why" names in `part`, else 0.
static size_t line_in(const char *error, const char *part)
{
    size_t size = strlen(part);
    return strncmp(error, part, size) == 0 && error[size] == ':' ? strtoul(error + size + 1, NULL, 10) : 0;
}

static const char *next_line(const char *text)
{
    text += strcspn(text, "\n");
    return text + (*text == '\n');
}

static void add_line(struct tl_buffer *out, const char *text)
{
    text += strspn(text, " \t");
    tl_buffer_printf(out, "%.*s", (int)TL_MIN(strcspn(text, "\r\n"), (size_t)200), text);
}

// For common mistakes that the compiler explains badly.
static const char *advice_for(const char *error)
{
    size_t size = strcspn(error, "\n");
    if (memmem(error, size, "'#version'", strlen("'#version'")))
        return ". Leave that line out";
    return memmem(error, size, "uniforms outside", strlen("uniforms outside")) ? ". Pass values as dials" : "";
}

static void add_error(struct tl_buffer *out, const char *error, size_t line, const char *glsl)
{
    const char *why = strstr(error, "error: ");
    tl_buffer_printf(out, "%sline %zu of the GLSL: ", out->size ? "\n" : "", line);
    add_line(out, why ? why + strlen("error: ") : error);
    tl_buffer_add_text(out, advice_for(error));
    while (--line && *glsl)
        glsl = next_line(glsl);
    tl_buffer_add_text(out, "\n    ");
    add_line(out, glsl);
}

static int explain(const char *errors, const char *glsl, const struct tl_dial *dials, size_t dial_count,
                   struct tl_error *err)
{
    size_t dial = line_in(errors, "dials");
    if (dial && dial <= dial_count)
        return fail_dial_name(err, dials[dial - 1].name);
    if (line_in(errors, "main"))
        return tl_fail(err, "cannot compile the effect: the GLSL must define `vec4 effect(vec4 source, ivec2 at)` and "
                            "no `main`, and close every brace and comment");

    TL_AUTO_BUFFER struct tl_buffer text = {0};
    size_t shown = 0, last = 0;
    for (const char *error = errors; *error && shown < ERRORS_SHOWN; error = next_line(error)) {
        size_t line = line_in(error, "effect");
        if (!line || line == last) // a line's further errors follow from its first
            continue;
        add_error(&text, error, line, glsl);
        last = line;
        shown++;
    }
    return tl_fail(err, "cannot compile the effect: %s", shown ? tl_buffer_text(&text) : errors);
}

// Refuses a shader that needs features or bindings that we do not enable, since a driver may crash on it.
static int check_needs(const struct tl_buffer *spirv, struct tl_error *err)
{
    // Numbers from the SPIR-V specification.
    enum {
        HEADER_WORDS = 5,
        OP_CAPABILITY = 17,
        OP_VARIABLE = 59
    };
    enum {
        SHADER = 1,
        IMAGE_BUFFER = 47,
        IMAGE_QUERY = 50
    };
    enum {
        UNIFORM_CONSTANT = 0,
        UNIFORM = 2,
        WORKGROUP = 4,
        PUSH_CONSTANT = 9,
        STORAGE_BUFFER = 12
    };

    const uint32_t *words = (const void *)spirv->data;
    size_t count = spirv->size / 4, resources = 0;
    for (size_t at = HEADER_WORDS; at + 3 < count; at += TL_MAX(words[at] >> 16, 1U)) {
        uint32_t op = words[at] & 0xFFFF, capability = words[at + 1], storage = words[at + 3];
        if (op == OP_CAPABILITY && capability != SHADER && capability != IMAGE_BUFFER && capability != IMAGE_QUERY)
            return tl_fail(err, "cannot compile the effect: it uses `double`, or an extension, which not every GPU "
                                "has. Keep to plain GLSL with `float` and `int`");
        resources += op == OP_VARIABLE && (storage == UNIFORM_CONSTANT || storage == UNIFORM || storage == WORKGROUP ||
                                           storage == PUSH_CONSTANT || storage == STORAGE_BUFFER);
    }
    if (resources > TL_BINDING_COUNT + 1) // and the push constants
        return tl_fail(err, "cannot compile the effect: it declares a `uniform`, `buffer` or `shared` of its own. "
                            "Pass values as dials");
    return 0;
}

int tl_shader_compile(const char *glsl, const struct tl_dial *dials, size_t dial_count, struct tl_buffer *spirv,
                      struct tl_error *err)
{
    if (check_dials(dials, dial_count, err) < 0)
        return -1;
    TL_AUTO_BUFFER struct tl_buffer source = {0};
    TL_AUTO_BUFFER struct tl_buffer errors = {0};
    write_source(&source, glsl, dials, dial_count);
    if (tl_glslc(&source, spirv, &errors, err) < 0)
        return -1;
    return spirv->size ? check_needs(spirv, err) : explain(tl_buffer_text(&errors), glsl, dials, dial_count, err);
}
