tl_folder(endpoint tl_wire tl_shm)
