tl_folder(shm tl_base)
