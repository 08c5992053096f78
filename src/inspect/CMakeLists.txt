tl_folder(inspect tl_wire tl_shm PkgConfig::spng Threads::Threads)
