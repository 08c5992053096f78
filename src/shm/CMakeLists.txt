tl_folder(shm tl_base)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
    # Else a prefetch for writing becomes one for reading. Processors that lack the instruction skip it.
    target_compile_options(tl_shm PRIVATE -mprfchw)
endif()
