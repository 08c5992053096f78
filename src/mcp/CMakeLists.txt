tl_folder(mcp tl_client m)
