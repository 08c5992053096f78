tl_folder(runtime tl_wire tl_shm PkgConfig::uv)
