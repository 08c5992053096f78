tl_folder(base)
