#include "display/window.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include <SDL.h>
#include <SDL_syswm.h>

struct tl_sdl_window {
    SDL_Window *window;
    SDL_Renderer *renderer;
    SDL_Texture *texture; // NULL until the first frame
    SDL_Point size;       // the texture's size
    enum tl_scaling scaling;
    bool needs_paint;
    bool is_closed;
};

static bool is_set(const char *variable)
{
    const char *value = getenv(variable);
    return value && *value;
}

// By default SDL would take over a server's console, or pick a driver that shows nothing.
static const char *desktop_drivers(void)
{
    if (is_set("DISPLAY"))
        return is_set("WAYLAND_DISPLAY") ? "x11,wayland" : "x11";
    return is_set("WAYLAND_DISPLAY") ? "wayland" : NULL;
}

// SDL's defaults suit a game that owns the process and the screen.
static void set_hints(void)
{
    SDL_SetHintWithPriority(SDL_HINT_NO_SIGNAL_HANDLERS, "1", SDL_HINT_OVERRIDE);
    SDL_SetHint(SDL_HINT_VIDEO_ALLOW_SCREENSAVER, "1");
    SDL_SetHint(SDL_HINT_VIDEO_X11_NET_WM_BYPASS_COMPOSITOR, "0");
    SDL_SetHint(SDL_HINT_RENDER_SCALE_QUALITY, "linear");
}

// The wheel's SDL loads these on demand, and does not name one that is missing.
static const char *missing_packages(const char *variable)
{
    static const char x11[] = "libx11-6 libxext6";
    static const char wayland[] = "libwayland-client0 libwayland-cursor0 libwayland-egl1 libxkbcommon0";
    static const struct {
        const char *variable, *library, *packages;
    } needs[] = {
        {"DISPLAY", "libXext.so.6", x11},
        {"WAYLAND_DISPLAY", "libwayland-cursor.so.0", wayland},
        {"WAYLAND_DISPLAY", "libwayland-egl.so.1", wayland},
        {"WAYLAND_DISPLAY", "libxkbcommon.so.0", wayland},
    };
    for (size_t i = 0; i < SDL_arraysize(needs); i++)
        if (strcmp(needs[i].variable, variable) == 0 && !dlopen(needs[i].library, RTLD_LAZY))
            return needs[i].packages;
    return NULL;
}

int tl_sdl_connect(struct tl_error *err)
{
    const char *variable = is_set("DISPLAY") ? "DISPLAY" : "WAYLAND_DISPLAY";
    if (is_set("SDL_VIDEODRIVER"))
        variable = "SDL_VIDEODRIVER";
    else if (desktop_drivers())
        SDL_SetHintWithPriority(SDL_HINT_VIDEODRIVER, desktop_drivers(), SDL_HINT_OVERRIDE);
    else
        return tl_fail(err, "neither DISPLAY nor WAYLAND_DISPLAY is set");

    set_hints();
    if (SDL_Init(SDL_INIT_VIDEO) < 0) {
        const char *packages = missing_packages(variable);
        if (packages)
            tl_fail(err, "%s is set, but its libraries are missing: run `sudo apt install %s`", variable, packages);
        else
            tl_fail(err, "%s=%s cannot be opened: %s", variable, getenv(variable), SDL_GetError());
    } else {
        const char *driver = SDL_GetCurrentVideoDriver();
        if (strcmp(driver, "offscreen") != 0 && strcmp(driver, "dummy") != 0 && strcmp(driver, "evdev") != 0)
            return 0;
        tl_fail(err, "SDL's %s driver shows nothing", driver);
    }
    SDL_Quit();
    return -1;
}

void tl_sdl_disconnect(void)
{
    SDL_Quit();
}

struct tl_sdl_window *tl_sdl_open(const struct tl_sdl_params *params, struct tl_error *err)
{
    struct tl_sdl_window *window = calloc(1, sizeof *window);
    if (!window) {
        tl_fail_errno(err, "cannot open a window");
        return NULL;
    }
    window->scaling = params->scaling;
    window->needs_paint = true;

    // Hidden at first, because making the renderer may replace the window.
    window->window =
        SDL_CreateWindow(params->title, SDL_WINDOWPOS_UNDEFINED, SDL_WINDOWPOS_UNDEFINED, params->width, params->height,
                         SDL_WINDOW_HIDDEN | SDL_WINDOW_RESIZABLE | SDL_WINDOW_ALLOW_HIGHDPI);
    if (window->window)
        window->renderer = SDL_CreateRenderer(window->window, -1, 0);
    if (!window->renderer) {
        tl_fail(err, "cannot open a %dx%d window: %s", params->width, params->height, SDL_GetError());
        tl_sdl_close(window);
        return NULL;
    }
    SDL_ShowWindow(window->window);
    return window;
}

static void drop_texture(struct tl_sdl_window *window)
{
    if (window->texture)
        SDL_DestroyTexture(window->texture);
    window->texture = NULL;
}

