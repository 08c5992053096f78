tl_folder(client tl_endpoint tl_wire tl_frame PkgConfig::spng Threads::Threads)

# `exchange` takes for sound exactly what the built-ins do.
target_sources(tl_client PRIVATE ../builtins/common/audio_bag.c)
target_include_directories(tl_client PRIVATE ../builtins)
