// A kept file, and the recipe in it. It is either usable, or damaged with a reason.
#include "runtime/plan/plan.h"
#include "support/fuzz.h"
#include "wire/json.h"
#include "wire/kept.h"

// The runtime uses all of this without looking again.
static void check_recipe(const json_t *recipe)
{
    const json_t *settings = json_object_get(recipe, "settings"), *environment = json_object_get(recipe, "environment");
    REQUIRE(tl_json_get_text(recipe, "project", "")[0] == '/');
    REQUIRE(tl_json_get_text(recipe, "file", NULL) && tl_json_get_text(recipe, "launcher", NULL));
    for (size_t i = 0; i < json_array_size(settings); i++)
        REQUIRE(json_string_value(json_array_get(settings, i)));
    for (size_t i = 0; i < json_array_size(environment); i++) {
        TL_AUTO_FREE char *variable = tl_json_unescape_bytes(json_array_get(environment, i));
        REQUIRE(variable);
    }
}

static void require_it_can_be_stored_again(const json_t *kept)
{
    TL_AUTO_BUFFER struct tl_buffer text = {0};
    tl_json_add_indented(&text, kept);
    json_auto_t *again = tl_kept_parse("porch", text.data, text.size);
    REQUIRE(json_equal(again, kept));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    json_auto_t *kept = tl_kept_parse("porch", (const char *)data, size);
    REQUIRE(strcmp(tl_json_get_text(kept, "name", ""), "porch") == 0);
    require_round_trip(kept);

    const char *damage = tl_json_get_text(kept, "damage", NULL);
    REQUIRE(!damage == !!tl_kept_project(kept));
    if (damage) {
        REQUIRE(strstr(damage, "cannot use the kept file") == damage);
        return 0;
    }
    REQUIRE(tl_json_get_int(kept, "version", 0) == TL_KEPT_VERSION);
    check_recipe(json_object_get(kept, "recipe"));
    require_it_can_be_stored_again(kept);
    struct tl_error err;
    tl_plan_free(tl_plan_parse(json_object_get(kept, "plan"), &err));
    return 0;
}