void tl_sdl_close(struct tl_sdl_window *window)
{
    if (!window)
        return;
    drop_texture(window);
    if (window->renderer)
        SDL_DestroyRenderer(window->renderer);
    if (window->window)
        SDL_DestroyWindow(window->window);
    free(window);
}

void tl_sdl_restyle(struct tl_sdl_window *window, const struct tl_sdl_params *params)
{
    SDL_SetWindowTitle(window->window, params->title);
    window->scaling = params->scaling;
    window->needs_paint = true;
}

int tl_sdl_fd(const struct tl_sdl_window *window)
{
#ifdef SDL_VIDEO_DRIVER_X11
    SDL_SysWMinfo info;
    SDL_VERSION(&info.version);
    if (SDL_GetWindowWMInfo(window->window, &info) && info.subsystem == SDL_SYSWM_X11)
        return ConnectionNumber(info.info.x11.display);
#endif
    (void)window;
    return -1;
}

int tl_sdl_set_frame(struct tl_sdl_window *window, struct tl_frame *frame, struct tl_error *err)
{
    struct tl_image own;
    if (tl_frame_view(frame, tl_frame_layout(frame)->format, &own, err) < 0)
        return -1;

    SDL_Point size = {(int)tl_frame_info(frame)->width, (int)tl_frame_info(frame)->height};
    if (!window->texture || size.x != window->size.x || size.y != window->size.y) {
        drop_texture(window);
        window->texture =
            SDL_CreateTexture(window->renderer, SDL_PIXELFORMAT_RGBA32, SDL_TEXTUREACCESS_STREAMING, size.x, size.y);
        window->size = size;
    }
    window->needs_paint = true;
    void *pixels = NULL;
    int stride = 0;
    if (!window->texture || SDL_LockTexture(window->texture, NULL, &pixels, &stride) < 0)
        return tl_fail(err, "cannot show a %dx%d frame: %s", size.x, size.y, SDL_GetError());
    struct tl_image texture = {{TL_FORMAT_RGBA, own.layout.width, own.layout.height}, {pixels}, {(size_t)stride}};
    int status = tl_image_show(&own, &texture, err);
    SDL_UnlockTexture(window->texture);
    return status;
}

// The largest rectangle with the proportions of `shape` in the middle of `room`.
static SDL_Rect fit_rect(SDL_Point shape, SDL_Point room)
{
    double scale = SDL_min((double)room.x / shape.x, (double)room.y / shape.y);
    int width = SDL_max(1, (int)SDL_lround(shape.x * scale));
    int height = SDL_max(1, (int)SDL_lround(shape.y * scale));
    return (SDL_Rect){(room.x - width) / 2, (room.y - height) / 2, width, height};
}

static int draw_frame(const struct tl_sdl_window *window)
{
    SDL_Point screen;
    if (SDL_GetRendererOutputSize(window->renderer, &screen.x, &screen.y) < 0)
        return -1;
    if (screen.x <= 0 || screen.y <= 0)
        return 0;

    SDL_Rect cropped = fit_rect(screen, window->size);
    SDL_Rect boxed = fit_rect(window->size, screen);
    return SDL_RenderCopy(window->renderer, window->texture, window->scaling == TL_SCALING_FILL ? &cropped : NULL,
                          window->scaling == TL_SCALING_FIT ? &boxed : NULL);
}

static int paint(struct tl_sdl_window *window, struct tl_error *err)
{
    window->needs_paint = false;
    SDL_SetRenderDrawColor(window->renderer, 0, 0, 0, SDL_ALPHA_OPAQUE);
    if (SDL_RenderClear(window->renderer) < 0 || (window->texture && draw_frame(window) < 0))
        return tl_fail(err, "cannot paint the window: %s", SDL_GetError());
    SDL_RenderPresent(window->renderer);
    return 0;
}

static void take_events(struct tl_sdl_window *window)
{
    SDL_Event event;
    while (SDL_PollEvent(&event)) {
        int change = event.type == SDL_WINDOWEVENT ? event.window.event : SDL_WINDOWEVENT_NONE;
        if (event.type == SDL_QUIT || change == SDL_WINDOWEVENT_CLOSE)
            window->is_closed = true;
        if (change == SDL_WINDOWEVENT_EXPOSED || change == SDL_WINDOWEVENT_SIZE_CHANGED)
            window->needs_paint = true;
    }
}

int tl_sdl_update(struct tl_sdl_window *window, struct tl_error *err)
{
    // Painting can move events from the socket into Xlib's queue, where they would wake no one. So events come last.
    int result = 0;
    for (take_events(window); window->needs_paint && !window->is_closed; take_events(window))
        result |= paint(window, err);
    return result;
}

bool tl_sdl_is_closed(const struct tl_sdl_window *window)
{
    return window->is_closed;
}
