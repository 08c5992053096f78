tl_folder(inspect tl_wire tl_shm PkgConfig::spng Threads::Threads)

# `exchange` takes for sound exactly what the built-ins do.
target_sources(tl_inspect PRIVATE ../builtins/common/audio_bag.c)
target_include_directories(tl_inspect PRIVATE ../builtins)
file(GLOB diagnose_sources CONFIGURE_DEPENDS diagnose/*.c)
target_sources(tl_inspect PRIVATE ${diagnose_sources})
