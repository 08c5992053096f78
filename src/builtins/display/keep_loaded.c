#include <dlfcn.h>

#ifdef __SANITIZE_ADDRESS__
// Once a graphics driver is unloaded, all that its globals pointed to looks leaked. Keeping it loaded leaves the leak
// check on, and its reports true.
__attribute__((visibility("default"))) int dlclose(void *library)
{
    (void)library;
    return 0;
}
#endif
