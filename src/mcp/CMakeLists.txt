tl_folder(mcp tl_inspect m)
