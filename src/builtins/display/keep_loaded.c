#include <dlfcn.h>

#ifdef __SANITIZE_ADDRESS__
// Unloading a graphics driver makes what its globals pointed to look leaked, so under ASan nothing is unloaded.
__attribute__((visibility("default"))) int dlclose(void *library)
{
    (void)library;
    return 0;
}
#endif
